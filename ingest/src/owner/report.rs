//! Keeps what this node says about itself up to date.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::{Duration, Instant},
};

use model::{SLOTS, Slots};
use storage::Store;
use tokio::time::sleep;

use crate::Ingest;

const LOOK_EVERY: Duration = Duration::from_millis(250);
const LOAD_EVERY: Duration = Duration::from_secs(5);
/// A reading counts for less by a factor of e after this long.
const LOAD_FADES_IN: Duration = Duration::from_secs(60);

/// The readings that each slot has been sent since they were last taken.
#[derive(Debug)]
pub struct Meter([AtomicU64; SLOTS]);

impl Meter {
    pub fn new() -> Self {
        Self([const { AtomicU64::new(0) }; SLOTS])
    }

    pub fn add(&self, slot: usize, readings: u64) {
        self.0[slot].fetch_add(readings, Relaxed);
    }
}

impl Ingest {
    /// The slots whose shard it cannot reach, and those whose primary is in its rack.
    pub(crate) fn reach(&self) -> (Slots, Slots) {
        let (rack, mut reached, mut near) =
            (self.0.own.borrow().rack.clone(), Slots::NONE, Slots::NONE);
        for (number, post) in self.0.posts.iter().enumerate() {
            let primary = match &post.store {
                Store::Postgres(shard) => shard.primary_rack(),
                Store::Folder(_) => Some(""),
            };
            let slots = primary.map_or(Slots::NONE, |_| self.0.view.borrow().layout.shards[number]);
            reached = reached | slots;
            near = if !rack.is_empty() && primary == Some(&rack) { near | slots } else { near };
        }
        (Slots::ALL - reached, near)
    }

    /// The master goes by it.
    pub(crate) async fn report(self) {
        let (mut loads, mut taken) = ([0.0; SLOTS], Instant::now());
        while self.0.stopping.run_until_cancelled(sleep(LOOK_EVERY)).await.is_some() {
            let (unreachable, near) = self.reach();
            if taken.elapsed() >= LOAD_EVERY {
                let passed = std::mem::replace(&mut taken, Instant::now()).elapsed();
                let kept = (-passed.div_duration_f64(LOAD_FADES_IN)).exp();
                for (load, count) in loads.iter_mut().zip(&self.0.meter.0) {
                    let a_minute = count.swap(0, Relaxed) as f64 * 60.0 / passed.as_secs_f64();
                    *load = *load * kept + a_minute * (1.0 - kept);
                }
            }
            self.0.own.send_if_modified(|own| {
                let load = Vec::from(loads.map(|load| load.round() as u64));
                let changed = (own.unreachable, own.near, &own.load) != (unreachable, near, &load);
                (own.unreachable, own.near, own.load) = (unreachable, near, load);
                changed
            });
        }
    }
}
