use model::{Flag, Millis, Quantity, Reading, StationId, Unit};

/// A reading as the wire gives it, which may not say where or when it was taken.
#[derive(Debug, Clone, PartialEq)]
pub struct Sample {
    pub station: Option<StationId>,
    pub quantity: Quantity,
    pub time: Option<Millis>,
    /// The time was counted from the receiver's clock.
    pub is_relative: bool,
    pub value: Option<f64>,
    pub unit: Unit,
    pub flag: Flag,
}

impl Sample {
    /// A missing or non-finite value makes a fault: never a zero, which would mean clean air.
    pub fn new(quantity: Quantity, value: Option<f64>, unit: Unit) -> Self {
        let value = value.filter(|value| value.is_finite());
        let flag = if value.is_some() { Flag::Ok } else { Flag::Fault };
        Self { station: None, quantity, time: None, is_relative: false, value, unit, flag }
    }
}

/// What a decoder found. A problem costs only the bytes that it describes.
#[derive(Debug, Default)]
pub struct Decoded {
    pub samples: Vec<Sample>,
    pub problems: Vec<String>,
}

impl Decoded {
    /// Takes over what came from one sender among several.
    pub fn absorb(&mut self, other: Decoded, station: &StationId, sender: &str) {
        self.samples.extend(
            other
                .samples
                .into_iter()
                .map(|sample| Sample { station: Some(station.clone()), ..sample }),
        );
        self.problems
            .extend(other.problems.into_iter().map(|problem| format!("{sender}: {problem}")));
    }
}

/// The first bytes in hexadecimal, for messages.
pub fn hex_preview(bytes: &[u8]) -> String {
    let shown: Vec<_> = bytes.iter().take(16).map(|byte| format!("{byte:02X}")).collect();
    shown.join(" ") + if bytes.len() > 16 { " …" } else { "" }
}

impl From<Reading> for Sample {
    fn from(Reading { station, quantity, time, value, unit, flag, .. }: Reading) -> Self {
        Self {
            station: Some(station),
            quantity,
            time: Some(time),
            is_relative: false,
            value,
            unit,
            flag,
        }
    }
}
