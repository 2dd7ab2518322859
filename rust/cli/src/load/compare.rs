//! Has the server compare some days' rows in the source with those in the table, in any order and after merging.

use std::collections::BTreeMap;

use anyhow::Result;
use presto_sketch_loader::facts::{Candidates, Comparison, TableRows};
use presto_sketch_loader::ids::LoadId;
use presto_sketch_loader::source::Share;

use super::unite::united;
use crate::clickhouse::{identifier, literal, literals, official};
use crate::destination::{Destination, Extent, Stage};
use crate::opened::Opened;
use crate::plan::{Change, Column, Plan, Storage};

/// The source's rows go into a staging table, so that they are converted and merged as the table's were.
pub fn compare(
    table: &Destination,
    opened: &Opened<'_>,
    Candidates { wanted, days, with_unmarked, late }: &Candidates,
    rows: &TableRows,
    extent: Extent,
) -> Result<BTreeMap<String, Comparison>> {
    let plan = &opened.target.plan;
    let stage = Stage::create(table, extent)?;
    if let Some(alteration) = opened.target.alteration() {
        table.client.execute(&alteration.statement(&stage.table.storage.to_string(), true))?;
    }
    opened.read(wanted, &stage.table, &mut |block| {
        let portions = block.portions(|piece| wanted.has(&piece.file, &piece.day));
        portions.iter().try_for_each(|portion| (block.write)(LoadId(fastrand::u64(..)), portion))
    })?;

    let day = plan.days.of_table_row();
    let merges_rows = table.table.storage().merges_rows();
    let totals = |of: &Destination, aliases: &str, condition: &str| {
        let (hash, modifier) = (hash_of(plan), if merges_rows { "FINAL" } else { "" });
        let sql = format!(
            "{aliases} SELECT {day} AS _presto_day, count(), sum({hash}) FROM {} {modifier} WHERE {condition} \
             GROUP BY _presto_day",
            of.storage
        );
        let mut totals = BTreeMap::<String, Share>::new();
        for (_, day, rows, digest) in of.on_shards::<(u32, String, u64, u64)>(&sql)? {
            *totals.entry(day).or_default() += Share { rows, digest };
        }
        anyhow::Ok(totals)
    };
    let is_loaded = match table.column {
        Some(_) if !merges_rows => {
            format!(
                "(_load != 0 OR {day} IN {}) AND NOT ({})",
                literals(with_unmarked),
                table.is_one_of(late)
            )
        }
        _ => "1".to_owned(),
    };
    let partitions = literals(days.iter().flat_map(|day| &rows.of(day).partitions));
    // With AND for `if`, 25.8 splits the condition, and then fails on a part from before the hidden column.
    let condition =
        format!("_partition_id IN {partitions} AND if({day} IN {}, {is_loaded}, 0)", literals(days));
    let source = totals(&stage.table, "", "1")?;
    let stored = totals(table, &as_if_altered(plan), &condition)?;
    let comparison = |day: &String| match source.get(day) {
        Some(total) if stored.get(day) == Some(total) => Comparison::Equal(total.rows),
        _ => Comparison::Different,
    };
    Ok(days.iter().map(|day| (day.clone(), comparison(day))).collect())
}

/// A WITH clause that gives the table's rows the columns and fields that the table is about to gain.
fn as_if_altered(plan: &Plan) -> String {
    let alias = |column: &Column| {
        let (name, type_name) = (identifier(&column.name), literal(&column.column_type.name));
        Some(match column.change? {
            Change::Add => format!("materialize(defaultValueOfTypeName({type_name})) AS {name}"),
            Change::Modify => format!("CAST({name}, {type_name}) AS {name}"),
        })
    };
    let aliases: Vec<String> = plan.stored().filter_map(alias).collect();
    if aliases.is_empty() { String::new() } else { format!("WITH {}", aliases.join(", ")) }
}

/// SQL for a hash of a row, which does not depend on the order in which its states were merged.
fn hash_of(plan: &Plan) -> String {
    let value = |column: &Column| {
        let name = identifier(&column.name);
        match column.storage() {
            Some(Storage::State) => format!(", finalizeAggregation({name})"),
            Some(Storage::Collected(_)) => {
                format!(
                    ", {}",
                    united(column, plan, "1")
                        .unwrap_or_else(|| format!("arraySort(finalizeAggregation({name}))"))
                )
            }
            // A state is registers, or a list of keys in no order. An empty list may be a sketch of nothing.
            Some(Storage::Exact) => format!(
                ", arrayMap(_b -> if(startsWith(_b, '\\x03'), sipHash64(_b), sipHash64(arraySort({}), \
                 _b = '\\x01\\x00\\x01')), [CAST({name}, 'String')])",
                official::keys("_b")
            ),
            _ if column.column_type.is_scalar() => format!(", isNull({name}), {name}"),
            _ => format!(", toString(tuple({name}))"),
        }
    };
    format!("sipHash64(tuple(materialize(0){}))", plan.stored().map(value).collect::<String>())
}
