//! Asks all the owners at once, and merges their answers in the order of the series.

use std::{collections::VecDeque, ops::Range, sync::Arc, time::Duration};

use futures_util::future::try_join_all;
use model::{Millis, Quantity, Slots, StationId, slot_of};
use query::{Bookmark, Page, Selection, Series, Sink, Source};
use serde::{Deserialize, Serialize};
use tokio::{runtime::Handle, time::timeout};

use super::{Question, Request, questions::Rows};
use crate::{Error, Ingest, Result, compute, is_background, owner::Tenure};

const WAIT_FOR_SEAT: Duration = Duration::from_secs(30);
const WAIT_FOR_OVERLAYS: Duration = Duration::from_secs(5);
/// The most rows that one owner is asked for at a time.
const PIECE_ROWS: usize = 250_000;

type Piece<Q> = <<Q as Question>::Rows as Rows>::Piece;

/// With the version of the overlays that the asker knows.
#[derive(Serialize, Deserialize)]
pub struct Ask<Q>(Q, Selection, Page, i64);

/// What one owner has answered, and where its answer goes on.
type Answer<Q> = (VecDeque<(Series, Piece<Q>)>, Option<Bookmark>);

fn no_seat<E>(_: E) -> Error {
    Error::Busy("too many queries are running; try again".into())
}

impl<Q: Question> Request for Ask<Q> {
    const NAME: &str = Q::NAME;
    type Reply = Answer<Q>;

    async fn run(self, node: &Ingest, tenure: Arc<Tenure>, slots: Slots) -> Result<Answer<Q>> {
        let Self(question, selection, page, overlays) = self;
        node.await_overlays(overlays).await?;
        let keep = |pieces: &mut VecDeque<_>, series: &Series, rows: &Q::Rows| {
            pieces.push_back((series.clone(), rows.to_piece()))
        };
        node.run_query(
            tenure,
            question,
            Selection { slots, ..selection },
            page,
            VecDeque::new(),
            keep,
        )
        .await
    }
}

#[derive(Serialize, Deserialize)]
pub struct UsualGaps(Vec<(StationId, Quantity)>, Range<Millis>);

impl Request for UsualGaps {
    const NAME: &str = "usual-gaps";
    type Reply = Vec<Option<Millis>>;

    async fn run(self, _: &Ingest, tenure: Arc<Tenure>, _: Slots) -> Result<Self::Reply> {
        let gap = move |(station, quantity)| {
            Some(tenure.shard.rough_eras(&station, &quantity).ok()??.longest_in(&self.1))
        };
        compute(move || self.0.into_iter().map(gap).collect()).await
    }
}

pub(super) fn slots_of(selection: &Selection) -> Slots {
    let named = selection.stations.iter().map(|station| slot_of(station.as_str()));
    if selection.stations.is_empty() { Slots::ALL } else { named.collect() }
}

impl Ingest {
    pub(super) fn source(&self, tenure: &Tenure) -> Source {
        Source { shard: tenure.shard.clone(), overlays: self.overlays() }
    }

    /// This node's copy may be a moment behind the asker's.
    async fn await_overlays(&self, version: i64) -> Result<()> {
        let mut overlays = self.0.overlays.subscribe();
        let has_come = async { overlays.wait_for(|own| own.version >= version).await.is_ok() };
        timeout(WAIT_FOR_OVERLAYS, has_come).await.map(drop).map_err(|_| {
            Error::Unavailable("their node has not yet got the newest corrections".into())
        })
    }

    async fn run_query<Q: Question, S: Send + 'static>(
        &self,
        tenure: Arc<Tenure>,
        question: Q,
        selection: Selection,
        page: Page,
        mut sink: S,
        add: impl Fn(&mut S, &Series, &Q::Rows) + Send + 'static,
    ) -> Result<(S, Option<Bookmark>)> {
        let seats = if is_background() { &self.0.background_seats } else { &self.0.query_seats };
        let seat = timeout(WAIT_FOR_SEAT, seats.clone().acquire_owned()).await.map_err(no_seat)?;
        let source = self.source(&tenure);
        let (sink, next) = compute(move || {
            let _seat = seat;
            let answer = question
                .answer(&source, &selection, &page, |series, rows| add(&mut sink, series, rows));
            let next = Handle::current().block_on(answer);
            (sink, next)
        })
        .await?;
        // Before any error of the query, which a new owner's seal may have caused.
        tenure.shard.check_hold().await?;
        Ok((sink, next?))
    }

    /// One page of results, of at least `page.rows` unless it is the last.
    pub async fn ask<Q: Question, S: Sink<Q::Rows>>(
        &self,
        question: Q,
        selection: Selection,
        page: Page,
        mut sink: S,
    ) -> Result<(S, Option<Bookmark>)> {
        if let Some(tenure) = self.sole_tenure() {
            return self.run_query(tenure, question, selection, page, sink, S::add).await;
        }
        // One owner's own seats bound what it answers, and so it need not queue behind queries that
        // are waiting for another.
        let is_joined = self.groups(slots_of(&selection)).len() > 1;
        let seat = self.0.joining_seats.acquire();
        let _seat = if is_joined && !is_background() {
            Some(timeout(WAIT_FOR_SEAT, seat).await.map_err(no_seat)?)
        } else {
            None
        };
        let (found, next) = self.merge(question, selection, page).await?;
        compute(move || {
            found.into_iter().for_each(|(series, piece)| sink.add(&series, Q::Rows::of(&piece)));
            (sink, next)
        })
        .await
    }

    async fn merge<Q: Question>(
        &self,
        question: Q,
        selection: Selection,
        page: Page,
    ) -> Result<Answer<Q>> {
        let wanted = slots_of(&selection);
        let piece_rows = (page.rows / self.groups(wanted).len())
            .saturating_add(page.rows / 16)
            .clamp(1, PIECE_ROWS);
        let (question, selection, overlays) = (&question, &selection, self.overlays().version);
        let fetch = |(slots, start): (Slots, Option<Bookmark>)| {
            let page = Page { start, rows: piece_rows };
            self.gather(slots, move |_| {
                Ask(question.clone(), selection.clone(), page.clone(), overlays)
            })
        };
        let (mut answers, mut due) = (Vec::<(Slots, Answer<Q>)>::new(), vec![(wanted, page.start)]);
        let (mut found, mut rows) = (VecDeque::<(Series, Piece<Q>)>::new(), 0);
        loop {
            while !due.is_empty() {
                answers.extend(try_join_all(due.drain(..).map(fetch)).await?.into_iter().flatten());
                due = take_spent::<Q>(&mut answers);
            }
            let fronts = answers.iter_mut().map(|(_, (pieces, _))| pieces);
            let Some(first) = fronts.min_by(|a, b| a[0].0.station.cmp(&b[0].0.station)) else {
                return Ok((found, None));
            };
            let (series, piece) = first.pop_front().expect("spent answers have been taken out");
            if rows >= page.rows {
                let (Series { station, quantity, .. }, time) =
                    (series, Q::Rows::of(&piece).first_time());
                return Ok((found, Some(Bookmark { station, quantity, time })));
            }
            rows += Q::Rows::of(&piece).count();
            match found.back_mut().filter(|last| last.0 == series) {
                Some(last) => Q::Rows::append(&mut last.1, piece),
                None => found.push_back((series, piece)),
            }
            due = take_spent::<Q>(&mut answers);
        }
    }

    /// Each series' usual gap between readings of that time, where it has one.
    pub async fn usual_gaps(
        &self,
        series: &[&Series],
        time: Range<Millis>,
    ) -> Result<Vec<Option<Millis>>> {
        let within = |slots: Slots| {
            series
                .iter()
                .enumerate()
                .filter(move |(_, series)| slots.holds(series.station.as_str()))
        };
        let request = |slots| {
            UsualGaps(
                within(slots).map(|(_, own)| (own.station.clone(), own.quantity.clone())).collect(),
                time.clone(),
            )
        };
        let (wanted, mut gaps) = (
            series.iter().map(|series| slot_of(series.station.as_str())).collect(),
            vec![None; series.len()],
        );
        for (slots, answer) in self.gather(wanted, request).await? {
            within(slots).zip(answer).for_each(|((at, _), gap)| gaps[at] = gap);
        }
        Ok(gaps)
    }
}

/// Takes out the answers that are used up, and says where those that go on do.
fn take_spent<Q: Question>(
    answers: &mut Vec<(Slots, Answer<Q>)>,
) -> Vec<(Slots, Option<Bookmark>)> {
    let spent = answers.extract_if(.., |(_, (pieces, _))| pieces.is_empty());
    spent.filter_map(|(slots, (_, next))| Some((slots, Some(next?)))).collect()
}
