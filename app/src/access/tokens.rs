use model::{Millis, quoted};
use serde::Serialize;
use utoipa::ToSchema;

use super::{Caller, Hash, Permission, Proof, Role, check_name};
use crate::{App, Error, Result};

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Token {
    pub name: String,
    pub role: Role,
    /// Unix milliseconds.
    #[schema(value_type = i64)]
    pub created: Millis,
    #[serde(skip)]
    hash: Hash,
}

impl App {
    pub fn tokens(&self, caller: &Caller) -> Result<Vec<Token>> {
        caller.require(Permission::Administer)?;
        let token = |holder: &Caller| match holder.proof {
            Proof::Token { hash, created } => {
                Some(Token { name: holder.name.to_string(), role: holder.role, created, hash })
            }
            _ => None,
        };
        let mut tokens: Vec<_> =
            self.access.callers.read().unwrap().values().filter_map(token).collect();
        tokens.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(tokens)
    }

    /// Returns the secret.
    pub async fn create_token(&self, caller: &Caller, name: &str, role: Role) -> Result<String> {
        let (tokens, name) = (self.tokens(caller)?, check_name(name)?);
        if role == Role::Enrolling {
            return Err(Error::Invalid("enrolment codes are made on the Gateways page".into()));
        }
        if tokens.iter().any(|token| token.name == name) {
            let name = quoted(name);
            return Err(Error::Invalid(format!(
                "a token named {name} exists; revoke it, or choose another name"
            )));
        }
        self.issue(name, role, None, &caller.did("created a token", format!("{name} ({role})")))
            .await
    }

    pub async fn revoke_token(&self, caller: &Caller, name: &str) -> Result<()> {
        let token = self.tokens(caller)?.into_iter().find(|token| token.name == name);
        let token =
            token.ok_or_else(|| Error::NotFound(format!("no token is named {}", quoted(name))))?;
        self.withdraw(token.hash, &caller.did("revoked a token", name)).await
    }
}
