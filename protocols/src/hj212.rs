//! HJ 212-2017, which Chinese monitoring stations push over TCP:
//! `##`, the data's length in 4 digits, the data, its CRC in 4 hexadecimal digits, CR LF.
//! The parts of a split record each hold whole items and their time, so each is read by itself.

use jiff::civil::DateTime;
use model::{Flag, Invalid, Millis, quoted};
use serde::Deserialize;

use crate::{
    Channel, Decoded, Profile, Sample,
    framer::{Framer, Front},
    modbus,
};

const HEADER: usize = 6;
const NO_DATA: f64 = -999.0;
const TIME_FORMAT: &str = "%Y%m%d%H%M%S";

/// A station sends the same air in several kinds of record, so only one kind may be stored.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Record {
    #[default]
    RealTime = 2011,
    Minute = 2051,
    Hour = 2061,
    Day = 2031,
}

/// Like Modbus's, except that each byte starts by shifting the register.
fn standard_crc(data: &[u8]) -> u16 {
    let shift = |crc: u16, _| crc >> 1 ^ if crc & 1 == 1 { 0xA001 } else { 0 };
    data.iter().fold(0xFFFF, |crc, &byte| (0..8).fold(crc >> 8 ^ u16::from(byte), shift))
}

/// Some stations use this in its place.
fn modbus_crc(data: &[u8]) -> u16 {
    modbus::CRC.checksum(data).swap_bytes()
}

type Crc = fn(&[u8]) -> u16;

/// The data, and the kind of CRC that fits it.
fn unwrap(frame: &[u8]) -> Option<(&str, Crc)> {
    let (data, sum) = frame[HEADER..].split_last_chunk::<4>()?;
    let sum = u16::from_str_radix(str::from_utf8(sum).ok()?, 16).ok()?;
    Some((
        str::from_utf8(data).ok()?,
        [standard_crc as Crc, modbus_crc].into_iter().find(|crc| crc(data) == sum)?,
    ))
}

fn wrap(data: &str, crc: Crc) -> Vec<u8> {
    format!("##{:04}{data}{:04X}\r\n", data.len(), crc(data.as_bytes())).into_bytes()
}

pub(crate) fn front(bytes: &[u8]) -> Front {
    if matches!(bytes[0], b'\r' | b'\n') {
        return Front::Padding;
    }
    let fits =
        |(at, byte): (usize, &u8)| if at < 2 { *byte == b'#' } else { byte.is_ascii_digit() };
    if !bytes.iter().take(HEADER).enumerate().all(fits) {
        return Front::Noise(1);
    }
    let Some(digits) = bytes.get(2..HEADER) else { return Front::Incomplete };
    let length =
        HEADER + digits.iter().fold(0, |length, digit| length * 10 + usize::from(digit - b'0')) + 4;
    match bytes.get(..length) {
        // A line that ends early was cut short, and waiting for the rest would hold up the next.
        _ if memchr::memchr(b'\n', &bytes[..length.min(bytes.len())]).is_some() => Front::Noise(1),
        None => Front::Incomplete,
        Some(frame) if unwrap(frame).is_some() => Front::Frame(length),
        Some(_) => Front::Noise(1),
    }
}

/// Cuts a connection's bytes into packets.
#[derive(Debug, Default)]
pub struct Packets(Framer);

impl Packets {
    pub fn push(&mut self, bytes: &[u8], out: &mut Decoded) -> Vec<Packet> {
        let mut packets = Vec::new();
        self.0.push(bytes, "HJ 212", out, front, |frame, out| {
            packets.extend(Packet::read(frame, out))
        });
        packets
    }
}

#[derive(Debug)]
pub struct Packet {
    header: String,
    /// What stands within `CP=&&` and `&&`.
    items: String,
    crc: Crc,
}

fn pairs(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.split([';', ',']).filter_map(|pair| pair.split_once('='))
}

fn value_of<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    pairs(text).find(|pair| pair.0 == name).map(|pair| pair.1)
}

impl Packet {
    /// The standard's CRC lets one corrupt packet in 256 through, so the fields are checked too.
    pub(crate) fn read(frame: &[u8], out: &mut Decoded) -> Option<Self> {
        let (data, crc) = unwrap(frame)?;
        let parts = data
            .split_once("CP=&&")
            .and_then(|(header, rest)| Some((header, rest.strip_suffix("&&")?)));
        let packet =
            parts.map(|(header, items)| Self { header: header.into(), items: items.into(), crc });
        let packet =
            packet.filter(|packet| packet.command().is_some() && !packet.device().is_empty());
        if packet.is_none() {
            out.problems.push("an HJ 212 packet lacks its CN, its MN or its CP".into());
        }
        packet
    }

    fn field(&self, name: &str) -> &str {
        value_of(&self.header, name).unwrap_or_default()
    }

    fn command(&self) -> Option<u16> {
        self.field("CN").parse().ok()
    }

    pub fn device(&self) -> &str {
        self.field("MN")
    }

    pub fn password(&self) -> &str {
        self.field("PW")
    }

    /// `None` if it carries no measurements.
    pub fn record(&self) -> Option<Record> {
        let records = [Record::RealTime, Record::Minute, Record::Hour, Record::Day];
        records.into_iter().find(|&record| Some(record as u16) == self.command())
    }

    /// The acknowledgement, if the sender asked for one.
    pub fn reply(&self) -> Option<Vec<u8>> {
        let is_wanted = self.field("Flag").parse::<u8>().is_ok_and(|flag| flag & 1 == 1)
            && self.field("ST") != "91";
        let answer = if self.command() == Some(1013) { 9013 } else { 9014 };
        let (id, password, device) = (self.field("QN"), self.password(), self.device());
        let data = format!("QN={id};ST=91;CN={answer};PW={password};MN={device};Flag=4;CP=&&&&");
        (is_wanted && data.len() < 10_000).then(|| wrap(&data, self.crc))
    }

    /// For an average, the time is the start of its period.
    fn time(&self, profile: &Profile) -> Option<Millis> {
        let written = value_of(&self.items, "DataTime")?;
        let local = DateTime::strptime(TIME_FORMAT, written.get(..14)?).ok()?;
        let millis = if written.len() == 14 {
            0
        } else {
            written[14..].parse().ok().filter(|ms| (0..1000).contains(ms))?
        };
        Some(
            profile.time_zone.as_ref()?.rules().to_timestamp(local).ok()?.as_millisecond() + millis,
        )
    }

    fn sample(
        &self,
        profile: &Profile,
        code: &str,
        corrected: bool,
        text: &str,
    ) -> Result<Sample, Invalid> {
        let value = text
            .parse::<f64>()
            .map_err(|_| Invalid(format!("{} is not a number", quoted(text))))?;
        let flag = match value_of(&self.items, &format!("{code}-Flag")).unwrap_or("N") {
            "N" | "S" | "" => Flag::Ok,
            "T" => Flag::OverRange,
            "C" => Flag::Calibration,
            "M" => Flag::Maintenance,
            "D" | "B" => Flag::Fault,
            _ => Flag::Invalid,
        };
        let mut sample = profile
            .sample(code, Some(value).filter(|&value| value != NO_DATA && flag != Flag::Fault))?;
        if corrected {
            sample.quantity = format!("{}_corrected", sample.quantity).parse()?;
        }
        if sample.value.is_some() && flag != Flag::Ok {
            sample.flag = flag;
        }
        Ok(sample)
    }

    /// The samples' station is the device's MN. Returns false if the record cannot be read at all.
    pub fn decode(&self, profile: &Profile, out: &mut Decoded) -> bool {
        let Some(record) = self.record() else { return true };
        let (Some(time), Ok(station)) = (self.time(profile), self.device().parse()) else {
            out.problems
                .push(format!("a record from {} has no valid DataTime", quoted(self.device())));
            return false;
        };
        let (wanted, mut own) =
            (if record == Record::RealTime { "Rtd" } else { "Avg" }, Decoded::default());
        for (name, text) in pairs(&self.items) {
            let Some((code, kind)) =
                name.split_once('-').filter(|(_, kind)| kind.trim_start_matches("Zs") == wanted)
            else {
                continue;
            };
            match self.sample(profile, code, kind != wanted, text) {
                Ok(sample) => own.samples.push(Sample { time: Some(time), ..sample }),
                Err(Invalid(cause)) => own.problems.push(format!("{}: {cause}", quoted(name))),
            }
        }
        out.absorb(own, &station, &format!("device {}", quoted(self.device())));
        true
    }
}

/// The packet around a data segment.
pub fn packet(data: &str) -> Vec<u8> {
    wrap(data, standard_crc)
}

/// A real-time record that asks for an acknowledgement, with the channels that `value` has.
pub fn encode(
    profile: &Profile,
    device: &str,
    password: &str,
    time: Millis,
    value: impl Fn(&Channel) -> Option<f64>,
) -> Vec<u8> {
    let zone = profile.time_zone.clone().unwrap_or_else(model::Zone::utc);
    let stamp = zone.local(time).strftime(TIME_FORMAT).to_string();
    let item = |channel: &Channel| {
        let code = channel.field.as_ref()?.split('|').next()?;
        Some(format!(";{code}-Rtd={:.4},{code}-Flag=N", value(channel)?))
    };
    let items: String = profile.channels.iter().filter_map(item).collect();
    let header =
        format!("QN={stamp}{:03};ST=22;CN=2011;PW={password};MN={device};Flag=5", time % 1000);
    packet(&format!("{header};CP=&&DataTime={stamp}{items}&&"))
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;
    use crate::testing::{listed, seeded};

    const REAL_TIME: &str = "##0202QN=20240115083000123;ST=22;CN=2011;PW=123456;MN=010000A8900016F000169DC0;Flag=5;CP=&&DataTime=20240115083000;a21001-Rtd=0.152,a21001-Flag=N;a21028-Rtd=0.000,a21028-Flag=D;a01001-Rtd=-3.5,a01001-Flag=N&&B981\r\n";
    const REPLY: &str = "##0087QN=20240115083000123;ST=91;CN=9014;PW=123456;MN=010000A8900016F000169DC0;Flag=4;CP=&&&&1F40\r\n";
    const SECOND_PART: &str = "##0185QN=20240115090000002;ST=27;CN=2061;PW=123456;MN=010000A8900016F000169DC0;Flag=7;PNUM=2;PNO=2;CP=&&DataTime=20240115080000;a24088-Min=0.81,a24088-Avg=1.20,a24088-Max=2.05,a24088-Flag=N&&B381\r\n";
    const ANNEX_A: &str = "##0101QN=20160801085857223;ST=32;CN=1062;PW=100000;MN=010000A8900016F000169DC0;Flag=5;CP=&&RtdInterval=30&&1C80\r\n";

    fn decode(bytes: &[u8], piece: usize) -> (Vec<Packet>, Decoded) {
        let (mut stream, mut out, profile) =
            (Packets::default(), Decoded::default(), Profile::built_in("hj212").unwrap());
        let packets: Vec<_> =
            bytes.chunks(piece).flat_map(|piece| stream.push(piece, &mut out)).collect();
        packets.iter().for_each(|packet| _ = packet.decode(&profile, &mut out));
        (packets, out)
    }

    #[test]
    fn what_real_stations_send_is_understood() {
        assert_eq!(standard_crc(b"123456789"), 0x2F80);
        let old = "ST=31;CN=2051;PW=1;MN=88;CP=&&DataTime=20240115080000250;10-Avg=-999;05-Avg=9,05-ZsAvg=8,05-Flag=T;x1-Avg=2;&&";
        let (packets, out) = decode(&wrap(old, modbus_crc), 9);
        let expected = [
            "nh3 - mg/m3 fault",
            "h2s 9 mg/m3 over_range",
            "h2s_corrected 8 mg/m3 over_range",
            "x1 2",
        ];
        assert_eq!((listed(&out), packets[0].reply()), (expected.map(String::from).into(), None));
        assert_eq!(out.samples[0].time, Some(1_705_276_800_250));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_standards_packets_decode_behind_noise(noise in vec(any::<u8>(), 0..20), cut in 0..200usize, piece in 1..300usize) {
            let lower_case = REAL_TIME.replace("B981", "b981");
            let text = [&REAL_TIME[..cut], ANNEX_A, &lower_case, SECOND_PART].concat();
            let (packets, out) = decode(&[&noise, text.as_bytes()].concat(), piece);
            prop_assert_eq!(listed(&out), ["nh3 0.152 mg/m3", "h2s - mg/m3 fault", "temperature -3.5 degC", "nmhc 1.2 mg/m3"]);
            prop_assert_eq!([out.samples[0].time, out.samples[3].time], [Some(1_705_278_600_000), Some(1_705_276_800_000)]);
            prop_assert_eq!(Vec::from_iter(packets.iter().map(Packet::record)), [None, Some(Record::RealTime), Some(Record::Hour)]);
            prop_assert_eq!(packets[1].reply(), Some(REPLY.into()));
        }
    }
}
