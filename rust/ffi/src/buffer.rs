//! Output whose size only the library knows.

use std::mem::ManuallyDrop;

use crate::pointer::exclusive;
use crate::status::Outcome;

/// Bytes owned by the library. Start from all zeros, reuse across calls, and end with `psk_buffer_free`.
/// Each call replaces the contents, and a failed one may empty it.
#[repr(C)]
#[derive(Default)]
pub struct psk_buffer {
    /// The bytes.
    pub data: *mut u8,
    /// How many there are.
    pub size: usize,
    /// For the library alone.
    pub capacity: usize,
}

/// Leaves the buffer zeroed, so that a panic cannot leave it dangling.
#[inline]
unsafe fn take(buffer: &mut psk_buffer) -> Vec<u8> {
    let psk_buffer { data, capacity, .. } = std::mem::take(buffer);
    // SAFETY: a buffer that is not zeroed holds the parts of a vector, put there by `fill`.
    if data.is_null() { Vec::new() } else { unsafe { Vec::from_raw_parts(data, 0, capacity) } }
}

#[inline]
pub(crate) unsafe fn fill(buffer: *mut psk_buffer, write: impl FnOnce(&mut Vec<u8>) -> Outcome) -> Outcome {
    // SAFETY: the header's contract for the pointer.
    let buffer = unsafe { exclusive(buffer)? };
    // SAFETY: the contract of `psk_buffer`.
    let mut bytes = unsafe { take(buffer) };
    write(&mut bytes)?;
    let mut bytes = ManuallyDrop::new(bytes);
    // Otherwise one wide load copies the pointer and the size, and stalls until the size just stored has landed.
    let size = std::hint::black_box(bytes.len());
    *buffer = psk_buffer { data: bytes.as_mut_ptr(), size, capacity: bytes.capacity() };
    Ok(())
}

/// Frees the bytes and zeroes the buffer. Null is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn psk_buffer_free(buffer: *mut psk_buffer) {
    // SAFETY: the header's contract for the pointer, and that of `psk_buffer`.
    drop(unsafe { exclusive(buffer).map(|buffer| take(buffer)) });
}
