//! What a phone app needs besides: its home screen, what has changed, and messages.

use std::collections::HashMap;

use app::{
    Changes, DeliveryRecord, Health, Incident, MeanWind, PhoneRecord, PushSubscription, Site,
    Status,
};
use axum::{Json, http::StatusCode};
use model::Quantity;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{
    ApiError,
    error::Problem,
    extract::{Body, Call, Path, Query, Reply},
    parameters::Chosen,
    people::Me,
};

#[derive(Default, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Shown {
    station: Vec<String>,
    group: Vec<String>,
    /// May repeat. The four gases by default.
    quantity: Vec<String>,
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Since {
    station: Vec<String>,
    group: Vec<String>,
    /// The `cursor` of the last reply for the same stations.
    since: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Home {
    site: Site,
    me: Me,
    /// Null with no fresh reading of it.
    wind: Option<MeanWind>,
    /// Those with an alarm that is not back to normal, the most pressing first.
    incidents: Vec<Incident>,
    /// Stretches of the boundary that the wind blows toward, with no working station. Each lists its
    /// stations clockwise, from one that works to the next.
    unguarded: Vec<Vec<String>>,
    stations: Vec<HomeStation>,
}

#[derive(Serialize, ToSchema)]
pub struct HomeStation {
    id: String,
    name: String,
    latitude: Option<f64>,
    longitude: Option<f64>,
    readings: Vec<HomeReading>,
}

#[derive(Serialize, ToSchema)]
pub struct HomeReading {
    quantity: String,
    time: i64,
    value: Option<f64>,
    unit: &'static str,
    flag: &'static str,
    /// `live`, `flagged` or `silent`. Only a live value says what the air is like now.
    state: &'static str,
}

#[derive(Serialize, ToSchema)]
pub struct PhoneList {
    /// The `applicationServerKey` to subscribe with.
    key: String,
    phones: Vec<PhoneRecord>,
}

impl HomeReading {
    fn of(Status { series, newest, health }: &Status) -> Self {
        Self {
            quantity: series.quantity.to_string(),
            time: newest.time,
            value: Some(newest.value).filter(|own| !own.is_nan()),
            unit: series.unit.name(),
            flag: newest.flag.name(),
            state: match health {
                Health::Level(_) => "live",
                Health::Flagged => "flagged",
                Health::Silent => "silent",
            },
        }
    }
}

/// Everything for an app's first screen.
#[utoipa::path(get, path = "/api/v1/home", tag = "phone", params(Shown),
    responses((status = 200, body = Home), (status = "default", body = Problem)))]
pub async fn home(Call(app, caller): Call, Query(own): Query<Shown>) -> Reply<Home> {
    let chosen = Chosen(&own.station, &own.group, &own.quantity);
    let mut selection = chosen.selection(&app, &caller, query::ALL_TIME)?;
    if selection.quantities.is_empty() {
        selection.quantities = Quantity::GASES.into();
    }
    let incidents = app.open_incidents(&caller, selection.clone()).await?;
    let shown = std::mem::take(&mut selection.stations);
    let (statuses, stations) = (app.statuses(&caller, selection).await?, app.stations(&caller)?);
    let wind = app.site_wind(&caller, None).await?;
    // Someone who may see only a part of the site cannot tell where its edge is.
    let edge = if caller.scope.stations.is_none() { &stations[..] } else { &[] };
    let unguarded = app.boundary(edge, statuses.iter(), wind).unguarded.into_iter();
    let unguarded =
        unguarded.map(|own| own.iter().map(|own| own.id.to_string()).collect()).collect();
    let by_station = statuses.chunk_by(|a, b| a.series.station == b.series.station);
    let by_station: HashMap<_, _> = by_station.map(|own| (&own[0].series.station, own)).collect();
    let station = |own: &app::Station| HomeStation {
        id: own.id.to_string(),
        name: own.name().into(),
        latitude: own.details.latitude,
        longitude: own.details.longitude,
        readings: by_station
            .get(&own.id)
            .into_iter()
            .copied()
            .flatten()
            .map(HomeReading::of)
            .collect(),
    };
    let stations = stations.iter().filter(|own| shown.is_empty() || shown.contains(&own.id));
    let (site, me) = (app.settings().site.clone(), Me::of(&caller));
    Ok(Json(Home {
        site,
        me,
        wind,
        incidents,
        unguarded,
        stations: stations.map(station).collect(),
    }))
}

/// The periods to fetch again, since readings have come, gone or been corrected in them.
#[utoipa::path(get, path = "/api/v1/changes", tag = "phone", params(Since),
    responses((status = 200, body = Changes), (status = "default", body = Problem)))]
pub async fn changes(Call(app, caller): Call, Query(own): Query<Since>) -> Reply<Changes> {
    let selection =
        Chosen(&own.station, &own.group, &[]).selection(&app, &caller, query::ALL_TIME)?;
    Ok(Json(app.changes(&caller, selection, own.since.as_deref()).await?))
}

/// The caller's browsers that get alarms by Web Push.
#[utoipa::path(get, path = "/api/v1/me/phones", tag = "phone",
    responses((status = 200, body = PhoneList), (status = "default", body = Problem)))]
pub async fn phones(Call(app, caller): Call) -> Reply<PhoneList> {
    Ok(Json(PhoneList { key: app.push_key(&caller).await?, phones: app.phones(&caller)? }))
}

/// Sends alarms to a browser from now on.
#[utoipa::path(post, path = "/api/v1/me/phones", tag = "phone", request_body = PushSubscription,
    responses((status = 200, body = PhoneRecord), (status = "default", body = Problem)))]
pub async fn add_phone(
    Call(app, caller): Call,
    Body(new): Body<PushSubscription>,
) -> Reply<PhoneRecord> {
    Ok(Json(app.add_phone(&caller, new).await?))
}

/// Sends it no more.
#[utoipa::path(delete, path = "/api/v1/me/phones/{id}", tag = "phone", params(("id" = String, Path)),
    responses((status = 204, description = "Removed"), (status = "default", body = Problem)))]
pub async fn remove_phone(
    Call(app, caller): Call,
    Path(id): Path<String>,
) -> Result<StatusCode, ApiError> {
    app.remove_phone(&caller, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Sends it a test message, and says whether its push service took that.
#[utoipa::path(post, path = "/api/v1/me/phones/{id}/test", tag = "phone", params(("id" = String, Path)),
    responses((status = 200, body = DeliveryRecord), (status = "default", body = Problem)))]
pub async fn test_phone(Call(app, caller): Call, Path(id): Path<String>) -> Reply<DeliveryRecord> {
    Ok(Json(app.test_phone(&caller, &id).await?))
}
