//! Numbers, times and addresses as the pages write them.

use model::{
    Flag, Millis, Zone,
    time::{DAY, HOUR, MINUTE, SECOND},
};

/// At most four significant digits, and never rounded within the whole part.
pub fn number(value: f64) -> String {
    if value.is_nan() {
        return "–".into();
    }
    if value != 0.0 && !(1e-6..1e9).contains(&value.abs()) {
        return format!("{value:.2e}");
    }
    let places = (3 - value.abs().log10().floor().max(-6.0) as i32).max(0) as usize;
    let text = format!("{:.places$}", value + 0.0);
    if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.').into() } else { text }
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn sentence(text: &str) -> String {
    let (first, rest) = text.split_at(text.ceil_char_boundary(1));
    let end = if text.ends_with(['.', '?']) { "" } else { "." };
    format!("{}{rest}{end}", first.to_uppercase())
}

pub fn duration(length: Millis) -> String {
    match length.max(0) {
        length @ ..90_000 => format!("{} s", length / SECOND),
        length if length < 90 * MINUTE => format!("{} min", length / MINUTE),
        length if length < 2 * DAY => format!("{} h", length / HOUR),
        length if length < 730 * DAY => format!("{} days", length / DAY),
        length => format!("{} years", length / (365 * DAY)),
    }
}

pub fn local_time(zone: &Zone, time: Millis) -> String {
    zone.local(time).strftime("%-d %b %Y, %H:%M").to_string()
}

pub fn flag(flag: Flag) -> &'static str {
    match flag {
        Flag::Ok => "",
        Flag::OverRange => "Over range",
        Flag::TimeEstimated => "Time estimated",
        Flag::Warmup => "Warming up",
        Flag::Calibration => "In calibration",
        Flag::Maintenance => "In maintenance",
        Flag::Fault => "Fault",
        Flag::Invalid => "Invalid",
    }
}

pub fn compass(degrees: f64) -> &'static str {
    ["N", "NE", "E", "SE", "S", "SW", "W", "NW"]
        [(degrees.rem_euclid(360.0) / 45.0).round() as usize % 8]
}

pub fn address(path: &str, query: &[(&str, &str)]) -> String {
    format!("{path}?{}", serde_urlencoded::to_string(query).expect("text encodes"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn numbers_are_short() {
        let numbers = [0.0, -0.0, 0.007, 12.3456, 12_345.6, 100.0, 1e-9].map(super::number);
        assert_eq!(numbers, ["0", "0", "0.007", "12.35", "12346", "100", "1.00e-9"]);
    }
}
