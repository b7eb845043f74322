//! Points between nodes. A point's own serialization names its unit, which is slow to parse.

use model::{Flag, Point, SourceId, Unit};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

#[derive(Debug, Clone, Copy)]
pub struct WirePoint(pub Point);

impl Serialize for WirePoint {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Point { time, value, source, unit, flag } = self.0;
        (time, value, source, unit as u8, flag).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for WirePoint {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (time, value, source, unit, flag) =
            <(i64, f64, SourceId, u8, Flag)>::deserialize(deserializer)?;
        let unit = Unit::from_code(unit).ok_or_else(|| D::Error::custom("an unknown unit"))?;
        Ok(Self(Point { time, value, source, unit, flag }))
    }
}

#[derive(Debug, Clone)]
pub struct Points(pub Vec<Point>);

impl Serialize for Points {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter().copied().map(WirePoint))
    }
}

impl<'de> Deserialize<'de> for Points {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(
            Vec::<WirePoint>::deserialize(deserializer)?.into_iter().map(|point| point.0).collect(),
        ))
    }
}
