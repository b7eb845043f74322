use std::{fmt, str::FromStr};

use model::{Invalid, quoted};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Reads.
    Viewer,
    /// Writes readings for stations that exist.
    Writer,
    /// Writes readings, and creates the stations that they name.
    Gateway,
    /// Does everything.
    Administrator,
    /// Of a one-time code, which can only become a gateway's token.
    #[serde(skip)]
    Enrolling,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Permission {
    Read,
    Write,
    CreateStations,
    Administer,
}

impl Role {
    const ALL: [Role; 5] =
        [Role::Viewer, Role::Writer, Role::Gateway, Role::Administrator, Role::Enrolling];

    pub fn may(self, permission: Permission) -> bool {
        match self {
            Role::Viewer => permission == Permission::Read,
            Role::Writer => permission == Permission::Write,
            Role::Gateway => matches!(permission, Permission::Write | Permission::CreateStations),
            Role::Administrator => true,
            Role::Enrolling => false,
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Role::Viewer => "viewer",
            Role::Writer => "writer",
            Role::Gateway => "gateway",
            Role::Administrator => "administrator",
            Role::Enrolling => "enrolling",
        })
    }
}

impl FromStr for Role {
    type Err = Invalid;

    fn from_str(name: &str) -> Result<Self, Invalid> {
        let role = Role::ALL.into_iter().find(|role| role.to_string() == name);
        role.ok_or_else(|| Invalid(format!("unknown role {}", quoted(name))))
    }
}

impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Permission::Read => "read data",
            Permission::Write => "write readings",
            Permission::CreateStations => "create stations",
            Permission::Administer => "administer the site",
        })
    }
}
