//! The server validates every row, and sorts the sketches into classes. One of each class is then examined here.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use arrow::array::BinaryArray;

use super::{Selection, WAY_OUT, columns};
use crate::clickhouse::Client;
use crate::convert::Converter;
use crate::plan::{Kind, Plan, Role};

/// What sets apart the sketches that the summary counts differently: form, precision and emptiness.
fn class_of(kind: Kind, bytes: &str, folded: &str) -> String {
    match kind {
        Kind::Hll => format!(
            "hex(left({bytes}, 2)) || hex(left({folded}, 1)) || toString(prestoHLLCardinality({bytes}) = 0)"
        ),
        Kind::Khll | Kind::SetDigest => {
            // A KHyperLogLog's buckets lie here, or the tag and the precision of a SetDigest's HyperLogLog.
            let length = if kind == Kind::Khll { 4 } else { 2 };
            let (count, limit) = (kind.key_count(bytes), kind.key_limit(bytes));
            format!("hex(substring({bytes}, 6, {length})) || toString(({count} = 0, {count} = {limit}))")
        }
    }
}

/// Returns each segment's number of rows.
pub fn check(
    client: &Client,
    plan: &Plan,
    selection: &Selection,
    converter: &mut Converter<'_>,
) -> Result<Vec<u64>> {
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
            "{} AS _fault, [{}] AS _class, [{values}] AS _sketches",
            selection.fault,
            classes.join(", ")
        ),
        &all,
    );
    // A fault's text may be different in each row.
    let sql = format!(
        "SELECT any(_fault), min(_segment), sumMap([_segment], [toUInt64(1)]), arrayMap(it -> hex(it), any(_sketches)) \
         FROM ({rows}) GROUP BY _class, if(_fault = '', -1, _segment) ORDER BY any(_fault) = '', 2, _class"
    );

    let mut counts = vec![0; all.len()];
    for (fault, first, (segments, rows), samples) in
        client.rows::<(String, usize, (Vec<usize>, Vec<u64>), Vec<String>)>(&sql)?
    {
        ensure!(
            fault.is_empty(),
            "{}, {fault}\nFor the row's number, or to set bad rows aside, {WAY_OUT}.",
            origin(first)
        );
        segments.into_iter().zip(&rows).for_each(|(segment, rows)| counts[segment] += rows);
        for ((index, _), sample) in sketches.iter().zip(samples) {
            let sample = Arc::new(BinaryArray::from_iter_values([hex::decode(sample)?]));
            converter.count_as(*index, &*sample, rows.iter().sum(), origin(first))?;
        }
    }
    for (segment, count) in selection.segments.iter().zip(&counts).filter(|_| !selection.paths.is_empty()) {
        if segment.rows.len() as u64 != *count {
            bail!(
                "{} has {} rows, but ClickHouse read {count}; {WAY_OUT}",
                segment.origin,
                segment.rows.len()
            );
        }
    }
    Ok(counts)
}
