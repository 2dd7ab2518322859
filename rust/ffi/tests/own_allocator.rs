//! A Rust program that has its own global allocator can embed the C ABI, without the default features.

use std::alloc::System;
use std::ffi::CStr;
use std::ptr::null_mut;

use presto_sketches_ffi::buffer::{psk_buffer, psk_buffer_free};
use presto_sketches_ffi::functions::psk_function_syntax;
use presto_sketches_ffi::status::psk_status;
use presto_sketches_ffi::version::psk_version;

#[global_allocator]
static OWN: System = System;

#[test]
#[allow(unsafe_code, reason = "it calls the C ABI")]
fn links_and_allocates() {
    let mut out = psk_buffer::default();
    // SAFETY: the buffer is read while it is filled, and the version is a static string.
    unsafe {
        let status = psk_function_syntax(0, &mut out, null_mut());
        assert_eq!(status, psk_status::PSK_OK);
        assert_eq!(std::slice::from_raw_parts(out.data, out.size), b"prestoHLL([max_standard_error])(x)");
        psk_buffer_free(&mut out);
        assert_eq!(CStr::from_ptr(psk_version()).to_str(), Ok(env!("CARGO_PKG_VERSION")));
    }
}
