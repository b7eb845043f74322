//! Random writes, repeats, conflicts, seals, retractions, compactions, crashes, overlays and queries,
//! against a plain map.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use airshed_query::{
    Aggregated, Calibration, Curve, Effect, Grouping, Line, Overlay, Overlays, Page, Response,
    Selection, Shown, Source, Statistic, aggregates, latest, readings,
};
use model::{
    Batch, Flag, Millis, Point, Quantity, SourceId, StationId, Unit,
    time::{DAY, HOUR, MINUTE},
};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use storage::{DataFolder, Retraction, Rules, Sealing, Shard, Write};

const START: Millis = 1_767_225_600_000;
const SPAN: Millis = 6 * DAY;

type Key = (StationId, Quantity);

struct World {
    random: Xoshiro256PlusPlus,
    shard: Arc<Shard>,
    expected: BTreeMap<Key, BTreeMap<Millis, Point>>,
    sent: Vec<Vec<(Key, Point)>>,
    overlays: Vec<(StationId, Overlay)>,
    /// The readings that there were at some earlier commits.
    copies: Vec<(i64, BTreeSet<(Key, Millis)>)>,
}

fn close(a: f64, b: f64) -> bool {
    (a - b).abs() <= 1e-9 * a.abs().max(1e-3)
}

impl World {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.random_range(0..choices.len())].clone()
    }

    fn station(&mut self) -> StationId {
        self.pick(&["a", "b", "东"]).parse().unwrap()
    }

    fn quantity(&mut self) -> Quantity {
        self.pick(&["h2s", "nh3", "noise"]).parse().unwrap()
    }

    /// A run of readings. A value follows from its time, unless it is meant to conflict.
    fn run(&mut self) -> Vec<(Key, Point)> {
        let (station, quantities) = (self.station(), [self.quantity(), self.quantity()]);
        let start = START + self.random.random_range(0..SPAN / 5000) * 5000;
        let (gap, count) = self.pick(&[
            (5000, 3),
            (5000, 9000),
            (20_000, 2500),
            (60_000, 700),
            (7777, 400),
            (2 * DAY, 3),
        ]);
        let mut run = Vec::new();
        for time in (0..count).map(|n| start + n * gap) {
            for quantity in &quantities {
                let usual = (time / 1000 * 7919 % 2003 - 100) as f64 / 100.0;
                let (value, flag) = match self.random.random_range(0..400) {
                    0 => (f64::NAN, Flag::Fault),
                    1 => (900.0, Flag::Warmup),
                    2 if count < 1000 => (usual / 3.0, Flag::OverRange),
                    3 => continue,
                    _ => (usual, Flag::Ok),
                };
                let (source, unit) = (SourceId(count as u32), quantity.default_unit());
                run.push((
                    (station.clone(), quantity.clone()),
                    Point { time, value, source, unit, flag },
                ));
            }
        }
        if self.random.random_bool(0.3) {
            run.reverse();
        }
        run
    }

    async fn write(&mut self) {
        let (mut writes, mut verdicts) = (Vec::new(), Vec::new());
        for _ in 0..self.random.random_range(1..4) {
            let resent = self.random.random_range(0..3 * self.sent.len() + 1);
            let rows =
                self.sent.get(resent).cloned().unwrap_or_else(|| [self.run(), self.run()].concat());
            let (mut batch, mut verdict) = (Batch::default(), [0; 3]);
            for (key, point) in &rows {
                batch.push(&key.0, &key.1, *point, 0);
                let series = self.expected.entry(key.clone()).or_default();
                let known = series
                    .get(&point.time)
                    .map(|first| first.value.to_bits() == point.value.to_bits());
                verdict[known.map_or(0, |same| if same { 1 } else { 2 })] += 1;
                series.entry(point.time).or_insert(*point);
            }
            self.sent.push(rows);
            writes.push(Write::new(batch));
            verdicts.push(verdict);
        }
        self.shard.commit(&mut writes, &Rules::default()).await.unwrap();
        for (mut write, expected) in writes.into_iter().zip(verdicts) {
            let verdict = write.finish().1;
            assert_eq!([verdict.stored, verdict.repeated, verdict.refused.len()], expected);
        }
    }

    fn check_changes(&mut self) {
        let all =
            self.expected.iter().flat_map(|(key, own)| own.keys().map(|&time| (key.clone(), time)));
        let (now, changes) = (BTreeSet::from_iter(all), |seen| {
            self.shard.changes(model::Slots::ALL, &[], &[seen; model::SLOTS])
        });
        for (seen, then) in &self.copies {
            let told = changes(*seen).1;
            for ((station, _), time) in now.symmetric_difference(then) {
                assert!(told.iter().any(|own| own.0 == *station && own.1.contains(time)));
            }
        }
        self.copies.push((changes(0).0, now));
    }

    async fn retract(&mut self) {
        let (source, mut expected) = (SourceId(self.pick(&[3, 400, 9000])), 0);
        for series in self.expected.values_mut() {
            expected += series.extract_if(.., |_, point| point.source == source).count() as u64;
        }
        self.expected.retain(|_, series| !series.is_empty());
        let (mut retracted, mut after) = (0, None);
        while {
            let done = self
                .shard
                .retract(
                    &Retraction::Source(source),
                    airshed_query::ALL_TIME,
                    model::Slots::ALL,
                    after,
                )
                .await
                .unwrap();
            (retracted, after) = (retracted + done.0, done.1);
            after.is_some()
        } {}
        assert_eq!((retracted, self.shard.series_count()), (expected, self.expected.len()));
    }

    fn add_overlay(&mut self) {
        let (period, id) = (self.selection().period, self.overlays.len() as i64);
        let response = |zero, sensitivity| Response { zero, sensitivity };
        let drift = [(period.start, response(0.5, 1.0)), (period.end + 1, response(-1.0, 2.0))];
        let constant = Curve::Constant(Line { gain: 1.0 + id as f64 / 4.0, offset: -0.25 });
        let (curve, quantity) =
            (self.pick(&[constant, constant, Curve::Drifting(drift)]), self.quantity());
        let calibration =
            Calibration { unit: quantity.default_unit(), reference_temperature: 25.0, curve };
        let (effect, quantity) = self.pick(&[
            (Effect::Calibrate(calibration), Some(quantity.clone())),
            (Effect::Calibrate(calibration), Some(quantity.clone())),
            (Effect::Flag(Flag::Invalid), Some(quantity)),
            (Effect::Flag(Flag::Maintenance), None),
        ]);
        let station = self.station();
        self.overlays.push((station, Overlay { id, quantity, except: Vec::new(), period, effect }));
    }

    fn source(&self) -> Source {
        let mut overlays = Overlays::default();
        for (station, overlay) in self.overlays.clone() {
            overlays.by_station.entry(station).or_default().push(overlay);
        }
        Source { shard: self.shard.clone(), overlays: overlays.into() }
    }

    fn overlaid(&self, (station, quantity): &Key, stored: &Point, shown: Shown) -> Point {
        let mut point = *stored;
        for (_, overlay) in self.overlays.iter().filter(|own| own.0 == *station) {
            match overlay.effect {
                _ if !overlay.period.contains(&point.time)
                    || overlay.quantity.as_ref().is_some_and(|own| own != quantity) => {}
                Effect::Flag(flag) if stored.flag.counts() => point.flag = flag,
                Effect::Calibrate(own) if shown == Shown::Corrected => {
                    point.value =
                        own.line(point.time, quantity, point.unit).unwrap().apply(stored.value);
                }
                _ => {}
            }
        }
        point
    }

    fn selection(&mut self) -> Selection {
        let grain = self.pick(&[1, HOUR, DAY]);
        let mut time = || START + self.random.random_range(-DAY..SPAN + DAY) / grain * grain;
        let (a, b) = (time(), time());
        let (stations, quantities) = (vec![self.station(), self.station()], vec![self.quantity()]);
        let (stations, quantities) =
            (self.pick(&[stations, vec![]]), self.pick(&[quantities, vec![]]));
        Selection {
            stations,
            quantities,
            period: a.min(b)..a.max(b),
            unit: None::<Unit>,
            reference_temperature: 25.0,
            shown: self.pick(&[Shown::Corrected, Shown::Corrected, Shown::Uncalibrated]),
            slots: model::Slots::ALL,
        }
    }

    fn selected(&self, selection: &Selection) -> BTreeMap<Key, Vec<Point>> {
        let Selection { stations, quantities, period, .. } = selection;
        let wanted = |key: &Key| {
            (stations.is_empty() || stations.contains(&key.0))
                && (quantities.is_empty() || quantities.contains(&key.1))
        };
        let series = self.expected.iter().filter(|(key, _)| wanted(key));
        let series = series.map(|(key, points)| {
            (
                key.clone(),
                Vec::from_iter(
                    points
                        .range(period.clone())
                        .map(|(_, own)| self.overlaid(key, own, selection.shown)),
                ),
            )
        });
        series.filter(|(_, points)| !points.is_empty()).collect()
    }

    async fn check_readings(&mut self) {
        let (selection, mut found) = (self.selection(), BTreeMap::<Key, Vec<Point>>::new());
        let mut page = Page { start: None, rows: self.pick(&[5000, usize::MAX]) };
        loop {
            let keep = |series: &airshed_query::Series, points: &[Point]| {
                found
                    .entry((series.station.clone(), series.quantity.clone()))
                    .or_default()
                    .extend(points);
            };
            page.start = readings(&self.source(), &selection, &page, keep).await.unwrap();
            if page.start.is_none() {
                break;
            }
        }
        assert!(found == self.selected(&selection), "{selection:?}");
        latest(&self.source(), &selection, &Page::ALL, |series, points| {
            let key = (series.station.clone(), series.quantity.clone());
            let newest = self.expected[&key].values().last().unwrap();
            assert_eq!([self.overlaid(&key, newest, selection.shown)], points);
        });
    }

    async fn check_aggregates(&mut self) {
        let selection = self.selection();
        let (step, length) =
            self.pick(&[("1h", HOUR), ("6h", 6 * HOUR), ("1d", DAY), ("5m", 5 * MINUTE)]);
        let (zone, offset) =
            self.pick(&[("UTC", 0), ("-03:00", -3 * HOUR), ("+05:45", 345 * MINUTE)]);
        let window = self.pick(&[None, None, Some(1), Some(3), Some(8)]);
        let grouping = Grouping {
            window,
            ..Grouping::new(step.parse().unwrap(), zone.parse().unwrap(), &Statistic::DEFAULT)
        };
        let (mut page, mut found) =
            (Page { start: None, rows: self.pick(&[23, 300, usize::MAX]) }, Vec::new());
        loop {
            let keep = |_: &_, buckets: &Aggregated| {
                let row = |at: usize| {
                    (
                        buckets.start[at],
                        Vec::from_iter(buckets.columns.iter().map(|column| column[at])),
                    )
                };
                found.extend((0..buckets.start.len()).map(row));
            };
            page.start =
                aggregates(&self.source(), &selection, &grouping, &page, |_| Some(MINUTE), keep)
                    .await
                    .unwrap();
            if page.start.is_none() {
                break;
            }
        }

        let (mut found, period) = (found.into_iter(), &selection.period);
        for mut points in self.selected(&selection).into_values() {
            points.retain(Point::counts);
            let size = window.unwrap_or(1) as i64;
            let steps = BTreeSet::from_iter(points.iter().map(|own| (own.time + offset) / length));
            for step in
                BTreeSet::from_iter(steps.into_iter().flat_map(|last| last + 1 - size..=last))
            {
                let whole = step * length - offset..(step + size) * length - offset;
                let (start, end) = (whole.start.max(period.start), whole.end.min(period.end));
                if window.is_some() && (start..end) != whole {
                    continue;
                }
                let before = |time| points.partition_point(|own| own.time < time);
                let bucket = &points[before(start)..before(end)];
                let values =
                    |points: &[Point]| Vec::from_iter(points.iter().map(|point| point.value));
                let mean = |values: Vec<f64>| values.iter().sum::<f64>() / values.len() as f64;
                let minutes = Vec::from_iter(
                    bucket
                        .chunk_by(|a, b| a.time / MINUTE == b.time / MINUTE)
                        .map(values)
                        .map(mean),
                );
                let coverage =
                    minutes.len() as f64 / ((end - 1) / MINUTE - start / MINUTE + 1) as f64;
                let extreme =
                    |pick: fn(f64, f64) -> f64| values(bucket).into_iter().reduce(pick).unwrap();

                let (time, row) = found.next().unwrap();
                assert_eq!(
                    (time, &row[1..]),
                    (
                        start,
                        &[extreme(f64::min), extreme(f64::max), bucket.len() as f64, coverage][..]
                    )
                );
                assert!(close(row[0], mean(minutes)), "{selection:?} {grouping:?}");
            }
        }
        assert_eq!(found.next(), None);
    }
}

async fn live_through(seed: u64) {
    let directory = tempfile::tempdir().unwrap();
    let folder = DataFolder::open(directory.path()).unwrap();
    let (random, shard) =
        (Xoshiro256PlusPlus::seed_from_u64(seed), Arc::new(Shard::open(&folder).await.unwrap()));
    let mut world = World {
        random,
        shard,
        expected: BTreeMap::new(),
        sent: Vec::new(),
        overlays: Vec::new(),
        copies: Vec::new(),
    };
    for step in 0..68 {
        match world.random.random_range(0..24) {
            0..6 => world.write().await,
            6..9 => world.shard.seal(Sealing::Routine).await.unwrap(),
            9 => world.shard.seal(Sealing::Thorough).await.unwrap(),
            10 => {
                // The old owner is simply abandoned, and must find that it can write no more.
                let old = std::mem::replace(
                    &mut world.shard,
                    Arc::new(Shard::open(&folder).await.unwrap()),
                );
                assert!(matches!(old.seal(Sealing::Routine).await, Err(storage::Error::Fenced)));
            }
            21.. => world.add_overlay(),
            20 => world.retract().await,
            11..14 => world.check_readings().await,
            _ => world.check_aggregates().await,
        }
        if step % 11 == 0 {
            world.check_changes();
        }
    }
    world.shard.close().await;
    let verified = Shard::verify(&folder).await.unwrap();
    assert_eq!(
        (verified.damage, verified.readings),
        (vec![], world.expected.values().map(BTreeMap::len).sum())
    );
}

#[tokio::test]
async fn storage_and_queries_agree_with_a_plain_map() {
    let seeds = std::env::var("AIRSHED_TEST_SEEDS").map_or(4, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        println!("seed {seed}");
        live_through(seed).await;
    }
}
