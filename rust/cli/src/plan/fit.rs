//! What an existing table would do to the rows, beyond what its columns' types say.

use std::collections::HashSet;

use anyhow::{Result, bail, ensure};

use super::ddl::Shape;
use super::{Column, Measure, Plan, Role, Storage};
use crate::clickhouse::engine::{Engine, Family};
use crate::clickhouse::table::{Table, TableColumn, TableName, is_column};
use crate::clickhouse::types;
use crate::warnings::Warnings;

/// Refuses a table that would lose sketches or sums, and warns of one that may surprise.
pub fn check(plan: &Plan, name: &TableName, table: &Table, warnings: &Warnings) -> Result<()> {
    let engine = &table.storage().engine;
    plan.columns.iter().try_for_each(|column| check_measure(column, name, table.storage()))?;
    let found = [
        check_engine(plan, name, engine)?,
        unfilled(plan, table).map(|names| {
            format!("these columns of {name} get no values, and will be zero, empty or NULL: {names}")
        }),
    ];
    check_key(plan, name, table.storage())?;
    found.into_iter().flatten().for_each(|warning| warnings.add(warning));
    Ok(())
}

/// The options for a new table do not change one that exists.
pub fn check_shape(shape: &Shape, name: &TableName, table: &Table, warnings: &Warnings) {
    let own = &table.storage().partition_key;
    if !shape.partition_key.is_empty() && shape.partition_key != *own {
        let own = if own.is_empty() {
            "no partitions".to_owned()
        } else {
            format!("the partition key {}", own.join(", "))
        };
        warnings.add(format!("{name} exists, and has {own}, not {}", shape.partition_key.join(", ")));
    }
    if let Some(cluster) =
        shape.cluster.as_ref().filter(|it| table.engine.distribution().is_none_or(|own| own.cluster != **it))
    {
        warnings.add(format!("{name} exists, and is no Distributed table over {cluster}"));
    }
}

/// A merge keeps one value of a column that is neither in the key nor aggregated.
fn check_key(plan: &Plan, name: &TableName, table: &Table) -> Result<()> {
    if !table.engine.aggregates() {
        return Ok(());
    }
    let (values, key) = (plan.stored().filter(|it| it.is_dimension()), &table.sorting_key);
    if plan.is_roll_up {
        let ours: Vec<&str> = values.map(|column| column.name.as_str()).collect();
        ensure!(
            ours.len() == key.len() && ours.iter().all(|ours| key.iter().any(|part| is_column(part, ours))),
            "--key is {}, but {name} merges rows by its sorting key, {}; give that as --key, or \
             import into a new table",
            ours.join(", "),
            key.join(", ")
        );
        return Ok(());
    }
    for Column { name: column, column_type, .. } in values {
        let is_number = matches!(&column_type.shape, types::Shape::Scalar(it) if it.is_numeric());
        let is_aggregated = column_type.name.starts_with("SimpleAggregateFunction(")
            || is_number && matches!(table.engine.family, Family::Summing { .. });
        ensure!(
            is_aggregated || table.is_key(column),
            "{name} merges rows by its sorting key, {}, and would keep only one value of column {column} for each; \
             add --skip {column}, or import into a table that has it in its key",
            key.join(", ")
        );
    }
    Ok(())
}

fn check_measure(column: &Column, name: &TableName, table: &Table) -> Result<()> {
    let Some(function) = column.measure().map(Measure::name) else { return Ok(()) };
    let (type_name, engine) = (&column.column_type.name, &table.engine.name);
    let is_kept = match types::split_type(type_name) {
        ("SimpleAggregateFunction", parts) => parts[0].trim_end_matches("WithOverflow") == function,
        _ => match table.engine.family {
            Family::Aggregating => false,
            Family::Summing { .. } => function == "sum",
            _ => true,
        },
    };
    ensure!(
        is_kept,
        "{name} is {engine}, which would not keep the {function} of the {type_name} column {}; make it a \
         SimpleAggregateFunction({function}, …)",
        column.name
    );
    Ok(())
}

/// Some engines make one row of those with the same sorting key, and unite only states.
fn check_engine(plan: &Plan, name: &TableName, own: &Engine) -> Result<Option<String>> {
    let engine = &own.name;
    let holds_bytes = |column: &&Column| column.storage() == Some(Storage::Bytes);
    let bytes = plan.columns.iter().find(holds_bytes).filter(|_| own.aggregates());
    if let Some(Column { name: column, role: Role::Sketch { kind, .. }, .. }) = bytes {
        bail!(
            "{name} is {engine}, which would keep one sketch per key of the String column {column} and drop the \
             others; make it {}",
            super::storage::state_type(*kind, plan.functions.is_patched)
        );
    }
    if !own.drops_rows() {
        return Ok(None);
    }
    let loss = format!("{name} is {engine}, which keeps one sketch per key and drops the others");
    ensure!(!plan.is_roll_up, "{loss}; --key needs an AggregatingMergeTree");
    Ok(Some(loss))
}

/// The table's columns that have neither a source nor a default.
pub fn unfilled(plan: &Plan, table: &Table) -> Option<String> {
    let filled: HashSet<&String> = plan.stored().map(|column| &column.name).collect();
    let is_unfilled = |column: &&TableColumn| column.default.is_empty() && !filled.contains(&column.name);
    let unfilled = table.writable_columns().filter(is_unfilled);
    Some(unfilled.map(|column| column.name.as_str()).collect::<Vec<_>>().join(", "))
        .filter(|it| !it.is_empty())
}
