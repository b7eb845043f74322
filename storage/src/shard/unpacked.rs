//! Finds the sealed readings that late writes must be checked against.
//!
//! A backlog or a repeated import probes the same chunks batch after batch, and a chunk can only be
//! decoded whole. So one that is probed twice is cut into small blocks, which are kept for a while.

use std::time::{Duration, Instant};

use foldhash::HashMap;
use model::Millis;

use super::{chunk::Blob, search, sql, state::Head};
use crate::{
    Result,
    codec::{
        Decoded, Effort,
        block::{Codec, Table},
    },
    database::Database,
};

const MAX_BYTES: usize = 32 << 20;
const KEPT_FOR: Duration = Duration::from_secs(1);
const BLOCK_ROWS: usize = 64;

/// By chunk id. Ids are never reused, so nothing here can go stale.
#[derive(Debug, Default)]
pub struct Unpacked {
    /// When each was last probed, and its blocks.
    chunks: HashMap<i64, (Instant, Option<Head>)>,
    bytes: usize,
    swept: Option<Instant>,
}

/// A station, a first and a last time, and the asker's own number for it.
pub type Probe<'a> = (&'a str, Millis, Millis, usize);

pub enum Sealed<'a> {
    Blocks(&'a Head),
    Chunk(Blob),
}

fn unpack(block: &[u8]) -> Decoded<Head> {
    let (mut codec, mut table) = (Codec::default(), Table::default());
    let times = codec.open(block)?.read_all(&mut table)?.to_vec();
    let (mut blocks, mut bytes) = (Head::default(), Vec::new());
    for times in times.chunks(BLOCK_ROWS) {
        bytes.clear();
        let extent = codec.write(&mut bytes, times, table.columns(), Effort::Quick);
        blocks.push(extent, &bytes);
    }
    Ok(blocks)
}

impl Unpacked {
    pub fn forget_unused(&mut self) {
        if !self.chunks.is_empty() && self.swept.is_none_or(|swept| swept.elapsed() > KEPT_FOR / 4)
        {
            self.chunks.retain(|_, (probed, _)| probed.elapsed() < KEPT_FOR);
            self.bytes =
                self.chunks.values().filter_map(|chunk| chunk.1.as_ref()).map(Head::memory).sum();
            self.swept = Some(Instant::now());
        }
    }

    /// Shows `visit` each chunk that a probe overlaps, with the probe's number.
    pub async fn probe(
        &mut self,
        database: &Database,
        probes: &[Probe<'_>],
        mut visit: impl FnMut(usize, Sealed),
    ) -> Result<()> {
        let (found, mut loaded) = self.find(database, probes).await?;
        for (probe, id) in found {
            let was_probed = self.chunks.contains_key(&id);
            let (probed, blocks) = self.chunks.entry(id).or_insert((Instant::now(), None));
            *probed = Instant::now();
            if let Some(chunk) = loaded.remove(&id) {
                let intact = chunk
                    .open(probes[probe].0)
                    .ok()
                    .filter(|_| was_probed && self.bytes < MAX_BYTES);
                *blocks = intact.and_then(|block| unpack(block).ok());
                match blocks {
                    Some(blocks) => self.bytes += blocks.memory(),
                    None => visit(probes[probe].3, Sealed::Chunk(chunk)),
                }
            }
            if let Some(blocks) = blocks {
                visit(probes[probe].3, Sealed::Blocks(blocks));
            }
        }
        Ok(())
    }

    /// Each overlapped chunk's id with one probe that overlaps it, and those that are not unpacked.
    async fn find(
        &self,
        database: &Database,
        probes: &[Probe<'_>],
    ) -> Result<(Vec<(usize, i64)>, HashMap<i64, Blob>)> {
        for _ in 0..8 {
            let found = search::overlapping_chunks(database, probes).await?;
            let is_packed = |id: &i64| self.chunks.get(id).is_none_or(|chunk| chunk.1.is_none());
            let packed = Vec::from_iter(found.iter().map(|found| found.1).filter(is_packed));
            let loaded = sql::load_chunks(database, &packed).await?;
            // Unless a seal replaced one of them between the two statements.
            if loaded.len() == packed.len() {
                return Ok((found, loaded));
            }
        }
        Err(crate::Damage::new("the index of chunks", "it lists one that does not exist").into())
    }
}
