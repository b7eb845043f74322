use model::Millis;

use super::{AuditEntry, Catalog};
use crate::Result;

#[derive(Debug, Clone, sqlx::FromRow)]
pub struct User {
    pub name: String,
    pub role: String,
    pub password_hash: String,
}

/// A token, or a browser session if it expires.
#[derive(Debug, Clone, sqlx::FromRow)]
pub struct Credential {
    pub hash: Vec<u8>,
    pub name: String,
    pub role: String,
    pub created_ms: Millis,
    pub expires_ms: Option<Millis>,
}

impl Catalog {
    pub async fn has_users(&self) -> Result<bool> {
        let any = sqlx::query_scalar("SELECT EXISTS (SELECT 1 FROM users)");
        Ok(any.fetch_one(&self.database.readers).await?)
    }

    pub async fn user(&self, name: &str) -> Result<Option<User>> {
        let user = sqlx::query_as("SELECT * FROM users WHERE name = $1").bind(name);
        Ok(user.fetch_optional(&self.database.readers).await?)
    }

    /// False if there is a user already.
    pub async fn add_first_user(&self, user: &User, entry: &AuditEntry) -> Result<bool> {
        let mut transaction = self.audited(entry).await?;
        let done = sqlx::query(
            "INSERT INTO users (name, role, password_hash)
             SELECT $1, $2, $3 WHERE NOT EXISTS (SELECT 1 FROM users)",
        );
        let done = done.bind(&user.name).bind(&user.role).bind(&user.password_hash);
        let added = done.execute(&mut *transaction).await?.rows_affected() > 0;
        if added {
            transaction.commit().await?;
        }
        Ok(added)
    }

    pub async fn credentials(&self) -> Result<Vec<Credential>> {
        Ok(sqlx::query_as("SELECT * FROM credentials").fetch_all(&self.database.readers).await?)
    }

    /// Also clears out sessions that have expired.
    pub async fn add_credential(&self, credential: &Credential, entry: &AuditEntry) -> Result<()> {
        let mut transaction = self.audited(entry).await?;
        let expired = sqlx::query("DELETE FROM credentials WHERE expires_ms < $1");
        expired.bind(credential.created_ms).execute(&mut *transaction).await?;
        Self::insert_credential(&mut transaction, credential).await?;
        Ok(transaction.commit().await?)
    }

    async fn insert_credential(
        transaction: &mut sqlx::SqliteConnection,
        credential: &Credential,
    ) -> Result<()> {
        sqlx::query("INSERT INTO credentials (hash, name, role, created_ms, expires_ms) VALUES ($1, $2, $3, $4, $5)")
        .bind(&credential.hash)
        .bind(&credential.name)
        .bind(&credential.role)
        .bind(credential.created_ms)
        .bind(credential.expires_ms)
        .execute(transaction)
        .await?;
        Ok(())
    }

    /// It takes the place of those with its name and role.
    pub(super) async fn replace_credential(
        transaction: &mut sqlx::SqliteConnection,
        credential: &Credential,
    ) -> Result<()> {
        let earlier = sqlx::query("DELETE FROM credentials WHERE name = $1 AND role = $2");
        earlier.bind(&credential.name).bind(&credential.role).execute(&mut *transaction).await?;
        Self::insert_credential(transaction, credential).await
    }

    pub async fn remove_credential(&self, hash: &[u8], entry: &AuditEntry) -> Result<()> {
        let mut transaction = self.audited(entry).await?;
        let removal = sqlx::query("DELETE FROM credentials WHERE hash = $1").bind(hash);
        removal.execute(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    }
}
