//! Everything that is kept: a [`Shard`] of readings and the [`Catalog`]. All SQL lives here.

pub mod backup;
pub mod catalog;
mod codec;
mod database;
mod error;
mod folder;
mod shard;

pub use catalog::Catalog;
pub use codec::summary::Hour;
pub use database::postgres::{MemberAddress, MemberState, Postgres, PostgresSettings, ShardMember};
pub use error::{Damage, Error, Result};
pub use folder::DataFolder;
pub use shard::{
    Backlog, Cause, Commit, Detail, Eras, Loan, READ_STATIONS, Retraction, Rules, Scratch, Sealing,
    Segment, SeriesInfo, Shard, Store, Transfer, Verdict, Verification, View, Write,
};
