//! Trades a one-time code for a token. The gateway makes the token and saves it first, so it does
//! not matter when the link comes up, or whether a reply is lost.

use std::{io, path::Path};

use model::check_in::Enrolment;
use serde::de::IgnoredAny;

use crate::{
    kept::Kept,
    uplink::{Failure, HttpUplink},
};

/// A new code gets a new token, since the old one may have been revoked for a reason.
pub fn token_for(code: &str, folder: &Path) -> io::Result<String> {
    let mut saved = Kept::<(String, String)>::open(folder, "token", 1024)?;
    if saved.0 != code {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes).map_err(io::Error::other)?;
        saved.save((code.into(), bytes.map(|byte| format!("{byte:02x}")).concat()))?;
    }
    Ok(saved.1.clone())
}

pub async fn enrol(uplink: &HttpUplink, code: &str) -> Result<(), Failure> {
    // People copy codes by hand.
    let code = code.replace(['-', ' '], "").to_uppercase();
    let body = serde_json::to_vec(&Enrolment { token: uplink.token().into() });
    uplink.post::<IgnoredAny>("enrol", &code, body.expect("text serializes")).await?;
    tracing::info!("enrolled");
    Ok(())
}
