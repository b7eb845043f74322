//! Airshed's own payload: an object, or an array of them.
//!
//! ```json
//! {"time": "2026-01-31T08:00:00Z", "h2s": 0.007, "nh3_ppb": 420, "voc": null,
//!  "lel": {"value": 60, "unit": "%LEL", "flag": "warmup"}}
//! ```

use model::{Flag, Invalid, Millis, Quantity, StationId, Unit, quoted, time::parse_rfc3339};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Decoded, Sample};

const TIME_KEYS: [&str; 3] = ["time", "timestamp", "ts"];

/// Unix seconds and milliseconds cannot be confused between 1973 and the year 5000.
pub(super) fn time_of(value: &Value) -> Result<Millis, Invalid> {
    match (value.as_f64().or_else(|| value.as_str()?.parse().ok()), value.as_str()) {
        (Some(seconds), _) if seconds < 1e11 => Ok((seconds * 1000.0).round() as Millis),
        (Some(millis), _) => Ok(millis as Millis),
        (_, Some(text)) => parse_rfc3339(text),
        _ => Err(Invalid("the time is neither RFC 3339 text nor a Unix time".into())),
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Detailed {
    value: Option<f64>,
    unit: Option<Unit>,
    flag: Option<Flag>,
}

fn sample(key: &str, value: &Value) -> Result<Option<Sample>, Invalid> {
    let detailed = match value {
        Value::Object(_) => {
            Detailed::deserialize(value).map_err(|error| Invalid(error.to_string()))?
        }
        Value::Number(_) | Value::Null => {
            Detailed { value: value.as_f64(), unit: None, flag: None }
        }
        // Text under a gas's name is a number in quotes, or a fault such as "NaN" or "error".
        Value::String(text) if Quantity::with_unit_suffix(key)?.0.code().is_some() => {
            Detailed { value: text.trim().parse().ok(), unit: None, flag: None }
        }
        _ => return Ok(None),
    };
    let (quantity, unit) = Quantity::with_unit_suffix(key)?;
    let unit = detailed.unit.unwrap_or(unit);
    quantity.check_unit(unit)?;
    let sample = Sample::new(quantity, detailed.value, unit);
    Ok(Some(Sample { flag: detailed.flag.unwrap_or(sample.flag), ..sample }))
}

pub(super) fn station_of(value: &Value) -> Result<StationId, Invalid> {
    match value {
        Value::String(id) => id.parse(),
        Value::Number(id) => id.to_string().parse(),
        _ => Err(Invalid("the station is neither text nor a number".into())),
    }
}

pub(super) fn decode(object: &Value, out: &mut Decoded) -> Result<(), Invalid> {
    let not_object = || Invalid("the payload is not an object such as {\"h2s\": 0.01}".into());
    let object = object.as_object().ok_or_else(not_object)?;
    let time = TIME_KEYS.iter().find_map(|key| object.get(*key)).map(time_of).transpose()?;
    let station = object.get("station").map(station_of).transpose()?;
    let fields =
        object.iter().filter(|(key, _)| *key != "station" && !TIME_KEYS.contains(&key.as_str()));
    for (key, value) in fields {
        match sample(key, value) {
            Ok(found) => {
                out.samples.extend(found.map(|s| Sample { station: station.clone(), time, ..s }))
            }
            Err(Invalid(cause)) => out.problems.push(format!("field {}: {cause}", quoted(key))),
        }
    }
    Ok(())
}

/// The payload of samples from one station, which all have times. It names the `station` if the
/// topic will not.
pub fn encode(station: Option<&StationId>, samples: &[Sample]) -> Vec<u8> {
    let object = |moment: &[Sample]| {
        let field = |sample: &Sample| match sample {
            Sample { flag: Flag::Ok, unit, quantity, .. } if *unit == quantity.default_unit() => {
                (quantity.to_string(), json!(sample.value))
            }
            Sample { quantity, value, unit, flag, .. } => {
                (quantity.to_string(), json!({"value": value, "unit": unit, "flag": flag}))
            }
        };
        let time = moment[0]
            .time
            .map(|time| ("time".into(), json!(model::time::rfc3339(time).to_string())));
        let station = station.map(|station| ("station".into(), json!(station)));
        Value::Object(station.into_iter().chain(time).chain(moment.iter().map(field)).collect())
    };
    // A time that repeats starts a new object, so that both values reach the server.
    let mut objects = Vec::new();
    let mut rest = samples;
    while let Some(first) = rest.first() {
        let fits = |&at: &usize| {
            rest[at].time == first.time
                && rest[..at].iter().all(|s| s.quantity != rest[at].quantity)
        };
        let (moment, later) = rest.split_at((0..rest.len()).take_while(fits).count());
        objects.push(object(moment));
        rest = later;
    }
    let payload = if objects.len() == 1 { objects.remove(0) } else { Value::Array(objects) };
    payload.to_string().into_bytes()
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;
    use crate::testing::{listed, seeded};

    fn decoded(payload: &[u8]) -> Decoded {
        let feed =
            crate::Feed::new(crate::Profile::built_in("json").unwrap().into(), Some("#"), None);
        feed.unwrap().decode("", payload, Some(0)).unwrap()
    }

    #[test]
    fn a_bad_field_costs_no_other() {
        let out = decoded(
            br#"{"ts": 1700000000, "h2s": {"value": 3, "unit": "furlongs"}, "lel": "NaN",
                 "nh3_ppb": 420, "note": "hello", "voc": {"value": 1, "flag": "warmup"}}"#,
        );
        assert_eq!(listed(&out), ["lel - %LEL fault", "nh3 420 ppb", "voc 1 ppm warmup"]);
        assert_eq!(out.samples[0].time, Some(1_700_000_000_000));
        assert!(
            matches!(&out.problems[..], [cause] if cause.contains("unknown unit \"furlongs\""))
        );
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn samples_come_back(rows in vec((0..3i64, any::<f64>(), 1..6u8, 0..7usize), 1..9)) {
            let sample = |(second, value, unit, flag)| Sample {
                time: Some(1_700_000_000_001 + second * 1000),
                flag: Flag::ALL[flag],
                ..Sample::new(Quantity::H2S, Some(value), Unit::from_code(unit).unwrap())
            };
            let samples: Vec<_> = rows.into_iter().map(sample).collect();
            prop_assert_eq!(decoded(&encode(None, &samples)).samples, samples);
        }
    }
}
