use std::{fmt, str::FromStr};

use model::{Invalid, quoted};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Reads.
    Viewer,
    /// Reads, answers alarms, and starts and ends maintenance.
    Operator,
    /// Looks after stations and devices: installs, calibrates, invalidates and imports.
    Technician,
    /// Answers for the numbers: calibrates, invalidates, imports and sets limits and alarm rules.
    Officer,
    /// Does everything.
    Administrator,
    /// Writes readings for stations that exist.
    Writer,
    /// Writes readings, and creates the stations that they name.
    Gateway,
    /// Of a one-time code, which can only become a gateway's token.
    #[serde(skip)]
    Enrolling,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Permission {
    Read,
    Write,
    CreateStations,
    Acknowledge,
    Maintain,
    Validate,
    Calibrate,
    Equip,
    SetLimits,
    Administer,
}

const ROLES: [(Role, &str, &[Permission]); 8] = {
    use Permission::*;
    [
        (Role::Viewer, "viewer", &[Read]),
        (Role::Operator, "operator", &[Read, Acknowledge, Maintain]),
        (
            Role::Technician,
            "technician",
            &[Read, Write, CreateStations, Acknowledge, Maintain, Validate, Calibrate, Equip],
        ),
        (
            Role::Officer,
            "officer",
            &[Read, Write, CreateStations, Acknowledge, Maintain, Validate, Calibrate, SetLimits],
        ),
        (
            Role::Administrator,
            "administrator",
            &[
                Read,
                Write,
                CreateStations,
                Acknowledge,
                Maintain,
                Validate,
                Calibrate,
                Equip,
                SetLimits,
                Administer,
            ],
        ),
        (Role::Writer, "writer", &[Write]),
        (Role::Gateway, "gateway", &[Write, CreateStations]),
        (Role::Enrolling, "enrolling", &[]),
    ]
};

impl Role {
    pub fn permissions(self) -> &'static [Permission] {
        ROLES.iter().find(|row| row.0 == self).map_or(&[], |row| row.2)
    }

    /// The others are for programs.
    pub(crate) fn is_for_people(self) -> bool {
        self.permissions().contains(&Permission::Read)
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(ROLES.iter().find(|row| row.0 == *self).map_or("", |row| row.1))
    }
}

impl FromStr for Role {
    type Err = Invalid;

    fn from_str(name: &str) -> Result<Self, Invalid> {
        let role = ROLES.iter().find(|row| row.1 == name).map(|row| row.0);
        role.ok_or_else(|| Invalid(format!("unknown role {}", quoted(name))))
    }
}

impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Permission::Read => "read data",
            Permission::Write => "write readings",
            Permission::CreateStations => "create stations",
            Permission::Acknowledge => "acknowledge or shelve alarms",
            Permission::Maintain => "record maintenance",
            Permission::Validate => "invalidate or confirm readings",
            Permission::Calibrate => "calibrate",
            Permission::Equip => "change stations and devices",
            Permission::SetLimits => "set limits and alarm rules",
            Permission::Administer => "administer the site",
        })
    }
}
