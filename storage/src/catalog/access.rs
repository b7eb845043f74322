use model::Millis;

use super::{AuditEntry, Catalog, Subject};
use crate::{
    Error, Result,
    database::{Transaction, values},
};

#[derive(Debug, Clone, PartialEq, sqlx::FromRow)]
pub struct User {
    pub name: String,
    pub role: String,
    pub password_hash: String,
}

#[derive(Debug, Clone, Copy)]
pub enum UserChange<'a> {
    Add(&'a User),
    Set { role: Option<&'a str>, password_hash: Option<&'a str> },
    Remove,
}

/// A token, or a browser session if it expires.
#[derive(Debug, Clone, sqlx::FromRow)]
pub struct Credential {
    pub hash: Vec<u8>,
    pub name: String,
    pub role: String,
    pub created_ms: Millis,
    pub expires_ms: Option<Millis>,
    /// JSON, for a token that may do less than its role.
    pub scope: Option<String>,
}

impl Credential {
    async fn insert(&self, transaction: &mut Transaction) -> Result<()> {
        if let Some(scope) = &self.scope {
            transaction.insert("token_scopes", &[*values![&self.hash[..], scope]], "").await?;
        }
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
    pub async fn has_administrator(&self) -> Result<bool> {
        let one = "SELECT name FROM users WHERE role = 'administrator' LIMIT 1";
        Ok(self.database.find::<(String,)>(one, &[]).await?.is_some())
    }

    pub async fn user(&self, name: &str) -> Result<Option<User>> {
        self.database.find("SELECT * FROM users WHERE name = $1", values![name]).await
    }

    pub async fn users(&self) -> Result<Vec<User>> {
        self.database.read("SELECT * FROM users ORDER BY name", &[]).await
    }

    /// Also ends their sessions. False if there is no such user or, for a new one, if there is.
    pub async fn change_user(
        &self,
        name: &str,
        change: UserChange<'_>,
        entry: &AuditEntry,
    ) -> Result<bool> {
        let mut transaction = self.audited(entry, Some(Subject::Access)).await?;
        let administrators = "SELECT count(*) FROM users WHERE role = 'administrator'";
        let had_administrator = transaction.number(administrators, &[]).await? > 0;
        let changed = match change {
            UserChange::Add(User { role, password_hash, .. }) => {
                let add = "INSERT INTO users VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
                transaction.write(add, values![name, role, password_hash]).await?
            }
            UserChange::Set { role, password_hash } => {
                let set = "UPDATE users SET role = coalesce($2, role),
                           password_hash = coalesce($3, password_hash) WHERE name = $1";
                transaction.write(set, values![name, role, password_hash]).await?
            }
            UserChange::Remove => {
                transaction.write("DELETE FROM users WHERE name = $1", values![name]).await?
            }
        };
        if changed == 0 {
            return Ok(false);
        }
        if had_administrator && transaction.number(administrators, &[]).await? == 0 {
            return Err(Error::LastAdministrator);
        }
        let sign_out = "DELETE FROM credentials
                        WHERE name = $1 AND expires_ms IS NOT NULL AND role <> 'enrolling'";
        transaction.write(sign_out, values![name]).await?;
        transaction.commit().await.map(|()| true)
    }

    /// False if there is an administrator already, or someone of that name.
    pub async fn add_first_administrator(&self, user: &User, entry: &AuditEntry) -> Result<bool> {
        let mut transaction = self.audited(entry, Some(Subject::Access)).await?;
        let add = "INSERT INTO users (name, role, password_hash)
                   SELECT $1, $2, $3
                   WHERE NOT EXISTS (SELECT 1 FROM users WHERE role = 'administrator' OR name = $1)";
        let added =
            transaction.write(add, values![&user.name, &user.role, &user.password_hash]).await? > 0;
        if added {
            transaction.commit().await?;
        }
        Ok(added)
    }

    pub async fn credentials(&self) -> Result<Vec<Credential>> {
        self.database
            .read("SELECT * FROM credentials LEFT JOIN token_scopes USING (hash)", &[])
            .await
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

    pub async fn extend_credential(
        &self,
        hash: &[u8],
        expires: Millis,
        entry: &AuditEntry,
    ) -> Result<()> {
        let mut transaction = self.audited(entry, Some(Subject::Access)).await?;
        let extend = "UPDATE credentials SET expires_ms = $2 WHERE hash = $1";
        transaction.write(extend, values![hash, expires]).await?;
        transaction.commit().await
    }

    pub async fn remove_credential(&self, hash: &[u8], entry: &AuditEntry) -> Result<()> {
        let mut transaction = self.audited(entry, Some(Subject::Access)).await?;
        transaction.write("DELETE FROM credentials WHERE hash = $1", values![hash]).await?;
        transaction.write("DELETE FROM token_scopes WHERE hash = $1", values![hash]).await?;
        transaction.commit().await
    }
}
