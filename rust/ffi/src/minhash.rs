//! Entry points that take a KHyperLogLog or a SetDigest, whichever the bytes are.

use presto_sketches::MinHashView;

use crate::pointer::{output, shared};
use crate::state;
use crate::status::{Outcome, guard, psk_error, psk_status};

/// Validated bytes of a KHyperLogLog or a SetDigest. It borrows them, and needs no freeing.
#[repr(C)]
pub struct psk_minhash_view {
    opaque: [u64; 24],
}

const _: () = assert!(size_of::<MinHashView<'_>>() <= size_of::<psk_minhash_view>());
const _: () = assert!(align_of::<MinHashView<'_>>() <= align_of::<psk_minhash_view>());

/// `view` must have been filled by `psk_minhash_parse`, from bytes that are still there.
unsafe fn open<'a>(view: *const psk_minhash_view) -> Outcome<&'a MinHashView<'a>> {
    // SAFETY: `psk_minhash_parse` stored this type there.
    unsafe { shared(view.cast()) }
}

/// Validates bytes of either kind. No bytes give an empty sketch, which goes with both.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn psk_minhash_parse(
    bytes: *const u8,
    length: usize,
    view: *mut psk_minhash_view,
    error: *mut psk_error,
) -> psk_status {
    // SAFETY: the header's contract. The assertions above show that the view fits.
    unsafe { guard(error, || state::parse(bytes, length, view.cast(), MinHashView::parse)) }
}

/// Presto's `intersection_cardinality`. Unequal kinds give `PSK_BAD_ARGUMENT`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn psk_minhash_intersection_cardinality(
    a: *const psk_minhash_view,
    b: *const psk_minhash_view,
    cardinality: *mut i64,
    error: *mut psk_error,
) -> psk_status {
    // SAFETY: the header's contract.
    unsafe { guard(error, || output(cardinality, open(a)?.intersection_cardinality(open(b)?)?)) }
}

/// Presto's `jaccard_index`. Unequal kinds give `PSK_BAD_ARGUMENT`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn psk_minhash_jaccard_index(
    a: *const psk_minhash_view,
    b: *const psk_minhash_view,
    index: *mut f64,
    error: *mut psk_error,
) -> psk_status {
    // SAFETY: the header's contract.
    unsafe { guard(error, || output(index, open(a)?.jaccard_index(open(b)?)?)) }
}
