//! Cuts time into buckets that follow a local clock, through its changes too.

use std::{ops::Range, str::FromStr};

use jiff::civil::Date;
use model::{
    Invalid, Millis, Zone, quoted,
    time::{self, DAY, EARLIEST, HOUR, MINUTE, SECOND, timestamp},
};

/// 1970-01-05, so that weeks start on Mondays.
const FIRST_MONDAY: Millis = 4 * DAY;
/// A day of minutes.
const WINDOW_STEPS: i64 = 1440;

#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Step {
    /// Shorter than a day, counted from each local midnight.
    Within(Millis),
    Days(i64),
    Months(i64),
    /// One bucket for the whole period.
    Whole,
}

impl FromStr for Step {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let digits = text.bytes().take_while(u8::is_ascii_digit).count();
        let count =
            text[..digits].parse::<i64>().ok().filter(|count| (1..10_000_000).contains(count));
        let of_length = |length: Millis| match length {
            ..DAY => Some(Step::Within(length)),
            _ => (length % DAY == 0 && length <= 3660 * DAY).then_some(Step::Days(length / DAY)),
        };
        let of_months = |months| (months <= 1200).then_some(Step::Months(months));
        let step = count.and_then(|count| match &text[digits..] {
            "s" => of_length(count * SECOND),
            "m" | "min" => of_length(count * MINUTE),
            "h" => of_length(count * HOUR),
            "d" => of_length(count * DAY),
            "w" => of_length(count * 7 * DAY),
            "mo" => of_months(count),
            "y" => of_months(count * 12),
            _ => None,
        });
        step.ok_or_else(|| {
            Invalid(format!(
                "{} is not a step; use one such as 10s, 5m, 1h, 1d, 1w, 1mo or 1y \
                 (from a day on, whole days)",
                quoted(text)
            ))
        })
    }
}

impl Step {
    /// How many of this step make a rolling window.
    pub fn count_in(self, window: Step) -> Result<usize, Invalid> {
        let lengths = match (self, window) {
            (Step::Within(step), _) if step % MINUTE != 0 || DAY % step != 0 => None,
            (Step::Within(step), Step::Within(window)) => Some((step, window)),
            (Step::Within(step), Step::Days(window)) => Some((step, window * DAY)),
            (Step::Days(step), Step::Days(window)) => Some((step, window)),
            (Step::Months(step), Step::Months(window)) => Some((step, window)),
            _ => None,
        };
        let fits =
            |&(step, window): &(i64, i64)| window % step == 0 && window / step <= WINDOW_STEPS;
        lengths.filter(fits).map(|(step, window)| (window / step) as usize).ok_or_else(|| {
            Invalid(format!(
                "a rolling window is 1 to {WINDOW_STEPS} whole steps, such as 8h by 1h; its step \
                 divides the day into whole minutes, or is days or months"
            ))
        })
    }

    /// The step's cell on a clock that never changes.
    #[inline]
    fn cell(self, local: Millis) -> Range<Millis> {
        match self {
            Step::Within(length) => {
                let midnight = local - local.rem_euclid(DAY);
                let start = local - (local - midnight) % length;
                start..(start + length).min(midnight + DAY)
            }
            Step::Days(days) => {
                let start = local - (local - FIRST_MONDAY).rem_euclid(days * DAY);
                start..start + days * DAY
            }
            Step::Months(months) => {
                let date = Zone::utc().local(local);
                let month = i64::from(date.year()) * 12 + i64::from(date.month()) - 1;
                let start = month - month % months;
                month_start(start)..month_start(start + months)
            }
            Step::Whole => unreachable!("it follows no clock"),
        }
    }

    /// Whether a clock change of this size ends a bucket, even within one cell. The hour that
    /// autumn repeats is two hours, but it lies within one day.
    fn is_split_by(self, shift: Millis) -> bool {
        matches!(self, Step::Within(length) if length <= shift.abs())
    }

    pub(crate) fn is_under_a_minute(self) -> bool {
        matches!(self, Step::Within(length) if length < MINUTE)
    }

    /// Whether every bucket in the period is made of whole UTC hours.
    pub(crate) fn keeps_hours_whole(self, zone: &Zone, period: &Range<Millis>) -> bool {
        let end = period.end.min(time::now() + DAY);
        let first = Stretch::around(zone, period.start.max(EARLIEST));
        let following =
            |stretch: &Stretch| (stretch.end < end).then(|| Stretch::around(zone, stretch.end));
        !matches!(self, Step::Within(length) if length % HOUR != 0)
            && std::iter::successors(Some(first), following).all(|stretch| {
                stretch.offset % HOUR == 0 && (stretch.end >= end || stretch.end % HOUR == 0)
            })
    }
}

fn month_start(month: i64) -> Millis {
    let date = Date::new((month / 12) as i16, (month % 12) as i8 + 1, 1).unwrap_or(Date::MAX);
    date.duration_since(Date::constant(1970, 1, 1)).as_millis() as Millis
}

/// A time between two changes of a zone's clock.
#[derive(Debug, Clone, Copy)]
struct Stretch {
    start: Millis,
    end: Millis,
    offset: Millis,
}

impl Stretch {
    fn around(zone: &Zone, time: Millis) -> Self {
        let before = zone.rules().preceding(timestamp(time + 1)).next();
        let after = zone.rules().following(timestamp(time)).next();
        Self {
            start: before.map_or(Millis::MIN, |change| change.timestamp().as_millisecond()),
            end: after.map_or(Millis::MAX, |change| change.timestamp().as_millisecond()),
            offset: zone.offset(time),
        }
    }
}

#[derive(Debug)]
pub struct Buckets<'a> {
    step: Step,
    zone: &'a Zone,
    stretch: Stretch,
    /// From the end of the last bucket to midnight or a clock change: all buckets there are alike.
    regular: Range<Millis>,
}

impl<'a> Buckets<'a> {
    pub fn new(step: Step, zone: &'a Zone) -> Self {
        Self { step, zone, stretch: Stretch { start: 0, end: 0, offset: 0 }, regular: 0..0 }
    }

    #[inline]
    pub fn around(&mut self, time: Millis) -> Range<Millis> {
        let Step::Within(length) = self.step else { return self.work_out(time) };
        let next = self.regular.start..self.regular.start + length;
        let bucket = if next.contains(&time) && next.end < self.regular.end {
            next
        } else {
            let bucket = self.work_out(time);
            let midnight = time - (time + self.stretch.offset).rem_euclid(DAY) + DAY;
            self.regular.end = midnight.min(self.stretch.end);
            bucket
        };
        self.regular.start = bucket.end;
        bucket
    }

    fn work_out(&mut self, time: Millis) -> Range<Millis> {
        if self.step == Step::Whole {
            return crate::ALL_TIME;
        }
        if !(self.stretch.start..self.stretch.end).contains(&time) {
            self.stretch = Stretch::around(self.zone, time);
        }
        let cell = self.step.cell(time + self.stretch.offset);
        let (mut first, mut last) = (self.stretch, self.stretch);
        while first.start >= cell.start - first.offset
            && let Some(earlier) = self.continuation(&cell, first, first.start - 1)
        {
            first = earlier;
        }
        while last.end <= cell.end - last.offset
            && let Some(later) = self.continuation(&cell, last, last.end)
        {
            last = later;
        }
        (cell.start - first.offset).max(first.start)..(cell.end - last.offset).min(last.end)
    }

    /// The stretch at `time`, just across a clock change, if the bucket goes on there.
    fn continuation(&self, cell: &Range<Millis>, from: Stretch, time: Millis) -> Option<Stretch> {
        let next = Stretch::around(self.zone, time);
        let shift = next.offset - from.offset;
        (cell.contains(&(time + next.offset)) && !self.step.is_split_by(shift)).then_some(next)
    }
}

#[cfg(test)]
mod tests {
    use model::time::parse_rfc3339;

    use super::*;

    /// The lengths in minutes of `count` buckets, from the one that holds `time`.
    fn lengths(step: &str, zone: &str, time: &str, count: usize) -> Vec<i64> {
        let zone = zone.parse().unwrap();
        let mut buckets = Buckets::new(step.parse().unwrap(), &zone);
        let mut start = buckets.around(parse_rfc3339(time).unwrap()).start;
        let next = |_| {
            let bucket = buckets.around(start);
            assert_eq!((bucket.start, buckets.around(bucket.end - 1)), (start, bucket.clone()));
            start = bucket.end;
            (bucket.end - bucket.start) / MINUTE
        };
        (0..count).map(next).collect()
    }

    #[test]
    fn buckets_follow_the_clock_when_it_changes() {
        let (spring, autumn) = ("2026-03-29T00:00:00+01:00", "2026-10-25T00:00:00+02:00");
        assert_eq!(lengths("1d", "Europe/Berlin", spring, 2), [1380, 1440]);
        assert_eq!(lengths("1d", "Europe/Berlin", autumn, 2), [1500, 1440]);
        assert_eq!(lengths("1h", "Europe/Berlin", autumn, 5), [60; 5]);
        assert_eq!(lengths("2h", "Europe/Berlin", autumn, 3), [120, 180, 120]);
        assert_eq!(lengths("6h", "Europe/Berlin", spring, 2), [300, 360]);
        assert_eq!(lengths("1mo", "Europe/Berlin", spring, 2), [31 * 1440 - 60, 30 * 1440]);
        assert_eq!(lengths("1y", "Europe/Berlin", autumn, 3), [525_600, 525_600, 527_040]);
    }

    #[test]
    fn a_day_may_start_at_one_in_the_morning() {
        assert_eq!(
            lengths("1d", "America/Santiago", "2026-09-05T12:00:00Z", 3),
            [1440, 1380, 1440]
        );
        assert_eq!(lengths("1d", "America/Santiago", "2026-04-04T12:00:00Z", 2), [1500, 1440]);
    }

    #[test]
    fn a_step_that_does_not_divide_the_day_starts_again_at_midnight() {
        assert_eq!(
            lengths("7h", "+05:45", "2026-01-01T00:00:00+05:45", 5),
            [420, 420, 420, 180, 420]
        );
    }

    #[test]
    fn only_whole_hour_zones_can_use_hourly_summaries() {
        let whole = |step: &str, zone: &str| {
            step.parse::<Step>()
                .unwrap()
                .keeps_hours_whole(&zone.parse().unwrap(), &crate::ALL_TIME)
        };
        assert!(whole("1d", "Europe/Berlin") && whole("3h", "UTC"));
        assert!(!whole("1d", "Asia/Kathmandu") && !whole("90m", "UTC"));
        assert!(!whole("1d", "Australia/Lord_Howe"));
    }
}
