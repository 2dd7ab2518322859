//! How failures and panics reach the caller.

use std::panic::{AssertUnwindSafe, catch_unwind};

use libc::c_char;
use presto_sketches::{Error, ErrorKind, Remedy};

use crate::remedy::psk_remedy;

/// The outcome of a call.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum psk_status {
    /// Success.
    PSK_OK = 0,
    /// The bytes are not a sketch of the expected kind.
    PSK_MALFORMED = 1,
    /// The sketches' parameters do not go together.
    PSK_PRECISION_MISMATCH = 2,
    /// An argument is outside its range.
    PSK_BAD_ARGUMENT = 3,
    /// The result would exceed a limit.
    PSK_TOO_LARGE = 4,
    /// A required pointer is null.
    PSK_NULL_POINTER = 5,
    /// The library panicked. A state passed to the call can still be destroyed, but its value is unspecified.
    PSK_PANIC = 6,
}

/// What went wrong.
#[repr(C)]
pub struct psk_error {
    /// The cause and, for malformed bytes, the offset: UTF-8, ending in a zero byte.
    pub message: [c_char; 512],
    /// The message names none of the host's functions, so the host can add a hint from this.
    pub remedy: psk_remedy,
}

pub(crate) enum Failure {
    Sketch(Error),
    BadArgument(&'static str),
    NullPointer,
}

pub(crate) type Outcome<T = ()> = Result<T, Failure>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Sketch(error)
    }
}

/// Runs the body of an exported function. `error` must be null or writable.
#[inline(always)]
pub(crate) unsafe fn guard(error: *mut psk_error, body: impl FnOnce() -> Outcome) -> psk_status {
    let (status, message, remedy) = match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => return psk_status::PSK_OK,
        Ok(Err(failure)) => describe(failure),
        Err(panic) => {
            let text =
                panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            (
                psk_status::PSK_PANIC,
                format!("panic in presto-sketches: {}", text.unwrap_or("no message")),
                None,
            )
        }
    };
    if !error.is_null() {
        // SAFETY: not null, so writable by the caller's promise.
        unsafe { error.write(to_c(&message, remedy)) };
    }
    status
}

#[cold]
fn describe(failure: Failure) -> (psk_status, String, Option<Remedy>) {
    match failure {
        Failure::NullPointer => (psk_status::PSK_NULL_POINTER, "a required pointer is null".to_owned(), None),
        Failure::BadArgument(cause) => (psk_status::PSK_BAD_ARGUMENT, cause.to_owned(), None),
        Failure::Sketch(error) => {
            let status = match error.kind() {
                ErrorKind::Malformed => psk_status::PSK_MALFORMED,
                ErrorKind::PrecisionMismatch => psk_status::PSK_PRECISION_MISMATCH,
                ErrorKind::TooLarge => psk_status::PSK_TOO_LARGE,
                _ => psk_status::PSK_BAD_ARGUMENT,
            };
            (status, error.to_string(), error.remedy())
        }
    }
}

#[cold]
fn to_c(text: &str, remedy: Option<Remedy>) -> psk_error {
    let mut message = [0; 512];
    // The last byte stays zero.
    let length = (0..message.len()).rfind(|&length| text.is_char_boundary(length)).unwrap_or(0);
    message.iter_mut().zip(&text.as_bytes()[..length]).for_each(|(to, &from)| *to = from as c_char);
    psk_error { message, remedy: remedy.into() }
}

/// Panics on purpose, and so returns `PSK_PANIC`. Linking with the wrong unwinder turns every panic into a
/// crash; a host's tests call this to prove that it has not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn psk_test_panic(error: *mut psk_error) -> psk_status {
    // SAFETY: the header's contract for `error`.
    unsafe { guard(error, || panic!("requested by psk_test_panic")) }
}
