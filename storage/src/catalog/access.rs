use model::Millis;

use super::{AuditEntry, Catalog, Subject};
use crate::{
    Result,
    database::{Transaction, values},
};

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

impl Credential {
    async fn insert(&self, transaction: &mut Transaction) -> Result<()> {
        let row =
            *values![&self.hash[..], &self.name, &self.role, self.created_ms, self.expires_ms];
        transaction
            .insert("credentials (hash, name, role, created_ms, expires_ms)", &[row], "")
            .await
    }

    /// It takes the place of those with its name and role.
    pub(super) async fn replace(&self, transaction: &mut Transaction) -> Result<()> {
        transaction
            .write(
                "DELETE FROM credentials WHERE name = $1 AND role = $2",
                values![&self.name, &self.role],
            )
            .await?;
        self.insert(transaction).await
    }
}

impl Catalog {
    pub async fn has_users(&self) -> Result<bool> {
        Ok(self.database.find::<(String,)>("SELECT name FROM users LIMIT 1", &[]).await?.is_some())
    }

    pub async fn user(&self, name: &str) -> Result<Option<User>> {
        self.database.find("SELECT * FROM users WHERE name = $1", values![name]).await
    }

    /// False if there is a user already.
    pub async fn add_first_user(&self, user: &User, entry: &AuditEntry) -> Result<bool> {
        let mut transaction = self.audited(entry, Some(Subject::Access)).await?;
        let add = "INSERT INTO users (name, role, password_hash)
                   SELECT $1, $2, $3 WHERE NOT EXISTS (SELECT 1 FROM users)";
        let added =
            transaction.write(add, values![&user.name, &user.role, &user.password_hash]).await? > 0;
        if added {
            transaction.commit().await?;
        }
        Ok(added)
    }

    pub async fn credentials(&self) -> Result<Vec<Credential>> {
        self.database.read("SELECT * FROM credentials", &[]).await
    }

    /// Also clears out sessions that have expired.
    pub async fn add_credential(&self, credential: &Credential, entry: &AuditEntry) -> Result<()> {
        let mut transaction = self.audited(entry, Some(Subject::Access)).await?;
        transaction
            .write("DELETE FROM credentials WHERE expires_ms < $1", values![credential.created_ms])
            .await?;
        credential.insert(&mut transaction).await?;
        transaction.commit().await
    }

    pub async fn remove_credential(&self, hash: &[u8], entry: &AuditEntry) -> Result<()> {
        let mut transaction = self.audited(entry, Some(Subject::Access)).await?;
        transaction.write("DELETE FROM credentials WHERE hash = $1", values![hash]).await?;
        transaction.commit().await
    }
}
