//! Who is calling, and the checks of what they may do.

use std::{collections::BTreeSet, sync::Arc};

use model::{Millis, StationId, quoted};
use query::Selection;
use serde::{Deserialize, Serialize};
use storage::catalog::AuditEntry;
use utoipa::ToSchema;

use super::{Hash, Permission, Role};
use crate::{Error, Result};

#[derive(Debug, Clone)]
pub struct Caller {
    pub name: Arc<str>,
    pub role: Role,
    pub scope: Arc<Scope>,
    pub(super) proof: Proof,
}

/// What a token is kept to, within its role.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Scope {
    /// All of the role's, if absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actions: Option<Vec<Permission>>,
    /// The whole site, if absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<String>>)]
    pub stations: Option<BTreeSet<StationId>>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Proof {
    /// Part of this process, or the token in its environment.
    Process,
    Token {
        hash: Hash,
        created: Millis,
    },
    Session {
        hash: Hash,
        expires: Millis,
    },
}

impl Caller {
    /// For work that the process does by itself.
    pub fn internal(name: &str, role: Role) -> Self {
        Self { name: name.into(), role, scope: Arc::default(), proof: Proof::Process }
    }

    /// At some stations, at least.
    pub fn may(&self, permission: Permission) -> bool {
        self.role.permissions().contains(&permission)
            && self.scope.actions.as_ref().is_none_or(|own| own.contains(&permission))
    }

    /// A person, and not a token.
    pub fn is_signed_in(&self) -> bool {
        matches!(self.proof, Proof::Session { .. }) && self.role.is_for_people()
    }

    pub fn reaches(&self, station: &StationId) -> bool {
        self.scope.stations.as_ref().is_none_or(|own| own.contains(station))
    }

    /// For the whole site, so a token that is kept to some stations fails.
    pub fn require(&self, permission: Permission) -> Result<()> {
        self.require_somewhere(permission)?;
        match self.scope.stations {
            None => Ok(()),
            Some(_) => Err(self.is_kept("to some stations, and this bears on the whole site")),
        }
    }

    pub fn require_at(&self, permission: Permission, station: &StationId) -> Result<()> {
        self.require_somewhere(permission)?;
        match self.reaches(station) {
            true => Ok(()),
            false => {
                Err(self.is_kept(&format!("to other stations than {}", quoted(station.as_str()))))
            }
        }
    }

    /// For an action that goes on to leave out the stations that the caller does not reach.
    pub fn require_somewhere(&self, permission: Permission) -> Result<()> {
        let (name, role) = (&self.name, self.role);
        match self.may(permission) {
            true => Ok(()),
            false if role.permissions().contains(&permission) => {
                Err(self.is_kept(&format!("to other actions, and may not {permission}")))
            }
            false => Err(Error::Forbidden(format!(
                "{} has the role {role}, which may not {permission}; ask an administrator",
                quoted(name)
            ))),
        }
    }

    fn is_kept(&self, how: &str) -> Error {
        let name = quoted(&self.name);
        Error::Forbidden(format!("the token {name} is kept {how}; ask an administrator"))
    }

    /// "All stations" become all that the caller may read.
    pub(crate) fn narrow(&self, mut selection: Selection) -> Result<Selection> {
        self.require_somewhere(Permission::Read)?;
        selection.stations.iter().try_for_each(|own| self.require_at(Permission::Read, own))?;
        if selection.stations.is_empty() {
            selection.stations.extend(self.scope.stations.iter().flatten().cloned());
        }
        Ok(selection)
    }

    pub(crate) fn did(&self, action: &str, detail: impl Into<String>) -> AuditEntry {
        AuditEntry::new(&self.name, action, detail)
    }
}
