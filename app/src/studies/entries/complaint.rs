//! A smell that someone has reported.

use std::{collections::BTreeMap, sync::Arc};

use model::{Invalid, Quantity, time};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Entries, Entry};
use crate::{Permission, Position, Time, input, studies::field::check_gas};

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Complaint {
    pub time: Time,
    /// An address, or the like.
    pub place: String,
    pub latitude: f64,
    pub longitude: f64,
    /// The gas that it smelt of.
    #[schema(value_type = String)]
    pub quantity: Quantity,
    pub note: Option<String>,
}

impl Complaint {
    pub fn position(&self) -> Position {
        Position { latitude: self.latitude, longitude: self.longitude }
    }
}

impl Entry for Complaint {
    const KIND: &str = "complaint";
    const MOST: usize = 50_000;
    /// They tell where residents live.
    const TO_READ: Permission = Permission::Acknowledge;
    const TO_CHANGE: Permission = Permission::Acknowledge;

    fn all(entries: &Entries) -> &BTreeMap<String, Arc<Self>> {
        &entries.complaints
    }

    fn check(&self, _: &Entries) -> Result<(), Invalid> {
        input::note("place", &self.place)?;
        self.note.as_deref().map(|own| input::note("note", own)).transpose()?;
        self.position().check().map_err(|cause| Invalid(cause.into()))?;
        check_gas(&self.quantity)?;
        let is_past = self.time.0 <= time::now() + 10 * time::MINUTE;
        is_past
            .then_some(())
            .ok_or_else(|| Invalid("the complaint's time lies in the future".into()))
    }
}
