//! Runs gateways from the server: their health, their configurations and their commands.

mod check_in;
mod health;
mod orders;

pub use health::{Condition, Gateway, GatewayEvent, GatewayEventKind};
use model::quoted;
pub use orders::{CommandRecord, ConfigurationRecord};
use serde::{Serialize, de::DeserializeOwned};
use storage::catalog::GatewayRow;

use crate::{App, Error, Result};

/// The name that a plain enum has in JSON, which it has in the catalog too.
fn name_of(variant: impl Serialize) -> String {
    let name = serde_json::to_value(variant).ok();
    name.as_ref().and_then(|name| name.as_str()).expect("it is a plain enum").into()
}

fn named<T: DeserializeOwned>(name: &str) -> Result<T> {
    serde_json::from_value(name.into()).map_err(damaged)
}

fn damaged(error: serde_json::Error) -> Error {
    Error::Internal(format!("the catalog's record of a gateway is unreadable: {error}"))
}

impl App {
    async fn gateway_row(&self, name: &str) -> Result<GatewayRow> {
        let row = self.catalog.gateways(Some(name)).await?.pop();
        row.ok_or_else(|| Error::NotFound(format!("there is no gateway {}", quoted(name))))
    }
}
