//! What a cell of values can hold. Whether `1,234` is a thousand is decided for a whole column.

use model::{Flag, Unit, quoted};

use super::{Fault, codes::flag_of_word, units::unit_of, words::narrow};
use crate::{BelowLimit, DecimalMark};

const MISSING: &str = "na|<na>|n/a|#n/a|n.a.|nan|-nan|null|none|nil|nodata|no data|missing|unavailable|unknown|nr|-|--|---|—|–|/|.|?|x|*|calm|vrb|variable|静风|缺测";
const COMPASS: [&str; 16] = [
    "N", "NNE", "NE", "ENE", "E", "ESE", "SE", "SSE", "S", "SSW", "SW", "WSW", "W", "WNW", "NW",
    "NNW",
];
const CHINESE_COMPASS: [&str; 8] = ["北", "东北", "东", "东南", "南", "西南", "西", "西北"];
const ENGLISH_COMPASS: [(&str, &str); 4] =
    [("NORTH", "N"), ("EAST", "E"), ("SOUTH", "S"), ("WEST", "W")];
/// No instrument reads these, and loggers and agencies use them for "no value".
pub const USUAL_MARKERS: [f64; 8] =
    [-999.0, -9999.0, -99999.0, -999.9, -9999.9, -999.99, -6999.0, -7999.0];

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Value {
    /// NaN if the cell only says why there is none.
    pub number: f64,
    pub flag: Flag,
    pub unit: Option<Unit>,
}

/// How one column's cells are read.
#[derive(Debug, Clone, Default)]
pub struct Numbers {
    /// `None` while nothing shows it.
    pub mark: Option<DecimalMark>,
    pub markers: Vec<f64>,
    pub marker_words: Vec<String>,
    pub takes_compass_points: bool,
    pub below_limit: Option<BelowLimit>,
}

/// Whether the marks in `text` could all be thousands separators.
fn could_be_grouped(text: &str, mark: char) -> bool {
    let mut groups = text.trim_start_matches(['-', '+', '−']).split(mark);
    let first = groups.next().unwrap_or_default();
    (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && groups.all(|group| group.len() == 3)
}

/// The number at the start of a cell, and what follows it.
fn split_number(cell: &str) -> (&str, &str) {
    let is_numeric = |(at, letter): &(usize, char)| match letter {
        '0'..='9' | '.' | ',' | '-' | '+' | '−' => true,
        'e' | 'E' | ' ' | '\u{a0}' | '\u{202f}' | '\'' | '’' => {
            *at > 0
                && cell[at + letter.len_utf8()..].starts_with(|next: char| {
                    next.is_ascii_digit() || letter.is_ascii_alphabetic() && "+-".contains(next)
                })
        }
        _ => false,
    };
    let (number, rest) = cell
        .split_at(cell.char_indices().find(|own| !is_numeric(own)).map_or(cell.len(), |own| own.0));
    (number, rest.trim())
}

/// The mark that one cell proves, if any.
pub fn proven_mark(cell: &str) -> Option<DecimalMark> {
    if cell.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let cell = narrow(cell);
    let number = Some(split_number(cell.trim_matches(['(', ')', '-', '<', ' '])).0)
        .filter(|own| own.contains(|digit: char| digit.is_ascii_digit()))?;
    match (number.rfind('.'), number.rfind(',')) {
        (Some(point), Some(comma)) => {
            Some(if point > comma { DecimalMark::Point } else { DecimalMark::Comma })
        }
        (Some(_), None) if !could_be_grouped(number, '.') => Some(DecimalMark::Point),
        (None, Some(_)) if !could_be_grouped(number, ',') => Some(DecimalMark::Comma),
        _ => None,
    }
}

fn number(text: &str, mark: DecimalMark) -> Option<f64> {
    let (decimal, thousands) = if mark == DecimalMark::Point { ('.', ',') } else { (',', '.') };
    let (whole, fraction) = text.split_once(decimal).unwrap_or((text, ""));
    let separator =
        whole.chars().find(|&letter| letter == thousands || " \u{a0}\u{202f}'’".contains(letter));
    if fraction.contains(thousands)
        || separator.is_some_and(|separator| !could_be_grouped(whole, separator))
    {
        return None;
    }
    let digits = text.chars().filter(|&letter| Some(letter) != separator);
    let plain = String::from_iter(digits.map(|letter| match letter {
        '−' => '-',
        _ if letter == decimal => '.',
        _ => letter,
    }));
    plain.parse().ok().filter(|number: &f64| number.is_finite())
}

/// With either mark.
pub fn is_number(cell: &str) -> bool {
    short_number(cell, b'.').is_some()
        || [DecimalMark::Point, DecimalMark::Comma]
            .into_iter()
            .any(|mark| number(cell, mark).is_some())
}

pub fn is_missing(cell: &str) -> bool {
    let is_word = || MISSING.split('|').any(|word| word.eq_ignore_ascii_case(cell));
    cell.is_empty() || !cell.ends_with(|last: char| last.is_ascii_digit()) && is_word()
}

/// What follows the sign in a cell such as `<0.5`.
fn stated_limit(cell: &str) -> Option<&str> {
    let limit = cell.strip_prefix(['<', '＜'])?.trim_start_matches(['=', ' ']);
    limit.starts_with(|own: char| own.is_numeric() || own == '.').then_some(limit)
}

/// It says that the gas was below a detection limit.
pub fn is_below_limit(cell: &str) -> bool {
    let word = cell.trim_start_matches(['<', ' ']);
    let words = ["nd", "n.d.", "bdl", "dl", "lod", "loq", "mdl", "ldl", "未检出"];
    stated_limit(cell).is_some() || words.iter().any(|own| own.eq_ignore_ascii_case(word))
}

fn compass_point(cell: &str) -> Option<f64> {
    let letters = ENGLISH_COMPASS
        .iter()
        .fold(cell.to_uppercase(), |text, (word, letter)| text.replace(word, letter));
    let letters = letters.replace([' ', '-', '风', '風'], "").replace('東', "东");
    let among = |points: &[&str]| {
        Some(
            points.iter().position(|point| *point == letters)? as f64 * 360.0 / points.len() as f64,
        )
    };
    among(&COMPASS).or_else(|| among(&CHINESE_COMPASS))
}

/// Most cells are a few digits with a mark, which this reads exactly, and twice as fast as the rest.
#[inline(always)]
fn short_number(cell: &str, mark: u8) -> Option<f64> {
    let (digits, sign) = cell.strip_prefix('-').map_or((cell, 1.0), |rest| (rest, -1.0));
    let (mut whole, mut places) = (0i64, None);
    if digits.len() > 15 || !digits.starts_with(|first: char| first.is_ascii_digit()) {
        return None;
    }
    for (at, byte) in digits.bytes().enumerate() {
        match byte {
            b'0'..=b'9' => whole = whole * 10 + i64::from(byte - b'0'),
            _ if byte == mark && places.is_none() => places = Some(digits.len() - at - 1),
            _ => return None,
        }
    }
    Some(sign * whole as f64 / model::decimal::POWERS[places.unwrap_or(0)])
}

fn skip<T>(cell: &str, why: &str) -> Result<T, Fault> {
    Err(Fault::Skip(format!("{} {why}", quoted(cell))))
}

impl Numbers {
    /// If the cell is a short number and no marker.
    #[inline(always)]
    pub fn read_plain(&self, cell: &str) -> Option<f64> {
        let mark = if self.mark == Some(DecimalMark::Comma) { b',' } else { b'.' };
        short_number(cell, mark).filter(|number| !self.markers.contains(number))
    }

    /// `None` if the cell says that there is no value.
    #[inline]
    pub fn read(&self, cell: &str) -> Result<Option<Value>, Fault> {
        Ok(match self.read_plain(cell) {
            Some(number) => Some(Value { number, flag: Flag::Ok, unit: None }),
            None if cell.is_empty() => None,
            None => {
                let value = self.read_other(narrow(cell).trim())?;
                value.filter(|value| !self.markers.contains(&value.number))
            }
        })
    }

    fn read_below_limit(&self, cell: &str) -> Result<Option<Value>, Fault> {
        let share_of = |limit, share: f64| {
            Ok(self.read_other(limit)?.map(|own| Value { number: share * own.number, ..own }))
        };
        match (self.below_limit, stated_limit(cell)) {
            (Some(BelowLimit::Half), Some(limit)) => share_of(limit, 0.5),
            (Some(BelowLimit::Half), None) => Err(Fault::Stop(format!(
                "{0} states no limit to take half of; leave such cells out with --missing {0}, or give --below-limit zero",
                quoted(cell)
            ))),
            (Some(BelowLimit::Zero), limit) => share_of(limit.unwrap_or("0"), 0.0),
            _ => skip(
                cell,
                "is below a detection limit, and gives no value without --below-limit half or zero",
            ),
        }
    }

    fn read_other(&self, cell: &str) -> Result<Option<Value>, Fault> {
        let plain = |number, flag| Ok(Some(Value { number, flag, unit: None }));
        if let Some(number) = cell.parse().ok().filter(|number: &f64| number.is_finite())
            && (self.mark != Some(DecimalMark::Comma) || !could_be_grouped(cell, '.'))
        {
            return plain(number, Flag::Ok);
        }
        if is_missing(cell) || self.marker_words.iter().any(|word| word.eq_ignore_ascii_case(cell))
        {
            return Ok(None);
        }
        if let Some(degrees) = self.takes_compass_points.then(|| compass_point(cell)).flatten() {
            return plain(degrees, Flag::Ok);
        }
        if let Some(flag) = flag_of_word(cell).filter(|flag| !flag.counts()) {
            return plain(f64::NAN, flag);
        }
        if is_below_limit(cell) {
            return self.read_below_limit(cell);
        }
        let (amount, flag) =
            cell.strip_prefix('>').map_or((cell, Flag::Ok), |rest| (rest.trim(), Flag::OverRange));
        // As accountants' formats show a negative number.
        let in_brackets = amount.strip_prefix('(').and_then(|own| own.strip_suffix(')'));
        let negated = in_brackets.or(amount.strip_suffix('-')).map(|own| format!("-{own}"));
        let amount = negated.as_deref().unwrap_or(amount);
        let (digits, rest) = split_number(amount.strip_prefix('\'').unwrap_or(amount));
        let mark = match proven_mark(digits).or(self.mark) {
            None if digits.contains(',') && is_number(digits) => {
                let cause = "may mark decimals or thousands; say which marks decimals with --decimal point or comma";
                return Err(Fault::Stop(format!("the comma in {} {cause}", quoted(cell))));
            }
            mark => mark.unwrap_or(DecimalMark::Point),
        };
        match (number(digits, mark), rest, unit_of(rest)) {
            (Some(number), "", _) => plain(number, flag),
            (Some(number), "#" | "*" | "x" | "A", _) => plain(number, Flag::Invalid),
            (Some(number), _, Some(unit)) => Ok(Some(Value { number, flag, unit: Some(unit) })),
            _ => skip(
                cell,
                "is not a number like the others; if it marks a gap, name it with --missing",
            ),
        }
    }
}
