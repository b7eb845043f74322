//! What administrators decide.

use std::collections::BTreeMap;

use model::Invalid;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const MOST_POOLS: usize = 1000;
const MOST_SEATS: u16 = 256;

/// Each level has twice the weight of the one below.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Priority {
    VeryLow,
    Low,
    #[default]
    Normal,
    High,
    VeryHigh,
}

impl Priority {
    pub const ALL: [Self; 5] = [Self::VeryLow, Self::Low, Self::Normal, Self::High, Self::VeryHigh];

    pub fn weight(self) -> f64 {
        2f64.powi(self as i32 - Self::Normal as i32)
    }
}

/// Of the jobs within a pool.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// They share its seats by their priorities.
    #[default]
    Fair,
    /// By priority, and then first in, first out.
    Fifo,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Pool {
    /// Seats that it gets before any pool gets more than its own minimum.
    pub minimum: u16,
    pub priority: Priority,
    /// The most that may have begun and not ended. Any number, if null.
    #[schema(value_type = Option<u16>, minimum = 1)]
    pub running_jobs: Option<std::num::NonZeroU16>,
    pub order: Order,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    /// By the name of a person or a token.
    pub pools: BTreeMap<String, Pool>,
    /// For each of those who are not listed.
    pub others: Pool,
    pub seats_per_node: u16,
    /// How long a pool is kept below its minimum before it pre-empts.
    pub minimum_timeout_seconds: u32,
    /// The same, below half its fair share.
    pub fair_timeout_seconds: u32,
    /// How long a job waits for a seat where its data is, before it takes one in that rack.
    pub node_wait_ms: u32,
    /// And how much longer before it takes any.
    pub rack_wait_ms: u32,
    /// For all jobs' files together, compressed.
    pub stored_megabytes: u32,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            pools: BTreeMap::new(),
            others: Pool::default(),
            seats_per_node: 2,
            minimum_timeout_seconds: 5,
            fair_timeout_seconds: 30,
            node_wait_ms: 1500,
            rack_wait_ms: 1500,
            stored_megabytes: 4096,
        }
    }
}

impl Policy {
    pub fn pool(&self, name: &str) -> Pool {
        self.pools.get(name).copied().unwrap_or(self.others)
    }

    pub fn check(&self) -> Result<(), Invalid> {
        match (1..=MOST_SEATS).contains(&self.seats_per_node) && self.pools.len() <= MOST_POOLS {
            true => Ok(()),
            false => Err(Invalid(format!(
                "a node has 1 to {MOST_SEATS} seats, and a site up to {MOST_POOLS} pools"
            ))),
        }
    }
}
