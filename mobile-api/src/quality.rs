//! Checks, collocation, explanations and the fleet's health.

use app::{Collocation, CollocationStudy, Explanation, Suggestion, Visit};
use axum::{Json, http::Uri};
use model::{Invalid, time::DAY};
use query::ALL_TIME;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{
    Parameters,
    error::Problem,
    extract::{Body, Call, Query, Reply},
    parameters::{self, Chosen},
};

#[derive(Default, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Checked {
    station: Vec<String>,
    group: Vec<String>,
    quantity: Vec<String>,
    /// RFC 3339. 7 days before `to` by default.
    from: Option<String>,
    /// RFC 3339. Now by default.
    to: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Lately {
    /// Whole days before today that capture and outages cover. 7 by default.
    days: Option<u32>,
}

#[derive(Serialize, ToSchema)]
pub struct SuggestionList {
    suggestions: Vec<Suggestion>,
}

#[derive(Serialize, ToSchema)]
pub struct Fleet {
    /// The most urgent first.
    stations: Vec<Visit>,
}

/// Readings that look like a sensor's fault. Nothing is hidden until someone invalidates them.
#[utoipa::path(get, path = "/api/v1/checks", tag = "quality", params(Checked),
    responses((status = 200, body = SuggestionList), (status = "default", body = Problem)))]
pub async fn checks(Call(app, caller): Call, Query(own): Query<Checked>) -> Reply<SuggestionList> {
    let period = parameters::recent_period(own.from.as_deref(), own.to.as_deref(), 7 * DAY)?;
    let selection =
        Chosen(&own.station, &own.group, &own.quantity).selection(&app, &caller, period)?;
    Ok(Json(SuggestionList { suggestions: app.suggestions(&caller, selection).await? }))
}

/// Compares sensors with a reference. With `apply` it also corrects them; else it changes nothing.
#[utoipa::path(post, path = "/api/v1/collocation", tag = "quality", request_body = CollocationStudy,
    responses((status = 200, body = Collocation), (status = "default", body = Problem)))]
pub async fn collocation(
    Call(app, caller): Call,
    Body(study): Body<CollocationStudy>,
) -> Reply<Collocation> {
    Ok(Json(app.collocate(&caller, study).await?))
}

/// What lies behind the average of one `station` and `quantity`: from `from` to `to`, or over the
/// `step` or `window` that starts at `from`.
#[utoipa::path(get, path = "/api/v1/explain", tag = "quality", params(Parameters),
    responses((status = 200, body = Explanation), (status = "default", body = Problem)))]
pub async fn explain(Call(app, caller): Call, uri: Uri) -> Reply<Explanation> {
    let parameters = Parameters::of(&uri)?;
    let mut selection = parameters.selection(&app, &caller)?;
    let period = &mut selection.period;
    if parameters.has_step() {
        period.end = period.end.min(parameters.grouping(&app)?.end_of_bucket(period.start));
    }
    if period.start == ALL_TIME.start || period.end == ALL_TIME.end {
        return Err(Invalid("give `from`, and `to` or `step`".into()).into());
    }
    Ok(Json(app.explain(&caller, selection).await?))
}

/// Every station, ranked by its need of a visit, with its data capture and calibrations.
#[utoipa::path(get, path = "/api/v1/fleet", tag = "quality", params(Lately),
    responses((status = 200, body = Fleet), (status = "default", body = Problem)))]
pub async fn fleet(Call(app, caller): Call, Query(own): Query<Lately>) -> Reply<Fleet> {
    Ok(Json(Fleet { stations: app.fleet(&caller, own.days.unwrap_or(7)).await? }))
}
