//! Sources, capacity, targets and forecasts.

use app::{
    App, Capacity, ComplaintFinding, Cut, EventFinding, EventQuestion, Finding, Forecast,
    ForecastQuestion, JobRecord, Outlooks, QuotaQuestion, Quotas, RoseQuestion, Stability,
    StationRoses, StationTrend, Study, TargetQuestion, Targets, Time,
};
use axum::{Json, http::StatusCode};
use model::{
    Invalid, Quantity, StationId, Unit,
    time::{DAY, HOUR},
};
use query::Selection;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{
    entries,
    error::Problem,
    extract::{Body, Call, Path, Query, Reply},
    jobs::Queued,
    parameters::{period, recent_period},
};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct OfRoses {
    #[param(value_type = String)]
    station: StationId,
    #[param(value_type = String)]
    quantity: Quantity,
    #[param(value_type = Option<String>)]
    unit: Option<Unit>,
    /// RFC 3339. A year before `to` by default.
    from: Option<String>,
    /// RFC 3339. Now by default.
    to: Option<String>,
    /// The station itself by default, or else the nearest that has a vane.
    #[param(value_type = Option<String>)]
    wind_station: Option<StationId>,
    /// A sample is the mean of this long. `1h` by default.
    step: Option<String>,
    /// 36 by default.
    sectors: Option<usize>,
    /// Values above it are high. 90 by default.
    percentile: Option<f64>,
    /// m/s, below which the wind has no direction. 0.5 by default.
    calm: Option<f64>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct OfTrend {
    #[param(value_type = String)]
    station: StationId,
    #[param(value_type = String)]
    quantity: Quantity,
    #[param(value_type = Option<String>)]
    unit: Option<Unit>,
    /// RFC 3339. All time by default.
    from: Option<String>,
    to: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct OfEvent {
    #[param(value_type = String)]
    quantity: Quantity,
    /// RFC 3339. An hour before `to` by default.
    from: Option<String>,
    /// RFC 3339. Now by default.
    to: Option<String>,
    /// Pasquill's class. By default it follows the sun and the wind; under heavy cloud it is D.
    #[param(inline)]
    stability: Option<Stability>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct OfYear {
    #[param(value_type = String)]
    quantity: Quantity,
    /// This one by default.
    year: Option<i16>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct OfQuotas {
    #[param(value_type = String)]
    quantity: Quantity,
    /// This one by default.
    year: Option<i16>,
    /// A source's id, to see what a cut there would do at the boundary.
    cut_source: Option<String>,
    /// Of that cut.
    cut_percent: Option<f64>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct OfForecast {
    #[param(value_type = String)]
    station: StationId,
    #[param(value_type = String)]
    quantity: Quantity,
    #[param(value_type = Option<String>)]
    unit: Option<Unit>,
    /// The id of a limit on hourly means. The site's own strictest by default.
    limit: Option<String>,
    /// In place of a limit, a value in the reply's unit.
    level: Option<f64>,
    /// RFC 3339. Gives the forecast as it stood then.
    at: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct OfGases {
    /// May repeat. All, if absent.
    #[serde(default)]
    #[param(value_type = Option<Vec<String>>)]
    quantity: Vec<Quantity>,
}

/// The wind rose, the pollution rose, the polar plot and the conditional probability function.
#[utoipa::path(get, path = "/api/v1/roses", tag = "studies", params(OfRoses),
    responses((status = 200, body = StationRoses), (status = "default", body = Problem)))]
async fn roses(Call(app, caller): Call, Query(own): Query<OfRoses>) -> Reply<StationRoses> {
    let OfRoses {
        station,
        quantity,
        unit,
        from,
        to,
        wind_station,
        step,
        sectors,
        percentile,
        calm,
    } = own;
    let period = recent_period(from.as_deref(), to.as_deref(), 365 * DAY)?;
    let step = step.map(|own| own.parse()).transpose()?;
    let question = RoseQuestion {
        station,
        quantity,
        unit,
        period,
        wind_station,
        step,
        sectors,
        percentile,
        calm,
    };
    Ok(Json(app.roses(&caller, question).await?))
}

/// Whether a series rises or falls over the years.
#[utoipa::path(get, path = "/api/v1/trend", tag = "studies", params(OfTrend),
    responses((status = 200, body = StationTrend), (status = "default", body = Problem)))]
async fn trend(Call(app, caller): Call, Query(own): Query<OfTrend>) -> Reply<StationTrend> {
    let (stations, quantities) = (vec![own.station], vec![own.quantity]);
    let period = period(own.from.as_deref(), own.to.as_deref())?;
    let selection = Selection { stations, quantities, period, unit: own.unit, ..app.select_all() };
    Ok(Json(app.trend(&caller, selection).await?))
}

/// Fits plumes to all stations: ranks the known sources, looks for an unknown one, and estimates their rates.
#[utoipa::path(get, path = "/api/v1/event", tag = "studies", params(OfEvent),
    responses((status = 200, body = EventFinding), (status = "default", body = Problem)))]
async fn event(Call(app, caller): Call, Query(own): Query<OfEvent>) -> Reply<Finding> {
    let period = recent_period(own.from.as_deref(), own.to.as_deref(), HOUR)?;
    let question = EventQuestion {
        quantity: own.quantity,
        from: Time(period.start),
        to: Time(period.end),
        stability: own.stability,
    };
    Ok(Json(app.study(&caller, Study::Event(question)).await?))
}

/// A complaint's likely source, with the evidence for and against.
#[utoipa::path(get, path = "/api/v1/complaints/{id}/finding", tag = "studies", params(("id" = String, Path)),
    responses((status = 200, body = ComplaintFinding), (status = "default", body = Problem)))]
async fn complaint_finding(
    Call(app, caller): Call,
    Path(id): Path<String>,
) -> Reply<ComplaintFinding> {
    Ok(Json(app.look_into_complaint(&caller, &id).await?))
}

/// The tonnes a year that each zone's air can take.
#[utoipa::path(get, path = "/api/v1/capacity", tag = "studies", params(OfYear),
    responses((status = 200, body = Capacity), (status = "default", body = Problem)))]
async fn capacity(Call(app, caller): Call, Query(own): Query<OfYear>) -> Reply<Capacity> {
    Ok(Json(app.capacity(&caller, &own.quantity, own.year).await?))
}

/// Each source's quota, with its declared and estimated emissions.
#[utoipa::path(get, path = "/api/v1/quotas", tag = "studies", params(OfQuotas),
    responses((status = 200, body = Quotas), (status = "default", body = Problem)))]
async fn quotas(Call(app, caller): Call, Query(own): Query<OfQuotas>) -> Reply<Finding> {
    if own.cut_source.is_some() != own.cut_percent.is_some() {
        return Err(Invalid("give `cut_source` and `cut_percent` together".into()).into());
    }
    let cut = own.cut_source.zip(own.cut_percent).map(|(source, percent)| Cut { source, percent });
    let question = QuotaQuestion { quantity: own.quantity, year: own.year, cut };
    Ok(Json(app.study(&caller, Study::Quotas(question)).await?))
}

/// Each target's progress, and its projected year's end.
#[utoipa::path(get, path = "/api/v1/progress", tag = "studies", params(TargetQuestion),
    responses((status = 200, body = Targets), (status = "default", body = Problem)))]
async fn progress(Call(app, caller): Call, Query(own): Query<TargetQuestion>) -> Reply<Finding> {
    Ok(Json(app.study(&caller, Study::Targets(own)).await?))
}

/// Queues the study of an event, of quotas or of targets. Its result is that of their own routes.
#[utoipa::path(post, path = "/api/v1/jobs/studies", tag = "studies", request_body = Study,
    responses((status = 202, body = JobRecord), (status = "default", body = Problem)))]
async fn queue_study(Call(app, caller): Call, Body(study): Body<Study>) -> Queued {
    Ok((StatusCode::ACCEPTED, Json(app.queue_study(&caller, study).await?)))
}

/// One series' next 24 hours, with the record of its forecasts.
#[utoipa::path(get, path = "/api/v1/forecast", tag = "studies", params(OfForecast),
    responses((status = 200, body = Forecast), (status = "default", body = Problem)))]
async fn forecast(Call(app, caller): Call, Query(own): Query<OfForecast>) -> Reply<Forecast> {
    let OfForecast { station, quantity, unit, limit, level, at } = own;
    let at = recent_period(None, at.as_deref(), 0)?.end;
    Ok(Json(
        app.forecast(&caller, ForecastQuestion { station, quantity, unit, limit, level, at })
            .await?,
    ))
}

/// The worst hour ahead for every station and gas, as last refreshed.
#[utoipa::path(get, path = "/api/v1/forecasts", tag = "studies", params(OfGases),
    responses((status = 200, body = Outlooks), (status = "default", body = Problem)))]
async fn forecasts(Call(app, caller): Call, Query(own): Query<OfGases>) -> Reply<Outlooks> {
    Ok(Json(app.outlooks(&caller, &own.quantity).await?))
}

/// Refreshes them now, as happens by itself each hour.
#[utoipa::path(post, path = "/api/v1/jobs/forecasts", tag = "studies",
    responses((status = 202, body = JobRecord), (status = "default", body = Problem)))]
async fn refresh_forecasts(Call(app, caller): Call) -> Queued {
    Ok((StatusCode::ACCEPTED, Json(app.refresh_forecasts(&caller).await?)))
}

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(roses))
        .routes(routes!(trend))
        .routes(routes!(event))
        .routes(routes!(complaint_finding))
        .routes(routes!(capacity))
        .routes(routes!(quotas))
        .routes(routes!(progress))
        .routes(routes!(queue_study))
        .routes(routes!(forecast))
        .routes(routes!(forecasts))
        .routes(routes!(refresh_forecasts))
        .merge(entries::sources::routes())
        .merge(entries::zones::routes())
        .merge(entries::targets::routes())
        .merge(entries::complaints::routes())
}
