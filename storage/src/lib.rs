//! Everything that is kept: a [`Shard`] of readings and the [`Catalog`]. All SQL lives here.

pub mod catalog;
mod codec;
mod database;
mod error;
mod folder;
mod shard;

pub use catalog::Catalog;
pub use codec::summary::Hour;
pub use database::postgres::{MemberState, Postgres, PostgresSettings};
pub use error::{Damage, Error, Result};
pub use folder::DataFolder;
pub use shard::{
    Backlog, Cause, Commit, Detail, READ_STATIONS, Rules, Scratch, Sealing, Segment, SeriesInfo,
    Shard, Store, Verdict, Verification, View, Write,
};
