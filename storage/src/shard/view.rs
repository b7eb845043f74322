//! One station's readings over a period, as they stood at one moment.

use std::ops::{ControlFlow, Range};

use model::{
    Millis, Point, Quantity, StationId,
    time::{HOUR, MINUTE},
};

use super::{chunk::Blob, rewrite::settle, state::Head};
use crate::{Damage, Hour, codec::block::Codec};

/// A stretch of one series. Stretches come in time order.
#[derive(Debug, Clone, Copy)]
pub enum Segment<'a> {
    Points(&'a [Point]),
    /// Stands for points. No minute of these hours also comes as points.
    Hours(&'a [Hour]),
}

#[derive(Debug)]
pub struct View {
    pub(super) station: StationId,
    pub(super) period: Range<Millis>,
    pub(super) head: Head,
    pub(super) chunks: Vec<Blob>,
    /// Whole hours, in order and apart, for which summaries give way to points.
    pub(super) rough: Vec<Range<Millis>>,
    /// The points of the summaries that reach into those.
    pub(super) opened: Vec<Blob>,
}

/// Buffers that are worth keeping from one scan to the next.
#[derive(Debug, Default)]
pub struct Scratch {
    codec: Codec,
    points: Vec<Point>,
    hours: Vec<Hour>,
}

/// Small head blocks are gathered into segments of about this many points.
const SEGMENT_POINTS: usize = 1024;

impl View {
    pub(super) fn of_head(station: &StationId, period: Range<Millis>, head: Head) -> Self {
        let (chunks, rough, opened) = Default::default();
        Self { station: station.clone(), period, head, chunks, rough, opened }
    }

    pub(super) fn rough_within(&self, chunk: &Blob) -> &[Range<Millis>] {
        let rough = &self.rough[self.rough.partition_point(|own| own.end <= chunk.first)..];
        &rough[..rough.partition_point(|own| own.start <= chunk.last)]
    }

    pub fn station(&self) -> &StationId {
        &self.station
    }

    /// Ends before the period that was asked for, if that held too much for one read.
    pub fn period(&self) -> Range<Millis> {
        self.period.clone()
    }

    /// Hands one quantity's readings to `visit`, until it breaks off.
    pub fn scan(
        &self,
        quantity: &Quantity,
        scratch: &mut Scratch,
        visit: &mut dyn FnMut(Segment) -> ControlFlow<()>,
    ) -> Result<ControlFlow<()>, Damage> {
        let station = self.station.as_str();
        let mut blocks: Vec<_> = self.head.blocks().collect();
        blocks.sort_by_key(|(extent, _)| extent.first);
        let (mut blocks, mut chunks) =
            (blocks.into_iter().peekable(), self.chunks.iter().peekable());
        let Scratch { codec, points, hours } = scratch;
        points.clear();
        loop {
            let next_block = blocks.peek().map(|(extent, _)| extent.first);
            let chunk = chunks.next_if(|chunk| next_block.is_none_or(|first| chunk.first <= first));
            let next = chunk.map(|chunk| chunk.first).or(next_block);
            // What lies before the next piece is final: no later piece can reach back to it.
            if (next.is_none() || chunk.is_some() || points.len() >= SEGMENT_POINTS)
                && self.release(points, next.unwrap_or(Millis::MAX), visit).is_break()
            {
                return Ok(ControlFlow::Break(()));
            }
            if let Some(chunk) = chunk {
                let body = chunk.open(station)?;
                let damaged = |cause| chunk.damage(station, cause);
                if !chunk.is_summary {
                    let block = codec.open(body).map(|block| block.within(self.period()));
                    block.and_then(|mut block| block.read(quantity, points)).map_err(damaged)?;
                    continue;
                }
                hours.clear();
                codec.read_summary(body, quantity, points, hours).map_err(damaged)?;
                hours.retain(|h| h.start + HOUR > self.period.start && h.start < self.period.end);
                let rough = self.rough_within(chunk);
                if let Some(exact) = self.opened.iter().find(|own| own.first == chunk.first) {
                    let mut block = codec.open(exact.open(station)?).map_err(damaged)?;
                    for period in rough {
                        block = block.within(period.clone());
                        block.read(quantity, points).map_err(damaged)?;
                    }
                }
                if self.interleave(chunk, hours, rough, points, visit).is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            } else if let Some((extent, block)) = blocks.next() {
                let read = codec.open(block).and_then(|mut block| block.read(quantity, points));
                read.map_err(|cause| Damage::readings(station, extent.first, extent.last, cause))?;
            } else {
                return Ok(ControlFlow::Continue(()));
            }
        }
    }

    /// Hands over a summary's hours, with points for its first minute and its `rough` hours.
    fn interleave(
        &self,
        chunk: &Blob,
        mut hours: &[Hour],
        rough: &[Range<Millis>],
        points: &mut Vec<Point>,
        visit: &mut dyn FnMut(Segment) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let minute = |time: Millis| time - time.rem_euclid(MINUTE);
        self.release(points, minute(chunk.first) + MINUTE, visit)?;
        for period in rough {
            let before = |time| hours.partition_point(|hour| hour.start < time);
            visit(Segment::Hours(&hours[..before(period.start)]))?;
            hours = &hours[before(period.end)..];
            self.release(points, period.end.min(minute(chunk.last)), visit)?;
        }
        visit(Segment::Hours(hours))
    }

    /// For a view that has only points.
    pub(super) fn each_stretch(
        &self,
        quantity: &Quantity,
        mut visit: impl FnMut(&[Point]),
    ) -> Result<(), Damage> {
        let mut take = |segment: Segment| {
            if let Segment::Points(points) = segment {
                visit(points);
            }
            ControlFlow::Continue(())
        };
        self.scan(quantity, &mut Scratch::default(), &mut take).map(drop)
    }

    /// Hands over the points before `end` that lie in the period, and drops all before `end`.
    fn release(
        &self,
        points: &mut Vec<Point>,
        end: Millis,
        visit: &mut dyn FnMut(Segment) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        settle(points);
        let before = |time| points.partition_point(|point: &Point| point.time < time);
        let (start, wanted, done) =
            (before(self.period.start), before(self.period.end), before(end));
        if start < wanted.min(done) {
            visit(Segment::Points(&points[start..wanted.min(done)]))?;
        }
        points.drain(..done);
        ControlFlow::Continue(())
    }
}
