//! Alarm rules.

use alarms::Rule;
use app::{NewTrial, RuleRecord, Trial};
use axum::{Json, http::StatusCode};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    ApiError,
    error::Problem,
    extract::{Body, Call, Path, Reply},
};

#[derive(Serialize, ToSchema)]
pub struct RuleList {
    rules: Vec<RuleRecord>,
}

/// Every rule, in the order of their ids.
#[utoipa::path(get, path = "/api/v1/rules", tag = "alarms",
    responses((status = 200, body = RuleList), (status = "default", body = Problem)))]
pub async fn rules(Call(app, caller): Call) -> Reply<RuleList> {
    Ok(Json(RuleList { rules: app.rules(&caller)? }))
}

/// One rule.
#[utoipa::path(get, path = "/api/v1/rules/{id}", tag = "alarms", params(("id" = String, Path)),
    responses((status = 200, body = RuleRecord), (status = "default", body = Problem)))]
pub async fn rule(Call(app, caller): Call, Path(id): Path<String>) -> Reply<RuleRecord> {
    Ok(Json(app.rule(&caller, &id)?))
}

/// Creates a rule, or replaces it.
#[utoipa::path(put, path = "/api/v1/rules/{id}", tag = "alarms", params(("id" = String, Path)),
    request_body = Rule, responses((status = 200, body = RuleRecord), (status = "default", body = Problem)))]
pub async fn save_rule(
    Call(app, caller): Call,
    Path(id): Path<String>,
    Body(rule): Body<Rule>,
) -> Reply<RuleRecord> {
    Ok(Json(app.save_rule(&caller, &id, rule).await?))
}

/// Removes a rule. Its alarms stay on record.
#[utoipa::path(delete, path = "/api/v1/rules/{id}", tag = "alarms", params(("id" = String, Path)),
    responses((status = 204, description = "Removed"), (status = "default", body = Problem)))]
pub async fn remove_rule(
    Call(app, caller): Call,
    Path(id): Path<String>,
) -> Result<StatusCode, ApiError> {
    app.remove_rule(&caller, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// How often, where and for how long a rule would have rung. It changes nothing.
#[utoipa::path(post, path = "/api/v1/rule-trials", tag = "alarms", request_body = NewTrial,
    responses((status = 200, body = Trial), (status = "default", body = Problem)))]
pub async fn try_rule(Call(app, caller): Call, Body(trial): Body<NewTrial>) -> Reply<Trial> {
    Ok(Json(app.try_rule(&caller, trial).await?))
}
