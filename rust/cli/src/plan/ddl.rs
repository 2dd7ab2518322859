//! The statements that create a missing table.

use anyhow::{Context, Result, bail};

use super::constraint::Constraint;
use super::{Column, LoadColumn, Plan, Storage, codec};
use crate::clickhouse::table::{TableName, key_parts};
use crate::clickhouse::types::split_type;
use crate::clickhouse::{Client, identifier, identifiers, literal, mentions};
use crate::config::Usage;
use crate::names::same_name;

#[derive(Default)]
pub struct Shape {
    /// Source columns.
    pub sorting_key: Vec<String>,
    /// Expressions, as the server spells them.
    pub partition_key: Vec<String>,
    pub cluster: Option<String>,
    pub is_in_replicated_database: bool,
    /// Whether the cluster relies on the table to drop equal blocks.
    pub needs_deduplication: bool,
    pub refuses_other_writers: bool,
}

/// Has the server parse the text, so that it is an expression and nothing more.
pub fn parse_partition_key(client: &Client, text: &str) -> Result<Vec<String>> {
    let sql = format!("SELECT formatQuerySingleLine({})", literal(&format!("SELECT key({text}\n)")));
    let wrong = || Usage(format!("--partition-by {text:?} is not an expression"));
    let parsed: String = client.value(&sql).with_context(wrong)?.unwrap_or_default();
    let parts = split_type(&parsed).1.join(", ");
    if parsed != format!("SELECT key({parts})") {
        bail!(wrong());
    }
    Ok(key_parts(&parts))
}

pub fn statements(plan: &Plan, shape: &Shape, constraints: &[Constraint], name: &TableName) -> Vec<String> {
    let column = |name: &String| plan.columns.iter().find(|it| same_name(&it.source_name, name));
    let key: Vec<&Column> = shape.sorting_key.iter().filter_map(column).collect();
    let key_names = identifiers(key.iter().map(|column| &column.name));
    let partition_key = shape.partition_key.join(", ");

    let mut settings = Vec::new();
    let is_replicated = shape.cluster.is_some() || shape.is_in_replicated_database;
    // Otherwise it would drop a user's INSERT that equals an earlier one.
    if is_replicated && !shape.needs_deduplication {
        settings.push("replicated_deduplication_window = 0".to_owned());
    }
    // ClickHouse takes a dense exact state for a small one. It would write compact parts, and read from those
    // blocks of 800 MB.
    if plan.stores(Storage::Exact) {
        settings.push(
            "index_granularity = 256, min_bytes_for_wide_part = 0, min_rows_for_wide_part = 1024".to_owned(),
        );
    } else if plan.columns.iter().any(Column::has_hll_bytes) {
        settings.push(codec::GRANULES.to_owned());
        settings
            .extend(plan.columns.iter().any(|it| it.is_uncompressed).then(|| codec::SMALL_BLOCKS.to_owned()));
    }
    let in_partition_key = plan.stored().filter(|column| mentions(&partition_key, &column.name));
    // A key that a roll-up gains later is NULL in its earlier rows.
    if plan.is_roll_up
        || key.iter().copied().chain(in_partition_key).any(|column| column.column_type.nullable)
    {
        settings.push("allow_nullable_key = 1".to_owned());
    }

    let only_loaded = shape.refuses_other_writers.then(|| Constraint::only_loaded_rows(plan.is_roll_up));
    let mut body = format!(
        "(\n    {},\n    {}{}\n)\nENGINE = {}{}MergeTree",
        plan.stored().map(definition).collect::<Vec<_>>().join(",\n    "),
        if plan.is_roll_up { LoadColumn::Counts } else { LoadColumn::Id }.definition(),
        constraints
            .iter()
            .chain(&only_loaded)
            .map(|it| format!(",\n    CONSTRAINT {}", it.definition()))
            .collect::<String>(),
        if is_replicated { "Replicated" } else { "" },
        if plan.is_roll_up { "Aggregating" } else { "" },
    );
    match shape.partition_key.len() {
        0 => {}
        1 => body += &format!("\nPARTITION BY {partition_key}"),
        _ => body += &format!("\nPARTITION BY ({partition_key})"),
    }
    body += &format!("\nORDER BY ({key_names})");
    if !settings.is_empty() {
        body += &format!("\nSETTINGS {}", settings.join(", "));
    }

    let Some(cluster) = shape.cluster.as_deref().map(literal) else {
        return vec![format!("CREATE TABLE IF NOT EXISTS {name}\n{body}")];
    };
    let local = name.sibling(format!("{}_local", name.table));
    // A key's rows must meet on one shard to be merged.
    let sharding_key =
        if plan.is_roll_up { format!("sipHash64(tuple({key_names}))") } else { "rand()".to_owned() };
    let on_cluster =
        if shape.is_in_replicated_database { String::new() } else { format!(" ON CLUSTER {cluster}") };
    vec![
        format!("CREATE TABLE IF NOT EXISTS {local}{on_cluster}\n{body}"),
        format!(
            "CREATE TABLE IF NOT EXISTS {name}{on_cluster} AS {local}\n\
             ENGINE = Distributed({cluster}, {}, {}, {sharding_key})",
            literal(&local.database),
            literal(&local.table)
        ),
    ]
}

pub fn definition(column: &Column) -> String {
    let comment = if column.comment.is_empty() {
        String::new()
    } else {
        format!(" COMMENT {}", literal(&column.comment))
    };
    let codec = if column.is_uncompressed { " CODEC(NONE)" } else { "" };
    format!("{} {}{comment}{codec}", identifier(&column.name), column.column_type.name)
}
