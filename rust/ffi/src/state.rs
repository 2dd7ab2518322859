//! What the HLL and KHLL entry points have in common. Each function has the header's contract for pointers.

use crate::batch::{Batch, psk_batch};
use crate::column::{Column, psk_column};
use crate::pointer::{exclusive, shared};
use crate::status::Outcome;

pub unsafe fn destroy<State>(state: *mut State) {
    if !state.is_null() {
        // SAFETY: a live state, which the caller does not use again. Dropping only frees, so it cannot panic.
        unsafe { state.drop_in_place() };
    }
}

#[inline(always)]
pub unsafe fn merge<State: Clone>(
    state: *mut State,
    other: *const State,
    merge: impl FnOnce(&mut State, &State) -> presto_sketches::Result<()>,
) -> Outcome {
    // SAFETY: both are live states. If they are the same one, the copy ends the shared borrow first.
    unsafe {
        if std::ptr::eq(state, other) {
            let copy = shared(other)?.clone();
            return Ok(merge(exclusive(state)?, &copy)?);
        }
        Ok(merge(exclusive(state)?, shared(other)?)?)
    }
}

#[inline(always)]
pub unsafe fn add_batch<State>(
    batch: *const psk_batch,
    sketches: *const psk_column,
    add: impl Fn(&mut State, &[u8]) -> presto_sketches::Result<()>,
) -> Outcome {
    // SAFETY: the batch's states are of this kind, and the column has the batch's rows.
    let (mut batch, sketches) = unsafe {
        let batch = Batch::<State>::new(batch)?;
        let sketches = Column::new(sketches, batch.rows.end)?.of_sketches()?;
        (batch, sketches)
    };
    for row in batch.rows.clone() {
        if let Some(state) = batch.state(row) {
            add(state, sketches.sketch(row))?;
        }
    }
    Ok(())
}
