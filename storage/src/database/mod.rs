//! One way to run a statement, on SQLite or on PostgreSQL. A write returns once it is durable:
//! synced, and on PostgreSQL synced by a standby too.

pub mod postgres;
pub mod sqlite;
mod values;

use std::fmt::Write;

use futures_util::TryStreamExt;
use postgres::{Lane, Pool, Primary};
use sqlx::{
    AssertSqlSafe, FromRow, SqlSafeStr, postgres::PgRow, query_as_with, query_with,
    sqlite::SqliteRow,
};
pub use values::Value;
pub(crate) use values::values;
use values::{for_postgres, for_sqlite};

use crate::Result;

pub trait Row: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> + Send + Unpin {}
impl<T: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> + Send + Unpin> Row for T {}

#[derive(Debug, Clone)]
pub enum Database {
    Sqlite(sqlite::File),
    /// A shard stays with one primary, since what it has in memory is only true of that one.
    Shard(Primary),
    /// The catalog follows the primary wherever it goes.
    Catalog(postgres::Postgres),
}

/// Dropping it takes its changes back.
pub enum Transaction {
    Sqlite(sqlx::Transaction<'static, sqlx::Sqlite>),
    Postgres(sqlx::Transaction<'static, sqlx::Postgres>, Lane),
}

enum Route<'a> {
    Sqlite(&'a sqlx::SqlitePool),
    Postgres(Lane),
}

impl Database {
    /// For the few things that the two say differently.
    pub fn dialect<T>(&self, sqlite: T, postgres: T) -> T {
        if matches!(self, Self::Sqlite(_)) { sqlite } else { postgres }
    }

    fn route(&self, writes: bool) -> Result<Route<'_>> {
        Ok(match self {
            Self::Sqlite(file) => Route::Sqlite(if writes { &file.writer } else { &file.readers }),
            Self::Shard(primary) => Route::Postgres(Lane(
                primary.clone(),
                if writes { Pool::Writers } else { Pool::Readers },
            )),
            Self::Catalog(postgres) => Route::Postgres(Lane(
                postgres.primary()?,
                if writes { Pool::CatalogWriter } else { Pool::CatalogReaders },
            )),
        })
    }

    pub async fn read<T: Row>(&self, sql: impl SqlSafeStr, values: &[Value<'_>]) -> Result<Vec<T>> {
        match self.route(false)? {
            Route::Sqlite(pool) => Ok(query_as_with(sql, for_sqlite(values))
                .fetch_all(&mut *sqlite::reader(pool).await?)
                .await?),
            Route::Postgres(lane) => {
                let query = query_as_with(sql, for_postgres(values));
                lane.guard(query.fetch_all(&mut *lane.connection().await?)).await
            }
        }
    }

    /// For a statement that gives one row at most.
    pub async fn find<T: Row>(
        &self,
        sql: impl SqlSafeStr,
        values: &[Value<'_>],
    ) -> Result<Option<T>> {
        Ok(self.read(sql, values).await?.pop())
    }

    /// For more rows than memory should hold.
    pub async fn each<T: Row>(
        &self,
        sql: impl SqlSafeStr,
        values: &[Value<'_>],
        mut visit: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        match self.route(false)? {
            Route::Sqlite(pool) => {
                let mut connection = sqlite::reader(pool).await?;
                let mut rows = query_as_with(sql, for_sqlite(values)).fetch(&mut *connection);
                while let Some(row) = rows.try_next().await? {
                    visit(row)?;
                }
            }
            Route::Postgres(lane) => {
                let mut connection = lane.connection().await?;
                let mut rows = query_as_with(sql, for_postgres(values)).fetch(&mut *connection);
                while let Some(row) = lane.guard(rows.try_next()).await? {
                    visit(row)?;
                }
            }
        }
        Ok(())
    }

    /// One statement that commits by itself. Returns how many rows it changed.
    pub async fn write(&self, sql: impl SqlSafeStr, values: &[Value<'_>]) -> Result<u64> {
        match self.route(true)? {
            Route::Sqlite(pool) => {
                Ok(query_with(sql, for_sqlite(values)).execute(pool).await?.rows_affected())
            }
            Route::Postgres(lane) => {
                let mut connection = lane.connection().await?;
                let query = query_with(sql, for_postgres(values));
                let done = lane.guard(query.execute(&mut *connection)).await?;
                lane.confirm(&mut connection).await.map(|()| done.rows_affected())
            }
        }
    }

    pub async fn begin(&self) -> Result<Transaction> {
        Ok(match self.route(true)? {
            Route::Sqlite(pool) => Transaction::Sqlite(pool.begin_with("BEGIN IMMEDIATE").await?),
            Route::Postgres(lane) => {
                let begun = sqlx::Transaction::begin(lane.connection().await?, None);
                Transaction::Postgres(lane.guard(begun).await?, lane)
            }
        })
    }

    /// For reading, at leisure, the database as it stands now.
    pub async fn snapshot(&self) -> Result<Transaction> {
        let mut snapshot = match self.route(false)? {
            Route::Sqlite(pool) => Transaction::Sqlite(pool.begin().await?),
            Route::Postgres(lane) => {
                let begin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
                             SET LOCAL idle_in_transaction_session_timeout = '1d'";
                let begun =
                    sqlx::Transaction::begin(lane.connection().await?, Some(begin.into_sql_str()));
                Transaction::Postgres(lane.guard(begun).await?, lane)
            }
        };
        // The first read fixes the moment.
        snapshot.number("SELECT count(*) FROM _sqlx_migrations", &[]).await.map(|_| snapshot)
    }

    /// For the upkeep that only a file needs.
    pub fn file(&self) -> Option<&sqlite::File> {
        if let Self::Sqlite(file) = self { Some(file) } else { None }
    }
}

impl Transaction {
    pub async fn read<T: Row>(
        &mut self,
        sql: impl SqlSafeStr,
        values: &[Value<'_>],
    ) -> Result<Vec<T>> {
        match self {
            Self::Sqlite(open) => {
                Ok(query_as_with(sql, for_sqlite(values)).fetch_all(&mut **open).await?)
            }
            Self::Postgres(open, lane) => {
                lane.guard(query_as_with(sql, for_postgres(values)).fetch_all(&mut **open)).await
            }
        }
    }

    /// For a statement that always gives one number.
    pub async fn number(&mut self, sql: impl SqlSafeStr, values: &[Value<'_>]) -> Result<i64> {
        let (number,) = self.read(sql, values).await?.pop().ok_or(sqlx::Error::RowNotFound)?;
        Ok(number)
    }

    /// Returns how many rows it changed.
    pub async fn write(&mut self, sql: impl SqlSafeStr, values: &[Value<'_>]) -> Result<u64> {
        Ok(match self {
            Self::Sqlite(open) => {
                query_with(sql, for_sqlite(values)).execute(&mut **open).await?.rows_affected()
            }
            Self::Postgres(open, lane) => lane
                .guard(query_with(sql, for_postgres(values)).execute(&mut **open))
                .await?
                .rows_affected(),
        })
    }

    /// Runs `INSERT INTO {into} VALUES ... {then}`. Many rows a statement are far quicker than one,
    /// and few sizes keep few statements prepared.
    pub async fn insert<'a>(
        &mut self,
        into: &str,
        mut rows: &[impl AsRef<[Value<'a>]>],
        then: &'static str,
    ) -> Result<()> {
        while let Some(size) = rows.len().min(128).checked_ilog2()
            && let Some(some) = rows.split_off(..1 << size)
        {
            let mut sql = format!("INSERT INTO {into} VALUES (");
            let values = Vec::from_iter(some.iter().flat_map(|row| row.as_ref()).copied());
            for number in 1..=values.len() {
                let before = match (number, (number - 1) % (values.len() / some.len())) {
                    (1, _) => "",
                    (_, 0) => "),(",
                    _ => ",",
                };
                write!(sql, "{before}${number}").expect("writing to memory cannot fail");
            }
            self.write(AssertSqlSafe(format!("{sql}) {then}")), &values).await?;
        }
        Ok(())
    }

    pub async fn commit(self) -> Result<()> {
        match self {
            Self::Sqlite(open) => Ok(open.commit().await?),
            Self::Postgres(open, lane) => {
                lane.guard(open.commit()).await?;
                lane.confirm(&mut *lane.connection().await?).await
            }
        }
    }
}
