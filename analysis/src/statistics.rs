//! Small pieces that several methods share.

/// NaN if there are none.
pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) =
        values.into_iter().fold((0.0, 0.0), |(sum, count), own| (sum + own, count + 1.0));
    sum / count
}

/// The value nearest to a share of the way from the lowest to the highest. NaN if there are none.
pub fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values = Vec::from_iter(values);
    let Some(last) = values.len().checked_sub(1) else { return f64::NAN };
    *values.select_nth_unstable_by((share * last as f64).round() as usize, f64::total_cmp).1
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    quantile(values, 0.5)
}

/// A least-squares line.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Regression {
    pub slope: f64,
    pub intercept: f64,
    pub r_squared: f64,
}

impl Regression {
    /// Of `(x, y)`. `None` unless both vary.
    pub fn of(pairs: &[(f64, f64)]) -> Option<Self> {
        let varies =
            |part: fn(&(f64, f64)) -> f64| pairs.iter().any(|own| part(own) != part(&pairs[0]));
        let (mean_x, mean_y) =
            (mean(pairs.iter().map(|own| own.0)), mean(pairs.iter().map(|own| own.1)));
        let moment = |term: fn(f64, f64) -> f64| {
            mean(pairs.iter().map(|(x, y)| term(x - mean_x, y - mean_y)))
        };
        let (xx, xy, yy) = (moment(|x, _| x * x), moment(|x, y| x * y), moment(|_, y| y * y));
        (varies(|own| own.0) && varies(|own| own.1)).then(|| Self {
            slope: xy / xx,
            intercept: mean_y - xy / xx * mean_x,
            r_squared: (xy * xy / (xx * yy)).min(1.0),
        })
    }
}
