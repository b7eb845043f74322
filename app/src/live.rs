use std::time::Duration;

use ingest::{Position, Subscription, Update};
use model::Point;
use query::Selection;

use crate::{App, Caller, Permission, Phase, Result, Sink};

const HEARTBEAT: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub enum Event<S> {
    Readings(S),
    /// Nothing wanted has come for a while, but the server is there.
    Heartbeat,
    /// Readings were missed, and must be fetched with a query.
    Reset,
}

/// Readings as they are committed.
#[derive(Debug)]
pub struct Stream {
    app: App,
    caller: Caller,
    selection: Selection,
    subscription: Subscription,
}

impl App {
    /// `after` is a [`Stream::position`] to resume from.
    pub fn stream(
        &self,
        caller: &Caller,
        selection: Selection,
        after: Option<&str>,
    ) -> Result<Stream> {
        caller.require(Permission::Read)?;
        // A position that cannot be read is as good as one that is too old.
        let after = after.map(|text| text.parse::<Position>().unwrap_or_default());
        let subscription = self.ingest.subscribe(after);
        Ok(Stream { app: self.clone(), caller: caller.clone(), selection, subscription })
    }
}

impl Stream {
    pub fn position(&self) -> String {
        self.subscription.position().to_string()
    }

    /// Ends when the server stops, or the caller's token or session does.
    pub async fn next<S: Sink<[Point]>>(&mut self, sink: S) -> Option<Event<S>> {
        let mut phase = self.app.phase.subscribe();
        let event = tokio::select! {
            _ = phase.wait_for(|&phase| phase == Phase::Stopping) => None,
            () = tokio::time::sleep(HEARTBEAT) => Some(Event::Heartbeat),
            event = self.next_update(sink) => event,
        };
        event.filter(|_| self.app.is_still_valid(&self.caller))
    }

    async fn next_update<S: Sink<[Point]>>(&mut self, mut sink: S) -> Option<Event<S>> {
        loop {
            let Update::Commit(commit) = self.subscription.next().await? else {
                return Some(Event::Reset);
            };
            let mut any = false;
            let read =
                query::committed(&self.app.shard, &self.selection, &commit, |series, points| {
                    sink.add(series, points);
                    any = true;
                });
            match read {
                Ok(()) if any => return Some(Event::Readings(sink)),
                Ok(()) => {}
                Err(_) => return Some(Event::Reset),
            }
        }
    }
}
