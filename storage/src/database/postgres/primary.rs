//! Connections to the member that is a shard's primary, for as long as nothing casts doubt on it.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use sqlx::{
    PgConnection, PgPool,
    pool::PoolConnection,
    postgres::{PgConnectOptions, PgPoolOptions},
};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::PostgresSettings;
use crate::{Error, Result};

/// For one statement. A lost primary is usually noticed much sooner.
const DEADLINE: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Copy)]
pub enum Pool {
    /// Of the shard: its committer's and its sealer's, so that no query can hold them up.
    Writers,
    Readers,
    CatalogReaders,
    /// A single one, so that a node that is paused can keep the catalog locked only once.
    CatalogWriter,
}

#[derive(Debug, Clone)]
pub struct Primary(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    shard: String,
    member: usize,
    needs_standby: bool,
    pools: [PgPool; 4],
    lost: CancellationToken,
    cause: OnceLock<String>,
}

/// Whether the database has plainly turned the statement down, and so done nothing.
fn is_refusal(error: &sqlx::Error) -> bool {
    let code = error.as_database_error().and_then(|error| error.code());
    // Bad data, a broken constraint, and a limit passed.
    code.is_some_and(|code| ["22", "23", "54"].iter().any(|class| code.starts_with(class)))
}

impl Primary {
    pub(super) fn new(
        settings: &PostgresSettings,
        shard: &str,
        member: usize,
        options: &PgConnectOptions,
    ) -> Self {
        let pool = |part: &str, size| {
            let options = options.clone().options([("search_path", settings.schema(part))]);
            let pool = PgPoolOptions::new().max_connections(size).test_before_acquire(false);
            pool.acquire_timeout(DEADLINE).max_lifetime(None).connect_lazy_with(options)
        };
        Self(Arc::new(Shared {
            shard: shard.into(),
            member,
            needs_standby: !settings.allow_unreplicated,
            pools: [pool("shard", 3), pool("shard", 6), pool("catalog", 3), pool("catalog", 1)],
            lost: CancellationToken::new(),
            cause: OnceLock::new(),
        }))
    }

    pub(super) fn member(&self) -> usize {
        self.0.member
    }

    pub fn lose(&self, cause: &str) {
        if self.0.cause.set(cause.into()).is_ok() {
            tracing::warn!("lost the primary of shard {}: {cause}", self.0.shard);
        }
        self.0.lost.cancel();
    }

    pub fn is_lost(&self) -> bool {
        self.0.lost.is_cancelled()
    }

    pub async fn lost(&self) -> Error {
        self.0.lost.cancelled().await;
        let cause = self.0.cause.get().cloned().unwrap_or_default();
        Error::NoPrimary { shard: self.0.shard.clone(), cause }
    }

    pub fn needs_standby(&self) -> bool {
        self.0.needs_standby
    }
}

/// One of a primary's pools.
pub struct Lane(pub Primary, pub Pool);

impl Lane {
    pub async fn connection(&self) -> Result<PoolConnection<sqlx::Postgres>> {
        self.guard(self.0.0.pools[self.1 as usize].acquire()).await
    }

    /// Unless it is a plain refusal, a failure leaves the outcome unknown. For a write to the shard
    /// that loses the primary, since the head may no longer match it.
    pub async fn guard<T>(&self, work: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
        let Self(primary, pool) = self;
        let outcome = tokio::select! {
            biased;
            error = primary.lost() => return Err(error),
            outcome = timeout(DEADLINE, work) => outcome,
        };
        let error = match outcome {
            Ok(Ok(done)) => return Ok(done),
            Ok(Err(error)) if is_refusal(&error) => return Err(Error::Refused(error.to_string())),
            Ok(Err(error)) => error,
            Err(elapsed) => sqlx::Error::Io(elapsed.into()),
        };
        if !matches!(pool, Pool::Writers) {
            return Err(error.into());
        }
        primary.lose(&error.to_string());
        Err(primary.lost().await)
    }

    /// Waits until a synchronous standby has synced all that has been committed.
    ///
    /// A commit waits for that too. But if that wait is cancelled the commit still reports
    /// success, and its row is visible here, though a failover would lose it.
    pub async fn confirm(&self, connection: &mut PgConnection) -> Result<()> {
        let confirmed = async {
            let (mut target, mut tries) = (None::<String>, 0);
            loop {
                let check = sqlx::query_as(
                    "SELECT target::text, EXISTS (
                         SELECT FROM pg_stat_get_wal_senders()
                         WHERE sync_state IN ('sync', 'quorum') AND flush_lsn >= target)
                     FROM coalesce($1::pg_lsn, pg_current_wal_flush_lsn()) AS target",
                );
                let (position, is_there): (_, bool) =
                    check.bind(&target).fetch_one(&mut *connection).await?;
                if is_there {
                    return Ok(());
                }
                (target, tries) = (Some(position), tries + 1);
                if tries > 1 {
                    sleep(Duration::from_millis(u64::min(tries / 4, 50))).await;
                }
            }
        };
        if self.0.needs_standby() { self.guard(confirmed).await } else { Ok(()) }
    }
}
