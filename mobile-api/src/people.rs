//! People, and signing in.

use app::{App, Caller, Permission, Person, PersonChange, Role};
use axum::{Json, extract::State, http::StatusCode};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    ApiError,
    admin::Secret,
    error::Problem,
    extract::{Body, Call, Path, Reply},
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewPerson {
    name: String,
    role: Role,
    password: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SignIn {
    name: String,
    password: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewPassword {
    old: String,
    new: String,
}

#[derive(Serialize, ToSchema)]
pub struct PersonList {
    people: Vec<Person>,
}

#[derive(Serialize, ToSchema)]
pub struct Me {
    name: String,
    role: Role,
    actions: Vec<Permission>,
    /// Null for the whole site.
    stations: Option<Vec<String>>,
}

impl Me {
    pub fn of(caller: &Caller) -> Self {
        let actions =
            caller.role.permissions().iter().copied().filter(|&own| caller.may(own)).collect();
        let stations =
            caller.scope.stations.as_ref().map(|own| own.iter().map(ToString::to_string).collect());
        Self { name: caller.name.to_string(), role: caller.role, actions, stations }
    }
}

/// Gives a token that lasts 30 days. After five wrong passwords for a name, each further try must wait.
#[utoipa::path(post, path = "/api/v1/sign-in", tag = "access", request_body = SignIn, security(()),
    responses((status = 200, body = Secret), (status = "default", body = Problem)))]
pub async fn sign_in(State(app): State<App>, Body(own): Body<SignIn>) -> Reply<Secret> {
    Ok(Json(Secret { token: app.sign_in(&own.name, own.password).await? }))
}

/// Ends the caller's sign-in.
#[utoipa::path(post, path = "/api/v1/sign-out", tag = "access",
    responses((status = 204, description = "Signed out"), (status = "default", body = Problem)))]
pub async fn sign_out(Call(app, caller): Call) -> Result<StatusCode, ApiError> {
    app.sign_out(&caller).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Who the caller is, and what they may do.
#[utoipa::path(get, path = "/api/v1/me", tag = "access",
    responses((status = 200, body = Me), (status = "default", body = Problem)))]
pub async fn me(Call(_app, caller): Call) -> Json<Me> {
    Json(Me::of(&caller))
}

/// Changes the caller's password, and signs them out everywhere.
#[utoipa::path(post, path = "/api/v1/me/password", tag = "access", request_body = NewPassword,
    responses((status = 204, description = "Changed"), (status = "default", body = Problem)))]
pub async fn change_password(
    Call(app, caller): Call,
    Body(own): Body<NewPassword>,
) -> Result<StatusCode, ApiError> {
    app.change_own_password(&caller, own.old, own.new).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Everyone who may sign in.
#[utoipa::path(get, path = "/api/v1/people", tag = "access",
    responses((status = 200, body = PersonList), (status = "default", body = Problem)))]
pub async fn people(Call(app, caller): Call) -> Reply<PersonList> {
    Ok(Json(PersonList { people: app.people(&caller).await? }))
}

/// Adds a person.
#[utoipa::path(post, path = "/api/v1/people", tag = "access", request_body = NewPerson,
    responses((status = 201, body = Person), (status = "default", body = Problem)))]
pub async fn add_person(
    Call(app, caller): Call,
    Body(new): Body<NewPerson>,
) -> Result<(StatusCode, Json<Person>), ApiError> {
    Ok((
        StatusCode::CREATED,
        Json(app.add_person(&caller, &new.name, new.role, new.password).await?),
    ))
}

/// Changes a person's role or password, and signs them out everywhere.
#[utoipa::path(patch, path = "/api/v1/people/{name}", tag = "access", params(("name" = String, Path)),
    request_body = PersonChange, responses((status = 204, description = "Changed"), (status = "default", body = Problem)))]
pub async fn change_person(
    Call(app, caller): Call,
    Path(name): Path<String>,
    Body(change): Body<PersonChange>,
) -> Result<StatusCode, ApiError> {
    app.change_person(&caller, &name, change).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Removes a person. What they did stays in the audit log.
#[utoipa::path(delete, path = "/api/v1/people/{name}", tag = "access", params(("name" = String, Path)),
    responses((status = 204, description = "Removed"), (status = "default", body = Problem)))]
pub async fn remove_person(
    Call(app, caller): Call,
    Path(name): Path<String>,
) -> Result<StatusCode, ApiError> {
    app.remove_person(&caller, &name).await?;
    Ok(StatusCode::NO_CONTENT)
}
