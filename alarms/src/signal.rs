//! The number that a rule compares with its level, at each reading.

use std::collections::VecDeque;

use model::{Millis, decimal::without_noise, time::MINUTE};

use crate::{Kind, Rule};

const COMPLETE: f64 = 0.75;

#[derive(Debug)]
pub enum Signal {
    Reading,
    /// Of the minute means, as everywhere. The minute in hand counts as far as it has come.
    Average {
        minutes: i64,
        fewest: usize,
        /// Each one's number and mean.
        earlier: VecDeque<(i64, f64)>,
        sum_of_earlier: f64,
        /// Its number, sum and count.
        current: (i64, f64, f64),
    },
    Rise {
        window: Millis,
        /// The readings that may yet be the lowest in the window, so their values rise.
        lows: VecDeque<(Millis, f64)>,
    },
}

impl Signal {
    pub fn of(rule: &Rule, reporting_period: Millis) -> Self {
        let window = rule.window();
        match rule.kind {
            Kind::Average => Self::Average {
                minutes: window / MINUTE,
                fewest: (COMPLETE * (window / reporting_period.max(MINUTE)) as f64).ceil() as usize,
                earlier: VecDeque::new(),
                sum_of_earlier: 0.0,
                current: (0, 0.0, 0.0),
            },
            Kind::RateOfRise => Self::Rise { window, lows: VecDeque::new() },
            _ => Self::Reading,
        }
    }

    /// `None` while there is too little to tell.
    #[inline]
    pub fn next(&mut self, time: Millis, value: f64) -> Option<f64> {
        match self {
            Self::Reading => Some(value),
            Self::Average { minutes, fewest, earlier, sum_of_earlier, current } => {
                let minute = time / MINUTE;
                if minute != current.0 {
                    earlier.push_back((current.0, current.1 / current.2));
                    while earlier.pop_front_if(|own| own.0 <= minute - *minutes).is_some() {}
                    // Summed afresh, so that the result does not depend on where the run began.
                    (*sum_of_earlier, *current) =
                        (earlier.iter().map(|own| own.1).sum(), (minute, 0.0, 0.0));
                }
                *current = (minute, current.1 + value, current.2 + 1.0);
                let mean = (*sum_of_earlier + current.1 / current.2) / (earlier.len() + 1) as f64;
                (earlier.len() + 1 >= *fewest).then(|| without_noise(mean, mean))
            }
            Self::Rise { window, lows } => {
                while lows.pop_front_if(|own| own.0 < time - *window).is_some() {}
                let rise = lows.front().map(|own| {
                    without_noise((value - own.1).max(0.0), value.abs().max(own.1.abs()))
                });
                while lows.pop_back_if(|own| own.1 >= value).is_some() {}
                lows.push_back((time, value));
                rise
            }
        }
    }
}
