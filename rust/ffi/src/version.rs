//! Which release a host has linked.

use libc::c_char;

/// The library's version, such as "0.2.0", in static memory. Compile against the header of the same release.
#[unsafe(no_mangle)]
pub extern "C" fn psk_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
