//! A journal row: an envelope around `(station, block)*`, each part led by its byte length.

use bytes::Bytes;
use model::{
    Point, Quantity, Slots, StationId,
    envelope::{self, Unreadable},
};

use crate::{
    Damage,
    codec::{
        Decoded,
        block::{Codec, Extent, Table},
        varint::{self, Cursor},
    },
};

/// The readings that one group commit stored.
#[derive(Debug, Clone)]
pub struct Commit {
    pub sequence: i64,
    /// Those that its owner held.
    pub slots: Slots,
    pub(super) bytes: Bytes,
}

impl Commit {
    pub(super) fn new<'a>(
        sequence: i64,
        slots: Slots,
        blocks: impl Iterator<Item = (&'a StationId, &'a [u8])> + Clone,
    ) -> Self {
        let size = blocks.clone().map(|(station, block)| station.as_str().len() + block.len() + 4);
        let mut bytes = Vec::with_capacity(size.sum::<usize>() + 8);
        envelope::wrap(&mut bytes, |out| {
            for (station, block) in blocks {
                varint::put_bytes(out, station.as_str().as_bytes());
                varint::put_bytes(out, block);
            }
        });
        Self { sequence, slots, bytes: bytes.into() }
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    /// Hands over the points of each series. One series may come several times.
    pub fn each_series(
        &self,
        mut visit: impl FnMut(&StationId, &Quantity, &[Point]),
    ) -> Result<(), Damage> {
        self.each_block(
            |_| true,
            |station, _, _, table| {
                table.columns().for_each(|column| visit(station, column.quantity, column.points));
            },
        )
    }

    /// Like [`Self::each_series`], but it decodes only these quantities of the stations that are `wanted`.
    pub fn each_column(
        &self,
        wanted: impl Fn(&str) -> bool,
        quantities: &[Quantity],
        mut visit: impl FnMut(&str, &Quantity, &mut [Point]),
    ) -> Result<(), Damage> {
        let (mut codec, mut points) = (Codec::default(), Vec::new());
        let read = envelope::open(&self.bytes).and_then(|body| {
            let mut input = Cursor(body);
            while !input.0.is_empty() {
                let (station, bytes) = (input.text()?, input.bytes()?);
                if !wanted(station) {
                    continue;
                }
                let mut block = codec.open(bytes)?;
                for column in block.columns() {
                    let (quantity, column) = column?;
                    if quantities.contains(&quantity) {
                        points.clear();
                        block.decode(&quantity, column, &mut points)?;
                        if !points.is_empty() {
                            visit(station, &quantity, &mut points);
                        }
                    }
                }
            }
            Ok(())
        });
        read.map_err(|cause| Damage::new(self.describe(), cause))
    }

    /// Only the blocks of stations that are `wanted` are decoded.
    pub(super) fn each_block(
        &self,
        wanted: impl Fn(&str) -> bool,
        visit: impl FnMut(&StationId, Extent, &[u8], &Table),
    ) -> Result<(), Damage> {
        let read = envelope::open(&self.bytes).and_then(|body| read_blocks(body, wanted, visit));
        read.map_err(|cause| Damage::new(self.describe(), cause))
    }

    /// Says whose readings a damaged row seems to hold, as far as it can still be read.
    fn describe(&self) -> String {
        let mut periods = Vec::new();
        let body = self.bytes.get(1..self.bytes.len().saturating_sub(4)).unwrap_or_default();
        let whole = read_blocks(
            body,
            |_| true,
            |station, extent, _, _| {
                periods.push(Damage::period(station.as_str(), extent.first, extent.last));
            },
        );
        let mut text = format!("journal row {}", self.sequence);
        if !periods.is_empty() {
            text += &format!(", which holds {}", periods[..periods.len().min(3)].join(", "));
        }
        if periods.len() > 3 || (whole.is_err() && !periods.is_empty()) {
            text += " and more";
        }
        text
    }
}

fn read_blocks(
    body: &[u8],
    wanted: impl Fn(&str) -> bool,
    mut visit: impl FnMut(&StationId, Extent, &[u8], &Table),
) -> Decoded<()> {
    let (mut input, mut codec) = (Cursor(body), Codec::default());
    let mut table = Table::default();
    while !input.0.is_empty() {
        let (station, bytes) = (input.text()?, input.bytes()?);
        if !wanted(station) {
            continue;
        }
        let station: StationId = station.parse().map_err(|_| Unreadable::Malformed)?;
        let times = codec.open(bytes)?.read_all(&mut table)?;
        visit(&station, Extent::of(times, table.point_count()), bytes, &table);
    }
    Ok(())
}
