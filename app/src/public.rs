//! What residents may see without signing in. Nothing, until an administrator chooses it.

use std::{collections::BTreeSet, sync::Arc};

use model::{Quantity, StationId, Unit};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{App, Caller, Error, Permission, Result, Role, Scope, input, register::Change};

const MOST_CHARTS: usize = 120;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PublicPage {
    pub enabled: bool,
    /// The site's name, if absent.
    pub title: Option<String>,
    /// Such as whom to call about a smell.
    pub notice: Option<String>,
    #[schema(value_type = Vec<String>)]
    pub stations: BTreeSet<StationId>,
    #[schema(value_type = Vec<String>)]
    pub quantities: BTreeSet<Quantity>,
    /// For the quantities that it applies to.
    #[schema(value_type = Option<String>)]
    pub unit: Option<Unit>,
    /// The ids of limits that the readings are compared with.
    pub limits: BTreeSet<String>,
}

impl App {
    /// If it is enabled: what it shows, and a caller who can read only its stations.
    pub fn public_view(&self) -> Option<(Arc<PublicPage>, Caller)> {
        let page = self.register().records.public_page.clone().filter(|own| own.enabled)?;
        let mut caller = Caller::internal("the public page", Role::Viewer);
        caller.scope = Scope { actions: None, stations: Some(page.stations.clone()) }.into();
        Some((page, caller))
    }

    pub fn public_page(&self, caller: &Caller) -> Result<PublicPage> {
        caller.require(Permission::Administer)?;
        Ok(self.register().records.public_page.as_deref().cloned().unwrap_or_default())
    }

    pub async fn save_public_page(&self, caller: &Caller, page: PublicPage) -> Result<PublicPage> {
        caller.require(Permission::Administer)?;
        for (field, text) in [("title", &page.title), ("notice", &page.notice)] {
            text.iter().try_for_each(|own| input::note(field, own).map(drop))?;
        }
        page.stations.iter().try_for_each(|own| self.known_station(own).map(drop))?;
        for id in &page.limits {
            let limit = self.limit(caller, id)?.limit;
            if !page.quantities.contains(&limit.quantity) {
                let (name, quantity) = (limit.name, limit.quantity);
                return Err(Error::Invalid(format!(
                    "{name} is about {quantity}, which is not shown"
                )));
            }
        }
        // No stations or no quantities would mean all of them to a query.
        let charts = page.stations.len() * page.quantities.len();
        if charts > MOST_CHARTS || page.enabled && charts == 0 {
            return Err(Error::Invalid(format!(
                "choose `stations` and `quantities` that make 1 to {MOST_CHARTS} pairs"
            )));
        }
        let entry = caller.did("saved the public page", serde_json::json!(page).to_string());
        let change = || Change::PublicPage(page.clone());
        self.change_register(|_| Ok((vec![change()], Some(entry.clone()), page.clone()))).await
    }
}
