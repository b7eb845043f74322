//! The one place where errors become statuses.

use app::Error;
use axum::{
    Json,
    extract::rejection::{JsonRejection, PathRejection, QueryRejection},
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Debug, Serialize, ToSchema)]
pub struct Problem {
    /// The cause, and the remedy.
    message: String,
}

impl Problem {
    pub fn new(message: String) -> Self {
        Self { message }
    }
}

#[derive(Debug)]
pub struct ApiError(pub Error);

pub fn status_of(error: &Error) -> StatusCode {
    match error {
        Error::Unauthenticated(_) => StatusCode::UNAUTHORIZED,
        Error::Forbidden(_) => StatusCode::FORBIDDEN,
        Error::Invalid(_) => StatusCode::BAD_REQUEST,
        Error::NotFound(_) => StatusCode::NOT_FOUND,
        Error::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
        Error::Busy(_) | Error::Throttled { .. } => StatusCode::TOO_MANY_REQUESTS,
        Error::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
        Error::Internal(cause) => {
            tracing::error!("a request failed: {cause}");
            StatusCode::INTERNAL_SERVER_ERROR
        }
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let mut response =
            (status_of(&self.0), Json(Problem::new(self.0.to_string()))).into_response();
        let (name, value) = match self.0 {
            Error::Busy(_) | Error::Unavailable(_) => (header::RETRY_AFTER, 1.into()),
            Error::Throttled { seconds } => (header::RETRY_AFTER, seconds.into()),
            Error::Unauthenticated(_) => {
                (header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))
            }
            _ => return response,
        };
        response.headers_mut().insert(name, value);
        response
    }
}

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<model::Invalid> for ApiError {
    fn from(invalid: model::Invalid) -> Self {
        Self(invalid.into())
    }
}

impl From<JsonRejection> for ApiError {
    fn from(rejection: JsonRejection) -> Self {
        Self(match rejection.status() {
            StatusCode::PAYLOAD_TOO_LARGE => Error::TooLarge(rejection.body_text()),
            _ => {
                Error::Invalid(rejection.body_text().replace(
                    "Failed to deserialize the JSON body into the target type",
                    "the body",
                ))
            }
        })
    }
}

impl From<PathRejection> for ApiError {
    fn from(rejection: PathRejection) -> Self {
        Self(Error::Invalid(rejection.body_text()))
    }
}

impl From<QueryRejection> for ApiError {
    fn from(rejection: QueryRejection) -> Self {
        Self(Error::Invalid(rejection.body_text()))
    }
}
