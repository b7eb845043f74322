//! A gateway's way in. Its one-time code is a credential that can do nothing but become a token.

use model::{Millis, quoted, time};
use serde::Serialize;
use utoipa::ToSchema;

use super::{Caller, MIN_TOKEN_CHARS, Permission, Proof, Role, check_name, hash};
use crate::{App, Error, Result};

/// Long enough to drive out with.
pub const CODE_DAYS: Millis = 7;
/// No two look alike. Twenty of them make 100 bits.
const CODE_LETTERS: &[u8; 32] = b"23456789ABCDEFGHJKLMNPQRSTUVWXYZ";

#[derive(Debug, Serialize, ToSchema)]
pub struct Invitation {
    /// For `enrolment_code` in the gateway's file. Shown only this once.
    pub code: String,
    /// Unix milliseconds.
    pub expires: i64,
}

#[derive(Debug, Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
pub(crate) enum Standing {
    None,
    Invited,
    Enrolled,
}

impl App {
    /// The tokens and codes with this name.
    fn holders(&self, name: &str) -> Vec<Caller> {
        let is_gateways = |caller: &&Caller| {
            &*caller.name == name
                && (caller.role == Role::Enrolling
                    || !matches!(caller.proof, Proof::Session { .. }))
        };
        self.access.callers.read().unwrap().values().filter(is_gateways).cloned().collect()
    }

    pub(crate) fn standing(&self, gateway: &str) -> Standing {
        let valid = self.holders(gateway).into_iter().filter(|holder| self.is_still_valid(holder));
        let standing = |holder: Caller| {
            if holder.role == Role::Enrolling { Standing::Invited } else { Standing::Enrolled }
        };
        valid.map(standing).max().unwrap_or(Standing::None)
    }

    /// For a new gateway, or for the machine that replaces one.
    pub async fn invite_gateway(&self, caller: &Caller, name: &str) -> Result<Invitation> {
        caller.require(Permission::Administer)?;
        let name = check_name(name)?;
        if self
            .holders(name)
            .iter()
            .any(|holder| !matches!(holder.role, Role::Gateway | Role::Enrolling))
        {
            return Err(Error::Invalid(format!(
                "a token is named {}; choose another name",
                quoted(name)
            )));
        }
        if self.catalog.user(name).await?.is_some() {
            return Err(Error::Invalid(format!(
                "a person is named {}; choose another name",
                quoted(name)
            )));
        }
        let mut bytes = [0; 20];
        getrandom::fill(&mut bytes).expect("the system has a source of randomness");
        let letters = bytes.map(|byte| char::from(CODE_LETTERS[usize::from(byte % 32)]));
        let groups = Vec::from_iter(letters.chunks(5).map(String::from_iter));
        let expires = time::now() + CODE_DAYS * time::DAY;
        let code = Role::Enrolling.credential(name, &groups.concat(), Some(expires));
        self.catalog.invite_gateway(&code, &caller.did("made an enrolment code", name)).await?;
        self.reload_access().await?;
        Ok(Invitation { code: groups.join("-"), expires })
    }

    /// The caller holds a code, and has made the token itself.
    pub async fn enrol(&self, caller: &Caller, token: &str) -> Result<()> {
        let (Role::Enrolling, Proof::Session { hash: code, .. }) = (caller.role, caller.proof)
        else {
            return Err(Error::Forbidden(
                "this takes an enrolment code in place of a token".into(),
            ));
        };
        if token.len() < MIN_TOKEN_CHARS
            || self.access.callers.read().unwrap().contains_key(&hash(token))
        {
            return Err(Error::Invalid(format!(
                "the token must be new, with {MIN_TOKEN_CHARS} characters or more"
            )));
        }
        let token = Role::Gateway.credential(&caller.name, token, None);
        let enrolled =
            self.catalog.enrol_gateway(&code, &token, &caller.did("enrolled", "")).await?;
        self.reload_access().await?;
        enrolled.then_some(()).ok_or(Error::Unauthenticated("the enrolment code has been used"))
    }

    /// It keeps its readings, and can be enrolled again with a new code.
    pub async fn revoke_gateway(&self, caller: &Caller, name: &str) -> Result<()> {
        caller.require(Permission::Administer)?;
        self.gateway(caller, name).await?;
        for holder in self.holders(name) {
            let (Proof::Token { hash, .. } | Proof::Session { hash, .. }) = holder.proof else {
                return Err(Error::Invalid(
                    "it uses AIRSHED_ADMIN_TOKEN; change that to revoke it".into(),
                ));
            };
            self.withdraw(hash, &caller.did("revoked a gateway", name)).await?;
        }
        Ok(())
    }
}
