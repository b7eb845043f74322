//! Copies a whole catalog between a file and a cluster. The file's own schema says what there is, so
//! that no table can be forgotten.

use sqlx::{AssertSqlSafe, FromRow, postgres::PgRow, sqlite::SqliteRow};

use super::{Catalog, Subject};
use crate::{
    Result,
    database::{Database, Transaction, Value, values},
};

const ROWS_AT_ONCE: usize = 4096;

/// One of its values is there, unless the cell is null.
type Cell = (Option<i64>, Option<String>, Option<Vec<u8>>);

struct Cells(Vec<Cell>);

macro_rules! read_cells {
    ($($row:ty),*) => {
        $(impl FromRow<'_, $row> for Cells {
            fn from_row(row: &$row) -> sqlx::Result<Self> {
                use sqlx::Row;
                let cell = |at| (row.try_get(at).ok().flatten(), row.try_get(at).ok().flatten(), row.try_get(at).ok().flatten());
                Ok(Self((0..row.len()).map(cell).collect()))
            }
        })*
    };
}
read_cells!(SqliteRow, PgRow);

fn value<'a>(((integer, text, bytes), (_, kind)): (&'a Cell, &(String, String))) -> Value<'a> {
    match kind.as_str() {
        "INTEGER" => Value::Integer(*integer),
        "TEXT" => Value::Text(text.as_deref()),
        _ => Value::Bytes(bytes.as_deref()),
    }
}

async fn tables(file: &Database) -> Result<Vec<(String, Vec<(String, String)>)>> {
    let names = "SELECT name FROM sqlite_schema WHERE type = 'table'
                 AND name NOT IN ('versions', '_sqlx_migrations', 'sqlite_sequence')";
    let mut tables = Vec::new();
    for (name,) in file.read::<(String,)>(names, &[]).await? {
        let columns = "SELECT name, type FROM pragma_table_info($1)";
        tables.push((name.clone(), file.read(columns, values![&name]).await?));
    }
    Ok(tables)
}

impl Catalog {
    /// Fills this cluster's catalog from a file's. The caller commits.
    pub(super) async fn replace_with(&self, from: &Catalog) -> Result<Transaction> {
        let mut transaction = self.begin(None).await?;
        for (table, columns) in tables(&from.database).await? {
            let names = Vec::from_iter(columns.iter().map(|column| column.0.as_str())).join(", ");
            transaction.write(AssertSqlSafe(format!("DELETE FROM {table}")), &[]).await?;
            let into = format!("{table} ({names}) OVERRIDING SYSTEM VALUE");
            for page in 0.. {
                let select = format!("SELECT {names} FROM {table} LIMIT $1 OFFSET $2");
                let page = values![ROWS_AT_ONCE, page * ROWS_AT_ONCE];
                let rows: Vec<Cells> = from.database.read(AssertSqlSafe(select), page).await?;
                let cells = |row| Vec::from_iter(std::iter::zip(row, &columns).map(value));
                let rows = Vec::from_iter(rows.iter().map(|row| cells(&row.0)));
                transaction.insert(&into, &rows, "").await?;
                if rows.len() < ROWS_AT_ONCE {
                    break;
                }
            }
        }
        for subject in Subject::ALL {
            subject.raise(&mut transaction).await?;
        }
        for statement in [
            "UPDATE stations SET changed = (SELECT version FROM versions WHERE subject = 'stations')",
            "SELECT setval(pg_get_serial_sequence('audit', 'id'), max(id)) FROM audit",
        ] {
            transaction.write(statement, &[]).await?;
        }
        Ok(transaction)
    }
}
