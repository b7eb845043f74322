//! A group commit: admit each write, store one journal row, then show it all in the head.

use std::ops::Range;

use foldhash::HashMap;
use model::{Quantity, StationId, Unit};

use super::{
    Commit, Rules, Shard, Write,
    admit::Admission,
    chunk::Blob,
    state::{Head, Saved},
    unpacked::{Sealed, Unpacked},
    write::{Encoder, Part},
};
use crate::{Damage, Result};

/// Bounds the chunks that are in memory at once while late data is checked for repeats.
const STATION_DAYS_AT_ONCE: i64 = 128;

/// How many parts from `start` on are looked at together.
fn at_once(write: &Write, start: usize) -> usize {
    let mut days = 0;
    let fits = |part: &&Part| {
        let ((first, last), has_room) = (write.period(part), days < STATION_DAYS_AT_ONCE);
        days += (last - first) / model::time::DAY + 1;
        has_room
    };
    write.parts[start..].iter().take_while(fits).count()
}

/// What is stored near a part that needs a closer look.
struct Surroundings {
    head: Head,
    chunks: Vec<Blob>,
    series: Vec<(Quantity, Unit)>,
}

/// How a part stands with what is stored.
struct Standing {
    /// The station's number in the state, unless it is new.
    station: Option<usize>,
    /// `None` if the part can be stored as it is, which is the usual case.
    near: Option<Box<Surroundings>>,
}

struct Admitted {
    write: usize,
    part: usize,
    station: Option<usize>,
    /// The same station's previous entry in the group.
    previous: Option<usize>,
}

/// The parts admitted so far. Later parts of the group must be checked against them too.
#[derive(Default)]
struct Group {
    admitted: Vec<Admitted>,
    newest: HashMap<StationId, usize>,
    series_count: usize,
    encoder: Encoder,
}

impl Admitted {
    fn of<'a>(&self, writes: &'a [Write]) -> (&'a Write, &'a Part) {
        (&writes[self.write], &writes[self.write].parts[self.part])
    }
}

impl Group {
    fn earlier<'a>(
        &self,
        writes: &'a [Write],
        station: &StationId,
    ) -> impl Iterator<Item = (&'a Write, &'a Part)> {
        let chain = std::iter::successors(self.newest.get(station).copied(), |&at| {
            self.admitted[at].previous
        });
        chain.map(move |at| self.admitted[at].of(writes))
    }

    fn admit(
        &mut self,
        writes: &mut [Write],
        write: usize,
        part: usize,
        standing: Standing,
        rules: &Rules,
    ) {
        let new = match standing.near {
            Some(near) => self.examine(writes, (write, part), *near, rules),
            None => writes[write].parts[part].entries.len(),
        };
        let admitted = &writes[write].parts[part];
        if !admitted.entries.is_empty() {
            let previous =
                self.newest.insert(writes[write].station(admitted).clone(), self.admitted.len());
            self.admitted.push(Admitted { write, part, station: standing.station, previous });
            writes[write].verdict.stored += new;
        }
    }

    /// Settles each reading of a part that may repeat or clash with others. Returns how many are new.
    fn examine(
        &mut self,
        writes: &mut [Write],
        at: (usize, usize),
        near: Surroundings,
        rules: &Rules,
    ) -> usize {
        let (write, mut series) = (&writes[at.0], near.series);
        let part = &write.parts[at.1];
        let station = write.station(part);
        let mut admission = Admission::new(write, part, rules);

        let earlier: Vec<_> = self.earlier(writes, station).collect();
        let earlier_blocks = earlier.iter().flat_map(|(write, part)| write.blocks(part));
        for (extent, block) in near.head.blocks().chain(earlier_blocks) {
            if write.blocks(part).any(|(own, _)| own.overlaps(&extent))
                && let Err(cause) = admission.compare_with(&mut self.encoder, block)
            {
                let damage = Damage::readings(station.as_str(), extent.first, extent.last, cause);
                admission.refuse_period(extent.first, extent.last, &damage);
            }
        }
        for chunk in &near.chunks {
            let compared = chunk.open(station.as_str()).and_then(|block| {
                let compared = admission.compare_with(&mut self.encoder, block);
                compared.map_err(|cause| chunk.damage(station.as_str(), cause))
            });
            if let Err(damage) = compared {
                admission.refuse_period(chunk.first, chunk.last, &damage);
            }
        }
        for tip in earlier.iter().flat_map(|(write, part)| write.tips(part)) {
            if series.iter().all(|known| known.0 != tip.quantity) {
                series.push((tip.quantity.clone(), tip.first_unit));
            }
        }
        let decision = admission.finish(&mut series, &mut self.series_count);
        decision.carry_out(&mut writes[at.0], at.1, &mut self.encoder)
    }
}

/// Whether the part only continues series that exist, in the units that they have.
#[inline]
fn continues_series(write: &Write, part: &Part, saved: &Saved) -> bool {
    write.tips(part).iter().enumerate().all(|(guess, tip)| {
        let known = saved.find(&tip.quantity, guess);
        !tip.mixed_units && known.is_some_and(|known| known.first_unit == tip.first_unit)
    })
}

impl Shard {
    /// Stores what is new in `writes` with one synced commit, and fills in their verdicts. After an
    /// error nothing is visible, and the verdicts mean nothing. Returns `None` if nothing was new.
    ///
    /// This computes between its waits, and must not be cancelled: give it a thread of its own.
    pub async fn commit(&self, writes: &mut [Write], rules: &Rules) -> Result<Option<Commit>> {
        let mut unpacked = self.committing.lock().await;
        unpacked.forget_unused();
        let mut group = Group {
            series_count: self.series_count() + rules.series_elsewhere,
            ..Group::default()
        };
        group.newest.reserve(writes.iter().map(|write| write.parts.len()).sum());
        for write in 0..writes.len() {
            let parts = writes[write].parts.len();
            let mut start = 0;
            while start < parts {
                let parts = start..start + at_once(&writes[write], start);
                start = parts.end;
                let standings =
                    self.standings(&mut unpacked, &group, writes, write, parts.clone()).await?;
                for (part, standing) in parts.zip(standings) {
                    group.admit(writes, write, part, standing, rules);
                }
            }
        }
        if group.admitted.is_empty() {
            return Ok(None);
        }

        let parts = group.admitted.iter().map(|admitted| admitted.of(writes));
        let blocks = parts.clone().flat_map(|(write, part)| {
            write.blocks(part).map(move |(_, block)| (write.station(part), block))
        });
        let commit = Commit::new(self.sequence() + 1, self.slots(), blocks);
        self.hold.append(&self.database, &commit).await.inspect_err(|error| self.note(error))?;

        let mut state = self.state_mut();
        for ((write, part), admitted) in parts.zip(&group.admitted) {
            let station =
                admitted.station.unwrap_or_else(|| state.number_or_insert(write.station(part)));
            write
                .blocks(part)
                .for_each(|(extent, block)| state.append(commit.sequence, station, extent, block));
            state.learn(station, write.tips(part));
        }
        state.sequence = commit.sequence;
        Ok(Some(commit))
    }

    async fn standings(
        &self,
        unpacked: &mut Unpacked,
        group: &Group,
        writes: &[Write],
        write: usize,
        parts: Range<usize>,
    ) -> Result<Vec<Standing>> {
        let write = &writes[write];
        let parts = &write.parts[parts];
        let (mut found, mut late) = (Vec::with_capacity(parts.len()), Vec::new());
        let nothing = (Saved::default(), Head::default());
        {
            let state = self.state();
            // Looking all up first lets the processor overlap their cache misses.
            let numbers = Vec::from_iter(
                parts.iter().map(|part| state.numbers.get(write.station(part)).copied()),
            );
            let continues = |(part, number): (&Part, &Option<usize>)| {
                number.is_some_and(|n| continues_series(write, part, &state.stations[n].saved))
            };
            let continuing = Vec::from_iter(parts.iter().zip(&numbers).map(continues));
            for ((part, number), continues) in parts.iter().zip(numbers).zip(continuing) {
                let (id, (first, last)) = (write.station(part), write.period(part));
                let station = number.map(|number| &state.stations[number]);
                let (saved, unsealed) =
                    station.map_or((&nothing.0, &nothing.1), |s| (&s.saved, &s.head));
                let mut head = Head::default();
                head.add_from(unsealed, first, last);
                let meets_group = group.earlier(writes, id).any(|(write, part)| {
                    let period = write.period(part);
                    period.0 <= last && first <= period.1
                });
                let plain = first > saved.sealed_until
                    && head.len() == 0
                    && !meets_group
                    && !part.repeats_itself
                    && continues;
                if plain {
                    found.push(Standing { station: number, near: None });
                    continue;
                }
                for (extent, _) in write.blocks(part).filter(|b| b.0.first <= saved.sealed_until) {
                    late.push((id.as_str(), extent.first, extent.last, found.len()));
                }
                let series = saved.tips.iter().map(|tip| (tip.quantity.clone(), tip.first_unit));
                let near = Surroundings { head, chunks: Vec::new(), series: series.collect() };
                found.push(Standing { station: number, near: Some(Box::new(near)) });
            }
        }
        if !late.is_empty() {
            let add = |part: usize, sealed: Sealed| {
                let near = found[part].near.as_mut().expect("a late part has surroundings");
                let (first, last) = write.period(&parts[part]);
                match sealed {
                    Sealed::Blocks(blocks) => near.head.add_from(blocks, first, last),
                    Sealed::Chunk(chunk) => near.chunks.push(chunk),
                }
            };
            unpacked.probe(&self.database, &late, add).await?;
        }
        Ok(found)
    }
}
