use model::{Millis, quoted};
use serde::Serialize;
use storage::catalog::Credential;
use utoipa::ToSchema;

use super::{Caller, Hash, Permission, Proof, Role, Scope, check_name};
use crate::{App, Error, Result};

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Token {
    pub name: String,
    pub role: Role,
    #[serde(flatten)]
    pub scope: Scope,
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
                let (name, scope) = (holder.name.to_string(), Scope::clone(&holder.scope));
                Some(Token { name, role: holder.role, scope, created, hash })
            }
            _ => None,
        };
        let mut tokens: Vec<_> =
            self.access.callers.read().unwrap().values().filter_map(token).collect();
        tokens.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(tokens)
    }

    /// Returns the secret.
    pub async fn create_token(
        &self,
        caller: &Caller,
        name: &str,
        role: Role,
        scope: Scope,
    ) -> Result<String> {
        let name = caller.require(Permission::Administer).and(check_name(name))?;
        self.check_name_is_free(caller, name).await?;
        if role == Role::Enrolling {
            return Err(Error::Invalid("enrolment codes are made on the Gateways page".into()));
        }
        if let Some(action) =
            scope.actions.iter().flatten().find(|own| !role.permissions().contains(own))
        {
            return Err(Error::Invalid(format!(
                "the role {role} may not {action}; choose another"
            )));
        }
        if scope.actions.as_ref().is_some_and(Vec::is_empty)
            || scope.stations.as_ref().is_some_and(|own| own.is_empty())
        {
            return Err(Error::Invalid(
                "`actions` and `stations` may not be empty; leave one out for all".into(),
            ));
        }
        let scope = (scope != Scope::default()).then(|| serde_json::json!(scope).to_string());
        let detail = format!("{name} ({role}) {}", scope.as_deref().unwrap_or_default());
        let credential = |secret: &str| Credential { scope, ..role.credential(name, secret, None) };
        self.issue(credential, &caller.did("created a token", detail.trim_end())).await
    }

    pub async fn revoke_token(&self, caller: &Caller, name: &str) -> Result<()> {
        let token = self.tokens(caller)?.into_iter().find(|token| token.name == name);
        let token =
            token.ok_or_else(|| Error::NotFound(format!("no token is named {}", quoted(name))))?;
        self.withdraw(token.hash, &caller.did("revoked a token", name)).await
    }
}
