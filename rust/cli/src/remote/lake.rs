//! The rows of an Iceberg or Delta table, as ClickHouse reads them.

use std::collections::HashSet;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::function;
use crate::clickhouse::types::{ColumnType, unwrapped};
use crate::clickhouse::{Client, identifier, mentions};
use crate::config::{Import, Mapping};
use crate::find::lake::{Format, Iceberg, Lake, WAY_OUT};
use crate::find::{Content, Found, copy_to_temporary_file};
use crate::names::same_name;
use crate::warnings::Warnings;

/// As a temporary Parquet file. For `--on-server`, only its columns.
pub fn fetch(client: &Client, lake: &Lake, config: &Import, warnings: &Warnings) -> Result<Found> {
    let from = function::of_lake(lake, &function::Access::new(client, config.role_arn.as_deref(), warnings))?;
    let (client, has_rows) =
        (function::reading(client, function::may_lack_columns(client, Some(lake))?), !config.on_server);
    let unreadable =
        || format!("ClickHouse cannot read the Iceberg or Delta table {}; {WAY_OUT}", lake.origin);
    let columns: Vec<Vec<String>> = client.rows(&format!("DESCRIBE {from}")).with_context(unreadable)?;
    let mut times_of_day = Vec::new();
    if let Format::Iceberg(table) = &lake.format {
        let data_files = || {
            // It reads some column all the same, which a file may lack.
            let client = function::reading(&client, true);
            let names = client.rows::<(String,)>(&format!("SELECT DISTINCT _file FROM {from}"));
            anyhow::Ok(names.with_context(unreadable)?.into_iter().map(|(name,)| name).collect())
        };
        check_data_files(&client, (&lake.origin, table), &columns, data_files)?;
        times_of_day.extend(table.schema.with_times_of_day.iter().filter(|name| is_used(config, name)));
    }
    for column in columns.iter().filter(|column| times_of_day.contains(&&column[0])) {
        check_time_of_day(&client, config, &column[0], &column[1])?;
    }
    let column = |column: &Vec<String>| match (identifier(&column[0]), &column[1]) {
        (name, _) if times_of_day.contains(&&column[0]) => {
            format!("substring(toString(fromUnixTimestamp64Micro({name}, 'UTC')), 12) AS {name}")
        }
        (name, type_name) if mentions(type_name, "UUID") => format!("toString({name}) AS {name}"),
        (name, _) => name,
    };
    let is_date = |column: &&Vec<String>| {
        ["Date32", "Nullable(Date32)", "Date", "Nullable(Date)"].contains(&&*column[1])
    };
    let dates: String = columns.iter().filter(is_date).map(|column| identifier(&column[0]) + ", ").collect();
    let columns = columns.iter().map(column).collect::<Vec<_>>().join(", ");
    // In this order the same rows are cut into the same slices each time, and a slice has few days.
    let rest = if has_rows { format!("ORDER BY {dates}sipHash128(tuple(*))") } else { "LIMIT 0".to_owned() };
    let sql =
        format!("SELECT * FROM (SELECT {columns} FROM {from}) {rest} SETTINGS {PARQUET} FORMAT Parquet");
    let copy = client
        .retry
        .run(|| client.stream(&sql, |file| copy_to_temporary_file(file)))
        .with_context(unreadable)?;
    Ok(Found {
        name: lake.origin.clone(),
        origin: lake.origin.clone(),
        partitions: Vec::new(),
        content: Content::File(copy),
    })
}

/// Older servers change values with no error, unless the files give them no occasion to.
fn check_data_files(
    client: &Client,
    (origin, table): (&str, &Iceberg),
    columns: &[Vec<String>],
    data_files: impl Fn() -> Result<HashSet<String>>,
) -> Result<()> {
    // 25.8 reads Iceberg's dates as its 16-bit Date, and wraps those that do not fit.
    let has_short_dates = |column: &Vec<String>| {
        ColumnType::parse(&column[1])
            .leaves()
            .iter()
            .any(|it| ["Date", "Nullable(Date)"].contains(&&*it.1.name))
    };
    if columns.iter().any(has_short_dates) {
        table.check_dates(&data_files()?, 0..1 << 16).map_err(|error| {
            anyhow!(
                "this server reads only the dates from 1970 to 2149 in the Iceberg table {origin}, and {error:#}; use \
                 ClickHouse 26.7 or later, or {WAY_OUT}"
            )
        })?;
    }
    // 25.8 finds a file's columns by name and not by id, and so may give NULL or another column's values.
    if !table.schema.renamed.is_empty() && !function::is_at_least(client, [26, 7])? {
        table.check_renamed(&data_files()?).map_err(|error| {
            anyhow!(
                "this server would misread the renamed columns of the Iceberg table {origin}, since {error:#}; use \
                 ClickHouse 26.7 or later, or {WAY_OUT}"
            )
        })?;
    }
    Ok(())
}

/// The server gives a time of day as a number: of microseconds, or before 26.11 of whole seconds.
fn check_time_of_day(client: &Client, config: &Import, name: &str, type_name: &str) -> Result<()> {
    let cause = if unwrapped(type_name) != "Int64" {
        "the server would give its times of day as numbers;"
    } else if !function::is_at_least(client, [26, 11])? {
        "this server would cut its times of day to whole seconds; use ClickHouse 26.11 or later,"
    } else if config.on_server {
        "the server would store its times of day as numbers; import without --on-server,"
    } else {
        return Ok(());
    };
    bail!("column {name}: {cause} leave it out with --skip, or import the table with --query")
}

/// A roll-up keeps only the columns that its flags name.
fn is_used(config: &Import, column: &str) -> bool {
    let Mapping { skip, key, sum, min, max, .. } = &config.mapping;
    let is_among = |names: &Vec<String>| names.iter().any(|name| same_name(name, column));
    !is_among(skip) && (key.is_empty() || [key, sum, min, max].into_iter().any(is_among))
}

const PARQUET: &str = "output_format_parquet_compression_method = 'snappy', output_format_parquet_string_as_string = 0, \
    output_format_parquet_row_group_size_bytes = 67108864";

/// A server that does not know a kind of delete file gives the deleted rows, with no error.
pub fn check_rows(lake: &Lake, read: u64) -> Result<()> {
    if let Format::Iceberg(Iceberg { rows, .. }) = lake.format {
        ensure!(
            read == rows,
            "ClickHouse reads {read} rows in the Iceberg table {}, whose snapshot counts {rows}, so it may have missed \
             deletes; compact the table, as Trino's OPTIMIZE does, or {WAY_OUT}",
            lake.origin
        );
    }
    Ok(())
}
