use std::time::Duration;

use ingest::{Follower, Update};
use model::Point;
use query::Selection;

use crate::{App, Caller, Phase, Result, Sink};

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
pub struct Stream {
    app: App,
    caller: Caller,
    follower: Follower,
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
        let follower = self.ingest.follow(selection, after).await?;
        Ok(Stream { app: self.clone(), caller: caller.clone(), follower })
    }
}

impl Stream {
    pub fn position(&self) -> String {
        self.follower.position()
    }

    /// Ends when the server stops, or the caller's token or session does.
    pub async fn next<S: Sink<[Point]>>(&mut self, mut sink: S) -> Option<Event<S>> {
        let mut phase = self.app.phase.subscribe();
        let event = tokio::select! {
            _ = phase.wait_for(|&phase| phase == Phase::Stopping) => return None,
            () = tokio::time::sleep(HEARTBEAT) => Event::Heartbeat,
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
