//! Finds each row's day, partition and shard, and writes a batch's pieces.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::{Result, ensure};
use arrow::array::{ArrayRef, ListArray, RecordBatch, StructArray, UInt32Array, UInt64Array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::take_record_batch;
use arrow::datatypes::{DataType, Field};
use arrow::ipc::writer::StreamWriter;
use arrow::row::{RowConverter, SortField};
use presto_sketch_loader::source::{Piece, Share};

use super::{Batch, size_of};
use crate::clickhouse::{Client, identifier};
use crate::destination::{Destination, Insert};
use crate::plan::{LoadColumn, Plan};

/// A day, a partition, and the number that chooses the shard.
type Place = (String, String, u64);

/// The pieces of a batch, and the rows of each. With no destination, they differ only by slice and day.
pub fn pieces(
    client: &Client,
    plan: &Plan,
    to: Option<&Destination>,
    batch: &Batch,
) -> Result<(Vec<Piece>, Vec<Vec<u32>>)> {
    let Some(rows) = &batch.rows else { return Ok(Default::default()) };
    let (number, slots) =
        (to.and_then(Destination::sharding_number), to.map_or(&[1][..], Destination::slots));
    let (day, partition) =
        (plan.days.of_source_row(&identifier), to.map_or("''".to_owned(), Destination::partition_of_row));
    let (places, place_of) = match format!("{day}, {partition}, {}", number.as_deref().unwrap_or("0")) {
        list if list == "'', '', 0" => (vec![Place::default()], vec![0; rows.num_rows()]),
        list => evaluate(client, plan, to, rows, &list)?,
    };
    let mut all = (Vec::new(), Vec::new());
    for slice in &batch.slices {
        let mut groups = BTreeMap::<_, Vec<u32>>::new();
        let shard_of = |row: usize| {
            // If the sharding key is rand(), the same row must still go to the same shard each time.
            let number = if number.is_some() { places[place_of[row]].2 } else { batch.hashes[row] };
            slots[(number % slots.len() as u64) as usize]
        };
        let keys: Vec<(u32, usize)> = slice.rows.clone().map(|row| (shard_of(row), place_of[row])).collect();
        let mut rows = slice.rows.start as u32..;
        for run in keys.chunk_by(|a, b| a == b) {
            let (shard, (day, partition, _)) = (run[0].0, &places[run[0].1]);
            groups.entry((shard, day, partition)).or_default().extend(rows.by_ref().take(run.len()));
        }
        for ((shard, day, partition), rows) in groups {
            let share = rows.iter().map(|&row| Share { rows: 1, digest: batch.hashes[row as usize] }).sum();
            let (file, slice, day, partition) =
                (slice.file.clone(), slice.name.clone(), day.clone(), partition.clone());
            all.0.push(Piece { file, slice, day, shard, partition, share });
            all.1.push(rows);
        }
    }
    Ok(all)
}

/// Has the server compute `list` once for each different input. Also returns which answer is each row's.
fn evaluate(
    client: &Client,
    plan: &Plan,
    to: Option<&Destination>,
    rows: &RecordBatch,
    list: &str,
) -> Result<(Vec<Place>, Vec<usize>)> {
    let (mut columns, defaults) = plan.inputs(to.map(|it| &it.table), list);
    // Rows need a column to be counted by.
    columns.extend(columns.is_empty().then_some(0));
    let inputs = rows.project(&columns)?;
    let fields = inputs.columns().iter().map(|cells| SortField::new(cells.data_type().clone())).collect();
    let keys = RowConverter::new(fields)?.convert_columns(inputs.columns())?;
    let (mut seen, mut firsts) = (HashMap::new(), Vec::new());
    let mut place_of = Vec::with_capacity(rows.num_rows());
    for run in keys.iter().collect::<Vec<_>>().chunk_by(|a, b| a == b) {
        let index = *seen.entry(run[0]).or_insert_with(|| {
            firsts.push(place_of.len() as u32);
            firsts.len() - 1
        });
        place_of.extend(std::iter::repeat_n(index, run.len()));
    }

    let inputs = take_record_batch(&inputs, &UInt32Array::from(firsts))?;
    let structure = columns
        .iter()
        .map(|&index| &plan.columns[index])
        .map(|it| format!("{} {}", identifier(&it.name), it.column_type.name));
    let (structure, count) = (structure.collect::<Vec<_>>().join(", "), inputs.num_rows());
    // One record batch is one block, so the answers come in its order.
    let places = client.rows_from(
        &format!("{defaults} SELECT {list} FROM _sent"),
        &structure,
        &stream_of(&inputs)?,
    )?;
    ensure!(places.len() == count, "the server answered for {} of {count} rows", places.len());
    Ok((places, place_of))
}

/// Inserts the rows that have these indexes.
pub fn write(plan: &Plan, rows: &RecordBatch, mut chosen: Vec<u32>, insert: &Insert<'_>) -> Result<()> {
    chosen.sort_unstable();
    let count = chosen.len();
    let rows = if count == rows.num_rows() {
        rows.clone()
    } else {
        take_record_batch(rows, &UInt32Array::from(chosen))?
    };
    let repeated = |value| Arc::new(UInt64Array::from_value(value, count)) as ArrayRef;
    let lists_of = |value| {
        let item = Field::new_list_field(DataType::UInt64, false).into();
        Arc::new(ListArray::new(item, OffsetBuffer::from_lengths(vec![1; count]), repeated(value), None))
            as ArrayRef
    };
    let load = match insert.to.column {
        None => None,
        Some(LoadColumn::Id) => Some(repeated(insert.id.0)),
        Some(LoadColumn::Counts) => {
            Some(Arc::new(StructArray::try_from(vec![("1", lists_of(insert.id.0)), ("2", lists_of(1))])?) as _)
        }
    };
    let stored =
        plan.stored().zip(rows.columns()).map(|(column, cells)| (column.name.as_str(), cells.clone(), true));
    let rows = RecordBatch::try_from_iter_with_nullable(
        stored.chain(load.map(|cells| (LoadColumn::NAME, cells, false))),
    )?;
    insert.run(&insert.to.client, plan, "FORMAT ArrowStream", Some(&stream_of(&rows)?))
}

/// An Arrow stream of one record batch. Cut short, it is an error and never some of the rows.
pub fn stream_of(rows: &RecordBatch) -> Result<Vec<u8>> {
    let stream = Vec::with_capacity(
        size_of(rows) + rows.num_rows() * rows.num_columns() / 4 + 1024 * (1 + rows.num_columns()),
    );
    let mut writer = StreamWriter::try_new(stream, rows.schema_ref())?;
    writer.write(rows)?;
    Ok(writer.into_inner()?)
}
