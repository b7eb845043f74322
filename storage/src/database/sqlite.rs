//! One SQLite file, with a single writer whose every commit is synced.

use std::{path::Path, time::Duration};

use sqlx::{
    ConnectOptions, Sqlite, SqlitePool,
    migrate::{MigrateError, Migrator},
    pool::PoolConnection,
    sqlite::{
        SqliteAutoVacuum, SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions,
        SqliteSynchronous,
    },
};

use super::Database;
use crate::{Damage, DataFolder, Error, Result, folder::Replacement};

const READERS: u32 = 4;

#[derive(Debug, Clone)]
pub struct File {
    pub writer: SqlitePool,
    pub readers: SqlitePool,
    name: &'static str,
    _folder: Option<DataFolder>,
}

/// A new connection has a thread, which must not inherit the low priority of a job's.
pub async fn reader(pool: &SqlitePool) -> Result<PoolConnection<Sqlite>> {
    if let Some(idle) = pool.try_acquire() {
        return Ok(idle);
    }
    let pool = pool.clone();
    let opened = tokio::spawn(async move { pool.acquire().await }).await;
    Ok(opened.map_err(|_| sqlx::Error::PoolClosed)??)
}

impl File {
    pub async fn open(folder: &DataFolder, name: &'static str, schema: &Migrator) -> Result<Self> {
        let path = folder.database_file(name)?;
        let failed = |cause: String| Error::Open { path: path.clone(), cause };
        let options = SqliteConnectOptions::new()
            .filename(&path)
            .busy_timeout(Duration::from_secs(10))
            .disable_statement_logging();
        let writing = options
            .clone()
            .auto_vacuum(SqliteAutoVacuum::Incremental)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            .pragma("journal_size_limit", "8388608")
            // Jobs' files pass through the catalog, and a large checkpoint would hold up the readings' syncs.
            .pragma("wal_autocheckpoint", if name == crate::catalog::FILE { "64" } else { "1000" });
        let pool = |size| {
            SqlitePoolOptions::new()
                .max_connections(size)
                .test_before_acquire(false)
                .idle_timeout(None)
                .max_lifetime(None)
        };
        let writer = pool(1).connect_with(writing).await.map_err(|e| failed(e.to_string()))?;
        schema.run(&writer).await.map_err(|error| match error {
            MigrateError::VersionMissing(_) => Error::Newer(path.clone()),
            other => failed(other.to_string()),
        })?;
        let readers = pool(READERS).connect_lazy_with(options.read_only(true));
        Ok(Self { writer, readers, name, _folder: Some(folder.clone()) })
    }

    /// Takes no lock and changes nothing, so a server may be using it.
    pub async fn to_read(folder: &Path, name: &'static str, schema: &Migrator) -> Result<Self> {
        DataFolder::check_has_data(folder)?;
        let path = folder.join(name);
        let failed = |cause: String| Error::Open { path: path.clone(), cause };
        let options = SqliteConnectOptions::new().filename(&path).read_only(true);
        let readers = SqlitePool::connect_lazy_with(
            options.busy_timeout(Duration::from_secs(10)).disable_statement_logging(),
        );
        let version = sqlx::query_scalar("SELECT max(version) FROM _sqlx_migrations")
            .fetch_one(&readers)
            .await;
        match version.map_err(|error| failed(error.to_string()))? {
            version if !schema.version_exists(version) => Err(Error::Newer(path)),
            version if schema.version_exists(version + 1) => {
                Err(failed("it is from an older Airshed; back it up with that one, or start this one on it first".into()))
            }
            _ => Ok(Self { writer: readers.clone(), readers, name, _folder: None }),
        }
    }
}

/// PostgreSQL looks after itself.
impl Database {
    /// Returns free pages, and the write-ahead log's, to the file system.
    pub async fn shrink(&self) -> Result<()> {
        let Some(file) = self.file() else { return Ok(()) };
        // A checkpoint that a reader holds up is left for next time, so that writes do not wait.
        let steps = "PRAGMA incremental_vacuum; PRAGMA busy_timeout = 0;
                     PRAGMA wal_checkpoint(TRUNCATE); PRAGMA busy_timeout = 10000";
        sqlx::raw_sql(steps).execute(&file.writer).await?;
        Ok(())
    }

    /// Closes it, and puts a copy with no slack in the file's place. A plain `VACUUM` would write
    /// that copy three times.
    pub async fn close_packed(&self) -> Result<()> {
        let Some(file) = self.file() else { return Ok(()) };
        let path = file.writer.connect_options().get_filename().to_owned();
        let failed = |cause| Error::Folder { path: path.clone(), cause };
        let copy = Replacement::of(&path).map_err(failed)?;
        let pack = sqlx::query("VACUUM INTO $1").bind(copy.path().to_string_lossy());
        let packed = pack.execute(&file.writer).await;
        self.close().await;
        packed?;
        // A reader keeps the log, which must never be applied to another file.
        if copy.original.with_extension("db-wal").exists() {
            return Err(Error::FolderInUse(path.with_file_name("")));
        }
        copy.put_in_place().map_err(failed)
    }

    /// SQLite's own check of its pages and indexes.
    pub async fn check(&self) -> Vec<Damage> {
        let Some(file) = self.file() else { return Vec::new() };
        let findings = sqlx::query_scalar("PRAGMA integrity_check(20)").fetch_all(&file.readers);
        let findings: Vec<String> = findings.await.unwrap_or_else(|error| vec![error.to_string()]);
        let faults = findings.into_iter().filter(|finding| finding != "ok");
        faults.map(|fault| Damage::new(file.name, fault)).collect()
    }

    /// The writer goes last: it folds the write-ahead log into the file and removes it.
    pub async fn close(&self) {
        if let Some(file) = self.file() {
            file.readers.close().await;
            file.writer.close().await;
        }
    }
}
