//! From C pointers to Rust references. Each function needs its pointer to be null or valid.

use crate::status::{Failure, Outcome};

#[inline(always)]
pub unsafe fn shared<'a, T>(pointer: *const T) -> Outcome<&'a T> {
    // SAFETY: null or valid, by the caller's promise.
    unsafe { pointer.as_ref() }.ok_or(Failure::NullPointer)
}

#[inline(always)]
pub unsafe fn exclusive<'a, T>(pointer: *mut T) -> Outcome<&'a mut T> {
    // SAFETY: null or valid and not in use elsewhere, by the caller's promise.
    unsafe { pointer.as_mut() }.ok_or(Failure::NullPointer)
}

/// Stores to memory that may be uninitialised.
#[inline(always)]
pub unsafe fn output<T>(pointer: *mut T, value: T) -> Outcome {
    if pointer.is_null() {
        return Err(Failure::NullPointer);
    }
    // SAFETY: not null, so writable by the caller's promise.
    unsafe { pointer.write(value) };
    Ok(())
}

#[inline(always)]
pub unsafe fn optional_slice<'a, T>(pointer: *const T, length: usize) -> Option<&'a [T]> {
    // SAFETY: not null, so it has `length` items by the caller's promise.
    (!pointer.is_null()).then(|| unsafe { std::slice::from_raw_parts(pointer, length) })
}

#[inline(always)]
pub unsafe fn slice<'a, T>(pointer: *const T, length: usize) -> Outcome<&'a [T]> {
    // SAFETY: the caller's promise, passed on.
    unsafe { optional_slice(pointer, length) }.or((length == 0).then_some(&[])).ok_or(Failure::NullPointer)
}
