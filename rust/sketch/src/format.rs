//! How each kind recognises and reads its bytes. Callers outside the crate get [`Sketch::parse`] alone.

use crate::{Result, Sketch, diagnose};

/// Keeps other crates from implementing [`Sketch`], so that it can gain methods.
pub trait Sealed {}

pub(crate) trait Format: Sketch {
    /// Whether bytes that are valid as no kind look like this one. Later kinds are asked first.
    fn resembles(bytes: &[u8]) -> bool;

    /// As [`Sketch::parse`], with the reader's bare error.
    fn read(bytes: &[u8]) -> Result<Self::View<'_>>;

    /// As [`read`](Self::read), with an error that says what else the bytes are, if that is known.
    #[inline(always)]
    fn read_or_explain(bytes: &[u8]) -> Result<Self::View<'_>> {
        Self::read(bytes).map_err(|error| diagnose::explain(error, bytes, Self::NAME))
    }
}
