//! The views around a table that is migrated. Each holds our functions as an earlier release expanded them.

use anyhow::{Context, Result, ensure};

use super::columns::{converted, new_type};
use crate::clickhouse::table::TableName;
use crate::clickhouse::views::{View, all_views};
use crate::clickhouse::{Client, Request, identifier, literal};
use crate::destination::Destination;

/// The table itself, or the one that holds the rows of a materialized view.
pub fn table_of(client: &Client, name: &TableName) -> Result<TableName> {
    let view = all_views(client)?.into_iter().map(|it| it.0).find(|view| view.name == *name);
    view.map_or(Ok(name.clone()), |view| target_of(client, &view))
}

fn target_of(client: &Client, view: &View) -> Result<TableName> {
    if view.target != view.name {
        return Ok(view.target.clone());
    }
    let sql = format!(
        "SELECT if(toUInt128(uuid) = 0, '.inner.' || name, '.inner_id.' || toString(uuid)) FROM system.tables WHERE {}",
        view.name.is_it()
    );
    Ok(view.name.sibling(client.value(&sql)?.context("a view is gone")?))
}

/// A view that reads the states would misread the new bytes, and only its author has the query that it was made from.
pub fn refuse_readers(table: &Destination, given: &TableName) -> Result<()> {
    let reads = |name: &TableName| {
        let spelled =
            format!("substring(formatQuerySingleLine({}), 15)", literal(&format!("SELECT * FROM {name}")));
        format!(r"match(as_select, regexpQuoteMeta({spelled}) || '($|\\W)')")
    };
    let sql = format!(
        "SELECT name FROM system.tables WHERE create_table_query LIKE '%uniqCombined64%' AND ({})",
        [given, &table.name, &table.storage].map(reads).join(" OR ")
    );
    let mut names: Vec<String> = table.client.rows::<(String,)>(&sql)?.into_iter().map(|it| it.0).collect();
    names.extend(table.table.views.iter().chain(&table.table.storage().views).cloned());
    names.sort();
    names.dedup();
    ensure!(
        names.is_empty(),
        "nothing was changed: the views {} read {given}. Drop them, migrate, and create them again with prestoHLLUniqMerge \
         in place of uniqCombined64MergeState",
        names.join(", ")
    );
    Ok(())
}

/// Has the materialized views of this server that fill the table give its present types. Returns their names.
pub fn convert_writers(table: &Destination) -> Result<Vec<TableName>> {
    let (client, mut changed) = (&table.client, Vec::new());
    for (view, _) in all_views(client)? {
        if ![&table.name, &table.storage].contains(&&target_of(client, &view)?) {
            continue;
        }
        let replacement = |column: &Vec<String>| {
            let (name, wanted) = (identifier(&column[0]), &table.table.column(&column[0])?.type_name);
            let is_outdated = new_type(&column[1])?.to_string() == *wanted;
            is_outdated
                .then(|| format!("{} AS {name}", converted(&format!("_presto_old.{name}"), &column[1])))
        };
        let settings = client.if_allowed(&[("max_query_size", "100000000")]);
        let given: Vec<Vec<String>> = client.rows(&format!("DESCRIBE ({})", view.query))?;
        if given.iter().any(|column| replacement(column).is_some()) {
            let list: Vec<String> =
                given.iter().map(|it| replacement(it).unwrap_or(identifier(&it[0]))).collect();
            let query = format!("SELECT {} FROM ({}) AS _presto_old", list.join(", "), view.query);
            let sql = format!("ALTER TABLE {} MODIFY QUERY {query}", view.name);
            client.execute_once(&Request { sql: &sql, settings, data: None })?;
            changed.push(view.name);
        }
    }
    Ok(changed)
}
