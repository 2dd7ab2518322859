//! `presto-sketch migrate`: moves an earlier release's HyperLogLog states to the present type, in place.
//!
//! A second column is computed from the first, checked, and then takes its name. The table's definition shows how far
//! that has got, so a run that was cut off is finished by the next. Until the old column goes, each INSERT fills both.
//! From then until the views that fill the table are converted, a constraint refuses every INSERT.

mod columns;
mod views;

use anyhow::{Context, Result, ensure};

use crate::clickhouse::official::HLL_COMMENT;
use crate::clickhouse::table::{Table, TableName};
use crate::clickhouse::{Client, Request, Servers, identifier, literal};
use crate::config::Migration;
use crate::destination::Destination;
use crate::ledger::Hold;
use crate::plan::Constraint;
use crate::warnings::Warnings;
use columns::{Move, NEW_COLUMN};

const PAUSE: &str = "_presto_migrating";

/// Runs one command of an ALTER TABLE, if this run still has the lock.
type Alter<'a> = dyn Fn(&str) -> Result<()> + 'a;

/// Returns what to tell the user.
pub fn migrate(config: &Migration) -> Result<String> {
    let client = Client::connect(&config.server)?.on_one_server()?.for_long_statements(&[]);
    let given = TableName::resolve(&client, config.database.as_deref(), &config.table)?;
    let name = views::table_of(&client, &given)?;
    let describe = || {
        let table = Table::describe(&client, &name)?.with_context(|| format!("there is no table {name}"))?;
        Destination::of(&client, &name, table).with_context(|| format!("cannot migrate {name}"))
    };
    // Two runs at once could each drop the column that the other has just filled. An import waits too.
    let (hold, _) = Hold::take(&describe()?, false, &Warnings::default())?;
    let table = describe()?;
    let alter = |command: &str| hold.check().and_then(|()| alter(&table, command));
    ensure!(client.has_function("prestoHLLUniqMerge")?, "first run `presto-sketch install-functions`");
    let moves = columns::choose(config, &table)?;
    let mut report = String::new();
    let failure = || format!("{given} was not migrated; run the same command again");
    if !moves.is_empty() {
        views::refuse_readers(&table, &given)?;
        moves.iter().try_for_each(|it| it.prove(&Servers::only(&client)))?;
        // A mutation that meets a bad state would be tried for ever.
        for column in moves.iter().filter(|it| it.from.is_some()) {
            let count = columns::count_sketches(&table, &column.name);
            count.with_context(|| format!("nothing was changed: cannot read column {}", column.name))?;
        }
        moves.iter().try_for_each(|it| fill(&table, it, &alter)).with_context(failure)?;
        let message =
            literal("This table is being migrated. If that was cut off, run presto-sketch migrate again");
        alter(&format!("ADD CONSTRAINT IF NOT EXISTS {PAUSE} CHECK NOT throwIf(materialize(1), {message})"))?;
    }
    for column in &moves {
        swap(&table, column, &alter).with_context(failure)?;
        report += &format!("Moved {} of {given} to {}, with the same counts.\n", column.name, column.to);
    }
    for view in views::convert_writers(&describe()?).with_context(failure)? {
        report += &format!("The view {view} now writes that type.\n");
    }
    if !moves.is_empty() || table.has_constraint(PAUSE)? {
        alter(&format!("DROP CONSTRAINT IF EXISTS {PAUSE}")).with_context(failure)?;
    }
    Ok(if report.is_empty() { format!("{given} has no column to migrate.\n") } else { report })
}

fn alter(table: &Destination, command: &str) -> Result<()> {
    let on_cluster =
        table.on_cluster()?.context("its shards have no Keeper; migrate the table of each shard first")?;
    let sql = format!("ALTER TABLE {}{on_cluster} {command}", table.storage);
    let settings = vec![("mutations_sync", "2"), ("alter_sync", "2")];
    table.client.execute_once(&Request { sql: &sql, settings, data: None })
}

/// Adds the new column, and checks it against the old.
fn fill(table: &Destination, column: &Move, alter: &Alter<'_>) -> Result<()> {
    let Some(from) = &column.from else { return Ok(()) };
    let (old, new) = (identifier(&column.name), identifier(&format!("{NEW_COLUMN}{}", column.name)));
    let sql = format!(
        "SELECT compression_codec FROM system.columns WHERE {} AND name = {}",
        table.storage.is_it(),
        literal(&column.name)
    );
    let codec = table.on_shards::<(u32, String)>(&sql)?.pop().unwrap_or_default().1;
    let is_own_comment = !from.comment.is_empty() && !columns::has_our_comment(from);
    let comment = literal(if is_own_comment { &from.comment } else { HLL_COMMENT });
    let (to, value) = (column.to, columns::converted(&old, &from.type_name));
    alter(&format!("ADD COLUMN IF NOT EXISTS {new} {to} COMMENT {comment} {codec} AFTER {old}"))?;
    alter(&format!("MODIFY COLUMN {new} DEFAULT {value}"))?;
    alter(&format!("UPDATE {new} = {value} WHERE 1"))?;
    let [before, after] =
        [&old, &new].map(|it| format!("ifNull(toInt64(prestoHLLUniqCardinality({it})), -1)"));
    let sql =
        format!("SELECT countIf({before} != {after}) FROM {} SETTINGS max_block_size = 256", table.storage);
    let wrong: u64 = table.on_shards::<(u32, u64)>(&sql)?.iter().map(|it| it.1).sum();
    ensure!(wrong == 0, "{wrong} rows of {} would get another count, so the old column stays", column.name);
    Ok(())
}

fn swap(table: &Destination, column: &Move, alter: &Alter<'_>) -> Result<()> {
    let new_name = format!("{NEW_COLUMN}{}", column.name);
    let (old, new) = (identifier(&column.name), identifier(&new_name));
    if column.from.is_some() {
        // It would keep the column from being dropped. The next import adds it again.
        alter(&format!("DROP CONSTRAINT IF EXISTS {}", identifier(&Constraint::name_for(&column.name))))?;
        alter(&format!("MODIFY COLUMN {new} REMOVE DEFAULT"))?;
        alter(&format!("DROP COLUMN {old}"))?;
    }
    if column.from.is_some() || table.table.storage().column(&new_name).is_some() {
        alter(&format!("RENAME COLUMN {new} TO {old}"))?;
    }
    if table.shards.is_some() {
        let (name, comment) = (&table.name, literal(HLL_COMMENT));
        table
            .client
            .execute(&format!("ALTER TABLE {name} MODIFY COLUMN {old} {} COMMENT {comment}", column.to))?;
    }
    Ok(())
}
