use app::{App, Caller, Permission, WriteReport};
use axum::{
    Extension, Json,
    extract::{Query, Request},
    http::StatusCode,
    response::{IntoResponse, Response},
};
use model::uplink::Receipt;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{
    ApiError,
    body::Budget,
    error::Problem,
    extract::{Call, Reply},
};

/// InfluxDB's other parameters (`db`, `org`, `bucket`...) are accepted and ignored.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct WriteParameters {
    /// The unit of the times: `ns` (the default), `us`, `ms`, `s`, `m` or `h`.
    precision: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct PartialWrite {
    message: String,
    /// The same text, where InfluxDB 1 clients look for it.
    error: String,
    #[serde(flatten)]
    report: WriteReport,
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it only describes the replies")]
enum BadWrite {
    Lines(PartialWrite),
    Request(RequestProblem),
}

/// Nothing was stored.
#[derive(Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct RequestProblem {
    message: String,
}

#[derive(utoipa::IntoResponses)]
#[expect(dead_code, reason = "it only describes the replies")]
enum WriteReplies {
    /// Everything is on disk and visible to queries.
    #[response(status = 204)]
    Stored,
    /// Some lines are bad or past a limit. The good ones are stored.
    #[response(status = 400)]
    BadLines(BadWrite),
    /// The token is missing or wrong.
    #[response(status = 401)]
    Unknown(Problem),
    /// It may not write.
    #[response(status = 403)]
    Forbidden(Problem),
    /// The body is too large.
    #[response(status = 413)]
    TooLarge(Problem),
    /// Overloaded: send it again later.
    #[response(status = 429)]
    Busy(Problem),
    /// Storage is failing: send it again later.
    #[response(status = 503)]
    Unavailable(Problem),
}

async fn write(
    app: App,
    caller: Caller,
    budget: Budget,
    request: Request,
    bad_lines: StatusCode,
) -> Result<Response, ApiError> {
    let parameters = Query::<WriteParameters>::try_from_uri(request.uri());
    let body = budget.receive(request, caller.require_somewhere(Permission::Write)).await?;
    let precision = parameters?.0.precision.unwrap_or_default().parse()?;
    let report = app.write_lines(&caller, body.bytes.clone(), precision).await?;
    if report.bad_line_count == 0 {
        return Ok(StatusCode::NO_CONTENT.into_response());
    }
    let listed =
        report.bad_lines.iter().take(5).map(|bad| format!("line {}: {}", bad.line, bad.cause));
    // Telegraf looks for "partial write" to know that sending it again is of no use.
    let message = format!(
        "partial write: {} bad line(s), and the rest is stored. {}",
        report.bad_line_count,
        listed.collect::<Vec<_>>().join(". ")
    );
    let status = if report.passed_a_limit { StatusCode::BAD_REQUEST } else { bad_lines };
    Ok((status, Json(PartialWrite { error: message.clone(), message, report })).into_response())
}

/// Writes line protocol, as InfluxDB 1 does.
#[utoipa::path(post, path = "/write", tag = "write", params(WriteParameters),
    request_body(content = String, content_type = "text/plain"), responses(WriteReplies))]
pub async fn write_v1(
    Call(app, caller): Call,
    Extension(budget): Extension<Budget>,
    request: Request,
) -> Result<Response, ApiError> {
    write(app, caller, budget, request, StatusCode::BAD_REQUEST).await
}

/// Writes line protocol, as InfluxDB 2 does.
#[utoipa::path(post, path = "/api/v2/write", tag = "write", params(WriteParameters),
    request_body(content = String, content_type = "text/plain"),
    responses(WriteReplies,
        (status = 422, description = "Some lines are bad. The good ones are stored", body = PartialWrite)))]
pub async fn write_v2(
    Call(app, caller): Call,
    Extension(budget): Extension<Budget>,
    request: Request,
) -> Result<Response, ApiError> {
    write(app, caller, budget, request, StatusCode::UNPROCESSABLE_ENTITY).await
}

/// Lets an InfluxDB client check its address and token.
#[utoipa::path(get, path = "/ping", tag = "write", responses((status = 204, description = "The token works"), (status = "default", body = Problem)))]
pub async fn ping() -> impl IntoResponse {
    (StatusCode::NO_CONTENT, [("x-influxdb-version", "airshed")])
}

/// Takes a gateway's batch, and gives an outcome for each station.
#[utoipa::path(post, path = "/api/v1/uplink", tag = "write",
    request_body(content_type = "application/octet-stream"),
    responses((status = 200, description = "Stored, apart from the stations listed as `refused` or `try_later`", body = Object),
        (status = "default", body = Problem)))]
pub async fn uplink(
    Call(app, caller): Call,
    Extension(budget): Extension<Budget>,
    request: Request,
) -> Reply<Receipt> {
    let body = budget.receive(request, caller.require_somewhere(Permission::Write)).await?;
    Ok(Json(app.write_encoded(&caller, body.bytes.clone()).await?))
}
