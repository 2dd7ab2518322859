//! What the loader must know of a table, and the statements that would make the table fit for loading.

use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use presto_sketch_loader::facts::{Ddl, HiddenColumn, Merges, Purpose, TableFacts};

use super::commands::FROM_EMPTY;
use super::mutation;
use crate::clickhouse::engine::{Family, Ttl};
use crate::clickhouse::identifier;
use crate::clickhouse::table::TableName;
use crate::destination::Destination;
use crate::names::name_key;
use crate::opened::Opened;
use crate::plan::{Alteration, LoadColumn};
use crate::warnings::Warnings;

pub fn facts(table: &Destination, warnings: &Warnings) -> Result<TableFacts> {
    let storage = table.table.storage();
    let engine = &storage.engine;
    let (hidden_column, mut ddl) = hidden_column(table, warnings)?;
    if table.table.engine.has_our_deduplication_window() {
        let sql = format!("ALTER TABLE {} RESET SETTING non_replicated_deduplication_window", table.name);
        let lacking_grant = lacking_grant(table, "ALTER SETTINGS", &table.name)?;
        ddl.insert(0, Ddl { purpose: Purpose::NoDeduplication, statements: vec![sql], lacking_grant });
    }
    Ok(TableFacts {
        exists: true,
        merges: match engine.family {
            Family::Replacing => Merges::Replace,
            _ if engine.drops_rows() => Merges::Drop,
            _ if engine.aggregates() || engine.ttl == Ttl::GroupsRows => Merges::Combine,
            _ => Merges::Keep,
        },
        hidden_column,
        may_shrink: engine.ttl != Ttl::None || matches!(engine.family, Family::Summing { .. }),
        // A server that does not have the setting always allows it.
        can_swap_for_nothing: !table.client.has_setting(FROM_EMPTY.0)
            || !table.client.if_allowed(&[FROM_EMPTY]).is_empty(),
        columns: storage.columns.iter().map(|column| name_key(&column.name)).collect(),
        views: table.table.all_views(),
        ddl,
        hides_rows: hides_rows(table)?.then(|| statement_that_shows_rows(table)).transpose()?,
        last_delete: mutation::last_delete(table)?,
        ..TableFacts::default()
    })
}

fn hidden_column(table: &Destination, warnings: &Warnings) -> Result<(HiddenColumn, Vec<Ddl>)> {
    let Destination { name, storage, .. } = table;
    let Some(column) = table.column.or(LoadColumn::for_table(table.table.storage())) else {
        return Ok((HiddenColumn::Impossible, Vec::new()));
    };
    let add = |to: String| format!("ALTER TABLE {to} ADD COLUMN IF NOT EXISTS {}", column.definition());
    let mut statements = Vec::new();
    if table.column.is_none() {
        ensure!(
            table.table.storage().column(LoadColumn::NAME).is_none(),
            "nothing was written: {storage} has a column {} of its own; rename it",
            LoadColumn::NAME
        );
        let Some(on_cluster) = table.on_cluster()? else {
            let sql = add(storage.to_string());
            warnings.add(format!("the table takes only new days until you run this on each shard: {sql}"));
            return Ok((HiddenColumn::Impossible, Vec::new()));
        };
        statements.push(add(format!("{storage}{on_cluster}")));
    }
    if table.shards.is_some() && table.table.column(LoadColumn::NAME).is_none() {
        statements.push(add(name.to_string()));
    }
    let state = if table.column.is_some() { HiddenColumn::Present } else { HiddenColumn::Missing };
    if statements.is_empty() {
        return Ok((state, Vec::new()));
    }
    let lacking_grant =
        lacking_grant(table, "ALTER ADD COLUMN", if table.column.is_none() { storage } else { name })?;
    Ok((state, vec![Ddl { purpose: Purpose::HiddenColumn, statements, lacking_grant }]))
}

fn lacking_grant(table: &Destination, privilege: &str, on: &TableName) -> Result<Option<String>> {
    let grant = format!("{privilege} ON {on}");
    // This statement takes no FORMAT clause.
    let answer = table.client.retry.run(|| {
        table.client.stream(&format!("CHECK GRANT {grant}"), |body| Ok(std::io::read_to_string(body)?))
    })?;
    Ok((answer.trim() == "0").then_some(grant))
}

/// Whether a count gives fewer rows than the parts have, before and after it. An INSERT and a merge can do that once.
fn hides_rows(table: &Destination) -> Result<bool> {
    let settings = table.client.if_allowed(&[("apply_deleted_mask", "0"), ("final", "0")]);
    let table = Destination { client: table.client.for_long_statements(&settings), ..table.clone() };
    let total = |name: &str| {
        format!("(SELECT total_rows AS {name} FROM system.tables WHERE {})", table.storage.is_it())
    };
    let sql = format!(
        "SELECT {} AS _before, (SELECT count() FROM {}) AS _seen, {} AS _after",
        total("before"),
        table.storage,
        total("after")
    );
    for pause in [0, 100, 400] {
        sleep(Duration::from_millis(pause));
        let counts = table.on_shards::<(u32, Option<u64>, Option<u64>, Option<u64>)>(&sql)?;
        if counts.into_iter().all(|(_, before, seen, after)| seen >= before.min(after)) {
            return Ok(false);
        }
    }
    Ok(true)
}

fn statement_that_shows_rows(table: &Destination) -> Result<String> {
    let user: String = table.client.value("SELECT currentUser()")?.unwrap_or_default();
    Ok(format!("CREATE ROW POLICY presto_sketch ON {} USING 1 TO {}", table.storage, identifier(&user)))
}

/// What the table needs in order to take the open files.
pub fn ddl_for(opened: &Opened<'_>, table: Option<&Destination>, has_ledger: bool) -> Result<Vec<Ddl>> {
    let target = &opened.target;
    let ddl = |purpose, statements| Ddl { purpose, statements, lacking_grant: None };
    let Some(table) = table else {
        return Ok(if opened.has_only_headers() {
            Vec::new()
        } else {
            vec![ddl(Purpose::CreateTable, target.ddl())]
        });
    };
    let mut all = Vec::new();
    if let Some(alteration) = target.alteration() {
        all.push(ddl(Purpose::Columns(target.lacking()), alter_statements(table, &alteration)?));
    }
    for constraint in target.constraints.iter().filter(|_| has_ledger) {
        if let Some(on_cluster) = table.on_cluster()?
            && !table.has_constraint(&constraint.name)?
        {
            let definition = constraint.definition();
            let sql = format!(
                "ALTER TABLE {}{on_cluster} ADD CONSTRAINT IF NOT EXISTS {definition}",
                table.storage
            );
            all.push(ddl(Purpose::Constraint(constraint.name.clone()), vec![sql]));
        }
    }
    Ok(all)
}

/// For a Distributed table, those behind it come first. Each is safe to repeat.
fn alter_statements(table: &Destination, change: &Alteration) -> Result<Vec<String>> {
    let Destination { name, storage, shards, .. } = table;
    let reaches_its_shards = shards.is_some() || table.table.engine.distribution().is_none();
    let on_cluster = table.on_cluster()?.filter(|_| reaches_its_shards).context(
        "adding columns to shards takes ON CLUSTER, which needs Keeper and the name of their database; add them on \
         each shard yourself",
    )?;
    let mut statements = vec![change.statement(&format!("{storage}{on_cluster}"), true)];
    if shards.is_some() {
        let found = table
            .on_shards::<(u32, u64)>(&format!("SELECT count() FROM system.tables WHERE {}", name.is_it()))?;
        let is_everywhere = found.iter().all(|(_, count)| *count > 0);
        statements.push(
            change.statement(&format!("{name}{}", if is_everywhere { &on_cluster } else { "" }), false),
        );
    }
    Ok(statements)
}
