//! `prestoHLLUnion`, in bounded memory.
//!
//! ClickHouse can only collect bytes, which is fast, or merge states of its own, which takes no more memory
//! as rows come. So a query collects its first sketches, and [`spread`]s the later ones for ClickHouse to merge. At
//! the end [`union`] joins the two parts. parts.sql has the other side.

use anyhow::{Result, ensure};
use presto_sketches::{Hll, MergeRules, Precision, Sketch};

use super::chosen_precision;
use crate::protocol::Call;
use crate::state::{self, Layout, StateType};

/// Entries do not depend on the precision, so two states serve all: a small one for the usual, and one for the rest.
const ENTRY_PRECISIONS: [Precision; 2] = [Precision::DEFAULT, Precision::MAX];
/// In a set of precisions, an empty sketch's bit is this much higher.
const EMPTY_SHIFT: u8 = 32;
/// Registers travel as an array of dense states of this K, the slabs. They are far faster to merge than plain arrays.
const SLAB_BITS: u8 = 12;
const SLAB_REGISTERS: usize = 1 << SLAB_BITS;
/// What a register has above this goes into further slabs. Both parts merge by their maximum.
const SLAB_TOP: u8 = 65 - SLAB_BITS;

fn entry_state(precision: Precision) -> usize {
    usize::from(precision > ENTRY_PRECISIONS[0])
}

fn rules(call: &Call<'_>) -> Result<MergeRules> {
    Ok(MergeRules { fold_to: chosen_precision(&call.parameters)?, ..MergeRules::UNION })
}

/// The union of the call's sketches.
fn unite(call: &mut Call<'_>, rules: MergeRules) -> Result<Hll> {
    let mut union = Hll::new();
    while let Some(bytes) = call.next_sketch()? {
        union.merge_bytes(bytes, rules)?;
    }
    Ok(union)
}

/// One sketch as `u8 0, u64 set of its precision, slabs`, or `u8 1 or 2, u64 set, u64 values for that entry state`.
pub fn spread(call: &mut Call<'_>, out: &mut Vec<u8>) -> Result<()> {
    let sketch = unite(call, rules(call)?)?;
    let Some(view) = sketch.view() else { return Ok(()) };
    let index = entry_state(view.precision());
    out.push(if view.is_sparse() { 1 + index as u8 } else { 0 });
    out.extend((1u64 << (view.precision().bits() + EMPTY_SHIFT * u8::from(view.is_empty()))).to_le_bytes());
    let Some(hashes) = view.hashes() else { return write_slabs(view.registers().into_owned(), out) };
    let layout = Layout::roomy(ENTRY_PRECISIONS[index]);
    hashes.for_each(|hash| out.extend(state::value_of(layout.key(hash)).to_le_bytes()));
    Ok(())
}

/// The parameters are `max_standard_error`, the number of sketches, and of the spread ones their set of precisions, their
/// merged slabs and the two entry states. The sketches are the collected ones.
pub fn union(call: &mut Call<'_>, out: &mut Vec<u8>) -> Result<()> {
    join(call).map(|union| union.write(out))
}

/// As [`union`], but gives a state.
pub fn union_state(call: &mut Call<'_>, out: &mut Vec<u8>) -> Result<()> {
    let layout = Layout::stored(chosen_precision(&call.parameters)?.unwrap_or(Precision::DEFAULT));
    let (union, is_wrapped) = (join(call)?, call.knows_null());
    if let Some(view) = union.view().filter(|view| !view.is_empty()) {
        ensure!(
            view.precision() == layout.precision(),
            "on this server a state's type fixes its precision, so for sketches of {} write \
             prestoHLLUnionStateWith(sketch, {})",
            view.precision(),
            view.precision().max_standard_error()
        );
    }
    // A stored view's bare state has no room for a sketch of nothing.
    let sketch = union.view().filter(|view| is_wrapped || !view.is_empty());
    StateType { is_wrapped, ..layout.state_type() }.write(sketch, out)
}

fn join(call: &mut Call<'_>) -> Result<Hll> {
    let rules = rules(call)?;
    let mut union = unite(call, rules)?;
    let spread = gather(call)?;
    // A lone sketch meets no switch point, and any two do.
    for _ in 0..call.parameters.parsed::<u64>(1)?.unwrap_or(0).min(2) {
        union.merge(&spread, rules)?;
    }
    Ok(union)
}

/// The spread sketches, as one that has met no switch point.
fn gather(call: &Call<'_>) -> Result<Hll> {
    let seen: u64 = call.parameters.parsed(2)?.unwrap_or(0);
    let precisions = |shift: u8| {
        (0..EMPTY_SHIFT).filter(move |bits| seen >> (bits + shift) & 1 == 1).filter_map(Precision::new)
    };
    // A stand-in for each precision lets the crate's own rules settle the result's, or name the mismatch.
    let mut settled = Hll::new();
    for stand_in in
        precisions(0).map(|it| Hll::from_hashes(it, [0])).chain(precisions(EMPTY_SHIFT).map(Hll::empty))
    {
        settled.merge(&stand_in, MergeRules::UNION)?;
    }
    let Some(precision) = settled.view().map(|view| view.precision()) else { return Ok(settled) };

    let index = entry_state(precision);
    let entries = Layout::roomy(ENTRY_PRECISIONS[index]).read(call.parameters.get(4 + index))?;
    let folding = MergeRules { fold_to: Some(precision), ..MergeRules::UNION };
    let mut gathered = match entries.view().unwrap_or_default().hashes() {
        Some(hashes) => Hll::from_hashes(precision, hashes),
        None => {
            let mut folded = Hll::new();
            folded.merge(&entries, folding).map(|()| folded)?
        }
    };
    if !call.parameters.get(3).is_empty() {
        let registers = Hll::from_registers(read_slabs(call.parameters.get(3), precision)?)?;
        gathered.merge(&registers, folding)?;
    }
    Ok(gathered)
}

fn write_slabs(mut registers: Vec<u8>, out: &mut Vec<u8>) -> Result<()> {
    registers.resize(registers.len().max(SLAB_REGISTERS), 0);
    if registers.iter().copied().max() > Some(SLAB_TOP) {
        let excess = registers.iter().map(|register| register.saturating_sub(SLAB_TOP));
        registers = registers.iter().map(|&register| register.min(SLAB_TOP)).chain(excess).collect();
    }
    registers.chunks(SLAB_REGISTERS).try_for_each(|slab| state::write_dense(SLAB_BITS, 0, slab, out))
}

fn read_slabs(slabs: &[u8], precision: Precision) -> Result<Vec<u8>> {
    let read = |slab| state::read_dense(SLAB_BITS, 0..SLAB_REGISTERS, slab);
    let values = slabs.chunks(state::dense_bytes(SLAB_BITS)).map(read).collect::<Result<Vec<_>>>()?.concat();
    let padded = precision.buckets().max(SLAB_REGISTERS);
    ensure!(values.len() == padded || values.len() == 2 * padded, "the slabs do not fit {precision}");
    let excess = values[padded..].iter().chain(std::iter::repeat(&0));
    Ok(values[..precision.buckets()].iter().zip(excess).map(|(low, high)| low + high).collect())
}
