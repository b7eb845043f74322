//! The kinds of query, in a form that can travel to an owner.

use std::{collections::BTreeMap, sync::Arc};

use model::{Millis, Point, Quantity, StationId};
use query::{Aggregated, Bookmark, Error, Grouping, Page, Selection, Series, Source};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::wire::Points;

pub trait Question: Clone + Serialize + DeserializeOwned + Send + Sync + 'static {
    const NAME: &str;
    type Rows: Rows + ?Sized;

    /// It computes between its waits.
    fn answer(
        &self,
        source: &Source,
        selection: &Selection,
        page: &Page,
        visit: impl FnMut(&Series, &Self::Rows),
    ) -> impl Future<Output = Result<Option<Bookmark>, Error>>;
}

/// Some of one series' results. There is always at least one.
pub trait Rows: 'static {
    type Piece: Serialize + DeserializeOwned + Send + Sync + 'static;

    fn to_piece(&self) -> Self::Piece;
    fn of(piece: &Self::Piece) -> &Self;
    fn append(piece: &mut Self::Piece, more: Self::Piece);
    fn count(&self) -> usize;
    fn first_time(&self) -> Millis;
}

impl Rows for [Point] {
    type Piece = Points;

    fn to_piece(&self) -> Points {
        Points(self.into())
    }

    fn of(piece: &Points) -> &Self {
        &piece.0
    }

    fn append(piece: &mut Points, more: Points) {
        piece.0.extend(more.0);
    }

    fn count(&self) -> usize {
        self.len()
    }

    fn first_time(&self) -> Millis {
        self[0].time
    }
}

impl Rows for Aggregated {
    type Piece = Self;

    fn to_piece(&self) -> Self {
        self.clone()
    }

    fn of(piece: &Self) -> &Self {
        piece
    }

    fn append(piece: &mut Self, more: Self) {
        piece.append(more);
    }

    fn count(&self) -> usize {
        self.start.len()
    }

    fn first_time(&self) -> Millis {
        self.start[0]
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Latest;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Readings;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Aggregates(pub Grouping, pub Arc<Periods>);

/// How often the stations that say so are meant to report: in general, and for some quantities.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Periods(pub BTreeMap<StationId, (Option<Millis>, BTreeMap<Quantity, Millis>)>);

impl Periods {
    pub fn of(&self, series: &Series) -> Option<Millis> {
        let (general, own) = self.0.get(&series.station)?;
        own.get(&series.quantity).copied().or(*general)
    }
}

impl Question for Latest {
    const NAME: &str = "latest";
    type Rows = [Point];

    async fn answer(
        &self,
        source: &Source,
        selection: &Selection,
        page: &Page,
        visit: impl FnMut(&Series, &[Point]),
    ) -> Result<Option<Bookmark>, Error> {
        Ok(query::latest(source, selection, page, visit))
    }
}

impl Question for Readings {
    const NAME: &str = "readings";
    type Rows = [Point];

    async fn answer(
        &self,
        source: &Source,
        selection: &Selection,
        page: &Page,
        visit: impl FnMut(&Series, &[Point]),
    ) -> Result<Option<Bookmark>, Error> {
        query::readings(source, selection, page, visit).await
    }
}

impl Question for Aggregates {
    const NAME: &str = "aggregates";
    type Rows = Aggregated;

    async fn answer(
        &self,
        source: &Source,
        selection: &Selection,
        page: &Page,
        visit: impl FnMut(&Series, &Aggregated),
    ) -> Result<Option<Bookmark>, Error> {
        query::aggregates(source, selection, &self.0, page, |series| self.1.of(series), visit).await
    }
}
