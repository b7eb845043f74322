//! Alarms, incidents, and shelving.

use app::{AlarmQuery, AlarmRecord, App, Caller, Incident, NewSuppression, Suppression};
use axum::{Json, http::StatusCode};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{
    ApiError,
    error::Problem,
    extract::{Body, Call, Path, Query, Reply},
    parameters::{self, Chosen},
};

#[derive(Default, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Filter {
    station: Vec<String>,
    group: Vec<String>,
    /// Its id.
    rule: Option<String>,
    from: Option<String>,
    to: Option<String>,
    /// The id of the last one seen, for those before it.
    before: Option<i64>,
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Stations {
    station: Vec<String>,
    group: Vec<String>,
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Acknowledgement {
    note: String,
}

#[derive(Serialize, ToSchema)]
pub struct AlarmList {
    pub alarms: Vec<AlarmRecord>,
}

#[derive(Serialize, ToSchema)]
pub struct IncidentList {
    incidents: Vec<Incident>,
}

#[derive(Serialize, ToSchema)]
pub struct SuppressionList {
    suppressions: Vec<Suppression>,
}

impl Filter {
    fn query(self, app: &App, caller: &Caller) -> app::Result<AlarmQuery> {
        let period = parameters::period(self.from.as_deref(), self.to.as_deref())?;
        let selection = Chosen(&self.station, &self.group, &[]).selection(app, caller, period)?;
        Ok(AlarmQuery { selection, rule: self.rule, before: self.before })
    }
}

/// Alarms and past events, the newest first, 200 at a time.
#[utoipa::path(get, path = "/api/v1/alarms", tag = "alarms", params(Filter),
    responses((status = 200, body = AlarmList), (status = "default", body = Problem)))]
pub async fn alarms(Call(app, caller): Call, Query(filter): Query<Filter>) -> Reply<AlarmList> {
    Ok(Json(AlarmList { alarms: app.alarms(&caller, filter.query(&app, &caller)?).await? }))
}

/// Every alarm that is not back to normal, the most pressing first.
#[utoipa::path(get, path = "/api/v1/alarms/standing", tag = "alarms", params(Stations),
    responses((status = 200, body = AlarmList), (status = "default", body = Problem)))]
pub async fn standing_alarms(
    Call(app, caller): Call,
    Query(own): Query<Stations>,
) -> Reply<AlarmList> {
    let selection =
        Chosen(&own.station, &own.group, &[]).selection(&app, &caller, query::ALL_TIME)?;
    Ok(Json(AlarmList { alarms: app.standing_alarms(&caller, selection).await? }))
}

/// One alarm.
#[utoipa::path(get, path = "/api/v1/alarms/{id}", tag = "alarms", params(("id" = i64, Path)),
    responses((status = 200, body = AlarmRecord), (status = "default", body = Problem)))]
pub async fn alarm(Call(app, caller): Call, Path(id): Path<i64>) -> Reply<AlarmRecord> {
    Ok(Json(app.alarm(&caller, id).await?))
}

/// Acknowledges an alarm. Doing it again adds a note, and releases a latched alarm that has cleared.
#[utoipa::path(post, path = "/api/v1/alarms/{id}/acknowledge", tag = "alarms", params(("id" = i64, Path)),
    request_body = Acknowledgement, responses((status = 200, body = AlarmRecord), (status = "default", body = Problem)))]
pub async fn acknowledge(
    Call(app, caller): Call,
    Path(id): Path<i64>,
    Body(own): Body<Acknowledgement>,
) -> Reply<AlarmRecord> {
    Ok(Json(app.acknowledge(&caller, id, &own.note).await?))
}

/// Incidents, the newest first, 50 at a time.
#[utoipa::path(get, path = "/api/v1/incidents", tag = "alarms", params(Filter),
    responses((status = 200, body = IncidentList), (status = "default", body = Problem)))]
pub async fn incidents(
    Call(app, caller): Call,
    Query(filter): Query<Filter>,
) -> Reply<IncidentList> {
    Ok(Json(IncidentList {
        incidents: app.incidents(&caller, filter.query(&app, &caller)?).await?,
    }))
}

/// One incident, with all its alarms, the wind and the stations upwind.
#[utoipa::path(get, path = "/api/v1/incidents/{id}", tag = "alarms", params(("id" = i64, Path)),
    responses((status = 200, body = Incident), (status = "default", body = Problem)))]
pub async fn incident(Call(app, caller): Call, Path(id): Path<i64>) -> Reply<Incident> {
    Ok(Json(app.incident(&caller, id).await?))
}

/// Acknowledges all of an incident's alarms.
#[utoipa::path(post, path = "/api/v1/incidents/{id}/acknowledge", tag = "alarms", params(("id" = i64, Path)),
    request_body = Acknowledgement, responses((status = 200, body = Incident), (status = "default", body = Problem)))]
pub async fn acknowledge_incident(
    Call(app, caller): Call,
    Path(id): Path<i64>,
    Body(own): Body<Acknowledgement>,
) -> Reply<Incident> {
    Ok(Json(app.acknowledge_incident(&caller, id, &own.note).await?))
}

/// What is shelved or out of service.
#[utoipa::path(get, path = "/api/v1/suppressions", tag = "alarms",
    responses((status = 200, body = SuppressionList), (status = "default", body = Problem)))]
pub async fn suppressions(Call(app, caller): Call) -> Reply<SuppressionList> {
    Ok(Json(SuppressionList { suppressions: app.suppressions(&caller)? }))
}

/// Shelves alarms for a time, or takes them out of service.
#[utoipa::path(post, path = "/api/v1/suppressions", tag = "alarms", request_body = NewSuppression,
    responses((status = 201, body = Suppression), (status = "default", body = Problem)))]
pub async fn suppress(
    Call(app, caller): Call,
    Body(new): Body<NewSuppression>,
) -> Result<(StatusCode, Json<Suppression>), ApiError> {
    Ok((StatusCode::CREATED, Json(app.suppress(&caller, new).await?)))
}

/// Ends it now.
#[utoipa::path(delete, path = "/api/v1/suppressions/{id}", tag = "alarms", params(("id" = i64, Path)),
    responses((status = 204, description = "Ended"), (status = "default", body = Problem)))]
pub async fn end_suppression(
    Call(app, caller): Call,
    Path(id): Path<i64>,
) -> Result<StatusCode, ApiError> {
    app.end_suppression(&caller, id).await?;
    Ok(StatusCode::NO_CONTENT)
}
