//! Units as files spell them.

use model::Unit;

use super::words::{Words, narrow};

/// Besides those that [`Unit`] itself reads. Letters and digits only.
const SPELLINGS: [(Unit, &str); 13] = [
    (Unit::Ppb, "partsperbillion nmolmol"),
    (Unit::Ppm, "partspermillion umolmol µmolmol"),
    (
        Unit::MicrogramsPerM3,
        "microgramscubicmeter microgramspercubicmeter microgramspercubicmetre mcgm3 微克立方米 微克每立方米",
    ),
    (
        Unit::MilligramsPerM3,
        "milligramscubicmeter milligramspercubicmeter milligramspercubicmetre 毫克立方米 毫克每立方米",
    ),
    (Unit::Celsius, "celsius degreec degreesc degreescelsius degreescentigrade ºc oc 摄氏度"),
    (Unit::Fahrenheit, "fahrenheit degreef degreesf degreesfahrenheit ºf ℉"),
    (Unit::Percent, "percentrelativehumidity"),
    (Unit::MetresPerSecond, "meterspersecond metrespersecond meterssecond msec 米秒"),
    (Unit::KilometresPerHour, "kmhr kmph"),
    (Unit::MilesPerHour, "milesperhour mileshour"),
    (Unit::Degrees, "degree degreescompass degt degtn degn º 度"),
    (Unit::Volts, "volt volts vdc"),
    (Unit::Hectopascals, "mb millibar millibars 百帕"),
];

/// A remark after it, as in `ugm-3 (Ref.eq)` or `ug/m3 as NO2`, makes no difference.
pub fn unit_of(text: &str) -> Option<Unit> {
    let text = narrow(text);
    let text = text.trim().trim_start_matches(['(', '[', '（']);
    let text = text.split(['(', ')', '[', ']', '（', '）']).next()?.trim();
    let text = text.split(" as ").next()?.trim_end_matches(" LC").trim_end_matches(" STP");
    let plain =
        text.to_lowercase().replace(|letter: char| !letter.is_alphanumeric() && letter != '℉', "");
    let spelt =
        SPELLINGS.iter().find(|(_, spellings)| spellings.split(' ').any(|own| own == plain));
    spelt.map(|own| own.0).or_else(|| Unit::spelt(text)).filter(|unit| *unit != Unit::None)
}

/// Whether it is plainly a unit, though none of ours.
pub fn is_foreign(text: &str) -> bool {
    let others = "inhg mmhg torr psi bar atm ppt 10sdeg bft beaufort fpm";
    unit_of(text).is_none()
        && (text.contains('/') && !super::numbers::is_missing(text) || Words::of(text).is(others))
}

/// Those that a name may end with by chance, as `site_c` or `delay_ms` do.
pub fn is_easily_mistaken(word: &str) -> bool {
    word.chars().count() <= 2 && !["mv", "%", "℃", "°", "°c", "°f"].contains(&word)
        || ["vol", "cel", "ms1", "msec"].contains(&word)
}
