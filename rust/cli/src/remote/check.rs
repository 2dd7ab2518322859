//! The server validates every row, and sorts the sketches into classes. One of each class is then examined here.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use arrow::array::BinaryArray;
use presto_sketch_loader::source::Share;

use super::WAY_OUT;
use super::columns;
use super::selection::{DayRows, Selection};
use crate::clickhouse::Client;
use crate::convert::Converter;
use crate::plan::{Header, Kind, Plan, Role};

/// What sets apart the sketches that the summary counts differently: form, parameters and emptiness.
fn class_of(kind: Kind, bytes: &str, folded: &str) -> String {
    let Header { is_filled, form, number, key_limit } = Header::of(kind, bytes);
    format!(
        "toString((empty({bytes}), {is_filled}, {form}, {number}, {key_limit}, {}))",
        Header::of(kind, folded).form
    )
}

/// Returns each segment's rows of each day.
pub fn check(
    client: &Client,
    plan: &Plan,
    selection: &Selection,
    converter: &mut Converter<'_>,
) -> Result<Vec<BTreeMap<String, DayRows>>> {
    let all: Vec<usize> = (0..selection.segments.len()).collect();
    let origin = |segment: usize| &selection.segments[segment].origin;
    let (mut sketches, mut classes) = (Vec::new(), vec!["''".to_owned()]);
    for (index, column) in plan.columns.iter().enumerate() {
        if let Role::Sketch { kind, .. } = column.role {
            let sound = format!("if(_fault = '', {}, '')", selection.expressions[index].value);
            classes.push(class_of(kind, &sound, &columns::folded(column, &sound)));
            sketches.push((index, sound));
        }
    }
    let values = sketches.iter().map(|(_, sound)| sound.as_str()).collect::<Vec<_>>().join(", ");
    let rows = selection.select(
        &format!(
            "{} AS _fault, [{}] AS _class, CAST([{values}], 'Array(String)') AS _sketches, \
             {} AS _presto_day, {} AS _presto_hash, byteSize({}) AS _presto_size",
            selection.fault,
            classes.join(", "),
            selection.day(plan),
            selection.hash(plan),
            selection.expressions.iter().map(|it| it.value.as_str()).collect::<Vec<_>>().join(", ")
        ),
        &all,
    );
    // A fault's text may be different in each row.
    let sql = format!(
        "SELECT any(_fault), min(_segment), \
         sumMap([toString(_segment) || ' ' || _presto_day], [toUInt64(1)], [_presto_hash], [_presto_size]), \
         arrayMap(it -> hex(it), any(_sketches)) \
         FROM ({rows}) GROUP BY _class, if(_fault = '', -1, _segment) ORDER BY any(_fault) = '', 2, _class"
    );

    let mut counts = vec![BTreeMap::<String, DayRows>::new(); all.len()];
    for (fault, first, (keys, rows, digests, sizes), samples) in
        client.rows::<(String, usize, (Vec<String>, Vec<u64>, Vec<u64>, Vec<u64>), Vec<String>)>(&sql)?
    {
        ensure!(
            fault.is_empty(),
            "{}, {fault}\nFor the row's number, or to set bad rows aside, {WAY_OUT}.",
            origin(first)
        );
        for (index, key) in keys.iter().enumerate() {
            let (segment, day) = key.split_once(' ').context("the server gave no day")?;
            let DayRows { share, bytes } =
                counts[segment.parse::<usize>()?].entry(day.to_owned()).or_default();
            *share += Share { rows: rows[index], digest: digests[index] };
            *bytes += sizes[index];
        }
        for ((index, _), sample) in sketches.iter().zip(samples) {
            let sample = Arc::new(BinaryArray::from_iter_values([hex::decode(sample)?]));
            converter.count_as(*index, &*sample, rows.iter().sum(), origin(first))?;
        }
    }
    for (segment, days) in selection.segments.iter().zip(&counts) {
        let count: u64 = days.values().map(|day| day.share.rows).sum();
        if let Some(rows) = segment.rows.filter(|&rows| rows != count) {
            bail!("{} has {rows} rows, but ClickHouse read {count}; {WAY_OUT}", segment.origin);
        }
    }
    Ok(counts)
}
