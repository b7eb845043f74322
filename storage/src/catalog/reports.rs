//! Issued reports. A revision never changes; only what is known about today's figures does.

use std::ops::Range;

use model::Millis;

use super::Catalog;
use crate::{
    Result,
    database::{Transaction, values},
};

#[derive(Debug, Clone, sqlx::FromRow)]
pub struct ReportRow {
    pub id: i64,
    pub revision: i64,
    pub doubt: i64,
    pub terms: String,
    pub is_outdated: bool,
}

#[derive(Debug)]
pub enum ReportChange {
    /// Its readings may have changed while it was being made, so it starts out in doubt.
    Issue {
        id: i64,
        period: Range<Millis>,
        terms: String,
        body: String,
    },
    Revise {
        id: i64,
        number: i64,
        body: String,
    },
    /// What a check found, if it began at this `revision` and this `doubt`.
    Check {
        id: i64,
        revision: i64,
        doubt: i64,
        pending: String,
        rest_ms: Millis,
    },
}

macro_rules! select_reports {
    ($rest:literal) => {
        concat!(
            "SELECT id, revision, doubt, terms, pending <> '' AS is_outdated FROM reports ",
            $rest
        )
    };
}

impl ReportChange {
    pub(super) async fn make(&self, transaction: &mut Transaction) -> Result<()> {
        let add = "INSERT INTO report_revisions VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        match self {
            Self::Issue { id, period, terms, body } => {
                let issue = "INSERT INTO reports VALUES ($1, $2, $3, 1, 1, 0, $4, '')";
                transaction.write(issue, values![*id, period.start, period.end, terms]).await?;
                transaction.write(add, values![*id, 1i64, body]).await
            }
            Self::Revise { id, number, body } => {
                transaction.write(add, values![*id, *number, body]).await?;
                let revise = "UPDATE reports SET revision = $2, pending = '', doubt = doubt + 1, rest_ms = 0 WHERE id = $1 AND revision < $2";
                transaction.write(revise, values![*id, *number]).await
            }
            Self::Check { id, revision, doubt, pending, rest_ms } => {
                let check = "UPDATE reports SET pending = $4, rest_ms = $5, doubt = CASE WHEN doubt = $3 THEN 0 ELSE doubt END
                             WHERE id = $1 AND revision = $2";
                transaction.write(check, values![*id, *revision, *doubt, pending, *rest_ms]).await
            }
        }
        .map(drop)
    }
}

impl Catalog {
    /// Newest first.
    pub async fn reports(&self, before: i64, limit: u32) -> Result<Vec<ReportRow>> {
        self.database
            .read(
                select_reports!("WHERE id < $1 ORDER BY id DESC LIMIT $2"),
                values![before, limit],
            )
            .await
    }

    /// The revision's body, and how today's figures differ from the newest.
    pub async fn revision(&self, report: i64, number: i64) -> Result<Option<(String, String)>> {
        let select = "SELECT body, pending FROM report_revisions JOIN reports ON id = report WHERE report = $1 AND number = $2";
        self.database.find(select, values![report, number]).await
    }

    /// Casts doubt on those that overlap any of the periods, which the change feed gave up to `position`.
    pub async fn doubt_reports(&self, periods: &[Range<Millis>], position: &str) -> Result<()> {
        let mut transaction = self.begin(None).await?;
        for period in periods {
            let doubt = "UPDATE reports SET doubt = doubt + 1 WHERE to_ms > $1 AND from_ms < $2";
            transaction.write(doubt, values![period.start, period.end]).await?;
        }
        let note = "INSERT INTO report_cursor VALUES (1, $1) ON CONFLICT (id) DO UPDATE SET position = excluded.position";
        transaction.write(note, values![position]).await?;
        transaction.commit().await
    }

    /// For one that can no longer be checked.
    pub async fn drop_doubt(&self, id: i64) -> Result<()> {
        self.database
            .write("UPDATE reports SET doubt = 0 WHERE id = $1", values![id])
            .await
            .map(drop)
    }

    /// The end of the latest period that has a report, and the position that was last noted.
    pub async fn report_cursor(&self) -> Result<(Option<Millis>, Option<String>)> {
        let select =
            "SELECT (SELECT max(to_ms) FROM reports), (SELECT position FROM report_cursor)";
        Ok(self.database.find(select, &[]).await?.unwrap_or_default())
    }

    /// The one in doubt that has rested longest. It is not offered again before `until`.
    pub async fn take_doubted_report(
        &self,
        now: Millis,
        until: Millis,
    ) -> Result<Option<ReportRow>> {
        let select = select_reports!(
            "WHERE doubt > 0 AND rest_ms <= $1 ORDER BY rest_ms, to_ms DESC LIMIT 1"
        );
        let found: Option<ReportRow> = self.database.find(select, values![now]).await?;
        if let Some(own) = &found {
            self.database
                .write("UPDATE reports SET rest_ms = $2 WHERE id = $1", values![own.id, until])
                .await?;
        }
        Ok(found)
    }
}
