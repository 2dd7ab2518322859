//! The inner sketches of a KHyperLogLog. Most hold one value, and take four bytes.

use crate::hll::Form;
use crate::hll::entry::{self, Entry};
use crate::{Hll, HllView, MergeRules, Precision};

/// An inner sketch: either its only sparse entry, or a place in the pool, marked by an impossible run.
#[derive(Clone, Copy, Debug)]
pub struct Slot(Entry);

const POOLED: u32 = 63;

impl Slot {
    #[inline]
    fn pool_index(self) -> Option<usize> {
        (entry::run(self.0) == POOLED).then_some(entry::prefix(self.0) as usize)
    }
}

/// The inner sketches that outgrew their slot. All have one precision, which the owner passes in.
#[derive(Clone, Debug, Default)]
pub struct Pool {
    sketches: Vec<Hll>,
    free: Vec<u32>,
}

impl Pool {
    #[inline]
    pub fn view<'a>(&'a self, slot: &'a Slot, precision: Precision) -> HllView<'a> {
        match slot.pool_index() {
            Some(index) => self.sketches[index].view().expect("a slot in use has a sketch"),
            None => HllView { precision, form: Form::Sparse(std::slice::from_ref(&slot.0)) },
        }
    }

    #[inline]
    pub fn adopt(&mut self, sketch: HllView<'_>) -> Slot {
        match sketch.form {
            Form::Sparse(&[only]) => Slot(only),
            _ => self.store(sketch.into()),
        }
    }

    fn store(&mut self, sketch: Hll) -> Slot {
        let index = self.free.pop().unwrap_or_else(|| {
            self.sketches.push(Hll::new());
            self.sketches.len() as u32 - 1
        });
        self.sketches[index as usize] = sketch;
        // The limit on K keeps the index within the prefix.
        Slot((index << (32 - entry::PREFIX_BITS) | POOLED).to_le_bytes())
    }

    #[inline(always)]
    pub fn merge(&mut self, slot: &mut Slot, other: HllView<'_>, rules: MergeRules) {
        let index = match (slot.pool_index(), other.form) {
            (Some(index), _) => index,
            (None, Form::Sparse(&[only])) if entry::prefix(only) == entry::prefix(slot.0) => {
                slot.0 = entry::max(slot.0, only);
                return;
            }
            (None, _) => {
                *slot = self.store(self.view(slot, other.precision).into());
                entry::prefix(slot.0) as usize
            }
        };
        self.sketches[index].merge_view(other, rules).expect("inner sketches have one precision");
    }

    /// Merges `from` into `slot`, and gives `from` up.
    pub fn join(&mut self, slot: &mut Slot, from: Slot, precision: Precision, rules: MergeRules) {
        let taken = self.release(from);
        let single = HllView { precision, form: Form::Sparse(std::slice::from_ref(&from.0)) };
        self.merge(slot, taken.view().unwrap_or(single), rules);
    }

    /// Frees the slot's place in the pool, if it has one, and returns what was there.
    #[inline]
    pub fn release(&mut self, slot: Slot) -> Hll {
        let Some(index) = slot.pool_index() else { return Hll::new() };
        self.free.push(index as u32);
        std::mem::take(&mut self.sketches[index])
    }
}
