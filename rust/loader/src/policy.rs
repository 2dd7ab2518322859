//! What the user allows a run to do.

use crate::range::DayRange;
use crate::sync::Unattended;

/// With none of these, a run only adds rows, and stops where a day that it has loaded has changed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Policy {
    /// Replace the days whose rows differ.
    pub replace: bool,
    /// The source columns that make a day.
    pub replace_by: Option<Vec<String>>,
    /// Remove the days that the source no longer has.
    pub delete: bool,
    /// Overrule the objections to the days in `days`.
    pub force: bool,
    /// Add other rows to days that have some.
    pub append: bool,
    /// The source is complete in these days, and the run touches no others.
    pub days: Option<DayRange>,
    /// Add the source's new columns to the table.
    pub add_columns: bool,
    pub is_dry_run: bool,
    /// `None` for an import.
    pub unattended: Option<Unattended>,
}

impl Policy {
    /// The flags that allow what it does to days, as the command takes them.
    pub fn flags(&self) -> Vec<Vec<String>> {
        let switches = [
            (self.replace, "--replace"),
            (self.delete, "--delete"),
            (self.force, "--force"),
            (self.append, "--append"),
            (self.add_columns, "--add-columns"),
        ];
        let set = switches.into_iter().filter(|(is_set, _)| *is_set);
        let mut flags: Vec<Vec<String>> = set.map(|(_, flag)| vec![flag.to_owned()]).collect();
        if let Some(names) = &self.replace_by {
            flags.push(vec!["--replace-by".to_owned(), names.join(",")]);
        }
        if let Some(days) = &self.days {
            flags.push(vec!["--days".to_owned(), days.to_string()]);
        }
        flags
    }

    /// The import that a person would run in its place. Only `sync` knows which days the source's retention has taken.
    pub fn for_a_person(&self) -> Self {
        Self { delete: self.delete && self.unattended.is_none(), unattended: None, ..self.clone() }
    }

    /// The same, but it removes nothing.
    pub fn adding_only(&self) -> Self {
        Self { replace: false, delete: false, ..self.clone() }
    }
}
