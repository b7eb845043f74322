use std::time::Duration;

use ingest::{Follower, Update};
use model::Point;
use query::Selection;

use crate::{AlarmRecord, App, Caller, Phase, Result, Sink, alarming::AlarmFollower};

const HEARTBEAT: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub enum Event<S> {
    Readings(S),
    /// Alarms that are new or have changed.
    Alarms(Vec<AlarmRecord>),
    /// Nothing wanted has come for a while, but the server is there.
    Heartbeat,
    /// Readings were missed, and must be fetched with a query.
    Reset,
}

/// Readings as they are committed, and alarms as they change.
pub struct Stream {
    app: App,
    caller: Caller,
    selection: Selection,
    follower: Follower,
    alarms: AlarmFollower,
}

impl App {
    /// `after` is a [`Stream::position`] to resume from, which any node may have given.
    pub async fn stream(
        &self,
        caller: &Caller,
        selection: Selection,
        after: Option<&str>,
    ) -> Result<Stream> {
        let selection = caller.narrow(selection)?;
        let (after, alarms) = after.map(|own| own.split_once('~').unwrap_or((own, ""))).unzip();
        let alarms = self.follow_alarms(alarms.and_then(|own| own.parse().ok())).await;
        let follower = self.ingest.follow(selection.clone(), after).await?;
        Ok(Stream { app: self.clone(), caller: caller.clone(), selection, follower, alarms })
    }
}

/// The next changes that bear on the selection.
async fn next_alarms(
    alarms: &mut AlarmFollower,
    app: &App,
    caller: &Caller,
    selection: &Selection,
) -> Vec<AlarmRecord> {
    let Selection { stations, quantities, .. } = selection;
    loop {
        let (changes, register) = (alarms.next().await, app.register());
        let wanted = changes.iter().filter(|own| {
            caller.sees(own)
                && (stations.is_empty() || own.stations().any(|own| stations.contains(own)))
                && (quantities.is_empty()
                    || own.quantity.iter().all(|own| quantities.contains(own)))
        });
        let records = Vec::from_iter(wanted.map(|own| app.alarm_record(caller, &register, own)));
        if !records.is_empty() {
            return records;
        }
    }
}

impl Stream {
    pub fn position(&self) -> String {
        let alarms = self.alarms.seen.map(|seen| seen.to_string()).unwrap_or_default();
        format!("{}~{alarms}", self.follower.position())
    }

    /// Ends when the server stops, or the caller's token or session does.
    pub async fn next<S: Sink<[Point]>>(&mut self, mut sink: S) -> Option<Event<S>> {
        let mut phase = self.app.phase.subscribe();
        let event = tokio::select! {
            _ = phase.wait_for(|&phase| phase == Phase::Stopping) => return None,
            () = tokio::time::sleep(HEARTBEAT) => Event::Heartbeat,
            records = next_alarms(&mut self.alarms, &self.app, &self.caller, &self.selection) => Event::Alarms(records),
            update = self.follower.next() => match update {
                Update::Reset => Event::Reset,
                Update::Readings(found) => {
                    found.iter().for_each(|(series, points)| sink.add(series, points));
                    Event::Readings(sink)
                }
            },
        };
        self.app.is_still_valid(&self.caller).then_some(event)
    }
}
