//! What the forecaster keeps of the past, and the clues that it draws from that.

use std::f64::consts::TAU;

pub const CLUES: usize = 24;
/// Hours that the running means look back over. The last but one is the base that all is measured from.
const SPANS: [f64; 6] = [3.0, 8.0, 24.0, 72.0, 240.0, 1000.0];
/// Times the most extreme value so far. On a logarithmic scale, a wide interval would know no bounds.
const BEYOND: f64 = 2.0;
const WEEK: usize = 168;
/// Of the usual size: a single spike moves the scale no more than a value of this would.
const WILDEST: f64 = 20.0;

/// A mean in which older values fade.
#[derive(Debug, Clone, Copy, Default)]
pub struct Fading {
    pub mean: f64,
    weight: f64,
}

impl Fading {
    pub fn add(&mut self, value: f64, span: f64) {
        self.weight = self.weight * (1.0 - 1.0 / span) + 1.0;
        self.mean += (value - self.mean) / self.weight;
    }
}

/// Values are learnt on a scale that is even near zero and logarithmic above, so that peaks do not
/// drown the rest. That keeps medians and other quantiles as they are.
#[derive(Debug, Clone, Copy)]
pub struct Situation {
    pub clues: [f64; CLUES],
    /// The value at which the scale bends. 0 while all values have been 0.
    pub bend: f64,
    pub base: f64,
    /// The least and the most that is thought possible.
    pub range: (f64, f64),
}

impl Situation {
    pub fn scaled(&self, value: f64) -> f64 {
        (value / self.bend.max(1e-150)).asinh() - self.base
    }

    pub fn value(&self, scaled: f64) -> f64 {
        let (low, high) = self.range;
        (self.bend * (scaled + self.base).clamp(-30.0, 30.0).sinh()).clamp(low, high)
    }
}

#[derive(Debug, Clone, Copy, Default)]
struct HourOfDay {
    last: Option<f64>,
    lately: Fading,
    /// Above the base.
    usually: Fading,
}

#[derive(Debug)]
pub struct Memory {
    pub hours: usize,
    pub values: usize,
    pub silent_hours: usize,
    /// Of the last value.
    pub is_unprecedented: bool,
    scaled_range: Option<(f64, f64)>,
    size: Fading,
    negatives: Fading,
    lowest: f64,
    highest: f64,
    last: [f64; 2],
    means: [Fading; SPANS.len()],
    day: [HourOfDay; 24],
    /// Above what is usual at that time of day.
    week: [Fading; WEEK],
    /// Of the hour of the day.
    sine_cosine: (f64, f64),
}

impl Default for Memory {
    fn default() -> Self {
        let fresh = Fading::default();
        Self {
            hours: 0,
            values: 0,
            silent_hours: 0,
            is_unprecedented: false,
            scaled_range: None,
            size: fresh,
            negatives: fresh,
            lowest: 0.0,
            highest: 0.0,
            last: [0.0; 2],
            means: Default::default(),
            day: Default::default(),
            week: [fresh; WEEK],
            sine_cosine: (0.0, 1.0),
        }
    }
}

impl Memory {
    pub fn add(&mut self, value: f64) {
        let hour = self.hours;
        (self.hours, self.silent_hours, self.last[1]) =
            (hour + 1, self.silent_hours + 1, self.last[0]);
        self.sine_cosine = (TAU * (hour % 24) as f64 / 24.0).sin_cos();
        if !value.is_finite() {
            return;
        }
        (self.values, self.silent_hours) = (self.values + 1, 0);
        let most = if self.size.mean > 0.0 { WILDEST * self.size.mean } else { f64::MAX };
        self.size.add(value.abs().min(most), 2000.0);
        self.negatives.add(f64::from(value < 0.0), 500.0);
        (self.lowest, self.highest) = (self.lowest.min(value), self.highest.max(value));
        let scaled = if value == 0.0 { 0.0 } else { (2.0 * value / self.size.mean).asinh() };
        // The weights know nothing of what lies far outside the past, and would swing wildly.
        let (low, high) = self.scaled_range.unwrap_or((scaled, scaled));
        let room = (high - low) / 2.0 + 0.5;
        self.is_unprecedented = scaled > high + room;
        let scaled = scaled.clamp(low - room, high + room);
        (self.last[0], self.scaled_range) = (scaled, Some((low.min(scaled), high.max(scaled))));
        self.means.iter_mut().zip(SPANS).for_each(|(mean, span)| mean.add(scaled, span));
        let (above, own) = (scaled - self.means[4].mean, &mut self.day[hour % 24]);
        self.week[hour % WEEK].add(above - own.usually.mean, 12.0);
        own.last = Some(scaled);
        own.lately.add(scaled, 4.0);
        own.usually.add(above, 25.0);
    }

    pub fn situation(&self, ahead: usize) -> Situation {
        let (now, base) = (self.hours - 1, self.means[4].mean);
        let [of_3, of_8, of_24, of_72, _, of_1000] = self.means.map(|own| own.mean - base);
        let [last, last_but_one] = self.last.map(|own| own - base);
        let usual = |hour: usize| self.day[hour % 24].usually.mean;
        let (then, at_that_hour) = (now + ahead, &self.day[(now + ahead) % 24]);
        let around_then = (usual(then + 23) + 2.0 * usual(then) + usual(then + 1)) / 4.0;
        let (sine, cosine) = self.sine_cosine;
        let clues = [
            0.3,
            // Where it stands.
            last,
            last_but_one,
            of_3,
            of_8,
            of_24,
            of_72,
            of_1000,
            // Its daily and weekly round.
            at_that_hour.last.map_or(0.0, |own| own - base),
            at_that_hour.last.map_or(0.0, |_| at_that_hour.lately.mean - base),
            usual(then),
            around_then,
            usual(now),
            self.week[then % WEEK].mean,
            self.week[now % WEEK].mean,
            // How long a rise lasts depends on the time of day, and on its size.
            0.3 * sine,
            0.3 * cosine,
            of_3 * sine,
            of_3 * cosine,
            of_3 * around_then,
            of_24 * around_then,
            of_3 * usual(now),
            last.abs(),
            of_24.abs(),
        ];
        Situation {
            clues,
            bend: self.size.mean / 2.0,
            base,
            range: (
                if self.negatives.mean > 0.1 { BEYOND * self.lowest } else { 0.0 },
                BEYOND * self.highest,
            ),
        }
    }
}
