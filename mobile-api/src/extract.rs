//! Extractors whose failures are the API's own errors.

use app::{App, Caller};
use axum::{
    Json,
    extract::{FromRequest, FromRequestParts, Request},
    http::request::Parts,
};
use model::Invalid;
use serde::de::DeserializeOwned;

use crate::ApiError;

pub type Reply<T> = Result<Json<T>, ApiError>;

/// The platform, and the caller that the guard has found.
pub struct Call(pub App, pub Caller);

pub struct Body<T>(pub T);

pub struct Path<T>(pub T);

/// A name may repeat, for a list.
pub struct Query<T>(pub T);

impl FromRequestParts<App> for Call {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, ApiError> {
        let caller = parts.extensions.remove().ok_or(app::Error::Unauthenticated("sign in"))?;
        Ok(Self(app.clone(), caller))
    }
}

impl<T: DeserializeOwned> FromRequest<App> for Body<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, app: &App) -> Result<Self, ApiError> {
        Ok(Self(Json::from_request(request, app).await?.0))
    }
}

impl<T: DeserializeOwned + Send> FromRequestParts<App> for Path<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, ApiError> {
        Ok(Self(axum::extract::Path::from_request_parts(parts, app).await?.0))
    }
}

impl<T: DeserializeOwned> FromRequestParts<App> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &App) -> Result<Self, ApiError> {
        let read = serde_html_form::from_str(parts.uri.query().unwrap_or_default());
        Ok(Self(read.map_err(|cause| Invalid(format!("the parameters: {cause}")))?))
    }
}
