//! What stands in for ZooKeeper while an operator has forced a master. Members and assignments are
//! JSON.

use std::time::Duration;

use super::{AuditEntry, Catalog, Subject};
use crate::{Result, database::values};

impl Catalog {
    /// `None` gives the choice back to the election.
    pub async fn force_master(&self, node: Option<&str>, entry: &AuditEntry) -> Result<()> {
        let mut transaction = self.audited(entry, Some(Subject::Placement)).await?;
        let changed = match node {
            Some(node) => {
                transaction.write("UPDATE forced_master SET node = $1", values![node]).await?
            }
            None => transaction.write("DELETE FROM forced_master", &[]).await?,
        };
        if changed == 0 && node.is_some() {
            transaction.write("INSERT INTO forced_master VALUES ($1)", values![node]).await?;
        }
        transaction.commit().await
    }

    pub async fn answer_roll_call(&self, node: &str, member: &str) -> Result<()> {
        let answer = "INSERT INTO roll_call VALUES ($1, $2, now())
                      ON CONFLICT (node) DO UPDATE SET member = $2, heard = now()";
        self.database.write(answer, values![node, member]).await.map(drop)
    }

    /// The members that have answered lately, in the order of their ids, and the assignment.
    pub async fn roll_call(&self, within: Duration) -> Result<(Vec<String>, Option<String>)> {
        let present = "SELECT member FROM roll_call
                       WHERE heard > now() - $1 * interval '1 ms' ORDER BY node";
        let members = self.database.read(present, values![within.as_millis() as i64]).await?;
        let assignment = self.database.find("SELECT assignment FROM forced_master", &[]).await?;
        let members = members.into_iter().map(|(member,)| member).collect();
        Ok((members, assignment.and_then(|(assignment,)| assignment)))
    }

    /// Does nothing unless `master` is still the forced one.
    pub async fn assign_by_hand(&self, master: &str, assignment: &str) -> Result<()> {
        let assign = "UPDATE forced_master SET assignment = $2 WHERE node = $1";
        self.database.write(assign, values![master, assignment]).await.map(drop)
    }
}
