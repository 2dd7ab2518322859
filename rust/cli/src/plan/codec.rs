//! Whether a column of HyperLogLogs is worth compressing.
//!
//! LZ4 saves a quarter of unrelated dense sketches, and takes longer than the rest of their union. But where neighbouring
//! rows are nearly the same sketch it saves almost everything, and time too.

use anyhow::{Context, Result};
use arrow::array::RecordBatch;
use arrow::row::{RowConverter, SortField};

use crate::read::as_bytes;

/// A granule of dense sketches then stays in the CPU's cache between reading and merging.
pub const GRANULES: &str = "index_granularity = 256";
/// So does a block. It is only for uncompressed columns, since LZ4 starts afresh in each block.
pub const SMALL_BLOCKS: &str = "max_compress_block_size = 65536";
const BLOCK_BYTES: usize = 64 << 10;
/// Fewer could all be one day's, and say nothing of how alike the days are.
const SAMPLED_BLOCKS: usize = 16;
const SAMPLED_ROWS: usize = 16_384;
/// Well below two, since it is found from a sample.
const WORTHWHILE_RATIO: f64 = 1.6;

/// Compresses blocks from all over the column, with the rows in the order of `key`. `None` if they are too few.
pub fn is_worth_compressing(rows: &RecordBatch, column: &str, key: &[&str]) -> Result<Option<bool>> {
    let rows = rows.slice(0, rows.num_rows().min(SAMPLED_ROWS));
    let sketches = as_bytes(rows.column_by_name(column).context("the column is missing")?)?;
    let offsets = sketches.value_offsets();
    let step = (offsets[rows.num_rows()] - offsets[0]) as usize / BLOCK_BYTES / SAMPLED_BLOCKS;
    if step == 0 {
        return Ok(None);
    }
    let mut order = Vec::from_iter(0..rows.num_rows());
    let key = Vec::from_iter(key.iter().filter_map(|name| rows.column_by_name(name)).cloned());
    let fields = Vec::from_iter(key.iter().map(|it| SortField::new(it.data_type().clone())));
    if !key.is_empty() && RowConverter::supports_fields(&fields) {
        let keys = RowConverter::new(fields)?.convert_columns(&key)?;
        order.sort_by_key(|&row| keys.row(row));
    }
    let (mut blocks, mut offset) = (vec![Vec::new(); SAMPLED_BLOCKS], 0);
    for sketch in order.into_iter().map(|row| sketches.value(row)) {
        let number = offset / BLOCK_BYTES;
        if let Some(block) = blocks.get_mut(number / step).filter(|_| number.is_multiple_of(step)) {
            block.extend_from_slice(sketch);
        }
        offset += sketch.len();
    }
    let compressed: usize = blocks.iter().map(|block| lz4_flex::block::compress(block).len()).sum();
    Ok(Some(blocks.iter().map(Vec::len).sum::<usize>() as f64 > WORTHWHILE_RATIO * compressed as f64))
}
