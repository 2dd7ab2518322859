//! What the table holds: each run's rows of each day.

use anyhow::Result;
use presto_sketch_loader::day::{self, DayColumn};
use presto_sketch_loader::facts::{Arrival, TableRows};
use presto_sketch_loader::ids::{LoadId, RUN_SHIFT, RunId};
use presto_sketch_loader::sync::Window;

use crate::clickhouse::identifier;
use crate::destination::Destination;
use crate::plan::DayColumns;

pub fn rows(table: &Destination, columns: &[DayColumn], window: Option<Window>) -> Result<TableRows> {
    let (with, from) = loads(table, columns);
    let day = DayColumns(columns.to_vec()).of_table_row();
    let keys: String = day::in_table(columns).map(|it| identifier(&it.column) + ", ").collect();
    let in_window = |(window, day): (Window, &DayColumn)| {
        let day = identifier(&day.column);
        let to_last = window.last.map(|last| format!(" AND {day} <= '{last}'")).unwrap_or_default();
        let rows = format!("{} WHERE {day} >= '{}'{to_last}", table.storage, window.first);
        format!("WHERE _partition_id IN (SELECT DISTINCT _partition_id FROM {rows})")
    };
    let filter = window.zip(day::in_table(columns).next()).map(in_window).unwrap_or_default();
    // Naming each row's day would take longer than all the rest.
    let sql = format!(
        "SELECT {day} AS _presto_day, _presto_run, _presto_in, _presto_sum FROM (\
         {with} SELECT {keys}bitShiftRight(_presto_id, {RUN_SHIFT}) AS _presto_run, \
         _partition_id AS _presto_in, sum(_presto_rows) AS _presto_sum \
         FROM {from} {filter} GROUP BY {keys}_presto_run, _presto_in)"
    );
    let mut counted = TableRows { columns: columns.to_vec(), window, ..TableRows::default() };
    for (_, day, run, partition, rows) in table.on_shards::<(u32, String, u64, String, u64)>(&sql)? {
        counted.add(day, RunId::from_column(run), partition, rows);
    }
    Ok(counted)
}

pub fn arrivals(table: &Destination, columns: &[DayColumn], ids: &[LoadId]) -> Result<Vec<Arrival>> {
    let (with, from) = loads(table, columns);
    let day = DayColumns(columns.to_vec()).of_table_row();
    let partition = table.partition_of_row();
    let ids: Vec<u64> = ids.iter().map(|id| id.0).collect();
    let sql = format!(
        "{with} SELECT _presto_id AS _presto_which, {day} AS _presto_day, {partition} AS _presto_name, \
         _partition_id AS _presto_in, sum(_presto_rows) AS _presto_sum FROM {from} WHERE _presto_id IN {ids:?} \
         GROUP BY _presto_which, _presto_day, _presto_name, _presto_in"
    );
    let arrival = |(_, load, day, partition, partition_id, rows): (u32, _, _, _, _, _)| Arrival {
        load: LoadId(load),
        day,
        partition,
        partition_id,
        rows,
    };
    Ok(table.on_shards(&sql)?.into_iter().map(arrival).collect())
}

/// The WITH and FROM clauses that give each row's loads. A day column that the table is about to gain is NULL.
fn loads(table: &Destination, columns: &[DayColumn]) -> (String, String) {
    let (mut aliases, from) = table.loads();
    let lacking = day::in_table(columns).filter(|it| table.table.storage().column(&it.column).is_none());
    aliases
        .extend(lacking.map(|it| format!("CAST(NULL, 'Nullable(DateTime)') AS {}", identifier(&it.column))));
    (if aliases.is_empty() { String::new() } else { format!("WITH {}", aliases.join(", ")) }, from)
}
