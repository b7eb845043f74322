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
    #[error("too many wrong passwords for this name; try again in {seconds} s")]
    Throttled { seconds: i64 },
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
        ingest::Error::from(error).into()
    }
}

impl From<ingest::Error> for Error {
    fn from(error: ingest::Error) -> Self {
        match error {
            ingest::Error::Moving(cause) | ingest::Error::Unavailable(cause) => {
                Self::Unavailable(cause)
            }
            ingest::Error::Busy(cause) => Self::Busy(cause),
            ingest::Error::Invalid(cause) => Self::Invalid(cause),
            ingest::Error::Internal(cause) => Self::Internal(cause),
        }
    }
}
