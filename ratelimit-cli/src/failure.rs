use std::process::ExitCode;

use ratelimit_core::{Error, ErrorKind, SourceError};

/// Why a command could not do its job.
pub struct Failure {
    pub code: ExitCode,
    pub message: String,
}

impl Failure {
    /// The input was read, and is wrong.
    pub fn invalid(message: String) -> Self {
        Self { code: ExitCode::from(1), message }
    }

    /// A file or a server could not be read.
    pub fn out_of_reach(message: String) -> Self {
        Self { code: ExitCode::from(3), message }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error.kind() {
            ErrorKind::Source | ErrorKind::Store => Self::out_of_reach(error.to_string()),
            _ => Self::invalid(error.to_string()),
        }
    }
}

impl From<SourceError> for Failure {
    fn from(error: SourceError) -> Self {
        error
            .downcast::<Error>()
            .map_or_else(|other| Self::out_of_reach(other.to_string()), |error| (*error).into())
    }
}
