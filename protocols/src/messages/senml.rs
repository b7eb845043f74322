//! SenML JSON (RFC 8428). The base name is the station, and the name the quantity.

use model::{Invalid, Millis, Unit, decimal::without_noise, quoted};
use serde::Deserialize;
use serde_json::Value;

use crate::{Decoded, Profile, Sample};

/// A smaller time counts from now.
const ABSOLUTE_FROM: f64 = (1 << 28) as f64;

/// Base fields hold until a later record replaces them.
#[derive(Default, Deserialize)]
struct Record {
    bn: Option<String>,
    bt: Option<f64>,
    bu: Option<String>,
    bv: Option<f64>,
    n: Option<String>,
    t: Option<f64>,
    u: Option<String>,
    v: Option<f64>,
}

impl Record {
    fn sample(
        &self,
        profile: &Profile,
        value: f64,
        now: Option<Millis>,
    ) -> Result<Sample, Invalid> {
        let base = self
            .bn
            .as_deref()
            .map(|name| name.trim_end_matches(['/', ':', '.', '-', '_']))
            .filter(|name| !name.is_empty());
        let (station, name) = match (base, self.n.as_deref().filter(|name| !name.is_empty())) {
            (station, Some(name)) => (station, name.trim_start_matches(['/', ':'])),
            (base, None) => base
                .unwrap_or_default()
                .rsplit_once(['/', ':'])
                .map_or((None, base.unwrap_or_default()), |(s, n)| (Some(s), n)),
        };
        let value =
            self.bv.map_or(value, |base| without_noise(base + value, base.abs().max(value.abs())));
        let mut sample = profile.sample(name, Some(value))?;
        match self.u.as_ref().or(self.bu.as_ref()).map(|unit| unit.parse::<Unit>()) {
            Some(Ok(unit)) => sample.unit = sample.quantity.check_unit(unit).map(|()| unit)?,
            Some(Err(unknown)) if sample.quantity.code().is_some() => return Err(unknown),
            _ => {}
        }
        let seconds = self.bt.unwrap_or(0.0) + self.t.unwrap_or(0.0);
        let millis = (seconds * 1000.0).round() as Millis;
        let time = match seconds {
            ABSOLUTE_FROM.. => Some(millis),
            0.0 => None,
            _ => now.map(|now| now.saturating_add(millis)),
        };
        let is_relative = time.is_some() && seconds < ABSOLUTE_FROM;
        Ok(Sample { station: station.map(str::parse).transpose()?, time, is_relative, ..sample })
    }
}

pub fn decode(
    profile: &Profile,
    payload: Value,
    now: Option<Millis>,
    out: &mut Decoded,
) -> Result<(), Invalid> {
    let records =
        payload.as_array().ok_or_else(|| Invalid("a SenML pack is an array of records".into()))?;
    let mut labels = records.iter().filter_map(Value::as_object).flat_map(|record| record.keys());
    if let Some(label) = labels.find(|label| label.ends_with('_')) {
        return Err(Invalid(format!(
            "the SenML field {} must be understood, and is not",
            quoted(label)
        )));
    }
    let mut last = Record::default();
    for (record, number) in records.iter().zip(1..) {
        let fault = |cause: String| format!("record {number}: {cause}");
        let new = Record::deserialize(record).map_err(|error| Invalid(fault(error.to_string())))?;
        last = Record {
            bn: new.bn.or(last.bn),
            bt: new.bt.or(last.bt),
            bu: new.bu.or(last.bu),
            bv: new.bv.or(last.bv),
            ..new
        };
        match last.v.map(|value| last.sample(profile, value, now)) {
            Some(Ok(sample)) => out.samples.push(sample),
            Some(Err(Invalid(cause))) => out.problems.push(fault(cause)),
            None => {}
        }
    }
    Ok(())
}
