//! A day is what a source restates at once: the rows that share their values in some columns.
//!
//! A day is named as Hive names its folder, such as `dt=2024-03-01/country=NL`. Ledgers store these names. A roll-up
//! may not keep all the columns. Those that it drops come after `//`, and what comes before is the *table day*.

use chrono::NaiveDate;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::{Deserialize, Serialize};

pub const NULL: &str = "__HIVE_DEFAULT_PARTITION__";
/// What ClickHouse's `encodeURLComponent` encodes.
const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// A table with no such column is one day.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct DayColumn {
    /// In the source, in lower case.
    pub name: String,
    /// In the table, or in the rows on their way to it.
    pub column: String,
    pub is_time: bool,
    /// Whether the table's rows keep its value.
    pub is_in_table: bool,
}

impl DayColumn {
    /// How its part of a day's name starts.
    pub fn prefix(&self) -> String {
        format!("{}=", self.name.replace('/', "%2F"))
    }
}

pub fn in_table(columns: &[DayColumn]) -> impl Iterator<Item = &DayColumn> {
    columns.iter().filter(|column| column.is_in_table)
}

pub fn names(columns: &[DayColumn]) -> Vec<String> {
    columns.iter().map(|column| column.name.clone()).collect()
}

/// Whether they are these source columns, in any order and letter case.
pub fn are_named(columns: &[DayColumn], names: &[String]) -> bool {
    let is_one = |name: &String| columns.iter().any(|column| column.name == name.to_lowercase());
    columns.len() == names.len() && names.iter().all(is_one)
}

/// The part of a day's name that the table's rows can tell.
pub fn table_day(day: &str) -> &str {
    day.split_once("//").map_or(day, |(kept, _)| kept)
}

/// For people.
pub fn day_name(day: &str) -> String {
    match day {
        "" => "the whole table".to_owned(),
        _ => day.trim_start_matches("//").replace("//", "/"),
    }
}

/// A table day's value in each of the table's day columns. `None` is NULL.
pub fn values(day: &str) -> impl Iterator<Item = Option<String>> {
    day.split('/').filter_map(|folder| folder.rsplit_once('=')).map(|(_, text)| decode(text))
}

/// The date of a table day of one column, if it is spelled as 2024-03-01 is.
pub fn date(day: &str) -> Option<NaiveDate> {
    let (_, text) = day.split_once('=')?;
    text.parse().ok().filter(|_| text.len() == "2024-03-01".len())
}

pub fn decode(text: &str) -> Option<String> {
    (text != NULL).then(|| percent_decode_str(text).decode_utf8_lossy().into_owned())
}

pub fn encode(value: Option<&str>) -> String {
    value.map_or(NULL.to_owned(), |text| utf8_percent_encode(text, ENCODED).to_string())
}

/// The day that a file's Hive folders name, if they have every day column. The table may spell its values otherwise.
pub fn day_of_folders(columns: &[DayColumn], folders: &[(String, Option<String>)]) -> Option<String> {
    let part = |is_in_table: bool| {
        let folder = |column: &DayColumn| {
            let (_, value) = folders.iter().find(|(name, _)| name.to_lowercase() == column.name)?;
            Some(column.prefix() + &encode(value.as_deref()))
        };
        let chosen = columns.iter().filter(|column| column.is_in_table == is_in_table);
        Some(chosen.map(folder).collect::<Option<Vec<_>>>()?.join("/"))
    };
    let (kept, dropped) = (part(true)?, part(false)?);
    Some(if dropped.is_empty() { kept } else { format!("{kept}//{dropped}") })
}
