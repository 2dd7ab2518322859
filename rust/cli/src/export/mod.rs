//! `presto-sketch export`: a table as Parquet that Presto, Trino and Athena read.

mod answer;
mod columns;
mod files;
mod folder;
mod states;
mod strings;
mod types;

use std::collections::HashSet;
use std::fmt;
use std::sync::mpsc;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use indicatif::HumanCount;
use presto_sketch_loader::day::DayColumn;
use presto_sketch_loader::range::DayRange;
use serde::Serialize;

use crate::clickhouse::Client;
use crate::clickhouse::engine::Family;
use crate::clickhouse::table::{Table, TableColumn, TableName};
use crate::config::{Export, Usage};
use crate::names::name_key;
use crate::plan::{Choice, LoadColumn};
use columns::Column;
use files::Files;
use folder::Folder;
use strings::Strings;
use types::Engine;

/// What an export did. It prints as text, and serializes as the JSON of `--json`.
#[derive(Serialize)]
pub struct Exported {
    /// The table's name, as SQL.
    pub table: String,
    /// The folder, as a URL.
    pub location: String,
    /// How many rows were written.
    pub rows: u64,
    /// In how many files.
    pub files: usize,
    /// The statements that put a table over them in a Hive catalog of Presto or Trino,
    pub presto: Vec<String>,
    /// and in Athena.
    pub athena: Vec<String>,
    /// How long it took.
    pub seconds: f64,
}

/// Writes the table as one query sees it. A failure leaves no file.
pub fn export(config: &Export) -> Result<Exported> {
    let start = Instant::now();
    let client = Client::connect(&config.server)?;
    client.check_whole_answers(&["result_overflow_mode"])?;
    let mut settings = client.if_allowed(&[
        // Rows that a table would merge or replace are written as it would leave them, even through a view.
        ("final", "1"),
        ("max_block_size", "2048"),
        ("output_format_arrow_compression_method", "none"),
    ]);
    settings.push(("skip_unavailable_shards", "0"));
    let client = client.for_long_statements(&settings);
    let name = TableName::resolve(&client, config.database.as_deref(), &config.table)?;
    let table = Table::describe(&client, &name)?.with_context(|| format!("there is no table {name}"))?;
    let columns = columns_of(&client, config, &name, &table)?;
    let unwritable = || format!("cannot write to {}", config.to.display());
    let mut folder = Folder::empty(&config.to, client.retry).with_context(unwritable)?;

    let (stored, partitions) = columns.split_at(columns.len() - config.partition_by.len());
    let list =
        columns.iter().enumerate().map(|(index, column)| format!("{} AS _presto_{index}", column.expression));
    let order =
        (stored.len()..columns.len()).map(|index| format!("_presto_{index}")).collect::<Vec<_>>().join(", ");
    let order = if order.is_empty() { order } else { format!(" ORDER BY {order}") };
    let modifier = if merges_rows(&client, &name, &table) { " FINAL" } else { "" };
    let from = format!("FROM {name}{modifier} WHERE {}", is_in_days(config, &table)?);
    let sql = format!("SELECT {} {from}{order} FORMAT ArrowStream", list.collect::<Vec<_>>().join(", "));
    let count = || anyhow::Ok(client.value::<u64>(&format!("SELECT count() {from}"))?.unwrap_or(0));
    let rows = client.retry.run(|| {
        let before = count()?;
        let outcome = write(&client, &sql, &columns, Files::new(&mut folder, &columns, partitions.len()));
        let outcome = outcome.and_then(|rows| {
            // Rows may have been deleted meanwhile.
            let least = if rows < before { before.min(count()?) } else { rows };
            ensure!(
                rows >= least,
                "the server sent {rows} of the {least} rows of {name}, with no error. Unless rows are being replaced \
                 just now, this user's profile cuts results short; see its result_overflow_mode and max_result_rows"
            );
            Ok(rows)
        });
        outcome.or_else(|error| {
            folder.take_back().with_context(|| format!("{error:#}; and files are left")).and(Err(error))
        })
    })?;
    folder.finish().with_context(unwritable)?;

    let ddl = |engine| statements(engine, &name.table.to_lowercase(), stored, partitions, &folder.location);
    Ok(Exported {
        table: name.to_string(),
        rows,
        files: folder.files(),
        presto: ddl(Engine::Presto),
        athena: ddl(Engine::Athena),
        location: folder.location,
        seconds: start.elapsed().as_secs_f64(),
    })
}

/// SQL for `--days`. It is about the column that it names, or else the only one of `--partition-by`.
fn is_in_days(Export { days, partition_by, .. }: &Export, table: &Table) -> Result<String> {
    let Some(DayRange::Items(items)) = days else { return Ok("1".to_owned()) };
    let names_columns = items.iter().flatten().all(|condition| condition.column.is_some());
    ensure!(
        names_columns || partition_by.len() == 1,
        Usage("start --days with the column that it means, as in dt=2024-03-01..".to_owned())
    );
    let candidates =
        table.columns.iter().filter(|column| names_columns || partition_by.contains(&column.name));
    let day_column = |column: &TableColumn| DayColumn {
        name: name_key(&column.name),
        column: column.name.clone(),
        is_time: false,
        is_in_table: true,
    };
    let columns: Vec<DayColumn> = candidates.map(day_column).collect();
    let type_of = |name: &str| table.column(name).map(|column| column.type_name.as_str());
    Ok(Choice::new(days.as_ref(), &columns, type_of)?.condition)
}

/// Whether it takes FINAL, which a read-only user must ask for in the query.
fn merges_rows(client: &Client, name: &TableName, table: &Table) -> bool {
    let probe = || client.rows::<(u8,)>(&format!("SELECT 1 FROM {name} FINAL LIMIT 0")).is_ok();
    table.storage().merges_rows() || table.engine.family == Family::MaterializedView && probe()
}

/// With the partition columns last, as Hive wants them.
fn columns_of(client: &Client, config: &Export, name: &TableName, table: &Table) -> Result<Vec<Column>> {
    let Export { partition_by, sketches, texts, skip, .. } = config;
    let position = |names: &[String], name: &str| names.iter().position(|it| it == name);
    let mut named = partition_by.iter().chain(sketches).chain(texts).chain(skip);
    if let Some(unknown) = named.find(|name| !table.columns.iter().any(|column| column.name == **name)) {
        bail!("{name} has no column {unknown}");
    }
    let is_data = |column: &&TableColumn| !column.is_ephemeral && LoadColumn::of(column).is_none();
    let mut own: Vec<_> =
        table.columns.iter().filter(is_data).filter(|it| !skip.contains(&it.name)).collect();
    own.sort_by_key(|column| position(partition_by, &column.name));
    let in_folders = own.iter().filter(|column| partition_by.contains(&column.name)).count();
    ensure!(
        in_folders == partition_by.len() && in_folders < own.len(),
        Usage("--partition-by must name each column once, none that is skipped, and not all".to_owned())
    );
    let (mut columns, mut seen) = (Vec::new(), HashSet::new());
    for own in own {
        let column = Column::new(&Strings { client, config, name, table }, own)
            .with_context(|| format!("column {}", own.name))?;
        ensure!(
            seen.insert(column.name.clone()),
            "Hive would take two columns for {}; leave one out with --skip",
            column.name
        );
        let is_key = matches!(
            column.data_type,
            DataType::Utf8 | DataType::Date32 | DataType::Boolean | DataType::Decimal128(_, 0)
        );
        ensure!(
            is_key || column.data_type.is_integer() || !partition_by.contains(&own.name),
            "column {} is {}, and a partition must be a date, an integer, a Bool or text",
            own.name,
            own.type_name
        );
        columns.push(column);
    }
    Ok(columns)
}

/// One thread takes and checks the rows while another compresses them. Returns their number.
fn write(client: &Client, sql: &str, columns: &[Column], mut files: Files<'_>) -> Result<u64> {
    let (sender, receiver) = mpsc::sync_channel::<Vec<ArrayRef>>(2);
    let (rows, mut files) = std::thread::scope(|scope| {
        let writing =
            scope.spawn(move || receiver.iter().try_for_each(|cells| files.add(&cells)).map(|()| files));
        let rows = client.stream(sql, move |answer| {
            let mut done = 0;
            for rows in answer::with_strings_as_bytes(answer)? {
                let rows = rows?;
                let cells = columns.iter().zip(rows.columns()).map(|(column, cells)| {
                    column
                        .convert(cells)
                        .with_context(|| format!("column {}, after {done} rows", column.name))
                });
                sender.send(cells.collect::<Result<_>>()?)?;
                done += rows.num_rows() as u64;
            }
            Ok(done)
        });
        let files = writing.join().expect("writing does not panic")?;
        rows.map(|rows| (rows, files))
    })?;
    files.close().map(|()| rows)
}

fn statements(
    engine: Engine,
    table: &str,
    stored: &[Column],
    partitions: &[Column],
    location: &str,
) -> Vec<String> {
    let define = |it: &Column| format!("{} {}", engine.identifier(&it.name), engine.type_name(&it.data_type));
    let (name, text) = (engine.identifier(table), |text: &str| format!("'{}'", text.replace('\'', "''")));
    let list = |columns: &[&[Column]]| {
        columns.iter().copied().flatten().map(define).collect::<Vec<_>>().join(",\n    ")
    };
    let keys = partitions.iter().map(|it| text(&it.name)).collect::<Vec<_>>().join(", ");
    let if_partitioned = |text: String| if partitions.is_empty() { String::new() } else { text };
    let statements = match engine {
        Engine::Presto => [
            format!(
                "CREATE TABLE {name} (\n    {}\n)\nWITH (format = 'PARQUET', external_location = {}{})",
                list(&[stored, partitions]),
                text(location),
                if_partitioned(format!(", partitioned_by = ARRAY[{keys}]"))
            ),
            format!("CALL system.sync_partition_metadata('default', {}, 'FULL')", text(table)),
        ],
        Engine::Athena => [
            format!(
                "CREATE EXTERNAL TABLE {name} (\n    {}\n)\n{}STORED AS PARQUET\nLOCATION {}",
                list(&[stored]),
                if_partitioned(format!("PARTITIONED BY (\n    {}\n)\n", list(&[partitions]))),
                crate::clickhouse::literal(&format!("{location}/"))
            ),
            format!("MSCK REPAIR TABLE {name}"),
        ],
    };
    statements.into_iter().take(1 + usize::from(!partitions.is_empty())).collect()
}

impl fmt::Display for Exported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { table, location, rows, files, seconds, .. } = self;
        writeln!(
            f,
            "Exported {} rows of {table} as {files} file(s) in {location} in {seconds:.1} s.",
            HumanCount(*rows)
        )?;
        writeln!(f, "\n-- Presto or Trino, after USE hive.default\n{};", self.presto.join(";\n"))?;
        if location.starts_with("s3:") {
            writeln!(f, "\n-- Athena\n{};", self.athena.join(";\n"))
        } else {
            Ok(())
        }
    }
}
