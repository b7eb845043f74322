//! A drawing or an aerial picture that lies under the map.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use model::{Millis, time};
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use crate::{App, Caller, Error, Permission, Result, register::Change};

/// Every node keeps it in memory.
pub const MOST_PLAN_BYTES: usize = 4 << 20;

/// The edges of the picture, which has north at the top.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Edges {
    /// Degrees of latitude.
    pub north: f64,
    pub south: f64,
    /// Degrees of longitude.
    pub west: f64,
    pub east: f64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SitePlan {
    pub edges: Edges,
    pub media_type: String,
    pub saved: Millis,
    base64: String,
}

impl SitePlan {
    pub fn picture(&self) -> Vec<u8> {
        BASE64_STANDARD.decode(&self.base64).unwrap_or_default()
    }
}

fn media_type(picture: &[u8]) -> Option<&'static str> {
    match picture {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xFF, 0xD8, 0xFF, ..] => Some("image/jpeg"),
        _ => str::from_utf8(picture).ok()?.contains("<svg").then_some("image/svg+xml"),
    }
}

impl App {
    pub fn site_plan(&self, caller: &Caller) -> Result<Option<Arc<SitePlan>>> {
        caller.require_somewhere(Permission::Read)?;
        Ok(self.register().records.site_plan.clone())
    }

    /// An empty `picture` keeps the one that there is.
    pub async fn save_site_plan(
        &self,
        caller: &Caller,
        edges: Edges,
        picture: &[u8],
    ) -> Result<()> {
        caller.require(Permission::Equip)?;
        let Edges { north, south, west, east } = edges;
        let is_ordered =
            |low: f64, high: f64, most: f64| -most <= low && low < high && high <= most;
        if !is_ordered(south, north, 90.0) || !is_ordered(west, east, 180.0) {
            return Err(Error::Invalid(
                "give the edges in degrees, with `north` above `south` and `east` above `west`"
                    .into(),
            ));
        }
        let (media_type, base64) = match (self.register().records.site_plan.as_ref(), picture) {
            (Some(old), []) => (Some(old.media_type.clone()), old.base64.clone()),
            _ => (media_type(picture).map(Into::into), BASE64_STANDARD.encode(picture)),
        };
        let media_type = media_type
            .ok_or_else(|| Error::Invalid("a site plan is a PNG, JPEG or SVG file".into()))?;
        let plan = Arc::new(SitePlan { edges, media_type, saved: time::now(), base64 });
        let entry = caller.did("saved the site plan", serde_json::json!(edges).to_string());
        self.change_register(|_| {
            Ok((vec![Change::SitePlan(Some(plan.clone()))], Some(entry.clone()), ()))
        })
        .await
    }

    pub async fn remove_site_plan(&self, caller: &Caller) -> Result<()> {
        caller.require(Permission::Equip)?;
        let entry = caller.did("removed the site plan", "");
        self.change_register(|_| Ok((vec![Change::SitePlan(None)], Some(entry.clone()), ()))).await
    }
}
