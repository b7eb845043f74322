//! Quality codes and status words.

use model::{Flag, Unit};

use super::{numbers::is_missing, units::unit_of, words::narrow};

const WORDS: [(Flag, &str); 7] = [
    (
        Flag::Ok,
        "ok okay good valid validated verified ratified provisional preliminary final raw normal online active running pass passed measured reading v p r n g 正常 有效",
    ),
    (Flag::OverRange, "over_range overrange"),
    (Flag::TimeEstimated, "time_estimated"),
    (Flag::Warmup, "warmup warm-up 预热"),
    (Flag::Calibration, "calibration calib cal zero span 校准"),
    (Flag::Maintenance, "maintenance maint 维护"),
    (Flag::Fault, "fault 故障"),
];
const INVALID: &str = "invalid invld inv bad error err fail failed suspect void rejected down offline #value! #div/0! #num! #ref! 无效 無效 异常";

pub fn flag_of_word(word: &str) -> Option<Flag> {
    let mut known = WORDS.into_iter().chain([(Flag::Invalid, INVALID)]);
    known
        .find(|(_, words)| words.split(' ').any(|own| own.eq_ignore_ascii_case(word)))
        .map(|own| own.0)
}

/// What a status cell says.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Status {
    pub flag: Flag,
    /// Some agencies put it in the same cell.
    pub unit: Option<Unit>,
    /// The code is not one that we know, so the reading is taken to be invalid.
    pub is_unknown: bool,
}

impl Status {
    /// In a column that `says_valid`, a positive number or a yes is good. In others, zero or a no.
    pub fn read(cell: &str, says_valid: bool, valid_codes: &[String]) -> Self {
        let cell = narrow(cell);
        let cell = cell.trim().trim_end_matches('.');
        let with_unit =
            cell.split_once(' ').and_then(|(code, unit)| Some((code, Some(unit_of(unit)?))));
        let (code, unit) = with_unit.unwrap_or((cell, None));
        let is_good =
            |is_set: bool| Some(if is_set == says_valid { Flag::Ok } else { Flag::Invalid });
        let flag = match (&*code.to_lowercase(), code.replace(',', ".").parse::<f64>()) {
            _ if valid_codes.iter().any(|valid| valid.eq_ignore_ascii_case(code)) => Some(Flag::Ok),
            ("x" | "*" | "#" | "s", _) => Some(Flag::Invalid),
            _ if is_missing(code) => Some(Flag::Ok),
            ("true" | "yes" | "y" | "t", _) => is_good(true),
            ("false" | "no", _) => is_good(false),
            ("n" | "f", _) if says_valid => is_good(false),
            (_, Ok(number)) => is_good(if says_valid { number > 0.0 } else { number != 0.0 }),
            _ => flag_of_word(code),
        };
        Self { flag: flag.unwrap_or(Flag::Invalid), unit, is_unknown: flag.is_none() }
    }
}
