//! `presto-sketch migrate`: moves columns of dense-only states to the present type, in place.
//!
//! A second column is computed from the first, checked, and then takes its name. The table's columns show how far that
//! has got, so a run that was cut off is finished by the next.

use anyhow::{Context, Result, ensure};
use presto_sketches::Precision;
use presto_sketches_official::state::Layout;

use crate::clickhouse::official::{self, DENSE_ONLY_TYPE, HLL_COMMENT};
use crate::clickhouse::table::{Table, TableColumn, TableName};
use crate::clickhouse::{Client, Request, Servers, identifier, literal};
use crate::config::Migration;
use crate::load::Destination;

/// How the comment of a column starts that `import --unpatched` made.
const OLD_COMMENT: &str = "Presto HyperLogLog registers.";
/// Followed by the column's name.
const NEW_COLUMN: &str = "_presto_migrated_";

/// Returns what to tell the user.
pub fn migrate(config: &Migration) -> Result<String> {
    let client = Client::connect(&config.server)?.on_one_server()?.for_long_statements(&[]);
    let name = TableName::resolve(&client, config.database.as_deref(), &config.table)?;
    let table = Table::describe(&client, &name)?.with_context(|| format!("there is no table {name}"))?;
    let table = Destination::of(&client, &name, table).with_context(|| format!("cannot migrate {name}"))?;
    let columns = columns_to_move(config, &table)?;
    if columns.is_empty() {
        return Ok(format!("{name} has no column to migrate.\n"));
    }
    let views = table.table.all_views();
    ensure!(
        views.is_empty(),
        "the materialized views {views} read {name}; drop them, migrate, and create them for the new type"
    );
    ensure!(client.has_function("prestoHLLFromUnpatched")?, "first run `presto-sketch install-functions`");
    let layout = Layout::stored(Precision::DEFAULT);
    official::prove_hll_layout(&Servers::only(&client), layout)?;
    for column in &columns {
        move_column(&table, column, &layout.type_name())
            .with_context(|| format!("column {column} was not migrated; run the same command again"))?;
    }
    Ok(format!("Moved {} of {name} to {}, with the same counts.\n", columns.join(", "), layout.type_name()))
}

/// Only a comment or the user can tell our states from those that ClickHouse hashed.
fn columns_to_move(config: &Migration, Destination { name, table, .. }: &Destination) -> Result<Vec<String>> {
    let all = || table.columns.iter().chain(&table.storage().columns);
    let begun = all().filter_map(|column| column.name.strip_prefix(NEW_COLUMN));
    let is_ours =
        |column: &&TableColumn| column.comment.starts_with(OLD_COMMENT) || config.hll.contains(&column.name);
    let old = || all().filter(|column| column.type_name == DENSE_ONLY_TYPE);
    let columns: indexmap::IndexSet<&str> =
        begun.chain(old().filter(is_ours).map(|it| it.name.as_str())).collect();
    for wanted in &config.hll {
        ensure!(
            columns.contains(wanted.as_str()) || table.column(wanted).is_some(),
            "{name} has no column {wanted}"
        );
    }
    let unknown: Vec<&str> = table
        .columns
        .iter()
        .filter(|it| it.type_name == DENSE_ONLY_TYPE)
        .map(|it| it.name.as_str())
        .collect();
    ensure!(
        !columns.is_empty() || unknown.is_empty() || !config.hll.is_empty(),
        "nothing shows that these columns of {name} hold Presto's sketches, and not states that ClickHouse hashed: {}. \
         Name those that do with --hll",
        unknown.join(", ")
    );
    Ok(columns.into_iter().map(String::from).collect())
}

fn move_column(table: &Destination, column: &str, new_type: &str) -> Result<()> {
    let Destination { client, name, storage, .. } = table;
    let on_cluster =
        table.on_cluster()?.context("its shards have no Keeper; migrate the table of each shard first")?;
    let alter = |commands: String| {
        let (sql, settings) = (
            format!("ALTER TABLE {storage}{on_cluster} {commands}"),
            vec![("mutations_sync", "2"), ("alter_sync", "2")],
        );
        client.execute_once(&Request { sql: &sql, settings, data: None })
    };
    let (new_name, comment) = (format!("{NEW_COLUMN}{column}"), literal(HLL_COMMENT));
    let (old, new, stored) = (identifier(column), identifier(&new_name), table.table.storage());
    let is_old = stored.column(column).is_some_and(|it| it.type_name == DENSE_ONLY_TYPE);
    if is_old {
        // A mutation that meets a bad state would be tried for ever.
        let sql = format!(
            "SELECT max(prestoHLLUniqCardinality({old})) FROM {storage} SETTINGS max_block_size = 256"
        );
        table.on_shards::<(u32, u64)>(&sql)?;
        alter(format!("ADD COLUMN IF NOT EXISTS {new} {new_type} COMMENT {comment} AFTER {old}"))?;
        alter(format!("UPDATE {new} = prestoHLLFromUnpatched({old}) WHERE 1"))?;
        let differs = format!("prestoHLLUniqCardinality({old}) != prestoHLLUniqCardinality({new})");
        let sql = format!("SELECT countIf({differs}) FROM {storage} SETTINGS max_block_size = 256");
        let wrong: u64 = table.on_shards::<(u32, u64)>(&sql)?.iter().map(|it| it.1).sum();
        ensure!(
            wrong == 0,
            "{wrong} rows would get another count, so the old column stays; stop all that writes to the table"
        );
        alter(format!("DROP COLUMN {old}"))?;
    }
    if is_old || stored.column(&new_name).is_some() {
        alter(format!("RENAME COLUMN {new} TO {old}"))?;
    }
    if table.shards.is_some() {
        client.execute(&format!("ALTER TABLE {name} MODIFY COLUMN {old} {new_type} COMMENT {comment}"))?;
    }
    Ok(())
}
