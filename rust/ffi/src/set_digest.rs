//! SetDigest entry points.
//!
//! Every `unsafe` block here rests on the header's contract for the pointers that it is given.

use presto_sketches::{SetDigest, SetDigestView, SwitchPoint};

use crate::batch::psk_batch;
use crate::buffer::{fill, psk_buffer};
use crate::column::psk_column;
use crate::pointer::{exclusive, output, shared, slice};
use crate::state;
use crate::status::{Outcome, guard, psk_error, psk_status};
use crate::types::psk_hashing;

/// No SetDigest is longer.
pub const PSK_SET_DIGEST_MAX_BYTES: usize = 11_534_336;
const _: () = assert!(PSK_SET_DIGEST_MAX_BYTES == SetDigestView::MAX_BYTES);

/// A SetDigest state, in memory that the caller provides. It counts: a row or a digest that is added twice shows.
#[derive(Clone)]
pub struct psk_set_digest(SetDigest);

/// How a SetDigest is merged. All zeros give Presto's `merge_set_digest`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct psk_set_digest_options {
    /// Merges join partial builds, so the HyperLogLog turns dense where inserting does.
    pub building: bool,
}

impl psk_set_digest_options {
    fn switch_point(self) -> SwitchPoint {
        if self.building { SwitchPoint::Insert } else { SwitchPoint::Merge }
    }
}

/// Validated SetDigest bytes. It borrows them, and needs no freeing.
#[repr(C)]
pub struct psk_set_digest_view {
    opaque: [u64; 24],
}

const _: () = assert!(size_of::<SetDigestView<'_>>() <= size_of::<psk_set_digest_view>());
const _: () = assert!(align_of::<SetDigestView<'_>>() <= align_of::<psk_set_digest_view>());

/// `view` must have been filled by `psk_set_digest_parse`, from bytes that are still there.
unsafe fn open<'a>(view: *const psk_set_digest_view) -> Outcome<&'a SetDigestView<'a>> {
    // SAFETY: `psk_set_digest_parse` stored this type there.
    unsafe { shared(view.cast()) }
}

/// The bytes that a state takes.
#[unsafe(no_mangle)]
pub extern "C" fn psk_set_digest_size() -> usize {
    size_of::<psk_set_digest>()
}

/// The alignment that a state needs.
#[unsafe(no_mangle)]
pub extern "C" fn psk_set_digest_alignment() -> usize {
    align_of::<psk_set_digest>()
}

/// Makes a state with no sketch, in `psk_set_digest_size()` bytes at `state`. Allocates nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn psk_set_digest_create(
    state: *mut psk_set_digest,
    error: *mut psk_error,
) -> psk_status {
    // SAFETY: the header's contract.
    unsafe { guard(error, || output(state, psk_set_digest(SetDigest::new()))) }
}

/// Frees what a state holds, but not the caller's memory. Null is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn psk_set_digest_destroy(state: *mut psk_set_digest) {
    // SAFETY: the header's contract.
    unsafe { state::destroy(state) }
}

/// Validates Presto's bytes and merges them in. On failure the state is unchanged.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn psk_set_digest_add(
    state: *mut psk_set_digest,
    options: psk_set_digest_options,
    bytes: *const u8,
    length: usize,
    error: *mut psk_error,
) -> psk_status {
    // SAFETY: the header's contract.
    unsafe {
        guard(error, || Ok(exclusive(state)?.0.merge_bytes(slice(bytes, length)?, options.switch_point())?))
    }
}

/// `psk_set_digest_add` for each row of a string column.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn psk_set_digest_add_batch(
    batch: *const psk_batch,
    options: psk_set_digest_options,
    sketches: *const psk_column,
    error: *mut psk_error,
) -> psk_status {
    let add = |state: &mut psk_set_digest, bytes: &[u8]| state.0.merge_bytes(bytes, options.switch_point());
    // SAFETY: the header's contract.
    unsafe { guard(error, || state::add_batch(batch, sketches, add)) }
}

/// Hashes each row of a column as Presto's `make_set_digest` does, and inserts it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn psk_set_digest_insert_batch(
    batch: *const psk_batch,
    values: *const psk_column,
    error: *mut psk_error,
) -> psk_status {
    let insert = |state: &mut psk_set_digest, hash| state.0.insert(hash);
    let insert_all = |state: &mut psk_set_digest, hashes: &[u64]| state.0.insert_all(hashes);
    // SAFETY: the header's contract.
    unsafe {
        guard(error, || {
            state::insert_batch(
                batch,
                (values, psk_hashing::PSK_MAKE_SET_DIGEST),
                |_, _| {},
                insert,
                insert_all,
            )
        })
    }
}

/// Merges `other`, which may be `state` itself, into `state`. On failure the state is unchanged.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn psk_set_digest_merge(
    state: *mut psk_set_digest,
    options: psk_set_digest_options,
    other: *const psk_set_digest,
    error: *mut psk_error,
) -> psk_status {
    // SAFETY: the header's contract.
    unsafe {
        guard(error, || {
            state::merge(state, other, |state, other| state.0.merge(&other.0, options.switch_point()))
        })
    }
}

/// Writes a state as Presto's bytes. The state stays usable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn psk_set_digest_serialize(
    state: *const psk_set_digest,
    out: *mut psk_buffer,
    error: *mut psk_error,
) -> psk_status {
    // SAFETY: the header's contract.
    unsafe { guard(error, || fill(out, |out| shared(state).map(|state| state.0.write(out)))) }
}

/// Replaces a created state's value by Presto's bytes. On failure the state is unchanged.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn psk_set_digest_deserialize(
    state: *mut psk_set_digest,
    bytes: *const u8,
    length: usize,
    error: *mut psk_error,
) -> psk_status {
    // SAFETY: the header's contract.
    unsafe {
        guard(error, || {
            exclusive(state)?.0 = SetDigest::from_bytes(slice(bytes, length)?)?;
            Ok(())
        })
    }
}

/// Validates bytes once, for any number of the questions below. No bytes give an empty digest.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn psk_set_digest_parse(
    bytes: *const u8,
    length: usize,
    view: *mut psk_set_digest_view,
    error: *mut psk_error,
) -> psk_status {
    // SAFETY: the header's contract. The assertions above show that the view fits.
    unsafe { guard(error, || state::parse(bytes, length, view.cast(), SetDigestView::parse)) }
}

/// Presto's `cardinality`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn psk_set_digest_cardinality(
    view: *const psk_set_digest_view,
    cardinality: *mut i64,
    error: *mut psk_error,
) -> psk_status {
    // SAFETY: the header's contract.
    unsafe { guard(error, || output(cardinality, open(view)?.cardinality())) }
}

/// Presto's `intersection_cardinality`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn psk_set_digest_intersection_cardinality(
    a: *const psk_set_digest_view,
    b: *const psk_set_digest_view,
    cardinality: *mut i64,
    error: *mut psk_error,
) -> psk_status {
    // SAFETY: the header's contract.
    unsafe { guard(error, || output(cardinality, open(a)?.intersection_cardinality(open(b)?)?)) }
}

/// Presto's `jaccard_index`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn psk_set_digest_jaccard_index(
    a: *const psk_set_digest_view,
    b: *const psk_set_digest_view,
    index: *mut f64,
    error: *mut psk_error,
) -> psk_status {
    // SAFETY: the header's contract.
    unsafe { guard(error, || output(index, open(a)?.jaccard_index(open(b)?))) }
}

/// Presto's `hash_counts`, ascending. Each is 10 bytes of `out`, with no alignment: an `int64_t` hash, then an
/// `int16_t` count.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn psk_set_digest_hash_counts(
    view: *const psk_set_digest_view,
    out: *mut psk_buffer,
    error: *mut psk_error,
) -> psk_status {
    // SAFETY: the header's contract.
    unsafe {
        guard(error, || {
            fill(out, |out| {
                for (hash, count) in open(view)?.hash_counts() {
                    out.extend(hash.to_ne_bytes());
                    out.extend(count.to_ne_bytes());
                }
                Ok(())
            })
        })
    }
}
