//! Converts a ledger of format 2, whose files and loads are as in format 3.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::{Day, DayStatus, Header, Ledger, Records, Row};
use crate::day::{self, DayColumn, table_day};
use crate::facts::Days;
use crate::ids::RunId;

#[derive(Deserialize)]
struct OldHeader {
    days: Vec<DayColumn>,
    runs: BTreeSet<RunId>,
    follows_format_1: bool,
}

#[derive(Deserialize)]
struct OldDay {
    /// With 0 if its unmarked rows count as loaded.
    runs: BTreeSet<u64>,
    rows: u64,
    status: OldStatus,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum OldStatus {
    Tracked,
    /// It has rows that no file accounts for.
    Untracked,
    Suspect,
    Replacing,
}

pub fn convert(mut ledger: Ledger, header: &Row, rows: &[Row]) -> Result<Ledger> {
    let old: OldHeader = serde_json::from_str(&header.facts).context("it has a malformed table row")?;
    let days = Days { is_stated: are_hive_columns(&ledger, &old.days), columns: old.days };
    ledger.header =
        Some(Header { runs: old.runs, follows_format_1: old.follows_format_1, ..Header::new(&days) });

    let unread = ledger.files.iter().filter(|(_, file)| !file.runs.is_empty() && file.days.is_empty());
    for path in unread.map(|(path, _)| path.clone()).collect::<Vec<_>>() {
        ledger.files.edit(&path).has_unknown_days = true;
    }

    let file_days = ledger.files.values().flat_map(|file| file.days.keys());
    let with_files: BTreeSet<String> = file_days.map(|day| table_day(day).to_owned()).collect();
    for (name, old) in Records::<String, OldDay>::from_rows("day", rows)?.iter() {
        *ledger.days.edit(name) = Day {
            runs: old.runs.iter().copied().filter_map(RunId::from_column).collect(),
            rows: old.rows,
            is_adopted: old.runs.contains(&0),
            status: match old.status {
                OldStatus::Tracked | OldStatus::Untracked => DayStatus::Tracked,
                OldStatus::Suspect => DayStatus::Suspect,
                OldStatus::Replacing => DayStatus::Replacing,
            },
            ..Day::default()
        };
        match (old.status == OldStatus::Untracked, with_files.contains(name)) {
            (true, true) => ledger.add_unknown_files(name, old.rows),
            // Nothing was loaded into it, and its rows show that as well as a record does.
            (true, false) => ledger.days.remove(name),
            (false, _) => {}
        }
    }
    Ok(ledger)
}

/// Format 2 does not say whether the user named them.
fn are_hive_columns(ledger: &Ledger, columns: &[DayColumn]) -> bool {
    let is_a_folder = |column: &DayColumn| {
        let folder = format!("/{}", column.prefix());
        ledger.files.keys().any(|path| path.to_lowercase().contains(&folder))
    };
    day::in_table(columns).next().is_some() && columns.iter().all(is_a_folder)
}
