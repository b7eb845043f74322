use std::{fmt, str::FromStr};

use model::{Invalid, quoted};

#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Statistic {
    Mean,
    Min,
    Max,
    Count,
    Coverage,
    /// Of the mean wind vector: its direction for `wind_direction`, its length for `wind_speed`.
    Resultant,
    /// From 0 to 100.
    Percentile(f64),
    /// How many of the readings were past the sensor's range.
    OverRange,
    /// What rolling windows are made from. Users cannot ask for it.
    Ingredient(Ingredient),
}

#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Ingredient {
    /// Of the minute means.
    Sum,
    Minutes,
    /// Sums of a direction's minute means.
    East,
    North,
    ReportingPeriod,
}

const NAMED: [(&str, Statistic); 7] = [
    ("mean", Statistic::Mean),
    ("min", Statistic::Min),
    ("max", Statistic::Max),
    ("count", Statistic::Count),
    ("coverage", Statistic::Coverage),
    ("resultant", Statistic::Resultant),
    ("over_range", Statistic::OverRange),
];

impl Statistic {
    pub const DEFAULT: [Self; 5] = [Self::Mean, Self::Min, Self::Max, Self::Count, Self::Coverage];
}

impl FromStr for Statistic {
    type Err = Invalid;

    fn from_str(name: &str) -> Result<Self, Invalid> {
        let named = NAMED.iter().find(|known| known.0 == name).map(|known| known.1);
        let percent = name.strip_prefix('p').and_then(|number| number.parse().ok());
        let percentile = percent.filter(|percent| (0.0..=100.0).contains(percent));
        named.or(percentile.map(Self::Percentile)).ok_or_else(|| {
            Invalid(format!(
                "unknown statistic {}; use mean, min, max, count, coverage, resultant, over_range, \
                 or a percentile from p0 to p100",
                quoted(name)
            ))
        })
    }
}

impl fmt::Display for Statistic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Percentile(percent) => write!(f, "p{percent}"),
            _ => {
                f.write_str(NAMED.iter().find(|known| known.1 == *self).map_or("", |known| known.0))
            }
        }
    }
}
