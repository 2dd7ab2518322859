//! The crate's one error type.

use std::fmt;

/// The result of anything in this crate that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// Whose fault an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The bytes are not a sketch of the expected kind.
    Malformed,
    /// Both sketches are valid, but their precisions do not go together.
    PrecisionMismatch,
    /// A parameter is outside its range.
    BadArgument,
    /// The result would exceed a stated limit.
    TooLarge,
}

/// A cause in words and, for malformed bytes, the place.
///
/// Boxed, so that a `Result` costs the per-row paths no more than a pointer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    kind: ErrorKind,
    cause: String,
    offset: Option<usize>,
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, cause: impl fmt::Display) -> Self {
        Self(Box::new(Details { kind, cause: cause.to_string(), offset: None }))
    }

    #[cold]
    pub(crate) fn malformed(offset: usize, cause: impl fmt::Display) -> Self {
        let mut error = Self::new(ErrorKind::Malformed, cause);
        error.0.offset = Some(offset);
        error
    }

    /// Puts `context` before the cause, and counts the offset from `start` bytes earlier.
    #[cold]
    pub(crate) fn within(mut self, start: usize, context: impl fmt::Display) -> Self {
        self.0.cause = format!("{context}: {}", self.0.cause);
        self.0.offset = self.0.offset.map(|offset| start + offset);
        self
    }

    /// The class of the failure.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Where malformed input stops making sense, in bytes from its start.
    pub fn offset(&self) -> Option<usize> {
        self.0.offset
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.cause)?;
        self.0.offset.map_or(Ok(()), |offset| write!(f, " at offset {offset}"))
    }
}

impl std::error::Error for Error {}
