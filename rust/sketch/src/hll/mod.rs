//! HyperLogLog: the accumulator, over a sparse and a dense form.

pub mod bias_table;
mod dense;
pub(crate) mod entry;
mod estimator;
mod growing;
mod joint;
mod overlap;
mod seen;
mod sparse;
mod view;

pub use overlap::Overlap;
pub(crate) use view::Form;
pub use view::HllView;

use std::borrow::Cow;

use crate::format::Format;
use crate::kernel::{Group, Kernel, portable, prefetch};
use crate::{Error, ErrorKind, MergeRules, Parameters, Precision, Remedy, Result, Sketch, SwitchPoint};
use dense::Floor;
use entry::Entry;
use growing::{Few, Log};

/// A HyperLogLog being built or merged.
#[derive(Clone, Debug, Default)]
pub struct Hll(State);

#[derive(Clone, Debug, Default)]
#[repr(u8)]
enum State {
    #[default]
    Nothing,
    Few(Precision, Few),
    Log(Precision, Log),
    Dense(Precision, Floor, Box<[u8]>),
    /// Validated bytes of version 2. A stored state is usually only read, so unpacking waits for a change.
    Stored(Cow<'static, [u8]>),
}

impl Hll {
    /// No sketch.
    #[inline]
    pub const fn new() -> Self {
        Self(State::Nothing)
    }

    /// Presto's `empty_approx_set`.
    #[inline]
    pub fn empty(precision: Precision) -> Self {
        Self(State::Few(precision, Few::EMPTY))
    }

    /// As [`from_bytes`](Self::from_bytes), with no copy until the sketch is changed.
    #[doc(hidden)]
    pub fn from_static(bytes: &'static [u8]) -> Result<Self> {
        match bytes.first() {
            Some(&(sparse::TAG | dense::TAG_V2)) => {
                HllView::parse(bytes).map(|_| Self(State::Stored(bytes.into())))
            }
            _ => Self::from_bytes(bytes),
        }
    }

    /// The inverse of [`HllView::hashes`]. Like loading bytes it applies no switch point, so the sketch is sparse
    /// unless Presto's bytes have no room for so many entries.
    pub fn from_hashes(precision: Precision, hashes: impl IntoIterator<Item = u64>) -> Self {
        let mut bytes = hashes.into_iter().map(entry::from_hash).collect::<Vec<_>>().into_flattened();
        let fits = sparse::settle(&mut bytes, 0) <= sparse::MAX_ENTRIES;
        let mut sketch = Self::from(HllView { precision, form: Form::Sparse(bytes.as_chunks().0) });
        if !fits {
            sketch.make_dense();
        }
        sketch
    }

    /// The inverse of [`HllView::registers`]: a dense sketch.
    pub fn from_registers(registers: Vec<u8>) -> Result<Self> {
        let Some(precision) = Precision::from_buckets(registers.len() as u64) else {
            let cause = format_args!("no precision has {} buckets", registers.len());
            return Err(Error::bad_argument(cause));
        };
        dense::validate_registers(&registers)?;
        Ok(Self(State::Dense(precision, Floor::default(), registers.into())))
    }

    /// `None` for no sketch.
    #[inline]
    pub fn view(&self) -> Option<HllView<'_>> {
        let (precision, form) = match &self.0 {
            State::Nothing => return None,
            State::Few(precision, few) => (*precision, few.form()),
            State::Log(precision, log) => (*precision, log.form()),
            State::Dense(precision, _, registers) => (*precision, Form::Registers(registers)),
            State::Stored(bytes) => return Some(HllView::reopen(bytes)),
        };
        Some(HllView { precision, form })
    }

    /// Presto's `cardinality`, and 0 for no sketch.
    pub fn cardinality(&self) -> u64 {
        match self.settled_few() {
            Some((_, few)) => estimator::sparse(few.entries().len()),
            None => self.view().map_or(0, |view| view.cardinality()),
        }
    }

    /// `None` unless the sketch is sparse and that small.
    #[inline(always)]
    fn settled_few(&self) -> Option<(Precision, Few)> {
        let State::Few(precision, few) = &self.0 else { return None };
        Some((*precision, few.settled(*precision)?))
    }

    /// Appends Presto's bytes.
    #[inline]
    pub fn write(&self, out: &mut Vec<u8>) {
        match (&self.0, self.settled_few()) {
            (State::Stored(bytes), _) => out.extend_from_slice(bytes),
            (_, Some((precision, few))) => few.write(precision, out),
            (State::Few(..), None) => self.view().iter().for_each(|view| view.write_dense(out)),
            _ => self.view().iter().for_each(|view| view.write(out)),
        }
    }

    /// Appends Presto's bytes at `precision`. A finer sketch is folded, and a coarser one refused unless it is empty.
    pub fn write_as(&self, precision: Precision, out: &mut Vec<u8>) -> Result<()> {
        match self.view().filter(|view| view.precision != precision) {
            None => self.write(out),
            Some(view) if view.precision < precision && !view.is_empty() => {
                let own = view.precision;
                let cause = format_args!(
                    "a HyperLogLog of {own} cannot be stored at {precision}; folding only goes down"
                );
                return Err(Error::new(ErrorKind::PrecisionMismatch, cause));
            }
            Some(view) => {
                let mut folded = Self::new();
                folded.merge_view(view, MergeRules { fold_to: Some(precision), ..MergeRules::UNION })?;
                folded.write(out);
            }
        }
        Ok(())
    }

    /// Presto's bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write(&mut bytes);
        bytes
    }

    /// Adds a hash from [`crate::hash`]. `precision` applies only if there is no sketch yet.
    #[inline(always)]
    pub fn insert(&mut self, hash: u64, precision: Precision) {
        let is_in = match &mut self.0 {
            State::Dense(_, _, registers) => return portable::insert_hash(registers, hash),
            State::Log(_, log) => log.try_insert(entry::from_hash(hash)),
            State::Few(_, few) => few.try_insert(entry::from_hash(hash)),
            _ => false,
        };
        if !is_in {
            self.insert_first_or_grow(entry::from_hash(hash), precision);
        }
    }

    /// Kept apart, since a fourth case above would be an indirect jump for every row.
    #[inline(never)]
    fn insert_first_or_grow(&mut self, entry: Entry, precision: Precision) {
        let State::Nothing = self.0 else { return self.insert_entries(&[entry], precision) };
        self.0 = State::Few(precision, Few::EMPTY);
        if let State::Few(_, few) = &mut self.0 {
            few.try_append(&[entry], SwitchPoint::Insert);
        }
    }

    #[inline(never)]
    fn insert_entries(&mut self, entries: &[Entry], precision: Precision) {
        if let State::Nothing = self.0 {
            *self = Self::empty(precision);
        }
        self.append(entries, SwitchPoint::Insert);
    }

    /// Starts loading the memory that inserting `hash` will change.
    #[inline(always)]
    #[doc(hidden)]
    pub fn prefetch_insert(&self, hash: u64) {
        match &self.0 {
            State::Dense(precision, _, registers) => {
                prefetch(registers.as_ptr().wrapping_add((hash >> (64 - precision.bits())) as usize));
            }
            State::Log(_, log) => log.prefetch_insert(entry::from_hash(hash)),
            _ => {}
        }
    }

    /// Starts loading the memory that holds the sketch, or its first 4 KiB.
    #[inline(always)]
    #[doc(hidden)]
    pub fn prefetch(&self) {
        let bytes = match &self.0 {
            State::Dense(_, _, registers) => registers,
            State::Log(_, log) => log.bytes(),
            _ => return,
        };
        bytes.iter().step_by(64).take(64).for_each(|line| prefetch(line));
    }

    /// Adds many hashes, as [`insert`](Self::insert) does.
    #[inline(always)]
    pub fn insert_all(&mut self, mut hashes: &[u64], precision: Precision) {
        while !matches!(self.0, State::Dense(..)) {
            let expects_repeats = matches!(&self.0, State::Log(_, log) if log.expects_repeats());
            let Some((group, rest)) = hashes.split_first_chunk::<{ Few::MAX }>().filter(|_| !expects_repeats)
            else {
                return hashes.iter().for_each(|&hash| self.insert(hash, precision));
            };
            let mut entries: Group = [entry::NONE; Few::MAX];
            entries.iter_mut().zip(group).for_each(|(entry, &hash)| *entry = entry::from_hash(hash));
            let is_in = match &mut self.0 {
                State::Log(_, log) => log.try_append(&entries, SwitchPoint::Insert),
                _ => false,
            };
            if !is_in {
                self.insert_entries(&entries, precision);
            }
            hashes = rest;
        }
        if let State::Dense(_, floor, registers) = &mut self.0 {
            let floor = floor.before_adding(hashes.len(), registers);
            Kernel::best().insert_hashes(registers, hashes, floor);
        }
    }

    fn merge_in_general(&mut self, other: HllView<'_>, rules: MergeRules) -> Result<()> {
        let ours = self.view();
        let target = result_precision(ours, other, rules.fold_to)?;
        match ours {
            // Presto applies no switch point to a lone input.
            None if other.precision == target => {
                *self = other.into();
                return Ok(());
            }
            None => *self = Self::empty(target),
            Some(ours) if ours.precision != target => {
                let mut folded = Self::empty(target);
                folded.absorb(ours, rules.switch_point);
                *self = folded;
            }
            Some(_) => {}
        }
        self.absorb(other, rules.switch_point);
        Ok(())
    }

    /// Merges a sketch whose precision is known to fit.
    fn absorb(&mut self, other: HllView<'_>, switch_point: SwitchPoint) {
        match other.entries_in_any_order() {
            Some(entries) => self.append(&entries, switch_point),
            None => other.merge_into(self.registers_mut()),
        }
    }

    /// Adds entries in any order to a sketch that exists, and then applies the switch point.
    #[inline(always)]
    fn append(&mut self, entries: &[Entry], switch_point: SwitchPoint) {
        loop {
            match &mut self.0 {
                State::Few(precision, few) => {
                    if few.try_append(entries, switch_point) {
                        return;
                    }
                    // With less room than this, repeated values would have it sorted too often.
                    let room = entries.len().max(Few::MAX / 4);
                    match few.settled(*precision) {
                        Some(settled) if settled.entries().len() + room <= Few::MAX => *few = settled,
                        Some(settled) => self.0 = State::Log(*precision, Log::after(&settled, entries.len())),
                        None => self.make_dense(),
                    }
                }
                State::Log(precision, log) => {
                    if log.try_append(entries, switch_point) {
                        return;
                    }
                    if !log.make_room(entries.len(), *precision, switch_point) {
                        self.make_dense();
                    }
                }
                State::Stored(bytes) => *self = HllView::reopen(bytes).into(),
                State::Dense(..) | State::Nothing => {
                    return Kernel::best().merge_entries(self.registers_mut(), entries, 0);
                }
            }
        }
    }

    #[inline]
    fn registers_mut(&mut self) -> &mut [u8] {
        if !matches!(self.0, State::Dense(..)) {
            self.make_dense();
        }
        let State::Dense(_, _, registers) = &mut self.0 else {
            unreachable!("there is a sketch to make dense")
        };
        registers
    }

    fn make_dense(&mut self) {
        if let Some(view) = self.view() {
            self.0 = State::Dense(view.precision, Floor::default(), view.registers().into());
        }
    }
}

impl Format for Hll {
    fn resembles(_: &[u8]) -> bool {
        true
    }

    #[inline(always)]
    fn read(bytes: &[u8]) -> Result<HllView<'_>> {
        HllView::read(bytes)
    }
}

impl Sketch for Hll {
    const NAME: &'static str = "HyperLogLog";
    const MAX_BYTES: usize = 1 << 18;

    type View<'a> = HllView<'a>;

    #[inline(always)]
    fn parse(bytes: &[u8]) -> Result<HllView<'_>> {
        Self::read_or_explain(bytes)
    }

    fn parameters(view: &HllView<'_>) -> Option<Parameters> {
        (!view.is_empty()).then_some(Parameters::Precision(view.precision))
    }

    #[inline]
    fn merge(&mut self, other: &Self, rules: MergeRules) -> Result<()> {
        other.view().map_or(Ok(()), |view| self.merge_view(view, rules))
    }

    #[inline(always)]
    fn merge_view(&mut self, other: HllView<'_>, rules: MergeRules) -> Result<()> {
        match &mut self.0 {
            // Nearly every row of a large union.
            State::Dense(precision, floor, registers)
                if *precision == other.precision
                    && rules.fold_to.is_none_or(|target| target == *precision) =>
            {
                match other.form {
                    Form::Sparse(entries @ [_, _, ..]) => {
                        let floor = floor.before_adding(entries.len(), registers);
                        Kernel::best().merge_entries(registers, entries, floor);
                    }
                    _ => other.merge_into(registers),
                }
                Ok(())
            }
            _ => self.merge_in_general(other, rules),
        }
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        if bytes.is_empty() {
            return Ok(Self::new());
        }
        let view = HllView::parse(bytes)?;
        Ok(if bytes[0] == dense::TAG_V2 { Self(State::Stored(bytes.to_vec().into())) } else { view.into() })
    }

    #[inline]
    fn write(&self, out: &mut Vec<u8>) -> Result<()> {
        Self::write(self, out);
        Ok(())
    }
}

impl From<HllView<'_>> for Hll {
    #[inline]
    fn from(view: HllView<'_>) -> Self {
        let (entries, unsettled) = match view.form {
            Form::Sparse(entries) => (entries, None),
            Form::Unsettled(entries, switch_point) => (entries, Some(switch_point)),
            _ => return Self(State::Dense(view.precision, Floor::default(), view.registers().into())),
        };
        Self(match Few::of(entries, unsettled) {
            Some(few) => State::Few(view.precision, few),
            None => State::Log(view.precision, Log::of(entries, unsettled)),
        })
    }
}

/// Presto lets sparse sketches of unequal precision merge until one turns dense. Refusing them from the start
/// keeps a query from working or failing by row order and data size.
#[inline]
fn result_precision(
    ours: Option<HllView<'_>>,
    theirs: HllView<'_>,
    fold_to: Option<Precision>,
) -> Result<Precision> {
    match (fold_to, ours) {
        (Some(target), _) => {
            match ours.into_iter().chain([theirs]).find(|view| !view.is_empty() && view.precision < target) {
                Some(coarse) => Err(mismatch(target, coarse.precision)),
                None => Ok(target),
            }
        }
        (None, None) => Ok(theirs.precision),
        (None, Some(ours)) => {
            common_precision((ours.precision, ours.is_empty()), (theirs.precision, theirs.is_empty()))
                .ok_or_else(|| mismatch(ours.precision, theirs.precision))
        }
    }
}

/// The precision of a merge of two sketches, each given with whether it is empty. An empty one gives way.
#[inline]
pub(crate) fn common_precision(
    (a, a_empty): (Precision, bool),
    (b, b_empty): (Precision, bool),
) -> Option<Precision> {
    match (a_empty, b_empty) {
        (true, true) => Some(a.min(b)),
        (true, false) => Some(b),
        (false, true) => Some(a),
        (false, false) => (a == b).then_some(a),
    }
}

#[cold]
fn mismatch(a: Precision, b: Precision) -> Error {
    let cause = format_args!("cannot merge HyperLogLogs of {a} and {b}; fold them to the lower one");
    Error::new(ErrorKind::PrecisionMismatch, cause).with_remedy(Some(Remedy::Fold(a.min(b))))
}
