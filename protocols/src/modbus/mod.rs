//! Modbus: what to ask a device, and what its registers mean.

mod coil;
mod framing;
mod number;
mod recording;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub use coil::SetCoil;
pub use framing::Framing;
pub use number::{NumberType, WordOrder};
pub use recording::Recording;
use serde::Deserialize;

use crate::{Channel, Profile, Sample};

pub(crate) const CRC: crc::Crc<u16> = crc::Crc::<u16>::new(&crc::CRC_16_MODBUS);
/// The most registers that one reply can carry.
pub const MAX_COUNT: u16 = 125;
const EXCEPTION: u8 = 0x80;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Table {
    /// Function 03.
    #[default]
    Holding = 3,
    /// Function 04.
    Input = 4,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Request {
    pub address: u8,
    pub table: Table,
    pub start: u16,
    pub count: u16,
}

/// A device's refusal of a request.
#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
#[error("the device answered with Modbus exception {:02X} ({})", self.0, self.meaning())]
pub struct Exception(pub u8);

pub type Reply = Result<Vec<u16>, Exception>;

impl Exception {
    fn meaning(self) -> &'static str {
        match self.0 {
            0x01 => "it lacks this function; try the other `table`",
            0x02 => "it has no such register; addresses on the wire start at 0",
            0x03 => "it cannot give that many registers",
            0x04 => "device failure",
            0x05 | 0x06 => "it is busy",
            0x0A | 0x0B => "the converter cannot reach it",
            _ => "unknown",
        }
    }
}

impl Request {
    /// One for each run of adjoining registers. Many devices refuse a read across a hole.
    pub fn all_for(profile: &Profile, address: u8) -> Vec<Request> {
        let mut spans: Vec<_> = (profile.channels.iter())
            .filter_map(|c| Some((c.table, c.register?, c.number_type.registers())))
            .collect();
        spans.sort();
        let mut requests: Vec<Request> = Vec::new();
        for (table, start, count) in spans {
            match requests.last_mut() {
                Some(last)
                    if last.table == table
                        && start - last.start <= last.count.min(MAX_COUNT - count) =>
                {
                    last.count = last.count.max(start - last.start + count);
                }
                _ => requests.push(Request { address, table, start, count }),
            }
        }
        requests
    }

    /// The samples of the channels that lie within the reply's `registers`.
    pub fn samples(&self, profile: &Profile, registers: &[u16]) -> Vec<Sample> {
        let sample = |channel: &Channel| {
            let at = usize::from(channel.register?.checked_sub(self.start)?);
            let words = registers.get(at..at + usize::from(channel.number_type.registers()))?;
            // Manuals list fault codes in hexadecimal, whether or not the register is signed.
            let is_fault = channel.faults.contains(&channel.order.bits(words).into());
            let raw = channel.number_type.decode(words, channel.order);
            Some(channel.sample((!is_fault).then_some(raw)))
        };
        profile
            .channels
            .iter()
            .filter(|channel| channel.table == self.table)
            .filter_map(sample)
            .collect()
    }

    /// What a device would answer if its channels had these values.
    pub fn answer(&self, profile: &Profile, value: impl Fn(&Channel) -> f64) -> Reply {
        let mut registers = BTreeMap::new();
        for channel in profile.channels.iter().filter(|channel| channel.table == self.table) {
            let words = channel.number_type.encode(channel.raw(value(channel)), channel.order);
            registers.extend((u32::from(channel.register.unwrap_or(0))..).zip(words));
        }
        if !(1..=MAX_COUNT).contains(&self.count) {
            return Err(Exception(0x03));
        }
        let wanted = (u32::from(self.start)..).take(self.count.into());
        wanted.map(|register| registers.get(&register).copied().ok_or(Exception(0x02))).collect()
    }

    /// The address, function and data: what every framing wraps.
    fn to_bytes(self) -> Vec<u8> {
        [[self.address, self.table as u8], self.start.to_be_bytes(), self.count.to_be_bytes()]
            .concat()
    }

    fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let &[address, function, a, b, c, d] = bytes else { return None };
        let table =
            [Table::Holding, Table::Input].into_iter().find(|table| *table as u8 == function)?;
        Some(Self {
            address,
            table,
            start: u16::from_be_bytes([a, b]),
            count: u16::from_be_bytes([c, d]),
        })
    }

    fn reply_to_bytes(&self, reply: &Reply) -> Vec<u8> {
        match reply {
            Ok(registers) => {
                let head = [self.address, self.table as u8, 2 * registers.len() as u8];
                head.into_iter()
                    .chain(registers.iter().flat_map(|word| word.to_be_bytes()))
                    .collect()
            }
            Err(Exception(code)) => vec![self.address, self.table as u8 | EXCEPTION, *code],
        }
    }

    /// The reply at the front of `bytes` and its length, if it has the shape that this asked for.
    fn reply_from_bytes(&self, bytes: &[u8]) -> Option<(Reply, usize)> {
        let (&[address, function, third], data) = bytes.split_first_chunk()?;
        if address != self.address {
            return None;
        }
        if function == self.table as u8 | EXCEPTION {
            return Some((Err(Exception(third)), 3));
        }
        if function != self.table as u8 || u32::from(third) != 2 * u32::from(self.count) {
            return None;
        }
        let (words, _) = data.get(..third.into())?.as_chunks();
        Some((
            Ok(words.iter().map(|word| u16::from_be_bytes(*word)).collect()),
            3 + usize::from(third),
        ))
    }
}
