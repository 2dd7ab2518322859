//! The K smallest keys and their values, in flat sorted arrays.

use std::borrow::Cow;
use std::fmt::Debug;

/// A new key goes straight to its place if that shifts no more keys than this.
const MAX_SHIFT: usize = 64;

/// How the values of one key are kept and merged. The order of merging must not matter.
pub trait Values: Clone {
    /// What stands beside a key.
    type Slot: Copy + Debug;
    /// What arrives with a key.
    type Input<'a>;

    fn adopt(&mut self, input: Self::Input<'_>) -> Self::Slot;
    fn merge(&mut self, slot: &mut Self::Slot, input: Self::Input<'_>);
    /// Merges `from` into `slot`, and gives `from` up.
    fn join(&mut self, slot: &mut Self::Slot, from: Self::Slot);
    fn discard(&mut self, slot: Self::Slot);
}

#[derive(Clone, Debug)]
pub struct Table<V: Values> {
    k: usize,
    /// Ascending, and at most K long.
    keys: Vec<i64>,
    slots: Vec<V::Slot>,
    /// New keys that wait to be sorted in together, so that no arrival order is quadratic. They may repeat.
    pending: Vec<(i64, V::Slot)>,
    pub values: V,
}

impl<V: Values> Table<V> {
    /// `k` is at least 1.
    pub fn new(k: usize, values: V) -> Self {
        Self { k, keys: Vec::new(), slots: Vec::new(), pending: Vec::new(), values }
    }

    pub fn k(&self) -> usize {
        self.k
    }

    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    /// No key above this can be among the K smallest.
    #[inline]
    pub fn threshold(&self) -> i64 {
        self.keys.get(self.k - 1).copied().unwrap_or(i64::MAX)
    }

    /// From now on keeps no more than `k` keys.
    #[inline]
    pub fn limit_to(&mut self, k: usize) {
        self.k = self.k.min(k);
        self.truncate(self.k);
    }

    /// Merges in ascending keys with their values.
    #[inline]
    pub fn absorb<'a>(&mut self, entries: impl Iterator<Item = (i64, V::Input<'a>)>) {
        let (mut position, already_pending) = (0, self.pending.len());
        for (key, input) in entries {
            position += seek(&self.keys[position..], key, position == 0);
            if position + (self.pending.len() - already_pending) >= self.k {
                break;
            }
            if self.keys.get(position) == Some(&key) {
                self.values.merge(&mut self.slots[position], input);
                position += 1;
            } else if self.keys.len() - position <= MAX_SHIFT {
                self.truncate(self.k - 1);
                self.keys.insert(position, key);
                self.slots.insert(position, self.values.adopt(input));
                position += 1;
            } else {
                self.pending.push((key, self.values.adopt(input)));
            }
        }
        if self.pending.len() > self.keys.len() / 4 {
            self.settle();
        }
    }

    /// Keeps only the `length` smallest of the sorted keys.
    #[inline]
    fn truncate(&mut self, length: usize) {
        if length < self.keys.len() {
            self.keys.truncate(length);
            self.slots.drain(length..).for_each(|slot| self.values.discard(slot));
        }
    }

    /// Sorts the pending keys in.
    pub fn settle(&mut self) {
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
                Some(last) if self.keys.last() == Some(&key) => self.values.join(last, slot),
                _ => {
                    self.keys.push(key);
                    self.slots.push(slot);
                }
            }
        }
        self.keys.extend_from_slice(&old_keys[copied..]);
        self.slots.extend_from_slice(&old_slots[copied..]);
        self.truncate(self.k);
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

    /// The slot of each of [`keys`](Self::keys).
    pub fn slots(&self) -> &[V::Slot] {
        &self.slots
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
