//! A chunk's two blobs. Each is an envelope around `station, first time, span, block or summary`,
//! so the checksum also vouches for the row that the blob was found in.

use model::{
    Millis, StationId,
    envelope::{self, Unreadable},
};

use crate::{
    Damage,
    codec::{
        Effort,
        block::{Codec, Column, Extent},
        summary,
        varint::{self, Cursor},
    },
};

/// A chunk about to be saved.
#[derive(Debug)]
pub struct NewChunk {
    pub extent: Extent,
    pub summary: Option<Vec<u8>>,
    pub data: Vec<u8>,
}

/// One blob of a stored chunk, not yet checked.
#[derive(Debug)]
pub struct Blob {
    pub first: Millis,
    pub last: Millis,
    pub is_summary: bool,
    pub bytes: bytes::Bytes,
}

impl NewChunk {
    /// Encodes those points of `columns` that lie within `times`.
    pub fn new(codec: &mut Codec, station: &StationId, times: &[Millis], all: &[Column]) -> Self {
        let (first, last) = (times[0], times[times.len() - 1]);
        let columns: Vec<Column> = all.iter().map(|column| column.within(first, last)).collect();
        let blob = |body: &mut dyn FnMut(&mut Vec<u8>)| {
            let mut bytes = Vec::with_capacity(1024);
            envelope::wrap(&mut bytes, |out| {
                varint::put_bytes(out, station.as_str().as_bytes());
                varint::put_signed(out, first);
                varint::put_signed(out, last - first);
                body(out);
            });
            bytes
        };
        let data = blob(&mut |out| {
            codec.write(out, times, columns.iter().copied(), Effort::Dense);
        });
        let summary = summary::is_worthwhile(times, &columns)
            .then(|| blob(&mut |out| codec.write_summary(out, times, &columns)));
        let points = columns.iter().map(|column| column.points.len()).sum();
        Self { extent: Extent::of(times, points), summary, data }
    }
}

impl Blob {
    /// The block or summary inside, once the checksum and the header have been checked.
    pub fn open(&self, station: &str) -> Result<&[u8], Damage> {
        let check = |body| {
            let mut input = Cursor(body);
            let header = (input.bytes()?, input.signed()?, input.signed()?);
            let expected = (station.as_bytes(), self.first, self.last.wrapping_sub(self.first));
            if header == expected { Ok(input.0) } else { Err(Unreadable::Malformed) }
        };
        envelope::open(&self.bytes).and_then(check).map_err(|cause| self.damage(station, cause))
    }

    pub fn damage(&self, station: &str, cause: Unreadable) -> Damage {
        Damage::readings(station, self.first, self.last, cause)
    }
}
