//! A sparse sketch while it grows: [`Few`] entries in place, and then a [`Log`].
//!
//! Both keep entries in the order of their arrival. Appending one is a single store, and sorting many at once is far
//! quicker than finding the place of each. Until it is settled either may hold repeats, and so many prefixes that it
//! stands for a dense sketch. The number of prefixes only rises, so applying the switch point late gives what applying
//! it at each step would.
//!
//! Once sorting has shown that most entries were repeats, a value is first looked up: among the few, or in a log's
//! [`Seen`].

use super::entry::{self, Entry};
use super::seen::Seen;
use super::{Form, sparse};
use crate::kernel::{Group, Kernel, prefetch};
use crate::{Precision, SwitchPoint};

/// Most groups of a fine-grained GROUP BY need no more, nor any allocation.
#[derive(Clone, Copy, Debug)]
pub struct Few {
    count: u8,
    /// As in [`Log`].
    unsettled: Option<SwitchPoint>,
    expects_repeats: bool,
    /// The unused ones are [`entry::NONE`].
    entries: Group,
}

impl Few {
    pub const MAX: usize = size_of::<Group>() / size_of::<Entry>();
    pub const EMPTY: Self =
        Self { count: 0, unsettled: None, expects_repeats: false, entries: [entry::NONE; Self::MAX] };

    /// `None` if they are too many.
    #[inline]
    pub fn of(entries: &[Entry], unsettled: Option<SwitchPoint>) -> Option<Self> {
        let mut few = Self { count: entries.len() as u8, unsettled, ..Self::EMPTY };
        few.entries.get_mut(..entries.len())?.copy_from_slice(entries);
        Some(few)
    }

    #[inline(always)]
    pub fn entries(&self) -> &[Entry] {
        &self.entries[..self.count.into()]
    }

    #[inline(always)]
    pub fn form(&self) -> Form<'_> {
        form(self.entries(), self.unsettled)
    }

    /// As [`try_append`](Self::try_append), for one value's entry.
    #[inline(always)]
    pub fn try_insert(&mut self, entry: Entry) -> bool {
        self.expects_repeats
            && self.unsettled == Some(SwitchPoint::Insert)
            && entry::is_among(entry, &self.entries)
            || self.try_append(&[entry], SwitchPoint::Insert)
    }

    /// Appends the entries, or returns false if that needs [`settled`](Self::settled) or a [`Log`].
    #[inline(always)]
    pub fn try_append(&mut self, entries: &[Entry], switch_point: SwitchPoint) -> bool {
        let start = usize::from(self.count);
        let fits = self.unsettled.is_none_or(|own| own == switch_point) && start + entries.len() <= Self::MAX;
        if fits {
            self.entries[start..][..entries.len()].copy_from_slice(entries);
            (self.count, self.unsettled) = ((start + entries.len()) as u8, Some(switch_point));
        }
        fits
    }

    /// With the entries sorted and the repeats dropped. `None` if the sketch has turned dense.
    #[inline(always)]
    pub fn settled(&self, precision: Precision) -> Option<Self> {
        let Form::Unsettled(unsettled, switch_point) = self.form() else {
            return Some(Self { unsettled: None, ..*self });
        };
        let limit = precision.sparse_limit(switch_point);
        // At the lowest precisions two different prefixes are enough, and need no sorting.
        if limit == 1 && entry::prefix(unsettled[0]) != entry::prefix(unsettled[1]) {
            return None;
        }
        let mut entries = Kernel::best().sorted_group(&self.entries);
        let kept = sparse::drop_repeats(&mut entries[..unsettled.len()]);
        if kept < unsettled.len() {
            entries[kept..].fill(entry::NONE);
        }
        (kept <= limit).then_some(Self {
            count: kept as u8,
            unsettled: None,
            expects_repeats: kept < unsettled.len(),
            entries,
        })
    }

    /// Appends Presto's bytes for settled entries. Copying all the places takes no call.
    #[inline]
    pub fn write(&self, precision: Precision, out: &mut Vec<u8>) {
        let end = out.len() + sparse::HEADER_BYTES + size_of_val(self.entries());
        out.extend_from_slice(&sparse::header(precision, self.count.into()));
        out.extend_from_slice(self.entries.as_flattened());
        out.truncate(end);
    }
}

/// A lone entry is in order, and passes no switch point.
#[inline(always)]
fn form(entries: &[Entry], unsettled: Option<SwitchPoint>) -> Form<'_> {
    match unsettled {
        Some(switch_point) if entries.len() > 1 => Form::Unsettled(entries, switch_point),
        _ => Form::Sparse(entries),
    }
}

#[derive(Clone, Debug)]
pub struct Log {
    bytes: Vec<u8>,
    /// The switch point that has yet to be applied. With none, the entries are sorted and have no repeat.
    unsettled: Option<SwitchPoint>,
    /// Only while values are inserted.
    seen: Option<Seen>,
}

impl Log {
    pub fn of(entries: &[Entry], unsettled: Option<SwitchPoint>) -> Self {
        Self { bytes: entries.as_flattened().to_vec(), unsettled, seen: None }
    }

    /// The settled entries of `few`, with room for `more`.
    pub fn after(few: &Few, more: usize) -> Self {
        let mut bytes = Vec::with_capacity(room((Few::MAX + more).max(4 * Few::MAX)));
        bytes.extend_from_slice(few.entries().as_flattened());
        Self { bytes, unsettled: None, seen: None }
    }

    #[inline(always)]
    pub fn form(&self) -> Form<'_> {
        form(self.bytes.as_chunks().0, self.unsettled)
    }

    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    #[inline(always)]
    pub fn expects_repeats(&self) -> bool {
        self.seen.is_some()
    }

    /// Starts loading the memory that inserting the entry will read.
    #[inline(always)]
    pub fn prefetch_insert(&self, entry: Entry) {
        match &self.seen {
            Some(seen) => seen.prefetch(entry),
            None => prefetch(self.bytes.as_ptr_range().end),
        }
    }

    /// As [`try_append`](Self::try_append), for one value's entry.
    #[inline(always)]
    pub fn try_insert(&mut self, entry: Entry) -> bool {
        if self.seen.as_ref().is_some_and(|seen| seen.has(entry)) {
            return true;
        }
        let fits = self.try_append(&[entry], SwitchPoint::Insert);
        if let Some(seen) = self.seen.as_mut().filter(|_| fits) {
            seen.add(entry);
        }
        fits
    }

    /// Appends the entries, or returns false if that needs [`make_room`](Self::make_room).
    #[inline(always)]
    pub fn try_append(&mut self, entries: &[Entry], switch_point: SwitchPoint) -> bool {
        let fits = self.unsettled == Some(switch_point)
            && size_of_val(entries) <= self.bytes.capacity() - self.bytes.len();
        if fits {
            self.bytes.extend_from_slice(entries.as_flattened());
        }
        fits
    }

    /// Gets ready for `more` entries under `switch_point`, or returns false if the sketch has turned dense.
    pub fn make_room(&mut self, more: usize, precision: Precision, switch_point: SwitchPoint) -> bool {
        let before = self.bytes.len() / size_of::<Entry>();
        // A little past the switch point, a quick count is enough to show that the sketch has passed it.
        let ample = |count: usize| (4 * count).min(precision.sparse_limit(switch_point) * 9 / 8 + 1);
        if let Some(earlier) = self.unsettled {
            let fewest = sparse::fewest_prefixes(self.bytes.as_chunks().0);
            if fewest > precision.sparse_limit(earlier) {
                return false;
            }
            // With so few repeats, sorting would free little.
            if earlier == switch_point && 4 * fewest > 3 * before && before + more <= ample(before) {
                self.reserve(ample(before));
                self.seen = None;
                return true;
            }
            if sparse::settle(&mut self.bytes, 0) > precision.sparse_limit(earlier) {
                return false;
            }
        }
        // With half of the room free, an entry is sorted about twice at most.
        let count = self.bytes.len() / size_of::<Entry>();
        let least = count + more.max(count);
        if self.bytes.capacity() < least * size_of::<Entry>() {
            self.reserve(least.max(ample(count)));
        }
        let had_repeats = self.seen.is_some() || 2 * count <= before;
        self.seen =
            (had_repeats && switch_point == SwitchPoint::Insert).then(|| Seen::of(self.bytes.as_chunks().0));
        self.unsettled = Some(switch_point);
        true
    }

    fn reserve(&mut self, entries: usize) {
        self.bytes.reserve_exact(room(entries) - self.bytes.len());
    }
}

/// The bytes that so many entries take while they are sorted.
fn room(entries: usize) -> usize {
    (entries * size_of::<Entry>()).next_multiple_of(size_of::<Group>())
}
