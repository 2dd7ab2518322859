//! What the table holds: each run's rows of each day.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::destination::{Destination, RUN_SHIFT};
use crate::clickhouse::identifier;
use crate::plan::DayColumns;

/// By table day.
#[derive(Default)]
pub struct TableState(pub BTreeMap<String, DayState>);

#[derive(Default)]
pub struct DayState {
    /// By run. Run 0 has the rows with no load id.
    pub rows: BTreeMap<u64, u64>,
    /// Their ids.
    pub partitions: BTreeSet<String>,
}

/// A load's rows of one day in one partition.
pub struct Arrival {
    pub load: u64,
    pub day: String,
    /// As `Destination::partition_of_row` names it.
    pub partition: String,
    pub partition_id: String,
    pub rows: u64,
}

impl TableState {
    pub fn read(table: &Destination, days: &DayColumns) -> Result<Self> {
        let ((with, from), day) = (table.loads(), days.of_table_row());
        let columns: String = days.in_table().map(|name| identifier(name) + ", ").collect();
        // Naming each row's day would take longer than all the rest.
        let sql = format!(
            "SELECT {day} AS _presto_day, _presto_run, _presto_in, _presto_sum FROM (\
             {with} SELECT {columns}bitShiftRight(_presto_id, {RUN_SHIFT}) AS _presto_run, \
             _partition_id AS _presto_in, sum(_presto_rows) AS _presto_sum \
             FROM {from} GROUP BY {columns}_presto_run, _presto_in)"
        );
        let mut state = Self::default();
        for (_, day, run, partition, rows) in table.on_shards::<(u32, String, u64, String, u64)>(&sql)? {
            let day = state.0.entry(day).or_default();
            *day.rows.entry(run).or_default() += rows;
            day.partitions.insert(partition);
        }
        Ok(state)
    }

    pub fn runs(&self) -> BTreeSet<u64> {
        self.runs_of(self.0.keys())
    }

    /// Without run 0.
    pub fn runs_of<'a>(&self, days: impl IntoIterator<Item = &'a String>) -> BTreeSet<u64> {
        let runs = days.into_iter().filter_map(|day| self.0.get(day)).flat_map(|day| day.rows.keys());
        runs.copied().filter(|&run| run != 0).collect()
    }

    /// A day's rows from the runs that `counts` accepts.
    pub fn rows(&self, day: &str, counts: impl Fn(u64) -> bool) -> u64 {
        self.0
            .get(day)
            .into_iter()
            .flat_map(|day| &day.rows)
            .filter(|(run, _)| counts(**run))
            .map(|it| it.1)
            .sum()
    }

    /// The ids of the partitions that hold these days.
    pub fn partitions<'a>(&self, days: impl IntoIterator<Item = &'a String>) -> BTreeSet<&String> {
        days.into_iter().filter_map(|day| self.0.get(day)).flat_map(|day| &day.partitions).collect()
    }

    pub fn subtract(&mut self, Arrival { load, day, rows, .. }: &Arrival) {
        let Some(day) = self.0.get_mut(day) else { return };
        day.rows.entry(load >> RUN_SHIFT).and_modify(|held| *held = held.saturating_sub(*rows));
        day.rows.retain(|_, held| *held > 0);
    }
}

pub fn arrivals(table: &Destination, days: &DayColumns, loads: &[u64]) -> Result<Vec<Arrival>> {
    if loads.is_empty() {
        return Ok(Vec::new());
    }
    let ((with, from), day, partition) = (table.loads(), days.of_table_row(), table.partition_of_row());
    let sql = format!(
        "{with} SELECT _presto_id AS _presto_which, {day} AS _presto_day, {partition} AS _presto_name, \
         _partition_id AS _presto_in, sum(_presto_rows) AS _presto_sum FROM {from} WHERE _presto_id IN {loads:?} \
         GROUP BY _presto_which, _presto_day, _presto_name, _presto_in"
    );
    let arrival = |(_, load, day, partition, partition_id, rows): (u32, _, _, _, _, _)| Arrival {
        load,
        day,
        partition,
        partition_id,
        rows,
    };
    Ok(table.on_shards(&sql)?.into_iter().map(arrival).collect())
}
