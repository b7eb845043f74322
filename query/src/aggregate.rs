use std::ops::{ControlFlow, Range};

use model::{
    Flag, Millis, Point, Quantity, Unit, Zone,
    decimal::without_noise,
    time::{HOUR, MINUTE},
};
use storage::{Detail, Eras, Hour, Scratch, Segment, View};

use crate::{
    Bookmark, Corrector, Error, Page, Selection, Series, Source, Statistic, Step,
    buckets::Buckets,
    rolling::rolling,
    tally::{Kind, Tally},
    units::Converter,
    walk::Walk,
};

/// A percentile holds its bucket's values in memory. This is a year at one a second.
const PERCENTILE_READINGS: usize = 32_000_000;

#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct Grouping {
    pub step: Step,
    pub zone: Zone,
    pub statistics: Vec<Statistic>,
    /// For rolling windows, the steps that each has. They have no percentiles and no resultant.
    pub window: Option<usize>,
}

/// One series' buckets, in columns. Buckets with no counting reading are left out.
#[derive(Debug, Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct Aggregated {
    pub start: Vec<Millis>,
    pub end: Vec<Millis>,
    /// One for each statistic, with NaN where it has no value.
    pub columns: Vec<Vec<f64>>,
}

impl Aggregated {
    pub(crate) fn with_columns(count: usize) -> Self {
        Self { columns: vec![Vec::new(); count], ..Self::default() }
    }

    pub fn append(&mut self, more: Self) {
        self.start.extend(more.start);
        self.end.extend(more.end);
        self.columns.iter_mut().zip(more.columns).for_each(|(column, more)| column.extend(more));
    }

    /// So that the mean of three times 0.1 is 0.1. A whole column at once is several times quicker.
    pub(crate) fn round_means(&mut self, statistics: &[Statistic]) {
        for (column, statistic) in self.columns.iter_mut().zip(statistics) {
            if matches!(statistic, Statistic::Mean | Statistic::Resultant) {
                column.iter_mut().for_each(|mean| *mean = without_noise(*mean, *mean));
            }
        }
    }
}

impl Grouping {
    pub fn new(step: Step, zone: Zone, statistics: &[Statistic]) -> Self {
        Self { step, zone, statistics: statistics.into(), window: None }
    }

    /// Of the bucket or the window whose first step holds `time`.
    pub fn end_of_bucket(&self, time: Millis) -> Millis {
        let mut buckets = Buckets::new(self.step, &self.zone);
        let next = |time: Millis, _| buckets.around(time.min(crate::ALL_TIME.end)).end;
        (0..self.window.unwrap_or(1)).fold(time, next)
    }

    fn has_percentile(&self) -> bool {
        self.statistics.iter().any(|statistic| matches!(statistic, Statistic::Percentile(_)))
    }
}

/// One page of buckets, a series at a time. Returns where the next page starts.
/// `declared_period` tells how often a series is meant to report, where that is known.
pub async fn aggregates(
    source: &Source,
    selection: &Selection,
    grouping: &Grouping,
    page: &Page,
    declared_period: impl Fn(&Series) -> Option<Millis>,
    visit: impl FnMut(&Series, &Aggregated),
) -> Result<Option<Bookmark>, Error> {
    match grouping.window {
        Some(size) => {
            rolling(source, selection, (grouping, size), page, declared_period, visit).await
        }
        None => fixed(source, selection, grouping, page, declared_period, visit).await,
    }
}

pub(crate) async fn fixed(
    source: &Source,
    selection: &Selection,
    grouping: &Grouping,
    page: &Page,
    declared_period: impl Fn(&Series) -> Option<Millis>,
    mut visit: impl FnMut(&Series, &Aggregated),
) -> Result<Option<Bookmark>, Error> {
    let wants = |statistic| grouping.statistics.contains(&statistic);
    let hours_will_do = grouping.step.keeps_hours_whole(&grouping.zone, &selection.period)
        && !grouping.has_percentile()
        && !wants(Statistic::OverRange);
    let only_counts =
        grouping.statistics.iter().all(|own| matches!(own, Statistic::Count | Statistic::Coverage));
    let mut walk = Walk::new(source, selection, page.start.as_ref());
    let mut buckets = Buckets::new(grouping.step, &grouping.zone);
    let (mut scratch, mut room) = (Scratch::default(), page.rows);
    let mut found = Aggregated::with_columns(grouping.statistics.len());

    while let Some((info, period)) = walk.next() {
        let (series, converter) = Converter::new(selection, &info);
        let (kind, partner) = match &info.quantity {
            _ if only_counts => (Kind::Amount, None),
            q if *q == Quantity::WIND_SPEED => (Kind::WindSpeed, Some(Quantity::WIND_DIRECTION)),
            q if *q == Quantity::WIND_DIRECTION => {
                (Kind::WindDirection, Some(Quantity::WIND_SPEED))
            }
            _ => (Kind::Amount, None),
        };
        let corrector_of = |series: &Series| {
            Corrector::new(&source.overlays, series, period.clone(), selection.shown)
        };
        let corrector = corrector_of(&series);
        let partner = partner.filter(|_| wants(Statistic::Resultant)).map(|quantity| {
            let series = Series { unit: quantity.default_unit(), quantity, ..series.clone() };
            (corrector_of(&series), series.quantity)
        });
        let eras = match wants(Statistic::Coverage).then(|| declared_period(&series)) {
            Some(None) => source.shard.eras(&info.station, &info.quantity).await?,
            declared => declared.flatten().map(Eras::always),
        };
        let eras = eras.unwrap_or(Eras::always(MINUTE));
        let is_slow = eras.longest_in(&period) > MINUTE;
        let mut filler = Filler {
            grouping,
            buckets: &mut buckets,
            found: &mut found,
            room: &mut room,
            period: period.clone(),
            eras,
            keeps_values: grouping.has_percentile(),
            is_plain: kind != Kind::WindDirection
                && partner.is_none()
                && !grouping.has_percentile()
                && !grouping.step.is_under_a_minute()
                && !is_slow,
            unit: series.unit,
            converter,
            tally: Tally::new(kind),
            bucket: 0..0,
            minute_end: Millis::MIN,
            partners: Vec::new(),
            left_out: None,
        };
        // Summaries know minutes, which are too coarse for a slower series' reporting periods.
        let detail = match hours_will_do && partner.is_none() && !is_slow {
            true => Detail::least_for(&info.quantity),
            false => Detail::Points,
        };
        walk.each_view(&info, period, detail, |view| {
            filler.take_view(view, (&corrector, &info.quantity), partner.as_ref(), &mut scratch)
        })
        .await?;
        filler.close_bucket();
        let left_out = filler.left_out;

        if !found.start.is_empty() {
            found.round_means(&grouping.statistics);
            visit(&series, &found);
            found.start.clear();
            found.end.clear();
            found.columns.iter_mut().for_each(Vec::clear);
        }
        if let Some(time) = left_out {
            return Ok(Some(Bookmark { station: info.station, quantity: info.quantity, time }));
        }
    }
    Ok(None)
}

/// Sorts one series into buckets as it streams past.
struct Filler<'a, 'zone> {
    grouping: &'a Grouping,
    buckets: &'a mut Buckets<'zone>,
    found: &'a mut Aggregated,
    /// Buckets that the page can still take.
    room: &'a mut usize,
    period: Range<Millis>,
    eras: Eras,
    keeps_values: bool,
    /// Needs only sums by the minute, which have a quicker loop.
    is_plain: bool,
    unit: Unit,
    converter: Converter,
    tally: Tally,
    bucket: Range<Millis>,
    minute_end: Millis,
    /// The other half of the wind, for the view in hand.
    partners: Vec<Point>,
    /// The start of the first bucket that did not fit on the page.
    left_out: Option<Millis>,
}

impl Filler<'_, '_> {
    fn take_view(
        &mut self,
        view: &View,
        (corrector, quantity): (&Corrector, &Quantity),
        partner: Option<&(Corrector, Quantity)>,
        scratch: &mut Scratch,
    ) -> Result<ControlFlow<()>, Error> {
        if let Some((corrector, partner)) = partner {
            self.partners.clear();
            let _ = view.scan(partner, scratch, &mut |segment| {
                if let Segment::Points(points) = segment {
                    self.partners.extend_from_slice(points);
                }
                ControlFlow::Continue(())
            })?;
            corrector.correct(&mut self.partners);
            self.partners.retain(Point::counts);
        }
        let (mut points, mut hours) = (Vec::new(), Vec::new());
        let flow = view.scan(quantity, scratch, &mut |segment| match segment {
            Segment::Points(stored) if corrector.is_empty() => self.take_points(stored),
            Segment::Hours(stored) if corrector.is_empty() => self.take_hours(stored),
            Segment::Points(stored) => {
                stored.clone_into(&mut points);
                corrector.correct(&mut points);
                self.take_points(&points)
            }
            Segment::Hours(stored) => {
                hours.clear();
                corrector.correct_hours(stored, &mut hours);
                self.take_hours(&hours)
            }
        })?;
        if self.tally.values.len() > PERCENTILE_READINGS {
            return Err(Error::BucketTooLarge(PERCENTILE_READINGS));
        }
        Ok(flow)
    }

    fn take_points(&mut self, mut points: &[Point]) -> ControlFlow<()> {
        let is_plain = |point: &Point| {
            point.counts() && point.flag != Flag::OverRange && point.unit == self.unit
        };
        if self.is_plain && points.iter().all(is_plain) {
            while let Some(first) = points.first() {
                self.reach(first.time)?;
                points = self.tally.add_plain(points, self.bucket.end, &mut self.minute_end);
            }
        }
        for point in points.iter().filter(|point| point.counts()) {
            if point.time >= self.minute_end {
                self.begin_minute(point.time)?;
            }
            let value = self.converter.apply(point.value, point.unit);
            self.tally.add(value);
            self.tally.over_range += u64::from(point.flag == Flag::OverRange);
            if self.keeps_values {
                self.tally.values.push(value);
            }
            if !self.partners.is_empty() {
                self.pair_with_partner(point.time, value);
            }
        }
        if self.tally.values.len() > PERCENTILE_READINGS {
            return ControlFlow::Break(());
        }
        ControlFlow::Continue(())
    }

    fn pair_with_partner(&mut self, time: Millis, value: f64) {
        if let Ok(at) = self.partners.binary_search_by_key(&time, |partner| partner.time) {
            // Speeds weigh alike whatever unit each came in. A direction converts to nothing.
            let Point { value: partner, unit, .. } = self.partners[at];
            let to_standard = unit.conversion(Unit::MetresPerSecond, &Quantity::WIND_SPEED, 0.0);
            self.tally.add_wind(value, to_standard.map_or(partner, |to| to.apply(partner)));
        }
    }

    fn take_hours(&mut self, hours: &[Hour]) -> ControlFlow<()> {
        hours.iter().try_for_each(|hour| self.take_hour(hour))
    }

    #[inline]
    fn take_hour(&mut self, hour: &Hour) -> ControlFlow<()> {
        self.reach(hour.start + HOUR - 1)?;
        let minutes = f64::from(hour.minutes.count_ones());
        let mut convert = |value| self.converter.apply(value, hour.unit);
        self.tally.add_hour(&Hour {
            min: convert(hour.min),
            max: convert(hour.max),
            sum_of_minute_means: convert(hour.sum_of_minute_means / minutes) * minutes,
            ..*hour
        });
        ControlFlow::Continue(())
    }

    #[inline]
    fn begin_minute(&mut self, time: Millis) -> ControlFlow<()> {
        self.reach(time)?;
        self.tally.begin_minute(time);
        self.minute_end = match self.grouping.step.is_under_a_minute() {
            true => self.bucket.end,
            false => self.bucket.end.min(time - time % MINUTE + MINUTE),
        };
        ControlFlow::Continue(())
    }

    /// Moves on to the bucket that holds `time`, unless the page is full.
    #[inline]
    fn reach(&mut self, time: Millis) -> ControlFlow<()> {
        let time = time.min(self.period.end - 1);
        if time < self.bucket.end {
            return ControlFlow::Continue(());
        }
        self.close_bucket();
        let whole = self.buckets.around(time);
        self.bucket = whole.start.max(self.period.start)..whole.end.min(self.period.end);
        self.tally.begin(&self.bucket, self.eras.longest_in(&self.bucket));
        self.minute_end = Millis::MIN;
        if *self.room == 0 {
            self.left_out = Some(self.bucket.start);
            return ControlFlow::Break(());
        }
        ControlFlow::Continue(())
    }

    #[inline]
    fn close_bucket(&mut self) {
        if self.tally.count == 0 {
            return;
        }
        self.tally.close_minute();
        self.found.start.push(self.bucket.start);
        self.found.end.push(self.bucket.end);
        for (column, &statistic) in self.found.columns.iter_mut().zip(&self.grouping.statistics) {
            column.push(self.tally.value(statistic));
        }
        *self.room -= 1;
    }
}
