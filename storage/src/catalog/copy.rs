//! Copies a whole catalog, between a file, a cluster and a backup. The file's schema says what there
//! is, so that no table can be forgotten.

use serde::{Deserialize, Serialize};
use sqlx::{
    AssertSqlSafe, Connection, FromRow, SqliteConnection, postgres::PgRow, sqlite::SqliteRow,
};

use super::{Catalog, Subject, schema};
use crate::{
    Result,
    database::{Transaction, Value},
};

const ROWS_AT_ONCE: usize = 512;

/// One of its values is there, unless the cell is null.
type Cell = (Option<i64>, Option<String>, Option<Vec<u8>>);

#[derive(Serialize, Deserialize)]
struct Cells(Vec<Cell>);

macro_rules! read_cells {
    ($($row:ty),*) => {
        $(impl FromRow<'_, $row> for Cells {
            fn from_row(row: &$row) -> sqlx::Result<Self> {
                use sqlx::Row;
                let cell = |at| match (row.try_get(at), row.try_get(at)) {
                    (Ok(integer), _) => Ok((integer, None, None)),
                    (_, Ok(text)) => Ok((None, text, None)),
                    _ => row.try_get(at).map(|bytes| (None, None, bytes)),
                };
                (0..row.len()).map(cell).collect::<sqlx::Result<_>>().map(Self)
            }
        })*
    };
}
read_cells!(SqliteRow, PgRow);

/// Some rows of one table.
#[derive(Serialize, Deserialize)]
pub(crate) struct Page {
    table: String,
    /// Each one's name and type.
    columns: Vec<(String, String)>,
    rows: Vec<Cells>,
}

impl Page {
    /// The names may come from a backup, and go into a statement.
    fn names(&self) -> (String, String) {
        let quote = |name: &String| format!("\"{}\"", name.replace('"', "\"\""));
        (
            quote(&self.table),
            Vec::from_iter(self.columns.iter().map(|own| quote(&own.0))).join(", "),
        )
    }

    pub async fn add_to(&self, transaction: &mut Transaction) -> Result<()> {
        fn value<'a>(
            ((integer, text, bytes), (_, kind)): (&'a Cell, &(String, String)),
        ) -> Value<'a> {
            match kind.as_str() {
                "INTEGER" => Value::Integer(*integer),
                "TEXT" => Value::Text(text.as_deref()),
                _ => Value::Bytes(bytes.as_deref()),
            }
        }
        let rows =
            self.rows.iter().map(|row| Vec::from_iter(row.0.iter().zip(&self.columns).map(value)));
        let (table, columns) = self.names();
        let keeps_ids = if matches!(transaction, Transaction::Sqlite(_)) {
            ""
        } else {
            "OVERRIDING SYSTEM VALUE"
        };
        transaction
            .insert(&format!("{table} ({columns}) {keeps_ids}"), &Vec::from_iter(rows), "")
            .await
    }
}

/// Goes through a catalog as it stood at one moment.
pub(crate) struct Pages {
    snapshot: Transaction,
    /// Each with the columns of its key.
    tables: Vec<(Page, String)>,
    offset: usize,
}

impl Pages {
    pub async fn of(catalog: &Catalog) -> Result<Self> {
        let mut empty = SqliteConnection::connect("sqlite::memory:").await?;
        schema().run_direct(None, &mut empty, false).await.map_err(sqlx::Error::from)?;
        let all = "SELECT t.name, c.name, c.type, c.pk FROM sqlite_schema t, pragma_table_info(t.name) c
                   WHERE t.type = 'table' AND t.name NOT IN ('versions', '_sqlx_migrations', 'sqlite_sequence')
                     AND t.name NOT IN ('jobs', 'tasks', 'job_pieces')
                   ORDER BY t.name, c.cid";
        let all: Vec<(String, String, String, i64)> =
            sqlx::query_as(all).fetch_all(&mut empty).await?;
        let tables = all.chunk_by(|a, b| a.0 == b.0).map(|own| {
            let key =
                Vec::from_iter(own.iter().filter(|column| column.3 > 0).map(|column| &*column.1));
            let columns = own.iter().map(|column| (column.1.clone(), column.2.clone())).collect();
            (Page { table: own[0].0.clone(), columns, rows: Vec::new() }, key.join(", "))
        });
        Ok(Self {
            tables: tables.collect(),
            snapshot: catalog.database.snapshot().await?,
            offset: 0,
        })
    }

    pub async fn next(&mut self) -> Result<Option<Page>> {
        while let Some((page, key)) = self.tables.last() {
            let ((table, columns), offset) = (page.names(), self.offset);
            let select = format!("SELECT {columns} FROM {table} ORDER BY {key} LIMIT $1 OFFSET $2");
            let rows = self
                .snapshot
                .read(AssertSqlSafe(select), &[ROWS_AT_ONCE.into(), offset.into()])
                .await?;
            if !rows.is_empty() {
                self.offset += rows.len();
                return Ok(Some(Page {
                    table: page.table.clone(),
                    columns: page.columns.clone(),
                    rows,
                }));
            }
            (_, self.offset) = (self.tables.pop(), 0);
        }
        Ok(None)
    }
}

/// Has every node read a catalog afresh, whose rows have all been replaced.
pub(crate) async fn announce(transaction: &mut Transaction) -> Result<()> {
    for subject in Subject::ALL {
        subject.raise(transaction).await?;
    }
    let changed =
        "UPDATE stations SET changed = (SELECT version FROM versions WHERE subject = 'stations')";
    transaction.write(changed, &[]).await.map(drop)
}

impl Catalog {
    /// Fills this cluster's catalog from a file's. The caller commits.
    pub(super) async fn replace_with(&self, from: &Catalog) -> Result<Transaction> {
        let (mut pages, mut transaction) = (Pages::of(from).await?, self.begin(None).await?);
        for (page, _) in &pages.tables {
            transaction
                .write(AssertSqlSafe(format!("DELETE FROM {}", page.names().0)), &[])
                .await?;
        }
        while let Some(page) = pages.next().await? {
            page.add_to(&mut transaction).await?;
        }
        let next_id = "SELECT setval(pg_get_serial_sequence('audit', 'id'), max(id)) FROM audit";
        transaction.write(next_id, &[]).await?;
        announce(&mut transaction).await.map(|()| transaction)
    }
}
