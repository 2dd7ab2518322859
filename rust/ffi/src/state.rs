//! What the entry points of all kinds have in common. Each function has the header's contract for pointers.

use presto_sketches::kernel::Kernel;
use presto_sketches_functions::argument::Types;

use crate::batch::{Batch, for_each_run, psk_batch};
use crate::column::{Column, psk_column};
use crate::pointer::{exclusive, shared};
use crate::status::{Failure, Outcome};
use crate::types::Hashing;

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

/// Hashes a column. Rows with a state each go to `insert`, which `prefetch` gets ready for, and runs of rows that share
/// one go to `insert_all`.
#[inline(always)]
pub unsafe fn insert_batch<State>(
    batch: *const psk_batch,
    (values, hashing): (*const psk_column, Hashing),
    prefetch: impl Fn(&State, u64) + Copy,
    insert: impl Fn(&mut State, u64) + Copy,
    insert_all: impl Fn(&mut State, &[u64]) + Copy,
) -> Outcome {
    // SAFETY: the batch's states are of this kind, and the column has the batch's rows.
    let (mut batch, values) = unsafe {
        let batch = Batch::<State>::new(batch)?;
        let values = Column::new(values, batch.rows.end)?.hashed_as(hashing)?;
        (batch, values)
    };
    for_each_run(&values, batch.rows.clone(), |first, hashes| {
        if batch.only_state().is_none() {
            return Kernel::best().run(
                #[inline(always)]
                || batch.scatter(first, hashes, values.nulls, prefetch, insert, insert_all),
            );
        }
        let mut kept = hashes.len();
        if batch.has_filter() || values.nulls.is_some() {
            kept = 0;
            for index in 0..hashes.len() {
                hashes[kept] = hashes[index];
                kept += usize::from(batch.keeps(first + index) & !values.is_null(first + index));
            }
        }
        if let Some(state) = batch.only_state() {
            insert_all(state, &hashes[..kept]);
        }
    });
    Ok(())
}

/// Gives `insert` each row's state, its value and its weight, which is 1 if `weights` is null.
#[inline(always)]
pub unsafe fn insert_weighted<State>(
    batch: *const psk_batch,
    (values, types): (*const psk_column, Types),
    weights: *const psk_column,
    insert: impl Fn(&mut State, &Column<'_>, usize, f64) -> presto_sketches::Result<()>,
) -> Outcome {
    // SAFETY: the batch's states are of this kind, and the columns have the batch's rows.
    let (mut batch, values, weights) = unsafe {
        let batch = Batch::<State>::new(batch)?;
        let (values, rows) = (Column::new(values, batch.rows.end)?, batch.rows.end);
        (batch, values, (!weights.is_null()).then(|| Column::new(weights, rows)).transpose()?)
    };
    if !values.family().meets(types) || weights.as_ref().is_some_and(|it| !it.family().meets(Types::NUMBER)) {
        return Err(Failure::BadArgument("a digest takes no column of this type"));
    }
    for row in batch.rows.clone() {
        let weight = match &weights {
            _ if values.is_null(row) => continue,
            Some(weights) if weights.is_null(row) => continue,
            Some(weights) => weights.number(row).to_f64(),
            None => 1.0,
        };
        if let Some(state) = batch.state(row) {
            insert(state, &values, row, weight)?;
        }
    }
    Ok(())
}
