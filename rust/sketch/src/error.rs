//! The crate's one error type.

use std::fmt;

use crate::Precision;

/// The result of anything in this crate that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// Whose fault an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The bytes are not a sketch of the expected kind.
    Malformed,
    /// Both sketches are valid, but their parameters do not go together.
    PrecisionMismatch,
    /// A parameter is outside its range.
    BadArgument,
    /// The result would exceed a stated limit.
    TooLarge,
}

/// What would mend the input. A message names no host's functions, so a host adds its own spelling of this.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Remedy {
    /// Fold the HyperLogLogs down to this precision.
    Fold(Precision),
    /// Decode the bytes from hex.
    DecodeHex,
    /// Decode the bytes from base64.
    DecodeBase64,
    /// Convert the t-digests to one engine's layout.
    Convert,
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
    remedy: Option<Remedy>,
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, cause: impl fmt::Display) -> Self {
        Self(Box::new(Details { kind, cause: cause.to_string(), offset: None, remedy: None }))
    }

    /// For a value that is outside its range.
    #[cold]
    #[doc(hidden)]
    pub fn bad_argument(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::BadArgument, cause)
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

    #[cold]
    pub(crate) fn with_remedy(mut self, remedy: Option<Remedy>) -> Self {
        self.0.remedy = remedy;
        self
    }

    /// What would mend the input, where that is known.
    pub fn remedy(&self) -> Option<Remedy> {
        self.0.remedy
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
