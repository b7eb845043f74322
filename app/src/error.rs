pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Each text names the cause and, where there is one, the remedy.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Unauthenticated(&'static str),
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    TooLarge(String),
    /// Too much is being asked at once. Worth trying again.
    #[error("{0}")]
    Busy(String),
    /// Storage is failing. Worth trying again.
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    Internal(String),
}

impl From<model::Invalid> for Error {
    fn from(invalid: model::Invalid) -> Self {
        Self::Invalid(invalid.0)
    }
}

impl From<storage::Error> for Error {
    fn from(error: storage::Error) -> Self {
        match error {
            storage::Error::Damaged(_) => Self::Internal(error.to_string()),
            _ => Self::Unavailable(error.to_string()),
        }
    }
}

impl From<ingest::Error> for Error {
    fn from(error: ingest::Error) -> Self {
        match error {
            ingest::Error::Overloaded => Self::Busy(error.to_string()),
            ingest::Error::Failed(_) => Self::Unavailable(error.to_string()),
        }
    }
}

impl From<query::Error> for Error {
    fn from(error: query::Error) -> Self {
        match error {
            query::Error::Storage(error) => error.into(),
            query::Error::BucketTooLarge(_) => Self::Invalid(error.to_string()),
        }
    }
}
