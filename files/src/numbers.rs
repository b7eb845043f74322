//! Numbers as spreadsheets save them. Whether `1,234` is a thousand is decided for a whole column.

use model::quoted;

const MISSING: [&str; 10] = ["", "na", "n/a", "#n/a", "nan", "null", "none", "-", "--", "—"];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum DecimalMark {
    Point,
    Comma,
}

/// Whether the marks in `text` could all be thousands separators.
fn could_be_grouped(text: &str, mark: char) -> bool {
    let mut groups = text.trim_start_matches(['-', '+', '−']).split(mark);
    let first = groups.next().unwrap_or_default();
    (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && groups.all(|group| group.len() == 3)
}

/// The mark that one cell proves, if any.
fn proven_by(cell: &str) -> Option<DecimalMark> {
    match (cell.rfind('.'), cell.rfind(',')) {
        (Some(point), Some(comma)) => {
            Some(if point > comma { DecimalMark::Point } else { DecimalMark::Comma })
        }
        (Some(_), None) if !could_be_grouped(cell, '.') => Some(DecimalMark::Point),
        (None, Some(_)) if !could_be_grouped(cell, ',') => Some(DecimalMark::Comma),
        _ => None,
    }
}

impl DecimalMark {
    /// Fails with a cell whose comma could be read either way.
    pub fn of<'a>(mut cells: impl Iterator<Item = &'a str> + Clone) -> Result<Self, &'a str> {
        match cells.clone().find_map(proven_by) {
            Some(mark) => Ok(mark),
            None => cells.find(|cell| cell.contains(',')).map_or(Ok(Self::Point), Err),
        }
    }

    /// `None` for a cell that says there is no value.
    pub fn read(self, cell: &str) -> Result<Option<f64>, String> {
        if MISSING.iter().any(|marker| marker.eq_ignore_ascii_case(cell)) {
            return Ok(None);
        }
        let (decimal, thousands) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let whole = cell.split(decimal).next().unwrap_or_default();
        let plain = cell
            .replace([thousands, ' ', '\u{a0}', '\u{202f}', '\''], "")
            .replace(decimal, ".")
            .replace('−', "-");
        let number = plain.parse::<f64>().ok().filter(|number| number.is_finite());
        let number = number.filter(|_| {
            !cell.contains(thousands)
                || (whole.contains(thousands) && could_be_grouped(whole, thousands))
        });
        number.map(Some).ok_or_else(|| {
            format!(
                "{} is not a number like the others; if it marks a gap, name it with --missing",
                quoted(cell)
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(cells: &[&str]) -> Result<Vec<Option<f64>>, String> {
        let mark =
            DecimalMark::of(cells.iter().copied()).map_err(|cell| format!("ambiguous {cell}"))?;
        cells.iter().map(|cell| mark.read(cell)).collect()
    }

    #[test]
    fn a_column_settles_what_its_commas_mean() {
        assert_eq!(read(&["1,234", "0,5", "NA"]), Ok(vec![Some(1.234), Some(0.5), None]));
        assert_eq!(read(&["1,234", "2.5"]), Ok(vec![Some(1234.0), Some(2.5)]));
        assert_eq!(read(&["1.234,5", "−1 000"]), Ok(vec![Some(1234.5), Some(-1000.0)]));
        assert_eq!(read(&["1,234", "7"]), Err("ambiguous 1,234".into()));
        assert!(read(&["2.5", "0,5"]).unwrap_err().contains("\"0,5\" is not a number"));
    }
}
