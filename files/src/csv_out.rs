//! Writes CSV that a spreadsheet opens safely: users' text never becomes a formula.

use std::{io::Write, ops::Range};

use model::{
    Flag, Millis, Zone, decimal,
    time::{DAY, HOUR, MINUTE, SECOND, timestamp},
};

pub const READINGS_HEADER: &str = "station,quantity,time,value,unit,flag\n";

/// Text that starts with one of these gets a `'` before it.
pub(crate) const GUARDED: [char; 7] = ['=', '+', '-', '@', '\'', '\t', '\r'];

/// Cells of text that many rows share, quoted once. It ends with the comma that follows them.
pub fn text_cells(cells: &[&str]) -> Vec<u8> {
    let guarded = cells.iter().map(|cell| match cell.starts_with(GUARDED) {
        true => format!("'{cell}"),
        false => cell.to_string(),
    });
    let mut writer = csv::WriterBuilder::new().buffer_capacity(256).from_writer(Vec::new());
    writer.write_record(guarded.chain([String::new()])).expect("writing to memory cannot fail");
    let mut bytes = writer.into_inner().expect("writing to memory cannot fail");
    bytes.pop();
    bytes
}

/// Writes times in RFC 3339. Rows come by the thousand for each day, so it keeps the last one's text.
pub struct Times {
    zone: Zone,
    /// A stretch with one date and one offset.
    known: Range<Millis>,
    midnight: Millis,
    date: Vec<u8>,
    offset: Vec<u8>,
}

impl Times {
    pub fn new(zone: Zone) -> Self {
        Self { zone, known: 0..0, midnight: 0, date: Vec::new(), offset: Vec::new() }
    }

    fn learn(&mut self, time: Millis) {
        // RFC 3339 has no seconds in an offset, which some zones once had.
        let offset = self.zone.offset(time) / MINUTE * MINUTE;
        self.midnight = time - (time + offset).rem_euclid(DAY);
        let is_steady =
            [0, DAY - 1].iter().all(|after| self.zone.offset(self.midnight + after) == offset);
        self.known = if is_steady { self.midnight..self.midnight + DAY } else { time..time + 1 };
        self.date = timestamp(time + offset).strftime("%Y-%m-%dT").to_string().into();
        let (sign, size) = (if offset < 0 { '-' } else { '+' }, offset.abs());
        self.offset = if offset == 0 {
            "Z".into()
        } else {
            format!("{sign}{:02}:{:02}", size / HOUR, size / MINUTE % 60).into()
        };
    }

    #[inline]
    pub fn put(&mut self, out: &mut Vec<u8>, time: Millis) {
        if !self.known.contains(&time) {
            self.learn(time);
        }
        let since = time - self.midnight;
        let [hour, minute, second] =
            [since / HOUR, since / MINUTE % 60, since / SECOND % 60].map(|own| own as u8);
        let digit = |number: u8| b'0' + number;
        out.extend_from_slice(&self.date);
        out.extend_from_slice(&[
            digit(hour / 10),
            digit(hour % 10),
            b':',
            digit(minute / 10),
            digit(minute % 10),
            b':',
            digit(second / 10),
            digit(second % 10),
        ]);
        if since % SECOND != 0 {
            write!(out, ".{:03}", since % SECOND).expect("writing to memory cannot fail");
            while out.pop_if(|last| *last == b'0').is_some() {}
        }
        out.extend_from_slice(&self.offset);
    }
}

/// The shortest text that reads back as the same number. NaN is an empty cell.
#[inline]
pub fn put_number(out: &mut Vec<u8>, number: f64) {
    // Sensors' values have a few decimals, and are quickest written as whole numbers.
    if let Some(scaled) = decimal::scaled(number, 4).filter(|scaled| scaled.abs() < 1 << 40) {
        let (mut digits, mut start, mut left) = ([b'0'; 16], 16, scaled.unsigned_abs());
        while left > 0 || start > 11 {
            start -= 1;
            (digits[start], left) = (b'0' + (left % 10) as u8, left / 10);
        }
        let end = digits[12..].iter().rposition(|&digit| digit != b'0').map(|last| 13 + last);
        out.extend((scaled < 0).then_some(b'-'));
        out.extend_from_slice(&digits[start..12]);
        if let Some(end) = end {
            out.push(b'.');
            out.extend_from_slice(&digits[12..end]);
        }
    } else if number.is_finite() {
        let mut buffer = zmij::Buffer::new();
        let text = buffer.format_finite(number);
        out.extend_from_slice(text.strip_suffix(".0").unwrap_or(text).as_bytes());
    }
}

/// One row under [`READINGS_HEADER`]. `names` is the [`text_cells`] of station and quantity.
pub fn put_reading(
    out: &mut Vec<u8>,
    times: &mut Times,
    names: &[u8],
    time: Option<Millis>,
    value: f64,
    unit: model::Unit,
    flag: Flag,
) {
    out.extend_from_slice(names);
    if let Some(time) = time {
        times.put(out, time);
    }
    out.push(b',');
    put_number(out, value);
    for cell in [unit.name(), flag.name()] {
        out.push(b',');
        out.extend_from_slice(cell.as_bytes());
    }
    out.push(b'\n');
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn numbers_and_times_read_back(whole in any::<i32>(), places in 0..8usize, start in 0..2_000_000_000_000i64) {
            let (mut out, number) = (Vec::new(), f64::from(whole) / decimal::POWERS[places]);
            put_number(&mut out, number);
            prop_assert_eq!(str::from_utf8(&out).unwrap().parse::<f64>().unwrap(), number);
            let mut times = Times::new("America/St_Johns".parse().unwrap());
            for time in (0..300).map(|step| start + step * 43_200_050) {
                out.clear();
                times.put(&mut out, time);
                prop_assert_eq!(model::time::parse_rfc3339(str::from_utf8(&out).unwrap()).unwrap(), time);
            }
        }
    }

    #[test]
    fn text_stays_text_and_numbers_stay_numbers() {
        let (mut out, names) = (Vec::new(), text_cells(&["=1+1", "a,\"b\""]));
        let times = &mut Times::new(Zone::utc());
        put_reading(
            &mut out,
            times,
            &names,
            Some(1_767_225_600_500),
            -2.0,
            model::Unit::Ppb,
            Flag::Ok,
        );
        put_reading(
            &mut out,
            times,
            &text_cells(&["", "h2s"]),
            None,
            f64::NAN,
            model::Unit::None,
            Flag::Fault,
        );
        assert_eq!(
            String::from_utf8(out).unwrap(),
            "'=1+1,\"a,\"\"b\"\"\",2026-01-01T00:00:00.5Z,-2,ppb,ok\n,h2s,,,,fault\n"
        );
    }
}
