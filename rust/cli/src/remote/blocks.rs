//! Cuts what the server reads into blocks that fit its memory, so that each `INSERT … SELECT` is atomic.

use std::collections::BTreeSet;

use anyhow::Result;
use presto_sketch_loader::ids::LoadId;
use presto_sketch_loader::source::{Block, Piece, Portion, Scans, Share, Wanted};

use super::selection::{DayRows, Selection, is_grouped};
use crate::batch::EXACT_GROWTH;
use crate::clickhouse::{Request, identifier, identifiers, literals};
use crate::destination::{Destination, Insert, Stage};
use crate::plan::{LoadColumn, Plan, Storage};

/// Changing it would give rows that were loaded other slices.
const BLOCK_BYTES: u64 = 512 << 20;
/// A file of more blocks than this is copied to a staging table, and not read once for each.
const MAX_READS: u64 = 2;

/// Into how many slices a file's rows of one day are cut, by their hash.
fn slice_count(plan: &Plan, day: &DayRows) -> u64 {
    size(plan, day).div_ceil(BLOCK_BYTES).max(1)
}

fn size(plan: &Plan, day: &DayRows) -> u64 {
    day.bytes * if plan.stores(Storage::Exact) { EXACT_GROWTH as u64 } else { 1 }
}

fn slice_name(day: &str, rows: &DayRows, number: u64) -> String {
    format!("{day} {number} {:x}", rows.share.digest)
}

/// What the server found when it validated the rows.
pub fn scans(plan: &Plan, selections: &[Selection]) -> Scans {
    let mut scans = Scans::new();
    for segment in selections.iter().flat_map(|selection| &selection.segments) {
        let contents = scans.entry(segment.origin.clone()).or_default();
        for (day, rows) in &segment.days {
            contents.days.insert(day.clone(), rows.share);
            contents.slices.extend((0..slice_count(plan, rows)).map(|number| slice_name(day, rows, number)));
        }
    }
    scans
}

/// A piece, with what tells its rows in SQL.
struct Found {
    piece: Piece,
    segment: usize,
    key: String,
    /// Of its whole slice.
    bytes: u64,
}

pub fn read(
    plan: &Plan,
    selection: &Selection,
    wanted: &Wanted,
    to: &Destination,
    take: &mut dyn FnMut(Block<'_>) -> Result<()>,
) -> Result<()> {
    let segments: Vec<usize> =
        (0..selection.segments.len()).filter(|&it| wanted.has_file(&selection.segments[it].origin)).collect();
    if segments.is_empty() {
        return Ok(());
    }
    let (client, key) = (selection.client(&to.client), key_of_row(plan, selection, to));
    let defaults = plan.inputs(Some(&to.table), &key).1;
    let from =
        |segments: &[usize], is_checked| format!("FROM ({})", selection.rows(plan, segments, is_checked));
    let sql = format!(
        "{defaults} SELECT {key} AS _presto_key, count() {} GROUP BY _presto_key ORDER BY _presto_key",
        from(&segments, false)
    );
    let all = client
        .rows(&sql)?
        .into_iter()
        .map(|(key, rows)| found(plan, selection, key, rows))
        .collect::<Result<Vec<_>>>()?;
    let (due, others): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|it| wanted.has(&it.piece.file, &it.piece.day));

    let is_large = |&segment: &usize| {
        let file = &selection.segments[segment];
        let days = file.days.iter().filter(|(day, _)| wanted.has(&file.origin, day));
        days.map(|(_, day)| size(plan, day)).sum::<u64>() > MAX_READS * BLOCK_BYTES
    };
    let copy = (!to.is_stage && segments.iter().any(is_large))
        .then(|| Stage::of_another_shape(to, &definition(plan)))
        .transpose()?;
    if let Some(copy) = &copy {
        let (names, keys) =
            (identifiers(plan.stored().map(|it| &it.name)), literals(due.iter().map(|it| &it.key)));
        let select = format!(
            "{defaults} SELECT {key} AS _presto_key, {names} {} WHERE _presto_key IN {keys}",
            from(&segments, true)
        );
        client.execute_once(&Request {
            sql: &format!("INSERT INTO {} {select}", copy.table.storage),
            settings: vec![("async_insert", "0")],
            data: None,
        })?;
    }

    let mut rest = &due[..];
    while !rest.is_empty() {
        let (mut count, mut bytes) = (0, 0);
        for slice in rest.chunk_by(|a, b| (a.segment, &a.piece.slice) == (b.segment, &b.piece.slice)) {
            bytes += slice[0].bytes;
            if count > 0 && bytes > BLOCK_BYTES && !to.is_stage {
                break;
            }
            count += slice.len();
        }
        let block;
        (block, rest) = rest.split_at(count);
        let write = |id: LoadId, Portion { shard, pieces: chosen, rows: count }: &Portion| {
            let segments: BTreeSet<usize> = chosen.iter().map(|&index| block[index].segment).collect();
            let is_whole =
                due.iter().chain(&others).filter(|it| segments.contains(&it.segment)).count() == chosen.len();
            let (from, keys) = (
                from(&Vec::from_iter(segments), true),
                literals(chosen.iter().map(|&index| &block[index].key)),
            );
            let (defaults, rows) = match &copy {
                Some(copy) => ("", format!("FROM {} WHERE _presto_key IN {keys}", copy.table.storage)),
                None if is_whole => ("", from),
                None => (&*defaults, format!("FROM (SELECT * {from} WHERE {key} IN {keys})")),
            };
            let load = to.column.map(|column| match column {
                LoadColumn::Id => format!("toUInt64({id})"),
                LoadColumn::Counts => format!(
                    "([toUInt64({id})], [toUInt64({})])",
                    if is_grouped(plan) { "count()" } else { "1" }
                ),
            });
            // Grouping writes fewer rows than it reads.
            let insert = Insert { to, id, shard: *shard, rows: if is_grouped(plan) { 1 } else { *count } };
            insert.run(&client, plan, &format!("{defaults} {}", selection.to_insert(plan, load, &rows)), None)
        };
        let files: BTreeSet<&String> = block.iter().map(|it| &it.piece.file).collect();
        let ended =
            files.into_iter().filter(|&file| rest.first().is_none_or(|next| next.piece.file != *file));
        let pieces: Vec<Piece> = block.iter().map(|it| it.piece.clone()).collect();
        take(Block {
            pieces: &pieces,
            ended: &ended.map(|file| (file.clone(), 0)).collect::<Vec<_>>(),
            write: &write,
        })?;
    }
    Ok(())
}

/// SQL for a row's segment, day, slice number, shard and partition, with a line end between them.
fn key_of_row(plan: &Plan, selection: &Selection, to: &Destination) -> String {
    let days = selection
        .segments
        .iter()
        .enumerate()
        .flat_map(|(index, it)| it.days.iter().map(move |day| (index, day)));
    let counts = days.map(|(index, (day, rows))| (format!("{index}\n{day}"), slice_count(plan, rows)));
    let (days, counts): (Vec<_>, Vec<_>) = counts.filter(|(_, count)| *count > 1).unzip();
    let day = r"toString(_segment) || '\n' || _presto_day";
    let slice = if days.is_empty() {
        "0".to_owned()
    } else {
        format!("_presto_hash % transform({day}, {}, {counts:?}, 1)", literals(days))
    };
    let shard = match to.slots() {
        [only] => only.to_string(),
        slots => {
            format!(
                "{slots:?}[{} % {} + 1]",
                to.sharding_number().as_deref().unwrap_or("_presto_hash"),
                slots.len()
            )
        }
    };
    format!(
        r"concat({day}, '\n', toString({slice}), '\n', toString({shard}), '\n', {})",
        to.partition_of_row()
    )
}

fn found(plan: &Plan, selection: &Selection, key: String, rows: u64) -> Result<Found> {
    let [segment, day, number, shard, partition] = key.split('\n').collect::<Vec<_>>()[..] else {
        anyhow::bail!("no key: {key}")
    };
    let segment: usize = segment.parse()?;
    let file = &selection.segments[segment];
    let Some(whole) = file.days.get(day) else { anyhow::bail!("{} changed while it was read", file.origin) };
    let piece = Piece {
        file: file.origin.clone(),
        slice: slice_name(day, whole, number.parse()?),
        day: day.to_owned(),
        shard: shard.parse()?,
        partition: partition.to_owned(),
        share: Share { rows, digest: 0 },
    };
    Ok(Found { piece, segment, bytes: size(plan, whole) / slice_count(plan, whole), key })
}

/// Of a table for the rows that `Selection::rows` gives.
fn definition(plan: &Plan) -> String {
    let column = |it: &crate::plan::Column| {
        let is_bytes = matches!(it.storage(), Some(Storage::Exact | Storage::Collected(_)));
        format!(", {} {}", identifier(&it.name), if is_bytes { "String" } else { &it.column_type.name })
    };
    format!(
        "(_presto_key String{}) ENGINE = MergeTree ORDER BY _presto_key",
        plan.stored().map(column).collect::<String>()
    )
}
