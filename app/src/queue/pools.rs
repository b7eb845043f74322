//! The pools' settings, and their shares over time.

use std::{collections::BTreeMap, ops::Range};

use jobs::{Policy, Pool, Priority, Share};
use model::{
    Millis,
    time::{self, DAY, SECOND},
};
use serde::Serialize;
use utoipa::ToSchema;

use super::{JOB_DAYS, OWN_POOL};
use crate::{
    App, Caller, Permission, Result,
    register::{Change, Records},
};

const SAMPLE: Millis = 5 * SECOND;
const MOST_SAMPLES: Millis = 720;

#[derive(Debug, Serialize, ToSchema)]
pub struct PoolShares {
    pub pool: String,
    pub step_seconds: i64,
    /// The start of each step in which it had a job.
    pub time: Vec<i64>,
    /// The seats that it held, on average.
    pub held: Vec<f64>,
    /// And those that were its due.
    pub fair: Vec<f64>,
}

/// Adds up seats times milliseconds until a sample is full.
#[derive(Default)]
pub(super) struct Tally {
    since: Millis,
    shares: Vec<Share>,
    start: Millis,
    sums: BTreeMap<String, (f64, f64)>,
}

type Sample = (Millis, Vec<(String, i64, i64)>);

impl Tally {
    /// `shares` hold from `now` on.
    pub fn add(&mut self, shares: Vec<Share>, now: Millis) -> Option<Sample> {
        let mut full = None;
        if now >= self.start + SAMPLE {
            self.count_until(self.start + SAMPLE);
            let thousandths = |sum: f64| (1000.0 * sum / SAMPLE as f64).round() as i64;
            let sums = std::mem::take(&mut self.sums).into_iter();
            full = Some((
                self.start,
                Vec::from_iter(
                    sums.map(|(pool, own)| (pool, thousandths(own.0), thousandths(own.1))),
                ),
            ));
            self.start = now / SAMPLE * SAMPLE;
            self.since = self.start;
        }
        self.count_until(now);
        self.shares = shares;
        full.filter(|own| !own.1.is_empty())
    }

    fn count_until(&mut self, time: Millis) {
        let passed = (time - std::mem::replace(&mut self.since, time)).max(0) as f64;
        for share in &self.shares {
            let sums = self.sums.entry(share.name.clone()).or_default();
            *sums = (sums.0 + passed * share.held as f64, sums.1 + passed * share.fair);
        }
    }
}

impl Records {
    /// With the server's own pool, whose checks can wait.
    pub(super) fn scheduling(&self) -> Policy {
        let mut policy = self.policy.as_deref().cloned().unwrap_or_default();
        policy.pools.insert(
            OWN_POOL.into(),
            Pool {
                priority: Priority::VeryLow,
                running_jobs: 1.try_into().ok(),
                ..Pool::default()
            },
        );
        policy
    }
}

impl App {
    pub fn scheduling(&self, caller: &Caller) -> Result<Policy> {
        caller.require(Permission::Administer)?;
        Ok(self.register().records.policy.as_deref().cloned().unwrap_or_default())
    }

    /// It holds at once, for the jobs that are running too.
    pub async fn save_scheduling(
        &self,
        caller: &Caller,
        change: impl Fn(&mut Policy),
    ) -> Result<Policy> {
        self.change_register(|_| {
            let mut policy = self.scheduling(caller)?;
            change(&mut policy);
            policy.check()?;
            policy.pools.keys().try_for_each(|own| crate::access::check_name(own).map(drop))?;
            let entry = caller.did("changed the pools", serde_json::json!(policy).to_string());
            Ok((vec![Change::Policy(policy.clone())], Some(entry), policy))
        })
        .await
    }

    /// Of the nodes that are alive.
    pub fn job_seats(&self) -> usize {
        self.ingest.view().takers().count()
            * usize::from(self.register().records.scheduling().seats_per_node)
    }

    pub async fn pool_shares(
        &self,
        caller: &Caller,
        period: Range<Millis>,
    ) -> Result<Vec<PoolShares>> {
        caller.require(Permission::Administer)?;
        let period =
            period.start.max(time::now() - (JOB_DAYS + 1) * DAY)..period.end.min(time::now());
        let samples = ((period.end - period.start) / SAMPLE / MOST_SAMPLES).max(0) + 1;
        let rows = self.catalog.shares(period, samples * SAMPLE).await?;
        let seats = |sum: i64| (sum as f64 / samples as f64).round() / 1000.0;
        let pool = |rows: &[(String, Millis, i64, i64)]| PoolShares {
            pool: rows[0].0.trim().into(),
            step_seconds: samples * SAMPLE / SECOND,
            time: rows.iter().map(|own| own.1).collect(),
            held: rows.iter().map(|own| seats(own.2)).collect(),
            fair: rows.iter().map(|own| seats(own.3)).collect(),
        };
        Ok(rows.chunk_by(|a, b| a.0 == b.0).map(pool).collect())
    }
}
