//! The imports that would make the table equal to its source.

use std::fmt;

use presto_sketch_loader::day;
use presto_sketch_loader::range::DayRange;
use presto_sketch_loader::stop::Remedy;
use serde::Serialize;

use super::query::Query;
use super::report::Day;
use crate::advice::command;
use crate::config::{Import, Policy};
use crate::plan::{LoadColumn, Plan};

#[derive(Default, Serialize)]
pub struct Mend {
    /// Replaces the days that the source has.
    import: Option<String>,
    /// Removes the loaded days that the source lacks.
    delete: Option<String>,
    /// The columns that those commands take for the day, if they are a guess.
    guessed_day: Option<String>,
    #[serde(skip)]
    has_others_rows: bool,
}

pub fn steps(config: &Import, plan: &Plan, query: &Query, days: &[Day]) -> Mend {
    let names = day::names(&plan.days.0);
    let import = |days: Vec<&String>, delete: bool| {
        let policy = Policy {
            replace: true,
            replace_by: if plan.is_day_stated {
                config.policy.replace_by.clone()
            } else {
                Some(names.clone())
            },
            delete,
            force: true,
            days: Some(DayRange::of_days(&plan.days.0, days.iter().copied())),
            ..Policy::default()
        };
        (!days.is_empty()).then(|| command(config, &Remedy::new("", policy)))
    };
    let chosen =
        |is_chosen: &dyn Fn(&Day) -> bool| days.iter().filter(|it| is_chosen(it)).map(|it| &it.day).collect();
    // In a plain table an import leaves other writers' rows alone.
    let keeps_others = query.load == Some(LoadColumn::Id);
    let is_replaced = |day: &Day| day.source.rows > 0 && (day.loaded_rows_differ || !keeps_others);
    let is_deleted = |day: &Day| day.source.rows == 0 && day.table.rows > day.rows_by_others;
    Mend {
        import: import(chosen(&is_replaced), false),
        delete: import(chosen(&is_deleted), true),
        guessed_day: (!plan.is_day_stated && !days.is_empty()).then(|| names.join(",")),
        has_others_rows: days
            .iter()
            .any(|day| day.rows_by_others > 0 && (keeps_others || day.source.rows == 0)),
    }
}

impl fmt::Display for Mend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(command) = &self.import {
            writeln!(f, "\nIf the source has all the rows of those days, this replaces them:\n  {command}")?;
        }
        if let Some(command) = &self.delete {
            writeln!(f, "\nThis removes for good the days that the source lacks:\n  {command}")?;
            writeln!(f, "To keep them, check only some days with --days or --source-days.")?;
        }
        if let Some(names) =
            self.guessed_day.as_ref().filter(|_| self.import.is_some() || self.delete.is_some())
        {
            writeln!(
                f,
                "--replace-by '{names}' is a guess. If other columns make a day, give those to verify first."
            )?;
        }
        if self.has_others_rows {
            writeln!(
                f,
                "\nAn import leaves other writers' rows alone. Keep them in a second table to have this one equal."
            )?;
        }
        Ok(())
    }
}
