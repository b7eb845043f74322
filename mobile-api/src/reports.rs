//! Reports, their revisions, and those that recur.

use app::{NewReport, Report, ReportRecord, Schedule, ScheduleRecord};
use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use files::out::Format;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use words::Language;

use crate::{
    ApiError,
    admin::Older,
    downloads::attachment,
    error::Problem,
    extract::{Body, Call, Path, Query, Reply},
    jobs::{Queued, queued},
};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Edition {
    /// The newest by default.
    revision: Option<i64>,
    /// Of the workbook: `en`, the default, or `zh`.
    #[serde(default)]
    #[param(value_type = Option<String>)]
    language: Language,
}

#[derive(Serialize, ToSchema)]
pub struct ReportList {
    /// Newest first.
    reports: Vec<ReportRecord>,
}

#[derive(Serialize, ToSchema)]
pub struct ScheduleList {
    schedules: Vec<ScheduleRecord>,
}

/// The reports whose stations the caller may all read.
#[utoipa::path(get, path = "/api/v1/reports", tag = "reports", params(Older),
    responses((status = 200, body = ReportList), (status = "default", body = Problem)))]
pub async fn reports(Call(app, caller): Call, Query(older): Query<Older>) -> Reply<ReportList> {
    Ok(Json(ReportList { reports: app.reports(&caller, older.before).await? }))
}

/// Queues a report. It will have the job's id.
#[utoipa::path(post, path = "/api/v1/reports", tag = "reports", request_body = NewReport,
    responses((status = 202, body = app::JobRecord), (status = "default", body = Problem)))]
pub async fn issue_report(Call(app, caller): Call, Body(new): Body<NewReport>) -> Queued {
    queued(app.issue_report(&caller, new).await?)
}

/// One revision's figures, and how today's differ from the newest.
#[utoipa::path(get, path = "/api/v1/reports/{id}", tag = "reports", params(("id" = i64, Path), Edition),
    responses((status = 200, body = Report), (status = "default", body = Problem)))]
pub async fn report(
    Call(app, caller): Call,
    Path(id): Path<i64>,
    Query(own): Query<Edition>,
) -> Reply<Report> {
    Ok(Json(app.report(&caller, id, own.revision).await?))
}

/// One revision as a workbook.
#[utoipa::path(get, path = "/api/v1/reports/{id}/xlsx", tag = "reports", params(("id" = i64, Path), Edition), responses(
    (status = 200, content((String = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"))),
    (status = "default", body = Problem)))]
pub async fn report_workbook(
    Call(app, caller): Call,
    Path(id): Path<i64>,
    Query(own): Query<Edition>,
) -> Result<Response, ApiError> {
    let (name, bytes) = app.report_workbook(&caller, id, own.revision, own.language).await?;
    Ok((attachment(&name, Format::Xlsx.media_type()), bytes).into_response())
}

/// Queues a revision. If no figure has changed, none is made.
#[utoipa::path(post, path = "/api/v1/reports/{id}/revisions", tag = "reports", params(("id" = i64, Path)),
    responses((status = 202, body = app::JobRecord), (status = "default", body = Problem)))]
pub async fn revise_report(Call(app, caller): Call, Path(id): Path<i64>) -> Queued {
    queued(app.revise_report(&caller, id).await?)
}

/// The reports that recur.
#[utoipa::path(get, path = "/api/v1/schedules", tag = "reports",
    responses((status = 200, body = ScheduleList), (status = "default", body = Problem)))]
pub async fn schedules(Call(app, caller): Call) -> Reply<ScheduleList> {
    Ok(Json(ScheduleList { schedules: app.schedules(&caller)? }))
}

/// Creates a schedule, or replaces it.
#[utoipa::path(put, path = "/api/v1/schedules/{name}", tag = "reports", params(("name" = String, Path)), request_body = Schedule,
    responses((status = 200, body = ScheduleRecord), (status = "default", body = Problem)))]
pub async fn save_schedule(
    Call(app, caller): Call,
    Path(name): Path<String>,
    Body(own): Body<Schedule>,
) -> Reply<ScheduleRecord> {
    Ok(Json(app.save_schedule(&caller, &name, own).await?))
}

/// Its reports stay.
#[utoipa::path(delete, path = "/api/v1/schedules/{name}", tag = "reports", params(("name" = String, Path)),
    responses((status = 204, description = "Removed"), (status = "default", body = Problem)))]
pub async fn remove_schedule(
    Call(app, caller): Call,
    Path(name): Path<String>,
) -> Result<StatusCode, ApiError> {
    app.remove_schedule(&caller, &name).await?;
    Ok(StatusCode::NO_CONTENT)
}
