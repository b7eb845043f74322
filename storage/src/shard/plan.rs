//! Chooses what a seal merges. Sealing and compaction are one step: a station's new blocks are
//! merged with the chunks that they overlap, and with neighbours of a like size. So a reading is
//! rewritten only a few times, and a station never has more than a few small chunks.

use std::ops::Range;

use super::Sealing;
use crate::codec::block::Extent;

/// The weight that chunks grow to. Larger ones compress no better, and slow short queries.
pub const FULL: u64 = 16_384;
/// Neighbours this light together are merged whatever their sizes.
const TINY: u64 = 160;

/// A head block or a chunk.
#[derive(Debug, Clone, Copy)]
pub struct Piece {
    pub extent: Extent,
    pub origin: Origin,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Origin {
    /// Its position in the head.
    Head(usize),
    /// Its id.
    Chunk(i64),
}

struct Run {
    pieces: Range<usize>,
    weight: u64,
}

fn belong_together(a: u64, b: u64, sealing: Sealing) -> bool {
    let alike = a.max(b) <= 2 * a.min(b) || a + b <= TINY;
    a + b <= FULL && (alike || sealing == Sealing::Thorough)
}

/// Sorts `pieces` by time, and returns the stretches of them that are each to be rewritten.
pub fn plan(pieces: &mut [Piece], sealing: Sealing) -> Vec<Range<usize>> {
    pieces.sort_by_key(|piece| piece.extent.first);
    let is_new = |piece: &Piece| matches!(piece.origin, Origin::Head(_));

    // What overlaps must be merged, and new blocks that follow one another may as well be.
    let mut clusters: Vec<Run> = Vec::new();
    let (mut end, mut has_new) = (i64::MIN, false);
    for (at, piece) in pieces.iter().enumerate() {
        let weight = u64::from(piece.extent.weight);
        match clusters.last_mut() {
            Some(run) if piece.extent.first <= end || (has_new && is_new(piece)) => {
                run.pieces.end = at + 1;
                run.weight += weight;
                has_new |= is_new(piece);
            }
            _ => {
                clusters.push(Run { pieces: at..at + 1, weight });
                has_new = is_new(piece);
            }
        }
        end = end.max(piece.extent.last);
    }

    let mut runs: Vec<Run> = Vec::new();
    for mut run in clusters {
        while let Some(before) =
            runs.pop_if(|last| belong_together(last.weight, run.weight, sealing))
        {
            run.pieces.start = before.pieces.start;
            run.weight += before.weight;
        }
        runs.push(run);
    }
    let changes = |run: &Range<usize>| run.len() > 1 || is_new(&pieces[run.start]);
    runs.into_iter().map(|run| run.pieces).filter(changes).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn piece(first: i64, last: i64, weight: u32, origin: Origin) -> Piece {
        Piece { extent: Extent { first, last, weight }, origin }
    }

    #[test]
    fn a_late_block_rewrites_only_the_chunk_that_it_falls_in() {
        let full = |n| piece(n * 100, n * 100 + 99, FULL as u32, Origin::Chunk(n));
        let mut pieces: Vec<Piece> = (0..4).map(full).collect();
        pieces.extend([piece(150, 150, 1, Origin::Head(0)), piece(400, 410, 9, Origin::Head(1))]);
        assert_eq!(plan(&mut pieces, Sealing::Routine), [1..3, 5..6]);
    }

    #[test]
    fn steady_sealing_leaves_few_chunks_and_rewrites_little() {
        let (mut chunks, mut rewritten) = (Vec::new(), 0);
        for seal in 0..3000 {
            chunks.push(piece(seal, seal, 15, Origin::Head(0)));
            for run in plan(&mut chunks, Sealing::Routine).into_iter().rev() {
                let weight = chunks[run.clone()].iter().map(|piece| piece.extent.weight).sum();
                let (first, last) =
                    (chunks[run.start].extent.first, chunks[run.end - 1].extent.last);
                chunks.splice(run, [piece(first, last, weight, Origin::Chunk(seal))]);
                rewritten += weight;
            }
            assert!(chunks.len() <= 12, "{} chunks", chunks.len());
        }
        assert!(rewritten < 14 * 3000 * 15, "each reading was written {}x", rewritten / 45_000);
    }
}
