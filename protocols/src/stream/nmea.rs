//! NMEA 0183: `$`, a talker, a type, fields, and `*` with the XOR of all between. Some devices
//! leave the checksum out. Sentences of other types are passed over.

use model::{Quantity, Unit, decimal::to_step};

use crate::{Decoded, Profile, Sample, framer::Front};

const MAX_SENTENCE: usize = 256;

fn checksum(body: &str) -> u8 {
    body.bytes().fold(0, |sum, byte| sum ^ byte)
}

/// What stands between `$` and `*`, if the sentence is intact.
fn body(sentence: &[u8]) -> Option<&str> {
    let text = str::from_utf8(&sentence[1..])
        .ok()
        .filter(|text| text.bytes().all(|b| (b' '..=b'~').contains(&b)))?;
    match text.trim_end().split_once('*') {
        Some((body, sum)) => {
            (sum.len() == 2 && u8::from_str_radix(sum, 16) == Ok(checksum(body))).then_some(body)
        }
        None => text.contains(',').then_some(text.trim_end()),
    }
}

pub fn front(bytes: &[u8]) -> Front {
    let end = || {
        memchr::memchr3(b'\r', b'\n', b'$', &bytes[1..bytes.len().min(MAX_SENTENCE)])
            .map(|at| at + 1)
    };
    match bytes[0] {
        b'\r' | b'\n' => Front::Padding,
        b'$' => match end() {
            Some(end) if bytes[end] != b'$' && body(&bytes[..end]).is_some() => Front::Frame(end),
            None if bytes.len() < MAX_SENTENCE => Front::Incomplete,
            _ => Front::Noise(1),
        },
        _ => Front::Noise(1),
    }
}

struct Sentence<'a> {
    fields: Vec<&'a str>,
    found: Vec<Sample>,
}

impl Sentence<'_> {
    /// Devices drop empty fields at the end.
    fn text(&self, at: usize) -> &str {
        self.fields.get(at).copied().unwrap_or_default()
    }

    /// Adds the field in its quantity's default unit, unless it is empty.
    fn add(&mut self, quantity: Quantity, at: usize, unit: Unit, times: f64) {
        let Ok(number) = self.text(at).parse::<f64>() else { return };
        let to = quantity.default_unit();
        let converted =
            unit.conversion(to, &quantity, 0.0).map(|conversion| conversion.apply(number * times));
        let value = converted
            .map(|value| if (unit, times) == (to, 1.0) { value } else { to_step(value, 0.001) });
        if self.found.iter().all(|earlier| earlier.quantity != quantity) {
            self.found.push(Sample::new(quantity, value, to));
        }
    }

    fn wind(&mut self) {
        let unit = match self.text(4) {
            "M" => Some(Unit::MetresPerSecond),
            "N" => Some(Unit::Knots),
            "K" => Some(Unit::KilometresPerHour),
            "S" => Some(Unit::MilesPerHour),
            _ => None,
        };
        if !matches!(self.text(5), "A" | "") {
            // Invalid is not calm.
            let fault =
                |quantity: Quantity| Sample::new(quantity.clone(), None, quantity.default_unit());
            return self.found.extend([Quantity::WIND_DIRECTION, Quantity::WIND_SPEED].map(fault));
        }
        if !self.text(2).is_empty() {
            self.add(Quantity::WIND_DIRECTION, 1, Unit::Degrees, 1.0);
        }
        unit.into_iter().for_each(|unit| self.add(Quantity::WIND_SPEED, 3, unit, 1.0));
    }

    /// Of several transducers of one kind, the first is taken.
    fn transducers(&mut self) {
        for at in (1..self.fields.len()).step_by(4) {
            match (self.text(at), self.text(at + 2)) {
                ("C", "C") => self.add(Quantity::TEMPERATURE, at + 1, Unit::Celsius, 1.0),
                ("C", "K") => self.add(Quantity::TEMPERATURE, at + 1, Unit::Kelvin, 1.0),
                ("C", "F") => self.add(Quantity::TEMPERATURE, at + 1, Unit::Fahrenheit, 1.0),
                ("H", "P") => self.add(Quantity::HUMIDITY, at + 1, Unit::Percent, 1.0),
                ("P", "B") => self.add(Quantity::PRESSURE, at + 1, Unit::Hectopascals, 1000.0),
                ("P", "P") => self.add(Quantity::PRESSURE, at + 1, Unit::Pascals, 1.0),
                _ => {}
            }
        }
    }

    fn weather(&mut self) {
        self.add(Quantity::PRESSURE, 3, Unit::Hectopascals, 1000.0);
        self.add(Quantity::PRESSURE, 1, Unit::MillimetresOfMercury, 25.4);
        self.add(Quantity::TEMPERATURE, 5, Unit::Celsius, 1.0);
        self.add(Quantity::HUMIDITY, 9, Unit::Percent, 1.0);
        self.add(Quantity::WIND_DIRECTION, 13, Unit::Degrees, 1.0);
        self.add(Quantity::WIND_SPEED, 19, Unit::MetresPerSecond, 1.0);
        self.add(Quantity::WIND_SPEED, 17, Unit::Knots, 1.0);
    }

    /// Four fields from `at`: degrees and minutes run together, and a hemisphere, twice.
    fn position(&mut self, at: usize) {
        for (name, at, positive, negative) in
            [("latitude", at, "N", "S"), ("longitude", at + 2, "E", "W")]
        {
            let sign = [(positive, 1.0), (negative, -1.0)]
                .into_iter()
                .find(|side| side.0 == self.text(at + 1));
            if let (Ok(joined), Some((_, sign))) = (self.text(at).parse::<f64>(), sign) {
                let degrees =
                    to_step(sign * ((joined / 100.0).trunc() + joined % 100.0 / 60.0), 1e-7);
                self.found.push(Sample::new(
                    name.parse().expect("the name is valid"),
                    Some(degrees),
                    Unit::Degrees,
                ));
            }
        }
    }
}

pub fn decode(profile: &Profile, frame: &[u8], out: &mut Decoded) {
    let mut sentence = Sentence {
        fields: body(frame).unwrap_or_default().split(',').collect(),
        found: Vec::new(),
    };
    match sentence.fields[0].get(2..).unwrap_or_default() {
        "MWV" => sentence.wind(),
        "XDR" => sentence.transducers(),
        "MDA" => sentence.weather(),
        "GGA" if !matches!(sentence.text(6), "0" | "") => sentence.position(2),
        "RMC" if sentence.text(2) == "A" => sentence.position(3),
        "GLL" if sentence.text(6) != "V" => sentence.position(1),
        _ => {}
    }
    for sample in sentence.found {
        let channel = profile.channels.iter().find(|channel| channel.quantity == sample.quantity);
        out.samples.push(channel.map(|channel| channel.sample(sample.value)).unwrap_or(sample));
    }
}

/// What a weather mast sends. Values are in default units.
pub fn encode(value: impl Fn(&Quantity) -> f64) -> Vec<u8> {
    let [direction, speed, temperature, humidity] =
        [Quantity::WIND_DIRECTION, Quantity::WIND_SPEED, Quantity::TEMPERATURE, Quantity::HUMIDITY]
            .map(|q| value(&q));
    let bodies = [
        format!("WIMWV,{direction},R,{speed},M,A"),
        format!("WIXDR,C,{temperature},C,AIR,H,{humidity},P,AIR"),
    ];
    bodies.map(|body| format!("${body}*{:02X}\r\n", checksum(&body))).concat().into_bytes()
}
