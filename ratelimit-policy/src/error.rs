use std::fmt;

/// Why a policy, a duration or a rule name was rejected, with the fix where there is one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseError(String);

impl ParseError {
    pub(crate) fn new(cause: impl Into<String>) -> Self {
        Self(cause.into())
    }
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for ParseError {}

/// Returns a [`ParseError`] with a formatted cause.
macro_rules! reject {
    ($($cause:tt)*) => {
        return Err($crate::ParseError::new(format!($($cause)*)))
    };
}
pub(crate) use reject;
