//! The people who may sign in.

use model::quoted;
use serde::{Deserialize, Serialize};
use storage::catalog::{AuditEntry, User, UserChange};
use utoipa::ToSchema;

use super::{Caller, Permission, Role, check_name, enrolment::Standing};
use crate::{App, Error, Result};

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Person {
    pub name: String,
    pub role: Role,
}

/// What is absent stays as it is.
#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PersonChange {
    pub role: Option<Role>,
    pub password: Option<String>,
}

fn check_role(role: Role) -> Result<String> {
    role.is_for_people().then(|| role.to_string()).ok_or_else(|| {
        Error::Invalid(format!(
            "the role {role} is for tokens; a person is a viewer, operator, technician, officer \
             or administrator"
        ))
    })
}

impl App {
    /// In the order of their names.
    pub async fn people(&self, caller: &Caller) -> Result<Vec<Person>> {
        caller.require(Permission::Administer)?;
        let person = |user: User| Ok(Person { role: user.role.parse()?, name: user.name });
        self.catalog.users().await?.into_iter().map(person).collect()
    }

    /// The audit log goes by names, so people, tokens and gateways may not share one.
    pub(super) async fn check_name_is_free(&self, caller: &Caller, name: &str) -> Result<()> {
        let holder = match self.tokens(caller)?.iter().any(|token| token.name == name) {
            true => Some("token"),
            false if self.standing(name) == Standing::Invited => Some("gateway"),
            false => self.catalog.user(name).await?.map(|_| "person"),
        };
        holder.map_or(Ok(()), |holder| {
            let name = quoted(name);
            Err(Error::Invalid(format!("a {holder} named {name} exists; choose another name")))
        })
    }

    pub async fn add_person(
        &self,
        caller: &Caller,
        name: &str,
        role: Role,
        password: String,
    ) -> Result<Person> {
        caller.require(Permission::Administer)?;
        let name = check_name(name)?;
        self.check_name_is_free(caller, name).await?;
        let (role_name, password_hash) = (check_role(role)?, self.hash_password(password).await?);
        let user = User { name: name.into(), role: role_name, password_hash };
        let entry = caller.did("added a person", format!("{name} ({role})"));
        self.change_user(name, UserChange::Add(&user), &entry).await?;
        Ok(Person { name: user.name, role })
    }

    /// It signs them out everywhere.
    pub async fn change_person(
        &self,
        caller: &Caller,
        name: &str,
        PersonChange { role, password }: PersonChange,
    ) -> Result<()> {
        caller.require(Permission::Administer)?;
        let (role, mut hash) = (role.map(check_role).transpose()?, None);
        if let Some(password) = password {
            hash = Some(self.hash_password(password).await?);
        }
        let detail = match (&role, &hash) {
            (None, None) => return Err(Error::Invalid("give a `role` or a `password`".into())),
            (None, _) => format!("{name}: a new password"),
            (Some(role), None) => format!("{name}: {role}"),
            (Some(role), _) => format!("{name}: {role}, and a new password"),
        };
        let change = UserChange::Set { role: role.as_deref(), password_hash: hash.as_deref() };
        self.change_user(name, change, &caller.did("changed a person", detail)).await?;
        self.access.throttle.lock().unwrap().clear(name);
        Ok(())
    }

    pub async fn remove_person(&self, caller: &Caller, name: &str) -> Result<()> {
        caller.require(Permission::Administer)?;
        self.change_user(name, UserChange::Remove, &caller.did("removed a person", name)).await
    }

    /// It signs the caller out everywhere.
    pub async fn change_own_password(
        &self,
        caller: &Caller,
        old: String,
        new: String,
    ) -> Result<()> {
        if !caller.is_signed_in() {
            return Err(Error::Forbidden("a token has no password; sign in".into()));
        }
        self.check_password(&caller.name, old).await.map_err(|error| match error {
            Error::Unauthenticated(_) => Error::Forbidden("the old password is wrong".into()),
            other => other,
        })?;
        let hash = self.hash_password(new).await?;
        let change = UserChange::Set { role: None, password_hash: Some(&hash) };
        self.change_user(&caller.name, change, &caller.did("changed their password", "")).await
    }

    async fn change_user(
        &self,
        name: &str,
        change: UserChange<'_>,
        entry: &AuditEntry,
    ) -> Result<()> {
        let name = check_name(name)?;
        let has_changed = self.catalog.change_user(name, change, entry).await?;
        self.reload_access().await?;
        // A lost phone must go quiet. A removal that broke off here does that when it is repeated.
        if has_changed || matches!(change, UserChange::Remove) {
            let actor = Caller::internal(&entry.actor, Role::Administrator);
            self.forget_phones(&actor, |_, phone| phone.person == name).await?;
        }
        match has_changed {
            true => Ok(()),
            false if matches!(change, UserChange::Add(_)) => {
                Err(Error::Invalid(format!("a person named {} exists", quoted(name))))
            }
            false => Err(Error::NotFound(format!("no person is named {}", quoted(name)))),
        }
    }
}
