//! How a series stands. No data is never good news: only a fresh reading that counts gets a level.

use model::{Flag, Millis, Point, Quantity, time};
use query::{Page, Selection, Series, Sink};

use crate::{App, Caller, Result, SHORTEST_SILENCE};

/// A replay looks no further back for the reading of a series that seldom reports.
const LONGEST_LOOK_BACK: Millis = 3 * time::DAY;

/// Where the map's marks change, in each gas's default unit. They are for display, not limits.
pub fn bands(quantity: &Quantity) -> Option<[f64; 3]> {
    match quantity.name() {
        "voc" => Some([1.0, 5.0, 25.0]),
        "nh3" => Some([1.0, 5.0, 25.0]),
        "h2s" => Some([0.03, 0.2, 1.0]),
        "lel" => Some([2.0, 10.0, 20.0]),
        _ => None,
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Health {
    /// From 0 to 3.
    Level(usize),
    /// Reporting, but with a flag that does not count.
    Flagged,
    Silent,
}

#[derive(Debug, Clone)]
pub struct Status {
    pub series: Series,
    pub newest: Point,
    pub health: Health,
}

impl Status {
    /// Its value, if that is fresh and counts.
    pub fn live(&self) -> Option<f64> {
        matches!(self.health, Health::Level(_)).then_some(self.newest.value)
    }
}

/// Keeps each series' last reading.
struct Lasts(Vec<(Series, Point)>);

impl Sink<[Point]> for Lasts {
    fn add(&mut self, series: &Series, points: &[Point]) {
        self.0.pop_if(|last| last.0 == *series);
        self.0.extend(points.last().map(|last| (series.clone(), *last)));
    }
}

impl App {
    /// Of the selected series, by their newest readings.
    pub async fn statuses(&self, caller: &Caller, selection: Selection) -> Result<Vec<Status>> {
        self.judge(caller, self.newest(caller, selection).await?, time::now()).await
    }

    /// As they were at `time`, by what is known now. Series that had long been silent are left out.
    pub async fn statuses_at(
        &self,
        caller: &Caller,
        selection: Selection,
        time: Millis,
    ) -> Result<Vec<Status>> {
        let lasts = async |selection: Selection, length: Millis| {
            let selection = Selection { period: time - length..time + 1, ..selection };
            self.readings(caller, selection, Page::ALL, Lasts(Vec::new())).await.map(|own| own.0.0)
        };
        let key = |own: &Series| (own.station.clone(), own.quantity.clone());
        let mut found = lasts(selection.clone(), SHORTEST_SILENCE).await?;
        let known = foldhash::HashSet::from_iter(found.iter().map(|own| key(&own.0)));
        let all = self.newest(caller, selection.clone()).await?;
        let rest =
            Vec::from_iter(all.iter().map(|own| &own.0).filter(|own| !known.contains(&key(own))));
        let waits = self.longest_normal_waits(caller, &rest, time..time + 1).await?;
        if let Some(wait) = waits.into_iter().max().filter(|&wait| wait > SHORTEST_SILENCE) {
            let stations = rest.iter().map(|own| own.station.clone()).collect();
            let slow = lasts(Selection { stations, ..selection }, wait.min(LONGEST_LOOK_BACK));
            found.extend(slow.await?.into_iter().filter(|own| !known.contains(&key(&own.0))));
        }
        self.judge(caller, found, time).await
    }

    async fn judge(
        &self,
        caller: &Caller,
        newest: Vec<(Series, Point)>,
        now: Millis,
    ) -> Result<Vec<Status>> {
        let age = |point: &Point| Some(now - point.time).filter(|&age| age > SHORTEST_SILENCE);
        let quiet = newest.iter().filter_map(|(series, point)| age(point).and(Some(series)));
        let mut waits = self
            .longest_normal_waits(caller, &Vec::from_iter(quiet), now..now + 1)
            .await?
            .into_iter();
        let reference = self.settings().site.reference_temperature;
        let status = |(series, newest): (Series, Point)| {
            let quantity = &series.quantity;
            let conversion = series.unit.conversion(quantity.default_unit(), quantity, reference);
            let value = conversion.map_or(f64::NAN, |own| own.apply(newest.value));
            let health = match bands(quantity) {
                _ if age(&newest).is_some_and(|age| Some(age) > waits.next()) => Health::Silent,
                _ if !newest.counts() => Health::Flagged,
                Some(_) if newest.flag == Flag::OverRange => Health::Level(3),
                bands => {
                    Health::Level(bands.iter().flatten().filter(|&&from| value >= from).count())
                }
            };
            Status { series, newest, health }
        };
        Ok(newest.into_iter().map(status).collect())
    }
}
