//! The fourth stage: cuts each file into slices, and gathers them into batches.
//!
//! Cuts depend only on the file's own rows. So they stay the same when another file is added, a later row is mended or
//! bad rows are set aside, and a run can go on where another was cut off. Which slices share a batch does not matter.

mod blocks;
mod identity;
mod reader;
#[cfg(test)]
mod tests;

use std::ops::Range;

use anyhow::Result;
use arrow::array::{Array, RecordBatch};
use arrow::compute::{concat_batches, filter_record_batch};

use crate::convert::Converted;
use crate::plan::{Plan, Storage};
pub use blocks::stream_of;
use identity::RowHasher;
pub use reader::Batches;

/// Changing these three would give rows that were loaded other slices.
const SLICE_BYTES: usize = 16 << 20;
const SLICE_ROWS: usize = 8_000;
const SLICE_CELLS: usize = 2_000_000;
/// How many times larger than Presto's bytes an exact state can be.
pub const EXACT_GROWTH: usize = 6;

const BATCH_BYTES: usize = 12 << 20;
const BATCH_ROWS: usize = 200_000;
const BATCH_SLICES: usize = 20_000;

pub struct Slice {
    pub file: String,
    /// Its number in the file, and the digest of its good rows.
    pub name: String,
    /// Its good rows, in the batch.
    pub rows: Range<usize>,
}

#[derive(Default)]
pub struct Batch {
    pub slices: Vec<Slice>,
    /// `None` if there are no slices.
    pub rows: Option<RecordBatch>,
    /// Of each row, as the source has it.
    pub hashes: Vec<u64>,
    /// The files that have no later slice, and how many of their rows were rejected.
    pub ended: Vec<(String, u64)>,
}

pub fn size_of(rows: &RecordBatch) -> usize {
    rows.columns().iter().map(|cells| cells.to_data().get_slice_memory_size().unwrap_or(0)).sum()
}

/// The slice that is being cut: its source rows' measures, and its good rows.
#[derive(Default)]
struct OpenSlice {
    bytes: usize,
    count: usize,
    cells: usize,
    rows: Vec<RecordBatch>,
    hashes: Vec<u64>,
}

struct Batcher {
    max_bytes: usize,
    hasher: RowHasher,
    number: u32,
    open: OpenSlice,
    /// The whole slices that wait for a batch, and their rows.
    next: Batch,
    waiting: Vec<RecordBatch>,
    waiting_bytes: usize,
    ready: Vec<Batch>,
}

impl Batcher {
    fn new(plan: &Plan) -> Self {
        Self {
            max_bytes: SLICE_BYTES / if plan.stores(Storage::Exact) { EXACT_GROWTH } else { 1 },
            hasher: RowHasher::new(plan.digest()),
            number: 0,
            open: OpenSlice::default(),
            next: Batch::default(),
            waiting: Vec::new(),
            waiting_bytes: 0,
            ready: Vec::new(),
        }
    }

    /// Takes a file's next rows, and returns the batches that are now full.
    fn add(&mut self, file: &str, Converted { source, rows, is_good }: Converted) -> Result<Vec<Batch>> {
        let mut start = 0;
        for row in 0..source.num_rows() {
            let ((hash, bytes), open) = (self.hasher.add(&source, row)?, &mut self.open);
            (open.bytes, open.count, open.cells) =
                (open.bytes + bytes, open.count + 1, open.cells + source.num_columns());
            open.hashes.extend(is_good.value(row).then_some(hash));
            let is_full =
                open.bytes >= self.max_bytes || open.count >= SLICE_ROWS || open.cells >= SLICE_CELLS;
            if is_full || row + 1 == source.num_rows() {
                let count = row + 1 - start;
                open.rows.push(filter_record_batch(&rows.slice(start, count), &is_good.slice(start, count))?);
                start = row + 1;
            }
            if is_full {
                self.end_slice(file)?;
            }
        }
        Ok(std::mem::take(&mut self.ready))
    }

    fn end_file(&mut self, file: &str, rejected: u64) -> Result<Vec<Batch>> {
        self.end_slice(file)?;
        self.number = 0;
        self.next.ended.push((file.to_owned(), rejected));
        Ok(std::mem::take(&mut self.ready))
    }

    /// The whole slices that are left.
    fn finish(mut self) -> Result<Vec<Batch>> {
        self.end_batch()?;
        Ok(self.ready)
    }

    fn end_slice(&mut self, file: &str) -> Result<()> {
        let OpenSlice { mut rows, hashes, .. } = std::mem::take(&mut self.open);
        self.number += 1;
        rows.retain(|rows| rows.num_rows() > 0);
        let Some(first) = rows.first() else { return Ok(()) };
        // A column that the server converts keeps its source's type.
        if self.waiting.first().is_some_and(|waiting| waiting.schema_ref() != first.schema_ref()) {
            self.end_batch()?;
        }
        let name = format!("{} {:x}", self.number, hashes.iter().copied().fold(0, u64::wrapping_add));
        let (start, end) = (self.next.hashes.len(), self.next.hashes.len() + hashes.len());
        self.next.hashes.extend(hashes);
        self.next.slices.push(Slice { file: file.to_owned(), name, rows: start..end });
        self.waiting_bytes += rows.iter().map(size_of).sum::<usize>();
        self.waiting.append(&mut rows);
        if self.waiting_bytes >= BATCH_BYTES || end >= BATCH_ROWS || self.next.slices.len() >= BATCH_SLICES {
            self.end_batch()?;
        }
        Ok(())
    }

    fn end_batch(&mut self) -> Result<()> {
        let waiting = std::mem::take(&mut self.waiting);
        let rows = waiting.first().map(|first| concat_batches(first.schema_ref(), &waiting)).transpose()?;
        self.waiting_bytes = 0;
        if rows.is_some() || !self.next.ended.is_empty() {
            self.ready.push(Batch { rows, ..std::mem::take(&mut self.next) });
        }
        Ok(())
    }
}
