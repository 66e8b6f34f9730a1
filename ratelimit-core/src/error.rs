use std::fmt;

/// A fault in setting up or managing a limiter. A refused call is a [`RateLimited`](crate::RateLimited).
///
/// Its text names the place and the cause. `Debug` shows the same text, so it reads well when
/// `main` returns it.
#[derive(Clone, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// What kind of fault an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A policy, a rule name or a setting is not valid.
    Invalid,
    /// A rule has no policy, or two attributes give it different ones.
    Misconfigured,
    /// The process already has a default limiter.
    AlreadyInstalled,
    /// A source of policies could not be read.
    Source,
    /// The store could not be reached, or has no room for the key.
    Store,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    /// What kind of fault this is.
    pub const fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
