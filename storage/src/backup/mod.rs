//! A backup is one stream: `MAGIC`, then frames of `length (4 bytes, little-endian) | envelope`. Each
//! envelope holds its own number and a [`Frame`], and the last is [`Frame::End`]. So no change, loss
//! or swap of a part goes unnoticed.
//!
//! Each shard is read as it stood at one moment, and the catalog after them all, so that it knows the
//! station and the source of every reading.

mod restore;
mod take;

use std::io::Read;

use model::{Slots, envelope};
pub use restore::restore;
use serde::{Deserialize, Serialize};
pub use take::Backup;

use crate::{
    Error, Result,
    catalog::copy::Page,
    shard::transfer::rows::{Chunk, Station},
};

pub const MAGIC: &[u8] = b"Airshed backup\n";
const LARGEST_FRAME: u64 = 1 << 30;

/// Stored by position: only append.
#[derive(Serialize, Deserialize)]
enum Frame {
    /// With the catalog's last migration, and an epoch that no shard has passed.
    Start {
        catalog_version: i64,
        epoch: i64,
    },
    Stations(Vec<Station>),
    Chunks(Vec<Chunk>),
    /// A journal row, after its shard's stations. Only the readings of these slots count.
    Commit {
        sequence: i64,
        slots: Slots,
        bytes: Vec<u8>,
    },
    Catalog(Page),
    End,
}

struct Frames<R> {
    input: R,
    count: u64,
}

fn bad(cause: impl std::fmt::Display) -> Error {
    Error::BadBackup(cause.to_string())
}

impl<R: Read> Frames<R> {
    fn new(input: R) -> Result<Self> {
        let mut frames = Self { input, count: 0 };
        let is_ours = frames.take(MAGIC.len() as u64)? == MAGIC;
        is_ours.then_some(frames).ok_or_else(|| bad("it does not start as an Airshed backup does"))
    }

    fn take(&mut self, count: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.input.by_ref().take(count).read_to_end(&mut bytes).map_err(bad)?;
        Ok(bytes)
    }

    /// `None` at a proper end.
    fn next(&mut self) -> Result<Option<Frame>> {
        let length = self.take(4)?.try_into().map_err(|_| bad("it is cut short"))?;
        let length = u64::from(u32::from_le_bytes(length)).min(LARGEST_FRAME);
        let bytes = Some(self.take(length)?).filter(|bytes| bytes.len() as u64 == length);
        let decoded = envelope::decode(&bytes.ok_or_else(|| bad("it is cut short"))?);
        let (number, frame): (u64, Frame) =
            decoded.map_err(|cause| bad(format!("in part {}, {cause}", self.count)))?;
        self.count += 1;
        match frame {
            _ if number + 1 != self.count => {
                Err(bad(format!("part {} is missing", self.count - 1)))
            }
            Frame::End if !self.take(1)?.is_empty() => Err(bad("it goes on after its end")),
            Frame::End => Ok(None),
            frame => Ok(Some(frame)),
        }
    }
}

/// Reads a whole backup, and checks each part's checksum.
pub fn check(input: impl Read) -> Result<()> {
    let mut frames = Frames::new(input)?;
    while frames.next()?.is_some() {}
    Ok(())
}
