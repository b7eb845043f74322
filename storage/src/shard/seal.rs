//! Moves the head into chunks, a group of stations at a time, while commits and reads go on.

use std::ops::Range;

use foldhash::HashMap;
use model::{Millis, StationId};
use rayon::prelude::*;

use super::{
    Shard,
    chunk::{Blob, NewChunk},
    plan::{Origin, Piece, plan},
    rewrite::{Rewriter, Target},
    search, sql,
    state::{Head, Saved},
};
use crate::{Damage, Result};

/// One transaction takes this many stations, or as many as hold this much of the head.
const GROUP_STATIONS: usize = 512;
const GROUP_BYTES: usize = 2 << 20;
/// Or as many as rewrite this much: about 3 MB of chunks.
const GROUP_CHUNK_WEIGHT: u64 = 1 << 20;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Sealing {
    /// Stations with new readings, merging only chunks of a like size.
    Routine,
    /// All stations, merging any neighbours that fit in one chunk. It takes every core.
    Thorough,
}

/// How much is waiting to be sealed.
#[derive(Debug, Clone, Copy)]
pub struct Backlog {
    pub has_commits: bool,
    pub bytes: usize,
    /// The most blocks in one station's head, which each late write to it must look through.
    pub longest_head: usize,
    pub stations: usize,
}

/// One station on its way through a seal.
struct Job {
    number: usize,
    station: StationId,
    saved: Saved,
    head: Head,
    pieces: Vec<Piece>,
    runs: Vec<Range<usize>>,
    replaced: Vec<i64>,
    chunks: Vec<NewChunk>,
}

impl Shard {
    pub fn backlog(&self) -> Backlog {
        let state = self.state();
        Backlog {
            has_commits: state.sequence > state.sealed,
            bytes: state.head_bytes,
            longest_head: state.longest_head,
            stations: state.stations.len(),
        }
    }

    /// Seals all that was committed before the call, and trims the journal.
    ///
    /// This computes between its waits: give it a thread of its own.
    pub async fn seal(&self, sealing: Sealing) -> Result<()> {
        let _one_at_a_time = self.sealing.lock().await;
        let (through, due) = {
            let mut state = self.state_mut();
            state.longest_head = 0;
            let is_due =
                |&n: &usize| sealing == Sealing::Thorough || state.stations[n].head.len() > 0;
            (state.sequence, state.in_order.values().copied().filter(is_due).collect::<Vec<_>>())
        };
        let (mut due, mut rewriter) = (&due[..], Rewriter::default());
        while !due.is_empty() {
            let mut jobs = self.begin_jobs(due);
            let chunks = self.plan_jobs(&mut jobs, sealing).await?;
            due = &due[jobs.len()..];
            let rewrite = |rewriter: &mut _, job: &mut Job| job.rewrite(rewriter, &chunks);
            match sealing {
                Sealing::Routine => jobs.iter_mut().try_for_each(|job| rewrite(&mut rewriter, job)),
                Sealing::Thorough => {
                    jobs.par_iter_mut().try_for_each_init(Rewriter::default, rewrite)
                }
            }?;
            jobs.retain(|job| !job.chunks.is_empty());
            if !jobs.is_empty() {
                sql::save_sealed(
                    &self.database,
                    self.hold,
                    &Vec::from_iter(jobs.iter().map(Job::replacement)),
                )
                .await
                .inspect_err(|error| self.note(error))?;
                self.finish_jobs(jobs);
            }
        }
        self.state_mut().sealed = through;
        self.trim_to(through.min(self.journal_kept_after())).await
    }

    async fn trim_to(&self, through: i64) -> Result<()> {
        if through >= self.state().trimmed {
            self.hold.trim(&self.database, through).await.inspect_err(|error| self.note(error))?;
            self.state_mut().trimmed = through;
        }
        Ok(())
    }

    /// Lets go of the rows that the last seal had to keep, once none of them is needed. Returns
    /// whether it did.
    pub async fn trim(&self) -> Result<bool> {
        let _no_seal = self.sealing.lock().await;
        let (trimmed, sealed) = {
            let state = self.state();
            (state.trimmed, state.sealed)
        };
        if trimmed == sealed || self.journal_kept_after() < sealed {
            return Ok(false);
        }
        self.trim_to(sealed).await.map(|()| true)
    }

    /// Copies the next group of stations out of the shared state.
    fn begin_jobs(&self, mut due: &[usize]) -> Vec<Job> {
        let state = self.state();
        let (mut jobs, mut bytes) = (Vec::new(), 0);
        while jobs.len() < GROUP_STATIONS
            && bytes < GROUP_BYTES
            && let Some(&number) = due.split_off_first()
        {
            let station = &state.stations[number];
            let mut saved = Saved { sealed_through: state.sequence, ..station.saved.clone() };
            saved.history.note_sealed(&station.head);
            let head = station.head.clone();
            let piece = |(at, (extent, _))| Piece { extent, origin: Origin::Head(at) };
            let pieces = head.blocks().enumerate().map(piece).collect();
            bytes += head.memory();
            let (station, (runs, replaced, chunks)) = (station.id.clone(), Default::default());
            jobs.push(Job { number, station, saved, head, pieces, runs, replaced, chunks });
        }
        jobs
    }

    /// Decides what each job rewrites, and loads the chunks that this takes. Jobs that would make
    /// those too many are dropped, and left for the next group.
    async fn plan_jobs(&self, jobs: &mut Vec<Job>, sealing: Sealing) -> Result<HashMap<i64, Blob>> {
        let from = |job: &Job| match job.head.period() {
            Some((first, _)) if sealing == Sealing::Routine => first,
            _ => Millis::MIN,
        };
        let wanted: Vec<_> = jobs.iter().map(|job| (job.station.as_str(), from(job))).collect();
        for (job, piece) in search::list_chunks(&self.database, &wanted).await? {
            jobs[job].pieces.push(piece);
        }
        let (mut ids, mut weight, mut planned) = (Vec::new(), 0, 0);
        for job in jobs.iter_mut() {
            if weight > GROUP_CHUNK_WEIGHT {
                break;
            }
            planned += 1;
            job.runs = plan(&mut job.pieces, sealing);
            for piece in job.runs.iter().flat_map(|run| &job.pieces[run.clone()]) {
                if let Origin::Chunk(id) = piece.origin {
                    ids.push(id);
                    weight += u64::from(piece.extent.weight);
                }
            }
        }
        jobs.truncate(planned);
        sql::load_chunks(&self.database, &ids).await
    }

    /// Drops the sealed blocks from the head. Commits may have added blocks and series meanwhile.
    fn finish_jobs(&self, jobs: Vec<Job>) {
        let state = &mut *self.state_mut();
        for job in jobs {
            let station = &mut state.stations[job.number];
            state.head_bytes -= job.head.memory();
            station.head.drop_oldest(job.head.len());
            station.saved.sealed_through = job.saved.sealed_through;
            station.saved.history = job.saved.history;
            station.saved.note_chunk(job.saved.sealed_until, job.saved.largest_chunk);
            for (guess, (tip, pace)) in job.saved.tips.iter().zip(job.saved.paces).enumerate() {
                if let Ok(at) = station.saved.position(&tip.quantity, guess) {
                    station.saved.paces[at] = pace;
                }
            }
        }
    }
}

impl Job {
    fn replacement(&self) -> sql::Replacement<'_> {
        let Self { station, saved, replaced, chunks, .. } = self;
        sql::Replacement { station, saved, replaced, chunks }
    }

    fn rewrite(&mut self, rewriter: &mut Rewriter, chunks: &HashMap<i64, Blob>) -> Result<()> {
        let station = &self.station;
        let blocks: Vec<&[u8]> = self.head.blocks().map(|(_, block)| block).collect();
        let mut target = Target { station, saved: &mut self.saved, chunks: &mut self.chunks };
        for run in &self.runs {
            for &Piece { extent, origin } in &self.pieces[run.clone()] {
                let (block, sealed) = match origin {
                    Origin::Head(at) => (blocks[at], false),
                    Origin::Chunk(id) => match chunks.get(&id).map(|c| c.open(station.as_str())) {
                        Some(Ok(block)) => {
                            self.replaced.push(id);
                            (block, true)
                        }
                        // A damaged chunk stays as it is, and must not hold up what is around it.
                        damaged => {
                            if let Some(Err(damage)) = damaged {
                                tracing::error!(
                                    "{damage}; stop the server and run `airshed verify`"
                                );
                            }
                            rewriter.finish(&mut target);
                            continue;
                        }
                    },
                };
                rewriter.add(&mut target, extent, block, sealed).map_err(|cause| {
                    Damage::readings(station.as_str(), extent.first, extent.last, cause)
                })?;
            }
            rewriter.finish(&mut target);
        }
        Ok(())
    }
}
