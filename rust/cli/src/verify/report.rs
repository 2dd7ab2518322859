//! What `verify` found, as JSON and as text.

use std::fmt;
use std::time::Duration;

use indexmap::IndexMap;
use indicatif::HumanCount;
use presto_sketch_loader::stop::StoppedDay;
use presto_sketch_loader::words::counted;
use serde::Serialize;

use super::mend::Mend;
use crate::clickhouse::table::TableName;

/// The outcome of a comparison.
#[derive(Default, Serialize)]
pub struct Report {
    /// Whether the table holds the source's rows, and no others.
    pub equal: bool,
    table: String,
    /// How many were compared.
    days: u64,
    /// The source's good rows in those days.
    rows: u64,
    /// Its bad ones, which no table has.
    rejected: u64,
    pub(super) differences: Vec<Day>,
    pub(super) mend: Mend,
    warnings: Vec<String>,
    seconds: f64,
}

#[derive(Default, Serialize)]
pub struct Day {
    pub day: String,
    pub source: Figures,
    pub table: Figures,
    /// Those of the table's rows that have no load id.
    pub rows_by_others: u64,
    /// Whether it would differ without them too.
    pub loaded_rows_differ: bool,
    pub columns: Vec<String>,
    pub differing_keys: u64,
    /// The first few.
    pub keys: Vec<Key>,
    #[serde(skip)]
    pub differs: bool,
}

#[derive(Default, Serialize)]
pub struct Figures {
    /// In a roll-up, those that were merged into it.
    pub rows: u64,
    /// Of a roll-up.
    #[serde(skip_serializing_if = "is_zero")]
    pub keys: u64,
    pub totals: IndexMap<String, String>,
}

#[derive(Serialize)]
pub struct Key {
    pub key: String,
    pub difference: String,
    pub by_others: bool,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Report {
    pub(super) fn new(table: &TableName, mut days: Vec<Day>, rejected: u64) -> Self {
        let (count, rows) = (days.len() as u64, days.iter().map(|day| day.source.rows).sum());
        days.retain(|day| day.differs);
        // A source with no rows proves nothing.
        let equal = days.is_empty() && rejected == 0 && rows > 0;
        let table = format!("{}.{}", table.database, table.table);
        Self { equal, table, days: count, rows, rejected, differences: days, ..Self::default() }
    }

    pub(crate) fn finish(self, warnings: Vec<String>, time: Duration) -> Self {
        Self { warnings, seconds: time.as_secs_f64(), ..self }
    }

    /// Without the days that differ only by other writers' rows.
    pub(crate) fn loaded_days_that_differ(self) -> Vec<StoppedDay> {
        let differing =
            self.differences.into_iter().filter(|day| day.loaded_rows_differ || day.rows_by_others == 0);
        differing
            .map(|it| StoppedDay { day: it.day, rows_going: it.table.rows, rows_coming: it.source.rows })
            .collect()
    }

    /// Takes the keys from a closer look at some of its days.
    pub(super) fn take_keys(&mut self, days: Vec<Day>) {
        for Day { day, keys, differing_keys, .. } in days {
            if let Some(own) = self.differences.iter_mut().find(|it| it.day == day) {
                (own.keys, own.differing_keys) = (keys, differing_keys);
            }
        }
    }
}

pub fn contrast(what: &str, source: &str, table: &str) -> String {
    format!("{what}: {source} in the source, {table} in the table")
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.differences.iter().try_for_each(|day| writeln!(f, "{day}"))?;
        if self.rejected > 0 {
            writeln!(
                f,
                "The source has {}, which no import loads. Mend them there.",
                counted(self.rejected, "bad row")
            )?;
        }
        let (table, days, rows) = (&self.table, counted(self.days, "day"), counted(self.rows, "row"));
        match self.differences.len() {
            0 if self.equal => writeln!(f, "{table} equals its source: {days}, {rows}."),
            0 if self.rows == 0 => {
                writeln!(f, "The source has no good rows, so nothing of {table} was compared.")
            }
            0 => writeln!(f, "{table} has its source's good rows: {days}, {rows}."),
            count => write!(
                f,
                "{table} differs from its source on {} of {days}.\n{}",
                HumanCount(count as u64),
                self.mend
            ),
        }
    }
}

impl fmt::Display for Day {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", if self.day.is_empty() { "The whole table" } else { &self.day })?;
        for (side, own, other) in
            [("source", &self.source, &self.table), ("table ", &self.table, &self.source)]
        {
            write!(f, "  {side}  {}", counted(own.rows, "row"))?;
            if own.keys > 0 {
                write!(f, " in {}", counted(own.keys, "key"))?;
            }
            let mut differing = own.totals.iter().filter(|(name, it)| other.totals.get(*name) != Some(it));
            differing.try_for_each(|(name, total)| write!(f, ", {name} = {total}"))?;
            writeln!(f)?;
        }
        if self.rows_by_others > 0 {
            let rest = if self.loaded_rows_differ { "" } else { "; the rest are equal" };
            writeln!(f, "  others wrote {} of the table's rows{rest}", HumanCount(self.rows_by_others))?;
        }
        if !self.columns.is_empty() {
            writeln!(f, "  columns that differ: {}", self.columns.join(", "))?;
        }
        for Key { key, difference, by_others } in &self.keys {
            writeln!(f, "  {key:.300}: {}", if *by_others { "by another writer" } else { difference })?;
        }
        match self.differing_keys - self.keys.len() as u64 {
            0 => Ok(()),
            more => writeln!(f, "  and {}", counted(more, "more key")),
        }
    }
}
