//! What one member of a shard says about itself.

use serde::Deserialize;
use sqlx::PgConnection;

/// Where a member is.
#[derive(Debug, Clone, PartialEq)]
pub struct MemberAddress {
    pub host: String,
    pub port: u16,
    /// Empty if it is not known.
    pub rack: String,
}

#[derive(Debug, Clone, PartialEq)]
pub enum MemberState {
    Primary,
    Standby,
    /// It takes writes, but no standby confirms them, so it is not used.
    Unreplicated,
    Down {
        cause: String,
    },
}

/// A standby, as its primary sees it.
#[derive(Debug, Clone, Deserialize)]
pub struct Follower {
    pub(super) name: String,
    pub is_synchronous: bool,
    /// What it has yet to sync.
    pub lag_bytes: u64,
    pub lag_ms: u64,
}

#[derive(Debug, Clone)]
pub struct ShardMember {
    pub address: MemberAddress,
    pub state: MemberState,
    /// `None` unless it is following the primary.
    pub following: Option<Follower>,
}

#[derive(Debug, Clone, Default, Deserialize)]
pub(super) struct Report {
    pub is_standby: bool,
    pub sees_standbys: bool,
    /// The name under which it follows a primary.
    pub name: Option<String>,
    pub followers: Vec<Follower>,
}

impl Report {
    pub async fn ask(connection: &mut PgConnection) -> sqlx::Result<Self> {
        let question = "SELECT json_build_object(
            'is_standby', pg_is_in_recovery(),
            'sees_standbys', pg_has_role('pg_read_all_stats', 'USAGE'),
            'name', (SELECT substring(conninfo FROM 'application_name=(\\S+)') FROM pg_stat_wal_receiver),
            'followers', ARRAY(
                SELECT json_build_object(
                    'name', application_name,
                    'is_synchronous', sync_state IN ('sync', 'quorum'),
                    'lag_bytes', greatest(pg_current_wal_flush_lsn() - flush_lsn, 0),
                    'lag_ms', greatest(extract(epoch FROM flush_lag) * 1000, 0)::bigint)
                FROM pg_stat_replication WHERE flush_lsn IS NOT NULL AND NOT pg_is_in_recovery())
            )::text";
        let report: String = sqlx::query_scalar(question).fetch_one(connection).await?;
        serde_json::from_str(&report).map_err(|error| sqlx::Error::Decode(error.into()))
    }
}

impl std::fmt::Display for MemberAddress {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}
