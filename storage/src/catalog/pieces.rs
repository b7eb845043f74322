//! Jobs' files. They lie in the catalog, so that they outlive the node that made them.

use super::Catalog;
use crate::{Result, database::values};

impl Catalog {
    pub async fn add_piece(&self, (job, run): (i64, i64), number: i64, bytes: &[u8]) -> Result<()> {
        let add = "INSERT INTO job_pieces VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING";
        self.database.write(add, values![job, run, number, bytes.len(), bytes]).await.map(drop)
    }

    pub async fn piece(&self, (job, run): (i64, i64), number: i64) -> Result<Option<Vec<u8>>> {
        let select = "SELECT bytes FROM job_pieces WHERE job = $1 AND run = $2 AND number = $3";
        Ok(self.database.find(select, values![job, run, number]).await?.map(|(bytes,)| bytes))
    }

    pub async fn bytes_of_pieces(&self) -> Result<i64> {
        let select = "SELECT CAST(coalesce(sum(size), 0) AS BIGINT) FROM job_pieces";
        Ok(self.database.find(select, &[]).await?.map_or(0, |(bytes,)| bytes))
    }

    /// Removes a few of those that nothing needs, and says whether there were any. A file comes before
    /// its job does, so one with no job is spared if its id is above `newest_abandoned`.
    pub async fn sweep_pieces(&self, newest_abandoned: i64) -> Result<bool> {
        let select = "SELECT p.job, p.run, p.number FROM job_pieces AS p LEFT JOIN jobs AS j ON j.id = p.job
                      WHERE CASE WHEN p.run = 0 THEN coalesce(j.state <> 'open', p.job < $1)
                                 ELSE NOT EXISTS (SELECT 1 FROM tasks AS t WHERE t.job = p.job AND t.run = p.run) END
                      LIMIT 256";
        let unused: Vec<(i64, i64, i64)> =
            self.database.read(select, values![newest_abandoned]).await?;
        for &(job, run, number) in &unused {
            let remove = "DELETE FROM job_pieces WHERE job = $1 AND run = $2 AND number = $3";
            self.database.write(remove, values![job, run, number]).await?;
        }
        if !unused.is_empty() {
            self.database.shrink().await?;
        }
        Ok(!unused.is_empty())
    }
}
