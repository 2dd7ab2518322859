//! What Parquet and ORC have in common.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use anyhow::{Context, Result, bail, ensure};
use arrow::array::{ArrayRef, RecordBatch, new_null_array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use arrow::error::ArrowError;
use orc_rust::error::OrcError;
use parquet::errors::ParquetError;
use prost::DecodeError;

use super::times::Writer;
use super::{Chunk, Hints, Partitions, Position, Reader, limits};

const WAY_OUT: &str = "If Presto or Trino can read the file, import its table with --query, or export it again. If one \
    column is at fault, leave it out with --skip.";

/// The indexes of the columns that are to be decoded.
pub fn wanted(names: &[String], hints: Hints<'_>) -> Vec<usize> {
    (0..names.len()).filter(|&index| !hints.is_skipped(&names[index])).collect()
}

/// `decode` gives the `wanted` columns, and `fields` says what they mean. The others are NULL.
pub fn numbered<'a>(
    (names, hints): (&[String], Hints<'_>),
    fields: Vec<Field>,
    (total, writer): (u64, Writer),
    mut decode: impl FnMut() -> Result<Option<RecordBatch>> + 'a,
) -> Reader<'a> {
    let mut all: Vec<Field> = names.iter().map(|name| Field::new(name, DataType::Binary, true)).collect();
    let wanted = wanted(names, hints);
    wanted.iter().zip(fields).for_each(|(&index, field)| all[index] = field.with_name(&names[index]));
    let schema = SchemaRef::new(Schema::new(all));
    let (mut done, declared) = (0, Some((schema.clone(), total)));
    let mut next = move || {
        let rows = guarded(&mut decode);
        let Some(rows) = rows.with_context(|| format!("cannot decode the rows after row {done}"))? else {
            ensure!(done == total, "the file is damaged: it claims {total} rows, but holds {done}");
            return Ok(None);
        };
        let (first, count) = (done + 1, rows.num_rows());
        done += count as u64;
        let bytes: usize =
            rows.columns().iter().map(|it| it.to_data().get_slice_memory_size().unwrap_or(0)).sum();
        limits::check_row((bytes / count.max(1)) as u64).with_context(|| format!("row {first}"))?;
        let mut columns = vec![new_null_array(&DataType::Binary, count); schema.fields().len()];
        for (&index, cells) in wanted.iter().zip(rows.columns()) {
            let field = schema.field(index);
            columns[index] = as_meant(cells, field, &writer)
                .with_context(|| format!("rows {first} to {done}, column {}", field.name()))?;
        }
        let rows = RecordBatch::try_new(schema.clone(), columns)?;
        Ok(Some(Chunk { rows, positions: (first..=done).map(|row| Position { row, line: None }).collect() }))
    };
    Reader { declared, chunks: Box::new(std::iter::from_fn(move || next().transpose())) }
}

fn as_meant(cells: &ArrayRef, field: &Field, writer: &Writer) -> Result<ArrayRef> {
    Ok(cast(&writer.as_meant(cells, field.data_type(), field.name())?, field.data_type())?)
}

/// Hive keeps the names in its metastore, and writes `_col0`, `_col1` and so on. An older file has fewer.
pub fn names<'a>(
    stored: impl Iterator<Item = &'a str>,
    hints: Hints<'_>,
    partitions: &Partitions,
) -> Result<Vec<String>> {
    let stored: Vec<String> = stored.map(String::from).collect();
    limits::check_columns(stored.len())?;
    let are_positions = stored.iter().enumerate().all(|(index, name)| *name == format!("_col{index}"));
    if !are_positions || hints.columns.is_empty() {
        return Ok(stored);
    }
    let first = || hints.columns.get(..stored.len()).map(Vec::from);
    let names = hints.names_of(stored.len(), partitions).or_else(first);
    names.with_context(|| {
        format!("--columns names {} field(s), but there are {}", hints.columns.len(), stored.len())
    })
}

/// Adds a way out to a decoder's own error. Both libraries also panic on some damaged files, which must end as any
/// other bad input does.
pub fn guarded<T>(read: impl FnOnce() -> Result<T>) -> Result<T> {
    thread_local!(static IS_GUARDED: Cell<bool> = const { Cell::new(false) });
    static QUIET: Once = Once::new();
    QUIET.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |info| _ = (!IS_GUARDED.get()).then(|| report(info))));
    });
    IS_GUARDED.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(read));
    IS_GUARDED.set(false);
    let is_decoders = |error: &anyhow::Error| {
        error.is::<ParquetError>()
            || error.is::<OrcError>()
            || error.is::<ArrowError>()
            || error.is::<DecodeError>()
    };
    match outcome {
        Err(_) => bail!("the file is damaged, or the decoder cannot read it\n{WAY_OUT}"),
        Ok(Err(error)) if is_decoders(&error) => bail!("{error:#}\n{WAY_OUT}"),
        Ok(outcome) => outcome,
    }
}
