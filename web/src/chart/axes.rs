//! A plot's scales, grid and labels. The shapes stretch with the page, and the text does not.

use std::ops::Range;

use maud::{Markup, html};
use model::{
    Millis,
    time::{DAY, HOUR, MINUTE, SECOND},
};
use query::{Buckets, Step};

use crate::{parts::text::number, view::View};

/// And height, of the space that shapes are drawn in.
pub const WIDTH: f64 = 2000.0;
const MOST_TIME_TICKS: Millis = 9;

/// The greatest of 1, 2 and 5 times a power of ten that is not above `most`.
pub fn round_below(most: f64) -> f64 {
    let power = 10f64.powf(most.log10().floor());
    [5.0, 2.0].into_iter().map(|own| own * power).find(|&own| own <= most).unwrap_or(power)
}

pub struct Scale {
    low: f64,
    high: f64,
    step: f64,
}

impl Scale {
    pub fn of(low: f64, high: f64) -> Self {
        let (low, high) = (low.clamp(-1e15, 1e15), high.clamp(-1e15, 1e15));
        let low = if low > 0.0 && low < high / 2.0 { 0.0 } else { low };
        let is_flat = high - low <= 1e-9 * high.abs().max(1e-3);
        let room = match (is_flat, high) {
            (false, _) => (high - low) * 0.06,
            (true, 0.0) => 1.0,
            (true, _) => high.abs() * 0.5,
        };
        let (low, high) = (if low == 0.0 { 0.0 } else { low - room }, high + room);
        Self { low, high, step: round_below((high - low) / 2.5) }
    }

    pub fn of_directions() -> Self {
        Self { low: 0.0, high: 360.0, step: 90.0 }
    }

    pub fn holds(&self, value: f64) -> bool {
        (self.low..=self.high).contains(&value)
    }

    pub fn y(&self, value: f64) -> f64 {
        WIDTH * ((self.high - value) / (self.high - self.low)).clamp(0.0, 1.0)
    }

    fn ticks(&self) -> impl Iterator<Item = f64> {
        let (first, last) =
            ((self.low / self.step).ceil() as i64, (self.high / self.step).floor() as i64);
        (first..=last).take(12).map(|at| at as f64 * self.step)
    }
}

pub fn time_ticks(v: &View, period: &Range<Millis>) -> Vec<(Millis, String)> {
    let least = (period.end - period.start) / MOST_TIME_TICKS;
    let within = [
        10 * SECOND,
        MINUTE,
        5 * MINUTE,
        10 * MINUTE,
        30 * MINUTE,
        HOUR,
        3 * HOUR,
        6 * HOUR,
        12 * HOUR,
    ];
    let step = within.into_iter().find(|&own| own >= least).map(Step::Within);
    let step = step.or([1, 2, 7, 14].into_iter().find(|own| own * DAY >= least).map(Step::Days));
    let step =
        step.or([1, 2, 3, 6].into_iter().find(|own| own * 30 * DAY >= least).map(Step::Months));
    let step = step.unwrap_or(Step::Months(12 * (1 + least / (366 * DAY))));
    let text = |time: Millis| match step {
        Step::Within(..MINUTE) => v.clock(time, "%H:%M:%S", "%H:%M:%S"),
        Step::Within(_) if (time + v.zone().offset(time)) % DAY != 0 => {
            v.clock(time, "%H:%M", "%H:%M")
        }
        Step::Months(..12) => v.clock(time, "%b %Y", "%Y年%-m月"),
        Step::Months(_) => v.clock(time, "%Y", "%Y"),
        _ => v.clock(time, "%-d %b", "%-m月%-d日"),
    };
    let mut buckets = Buckets::new(step, v.zone());
    let starts =
        std::iter::successors(Some(period.start - 1), |&time| Some(buckets.around(time).end));
    starts.skip(1).take_while(|&time| time < period.end).map(|time| (time, text(time))).collect()
}

/// `ticks` and `shapes` are in the space of [`WIDTH`]. `levels` are named values to draw a line at.
pub fn frame(
    scale: &Scale,
    ticks: impl Iterator<Item = (f64, String)>,
    levels: &[(f64, String)],
    shapes: Markup,
) -> Markup {
    let share = |at: f64| format!("{:.1}%", 100.0 * at / WIDTH);
    let mut levels = Vec::from_iter(levels.iter().filter(|own| scale.holds(own.0)));
    levels.sort_by(|a, b| a.0.total_cmp(&b.0));
    // Their names would lie on top of one another.
    levels.dedup_by(|a, b| scale.y(b.0) - scale.y(a.0) < WIDTH / 12.0);
    html! {
        svg aria-hidden="true" {
            @for value in scale.ticks() {
                @let y = share(scale.y(value));
                line.grid x2="100%" y1=(y) y2=(y) {}
                text.tick x="-6" y=(y) dy="4" text-anchor="end" { (number(value)) }
            }
            @for (at, (x, text)) in ticks.enumerate() {
                line.grid x1=(share(x)) x2=(share(x)) y2="100%" {}
                @if x < 0.97 * WIDTH { text.tick.minor[at % 2 == 1] x=(share(x)) y="100%" dy="17" text-anchor="middle" { (text) } }
            }
            svg.shapes viewBox={ "0 0 " (WIDTH) " " (WIDTH) } preserveAspectRatio="none" width="100%" height="100%" { (shapes) }
            @for (value, name) in levels {
                @let y = share(scale.y(*value));
                line.level x2="100%" y1=(y) y2=(y) {}
                text.level x="4" y=(y) dy=(if scale.y(*value) < WIDTH / 10.0 { 13 } else { -4 }) { (name) }
            }
        }
    }
}
