//! Sends the spool's readings to the server, oldest first.

mod http;

use std::collections::HashSet;

pub use http::HttpUplink;
use model::{
    Reading, quoted,
    uplink::{Outcome, Receipt},
};

use crate::{
    backoff::Backoff,
    problems::Problems,
    spool::{Reader, Spool},
};

/// The way to a server.
pub trait Uplink: Send + Sync + 'static {
    /// After an error, which names its cause, the gateway keeps everything and tries again.
    fn send(&self, readings: &[Reading]) -> impl Future<Output = Result<Receipt, String>> + Send;
}

pub(crate) async fn forward(mut reader: Reader, spool: Spool, uplink: impl Uplink) {
    let (problems, mut backoff) = (Problems::of("the uplink"), Backoff::default());
    loop {
        match send_oldest(&mut reader, &spool, &uplink, &problems).await {
            Ok(()) if backoff.succeeded() => problems.recovered(),
            Ok(()) => {}
            Err(cause) => {
                problems.report(format_args!("{cause}; the readings stay in the spool"));
                backoff.wait().await;
            }
        }
    }
}

async fn send_oldest(
    reader: &mut Reader,
    spool: &Spool,
    uplink: &impl Uplink,
    problems: &Problems,
) -> Result<(), String> {
    let spool_failed = |error| format!("cannot use the spool: {error}");
    let mut readings = reader.oldest().await.map_err(spool_failed)?;
    let receipt =
        if readings.is_empty() { Receipt::default() } else { uplink.send(&readings).await? };
    let mut settled = HashSet::new();
    for station in &receipt.stations {
        let (name, message) =
            (quoted(station.station.as_str()), station.message.as_deref().unwrap_or_default());
        match station.outcome {
            Outcome::Stored => {}
            Outcome::Refused => {
                problems.report(format_args!("the server refused readings of {name}: {message}"))
            }
            Outcome::TryLater => {
                problems.report(format_args!(
                    "the server cannot store readings of {name} for now: {message}"
                ));
                continue;
            }
        }
        settled.insert(&station.station);
    }
    // What must wait goes to the back of the spool, so that it holds up no other station.
    readings.retain(|reading| !settled.contains(&reading.station));
    spool.append(&readings).await.synced().await;
    reader.acknowledge().map_err(spool_failed)?;
    if settled.is_empty() && !readings.is_empty() {
        tokio::time::sleep(std::time::Duration::from_millis(200)).await;
    }
    Ok(())
}
