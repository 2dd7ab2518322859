//! The K smallest keys and their inner sketches, in flat sorted arrays.

use std::borrow::Cow;

use super::KhllShape;
use super::pool::{Pool, Slot};
use crate::{HllView, MergeRules, SwitchPoint};

/// A new key goes straight to its place if that shifts no more keys than this.
const MAX_SHIFT: usize = 64;

#[derive(Clone, Debug)]
pub struct Table {
    pub shape: KhllShape,
    /// Ascending, and at most K long.
    keys: Vec<i64>,
    slots: Vec<Slot>,
    /// New keys that wait to be sorted in together, so that no arrival order is quadratic. They may repeat.
    pending: Vec<(i64, Slot)>,
    /// The rules under which the pending keys arrived.
    rules: MergeRules,
    pool: Pool,
}

impl Table {
    pub fn new(shape: KhllShape) -> Self {
        let (keys, slots, pending, pool) = Default::default();
        Self { shape, keys, slots, pending, rules: MergeRules::UNION, pool }
    }

    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    /// No key above this can be among the K smallest.
    #[inline]
    pub fn threshold(&self) -> i64 {
        self.keys.get(self.shape.k() - 1).copied().unwrap_or(i64::MAX)
    }

    /// Merges in ascending keys with inner sketches of this table's precision.
    #[inline]
    pub fn absorb<'a>(
        &mut self,
        entries: impl Iterator<Item = (i64, HllView<'a>)>,
        switch_point: SwitchPoint,
    ) {
        if switch_point != self.rules.switch_point {
            self.settle();
            self.rules.switch_point = switch_point;
        }
        let (mut position, already_pending) = (0, self.pending.len());
        for (key, sketch) in entries {
            position += seek(&self.keys[position..], key, position == 0);
            if position + (self.pending.len() - already_pending) >= self.shape.k() {
                break;
            }
            if self.keys.get(position) == Some(&key) {
                self.pool.merge(&mut self.slots[position], sketch, self.rules);
                position += 1;
            } else if self.keys.len() - position <= MAX_SHIFT {
                self.truncate(self.shape.k() - 1);
                self.keys.insert(position, key);
                self.slots.insert(position, self.pool.adopt(sketch));
                position += 1;
            } else {
                self.pending.push((key, self.pool.adopt(sketch)));
            }
        }
        if self.pending.len() > self.keys.len() / 4 {
            self.settle();
        }
    }

    /// Keeps only the `length` smallest of the sorted keys.
    #[inline]
    pub fn truncate(&mut self, length: usize) {
        if length < self.keys.len() {
            self.keys.truncate(length);
            self.slots.drain(length..).for_each(|slot| drop(self.pool.release(slot)));
        }
    }

    /// Sorts the pending keys in.
    fn settle(&mut self) {
        if self.pending.is_empty() {
            return;
        }
        let mut pending = std::mem::take(&mut self.pending);
        pending.sort_unstable_by_key(|&(key, _)| key);
        let capacity = self.keys.len() + pending.len();
        let old_keys = std::mem::replace(&mut self.keys, Vec::with_capacity(capacity));
        let old_slots = std::mem::replace(&mut self.slots, Vec::with_capacity(capacity));
        let mut copied = 0;
        for (key, slot) in pending {
            let end = copied + old_keys[copied..].iter().take_while(|&&old| old <= key).count();
            self.keys.extend_from_slice(&old_keys[copied..end]);
            self.slots.extend_from_slice(&old_slots[copied..end]);
            copied = end;
            match self.slots.last_mut() {
                Some(last) if self.keys.last() == Some(&key) => {
                    self.pool.join(last, slot, self.shape.precision, self.rules);
                }
                _ => {
                    self.keys.push(key);
                    self.slots.push(slot);
                }
            }
        }
        self.keys.extend_from_slice(&old_keys[copied..]);
        self.slots.extend_from_slice(&old_slots[copied..]);
        self.truncate(self.shape.k());
    }

    /// The table with nothing pending. Several threads may read one state, so this copies if it must.
    pub fn settled(&self) -> Cow<'_, Self> {
        let mut table = Cow::Borrowed(self);
        if !self.pending.is_empty() {
            table.to_mut().settle();
        }
        table
    }

    /// The sorted keys, without the pending ones.
    pub fn keys(&self) -> &[i64] {
        &self.keys
    }

    /// The inner sketch of each of [`keys`](Self::keys).
    pub fn sketches(&self) -> impl Iterator<Item = HllView<'_>> {
        self.slots.iter().map(|slot| self.pool.view(slot, self.shape.precision))
    }
}

/// The number of `keys` below `key`. After the first key of an input, the next is usually close by.
#[inline]
fn seek(keys: &[i64], key: i64, first: bool) -> usize {
    let mut reach = if first { keys.len() } else { 1 };
    while keys.get(reach).is_some_and(|&other| other < key) {
        reach *= 4;
    }
    keys[..keys.len().min(reach)].partition_point(|&other| other < key)
}
