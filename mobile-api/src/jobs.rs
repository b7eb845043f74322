//! Jobs, and the pools that they run in.

use app::{ImportReport, JobRecord, JobResult, NewTrial, PoolShares, Trial};
use axum::{
    Json,
    extract::Request,
    http::{StatusCode, Uri},
    response::{IntoResponse, Response},
};
use files::Options;
use jobs::{Policy, Pool, Priority};
use model::{Invalid, time::HOUR};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{
    ApiError, Parameters,
    admin::Older,
    downloads,
    error::Problem,
    extract::{Body, Call, Path, Query, Reply},
    imports, parameters,
};

pub type Queued = Result<(StatusCode, Json<JobRecord>), ApiError>;

#[derive(Default, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
pub struct Urgency {
    /// Among the caller's own jobs.
    #[param(inline)]
    priority: Priority,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Lately {
    /// RFC 3339. An hour before `to` by default.
    from: Option<String>,
    to: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct JobList {
    /// Newest first.
    jobs: Vec<JobRecord>,
}

#[derive(Serialize, ToSchema)]
pub struct ShareList {
    /// Of all nodes together, now.
    seats: usize,
    pools: Vec<PoolShares>,
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum Outcome {
    Study(app::Finding),
    Forecasts(app::Outlooks),
    Import(Box<ImportReport>),
    RuleTrial(Trial),
    Report { report: i64, revision: i64 },
}

pub fn queued(job: JobRecord) -> Queued {
    Ok((StatusCode::ACCEPTED, Json(job)))
}

/// The priority, and the rest of the parameters.
fn priority_of(uri: &Uri) -> Result<(Priority, String), Invalid> {
    let (own, others): (Vec<_>, Vec<_>) =
        uri.query().unwrap_or_default().split('&').partition(|pair| pair.starts_with("priority="));
    let urgency: Urgency = serde_html_form::from_str(&own.join("&"))
        .map_err(|cause| Invalid(format!("the parameters: {cause}")))?;
    Ok((urgency.priority, others.join("&")))
}

/// Queues an export, with the parameters of `/api/v1/export`.
#[utoipa::path(post, path = "/api/v1/jobs/exports", tag = "jobs", params(Parameters, Urgency),
    responses((status = 202, body = JobRecord), (status = "default", body = Problem)))]
pub async fn queue_export(Call(app, caller): Call, uri: Uri) -> Queued {
    let (priority, query) = priority_of(&uri)?;
    queued(
        app.queue_export(&caller, Parameters::of_export(&query)?.export(&app, &caller)?, priority)
            .await?,
    )
}

/// Queues an import of the body, with the parameters of `/api/v1/imports`.
#[utoipa::path(post, path = "/api/v1/jobs/imports", tag = "jobs", params(("name" = Option<String>, Query, nullable = false), Options, Urgency),
    request_body(content = String, content_type = "application/octet-stream"),
    responses((status = 202, body = JobRecord), (status = "default", body = Problem)))]
pub async fn queue_import(Call(app, caller): Call, request: Request) -> Queued {
    let (priority, query) = priority_of(request.uri())?;
    match imports::receive_file(&app, &caller, &query, request).await? {
        (false, import) => queued(app.queue_import(&caller, import, priority).await?),
        (true, _) => Err(Invalid("a dry run is no job; send it to /api/v1/imports".into()).into()),
    }
}

/// Queues a trial of a rule.
#[utoipa::path(post, path = "/api/v1/jobs/rule-trials", tag = "jobs", params(Urgency), request_body = NewTrial,
    responses((status = 202, body = JobRecord), (status = "default", body = Problem)))]
pub async fn queue_trial(
    Call(app, caller): Call,
    Query(own): Query<Urgency>,
    Body(trial): Body<NewTrial>,
) -> Queued {
    queued(app.queue_trial(&caller, trial, own.priority).await?)
}

/// The caller's jobs of the last week. An administrator sees everyone's.
#[utoipa::path(get, path = "/api/v1/jobs", tag = "jobs", params(Older),
    responses((status = 200, body = JobList), (status = "default", body = Problem)))]
pub async fn jobs(Call(app, caller): Call, Query(older): Query<Older>) -> Reply<JobList> {
    Ok(Json(JobList { jobs: app.jobs(&caller, older.before).await? }))
}

/// One job, with its progress and its place in the queue.
#[utoipa::path(get, path = "/api/v1/jobs/{id}", tag = "jobs", params(("id" = i64, Path)),
    responses((status = 200, body = JobRecord), (status = "default", body = Problem)))]
pub async fn job(Call(app, caller): Call, Path(id): Path<i64>) -> Reply<JobRecord> {
    Ok(Json(app.job(&caller, id).await?))
}

/// Cancels a job. One that has ended is forgotten, with its file.
#[utoipa::path(delete, path = "/api/v1/jobs/{id}", tag = "jobs", params(("id" = i64, Path)),
    responses((status = 204, description = "Done"), (status = "default", body = Problem)))]
pub async fn cancel_job(
    Call(app, caller): Call,
    Path(id): Path<i64>,
) -> Result<StatusCode, ApiError> {
    app.cancel_job(&caller, id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// An export's file, or what came of another job.
#[utoipa::path(get, path = "/api/v1/jobs/{id}/result", tag = "jobs", params(("id" = i64, Path)), responses(
    (status = 200, content((Outcome = "application/json"), (String = "text/csv"), (String = "application/vnd.apache.parquet"),
        (String = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"))),
    (status = "default", body = Problem)))]
pub async fn job_result(
    Call(app, caller): Call,
    Path(id): Path<i64>,
) -> Result<Response, ApiError> {
    let outcome = match app.job_result(&caller, id).await? {
        JobResult::File(format) => {
            return downloads::respond_with_table(app.job_file(&caller, id).await?, format).await;
        }
        JobResult::Import(report) => Outcome::Import(report),
        JobResult::Study(finding) => Outcome::Study(finding),
        JobResult::Forecasts(all) => Outcome::Forecasts(all),
        JobResult::RuleTrial(trial) => Outcome::RuleTrial(trial),
        JobResult::Report(report, revision) => Outcome::Report { report, revision },
    };
    Ok(Json(outcome).into_response())
}

/// The pools, the seats and the timeouts.
#[utoipa::path(get, path = "/api/v1/scheduler", tag = "jobs",
    responses((status = 200, body = Policy), (status = "default", body = Problem)))]
pub async fn scheduler(Call(app, caller): Call) -> Reply<Policy> {
    Ok(Json(app.scheduling(&caller)?))
}

/// Replaces them, for the jobs that are running too. What is left out gets its default.
#[utoipa::path(put, path = "/api/v1/scheduler", tag = "jobs", request_body = Policy,
    responses((status = 200, body = Policy), (status = "default", body = Problem)))]
pub async fn save_scheduler(Call(app, caller): Call, Body(policy): Body<Policy>) -> Reply<Policy> {
    Ok(Json(app.save_scheduling(&caller, |own| own.clone_from(&policy)).await?))
}

/// Sets the pool of one person or token.
#[utoipa::path(put, path = "/api/v1/scheduler/pools/{name}", tag = "jobs", params(("name" = String, Path)), request_body = Pool,
    responses((status = 200, body = Policy), (status = "default", body = Problem)))]
pub async fn save_pool(
    Call(app, caller): Call,
    Path(name): Path<String>,
    Body(pool): Body<Pool>,
) -> Reply<Policy> {
    Ok(Json(
        app.save_scheduling(&caller, |own| _ = own.pools.insert(name.trim().into(), pool)).await?,
    ))
}

/// Makes it like the others again.
#[utoipa::path(delete, path = "/api/v1/scheduler/pools/{name}", tag = "jobs", params(("name" = String, Path)),
    responses((status = 200, body = Policy), (status = "default", body = Problem)))]
pub async fn remove_pool(Call(app, caller): Call, Path(name): Path<String>) -> Reply<Policy> {
    Ok(Json(app.save_scheduling(&caller, |own| _ = own.pools.remove(&name)).await?))
}

/// The seats that each pool held and was due, over the last week at most.
#[utoipa::path(get, path = "/api/v1/scheduler/shares", tag = "jobs", params(Lately),
    responses((status = 200, body = ShareList), (status = "default", body = Problem)))]
pub async fn shares(Call(app, caller): Call, Query(own): Query<Lately>) -> Reply<ShareList> {
    let period = parameters::recent_period(own.from.as_deref(), own.to.as_deref(), HOUR)?;
    Ok(Json(ShareList { pools: app.pool_shares(&caller, period).await?, seats: app.job_seats() }))
}
