//! Other products' JSON. A profile says where the station, the time and the values are.

use jiff::civil::DateTime;
use model::{Invalid, Millis, Quantity, StationId, Unit, quoted, time::EARLIEST};
use serde_json::Value;

use super::{
    each,
    json::{station_of, time_of},
};
use crate::{Decoded, Profile, Sample};

/// A number, a number in quotes, or null for a failed sensor. `None` for anything else.
fn reading_in(value: &Value) -> Option<Option<f64>> {
    match value {
        Value::Number(_) | Value::Null => Some(value.as_f64()),
        Value::String(text) => text.trim().parse().ok().map(Some),
        _ => None,
    }
}

/// A time with no zone is used only if the profile gives one. An unset clock gives no time.
fn time_in(profile: &Profile, value: Option<&Value>) -> Result<Option<Millis>, Invalid> {
    let Some(value) = value.filter(|value| !value.is_null()) else { return Ok(None) };
    let time = match (time_of(value), value.as_str().and_then(|text| text.parse::<DateTime>().ok()))
    {
        (Err(_), Some(local)) => {
            let instant =
                profile.time_zone.as_ref().and_then(|zone| zone.rules().to_timestamp(local).ok());
            instant.map(|instant| instant.as_millisecond())
        }
        (time, _) => Some(time?),
    };
    Ok(time.filter(|&time| time >= EARLIEST))
}

/// One moment's samples.
struct Collector<'a> {
    profile: &'a Profile,
    station: Option<StationId>,
    time: Option<Millis>,
    /// Members that are no readings.
    taken: Vec<&'a Value>,
    samples: Vec<Sample>,
}

impl<'a> Collector<'a> {
    fn new(
        profile: &'a Profile,
        station: Option<StationId>,
        time: Option<&'a Value>,
    ) -> Result<Self, Invalid> {
        Ok(Self {
            profile,
            station,
            time: time_in(profile, time)?,
            taken: time.into_iter().collect(),
            samples: Vec::new(),
        })
    }

    /// Every number within `value` becomes a quantity, named by its key.
    fn add_all(&mut self, path: &str, value: &Value, problems: &mut Vec<String>) {
        for (key, member) in value.as_object().into_iter().flatten() {
            let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
            match reading_in(member) {
                _ if self.taken.iter().any(|taken| std::ptr::eq(*taken, member)) => {}
                Some(value) => problems.extend(
                    self.add(&path, key, value)
                        .err()
                        .map(|cause| format!("field {}: {cause}", quoted(&path))),
                ),
                None => self.add_all(&path, member, problems),
            }
        }
    }

    fn add(&mut self, path: &str, key: &str, value: Option<f64>) -> Result<(), Invalid> {
        // LoRaWAN codecs number their channels, as in `temperature_1`.
        let unnumbered = key.rsplit_once('_').filter(|(_, number)| number.parse::<u8>().is_ok());
        let known = unnumbered.and_then(|(name, _)| self.profile.sample(name, value).ok());
        let mut sample = known
            .filter(|sample| sample.quantity.code().is_some())
            .map_or_else(|| self.profile.sample(key, value), Ok)?;
        // A second sensor of one kind keeps its whole name.
        if self.samples.iter().take(1024).any(|earlier| earlier.quantity == sample.quantity) {
            sample.quantity = path.parse()?;
        }
        if value.is_some() || sample.quantity.code().is_some() || sample.unit != Unit::None {
            self.samples.push(sample);
        }
        Ok(())
    }

    fn finish(self, out: &mut Decoded) {
        let Self { station, time, .. } = &self;
        out.samples.extend(self.samples.iter().map(|sample| Sample {
            station: station.clone(),
            time: *time,
            ..sample.clone()
        }));
    }
}

pub fn decode(profile: &Profile, payload: &Value, out: &mut Decoded) -> Result<(), Invalid> {
    let find = |pointer: &Option<String>| payload.pointer(pointer.as_ref()?);
    let station = find(&profile.station);
    let mut found =
        Collector::new(profile, station.map(station_of).transpose()?, find(&profile.time))?;
    found.taken.extend(station);
    for channel in profile
        .channels
        .iter()
        .filter(|channel| channel.field.as_ref().is_some_and(|field| field.starts_with('/')))
    {
        if let Some(member) = find(&channel.field) {
            found.samples.push(channel.sample(reading_in(member).flatten()));
            found.taken.push(member);
        }
    }
    let values = find(&profile.values).filter(|values| values.is_object());
    values.into_iter().for_each(|values| found.add_all("", values, &mut out.problems));
    if values.is_none() && found.samples.is_empty() {
        let place = profile.values.as_deref().map_or("any channel's field".into(), quoted);
        return Err(Invalid(format!(
            "the payload has no values at {place}; a LoRaWAN device needs its codec set on the network server"
        )));
    }
    found.finish(out);
    Ok(())
}

/// One object for each chip, with the units of the whole message beside them.
pub fn tasmota(profile: &Profile, payload: &Value, out: &mut Decoded) -> Result<(), Invalid> {
    let chips =
        payload.as_object().ok_or_else(|| Invalid("the payload is not an object".into()))?;
    let mut found = Collector::new(profile, None, payload.get("Time"))?;
    for (chip, values) in chips {
        found.taken = values.get("Id").into_iter().collect();
        found.add_all(chip, values, &mut out.problems);
    }
    for (key, quantity) in [
        ("TempUnit", Quantity::TEMPERATURE),
        ("PressureUnit", Quantity::PRESSURE),
        ("SpeedUnit", Quantity::WIND_SPEED),
    ] {
        let Some(stated) = payload[key].as_str() else { continue };
        let is_affected = |sample: &Sample| sample.unit == quantity.default_unit();
        match stated.parse().and_then(|unit| quantity.check_unit(unit).map(|()| unit)) {
            Ok(unit) => found
                .samples
                .iter_mut()
                .filter(|sample| is_affected(sample))
                .for_each(|sample| sample.unit = unit),
            Err(cause) => {
                found.samples.retain(|sample| !is_affected(sample));
                out.problems.push(format!("{key}: {cause}"));
            }
        }
    }
    found.finish(out);
    Ok(())
}

/// Flat values, `{"ts", "values"}`, a list of those, or a gateway's lists by device name.
pub fn thingsboard(profile: &Profile, payload: &Value, out: &mut Decoded) -> Result<(), Invalid> {
    let read = |station: Option<StationId>, list: &Value, out: &mut Decoded| {
        each(list, out, |moment, out| {
            let values =
                Some(moment.get("values").unwrap_or(moment)).filter(|values| values.is_object());
            let mut found = Collector::new(profile, station.clone(), moment.get("ts"))?;
            found.add_all(
                "",
                values.ok_or_else(|| Invalid("the telemetry is not an object".into()))?,
                &mut out.problems,
            );
            found.finish(out);
            Ok(())
        })
    };
    match payload.as_object().filter(|devices| devices.values().all(Value::is_array)) {
        Some(devices) => {
            devices.iter().try_for_each(|(name, list)| read(Some(name.parse()?), list, out))
        }
        None => read(None, payload, out),
    }
}
