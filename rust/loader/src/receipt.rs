//! What all the tries of an import have done, or what a dry run would do.

use std::collections::{BTreeMap, BTreeSet};

use chrono::NaiveDate;

use crate::facts::{Ddl, Facts};
use crate::ids::RunId;
use crate::plan::{Forecast, Plan, Step};
use crate::policy::Policy;
use crate::stop::{Cause, Stop};

#[derive(Default)]
pub struct Receipt {
    /// The source's good rows, in the days that the run takes.
    pub rows: u64,
    pub rows_added: u64,
    /// Those that were loaded, have since been deleted, and stay out.
    pub rows_kept_out: u64,
    /// By table day.
    rows_deleted: BTreeMap<String, u64>,
    pub days_added: BTreeSet<String>,
    pub days_replaced: BTreeSet<String>,
    pub days_deleted: BTreeSet<String>,
    pub partitions_replaced: u64,
    pub ddl: Vec<Ddl>,
    /// Of the last try, in words.
    pub steps: Vec<String>,
    pub stops: Vec<Stop>,
    pub warnings: Vec<String>,
    /// For `sync`: the date before which every day is now settled.
    pub settled: Option<NaiveDate>,
    /// For `sync`: see `Loaded`.
    pub needs_oldest: bool,
    pub is_unrecorded: bool,
    pub has_written: bool,
    /// One for each try.
    pub runs: BTreeSet<RunId>,
}

impl Receipt {
    pub fn rows_deleted(&self) -> u64 {
        self.rows_deleted.values().sum()
    }

    /// Whether a stop kept the run from writing anything.
    pub fn is_held_back(&self) -> bool {
        self.steps.is_empty() && self.stops.iter().any(|stop| !stop.causes.iter().all(Cause::is_leftover))
    }

    pub(crate) fn begin(&mut self, facts: &Facts, plan: &Plan, policy: &Policy) {
        // An INSERT of an earlier try may have arrived with no answer.
        let arrived = facts.ledger.days.iter().map(|(name, day)| {
            facts.rows.of(name).of_runs(&day.runs.intersection(&self.runs).copied().collect())
        });
        self.rows_added = self.rows_added.max(arrived.sum());
        self.runs.insert(facts.run);

        let Forecast {
            rows,
            rows_coming,
            rows_kept_out,
            rows_going,
            days_added,
            days_replaced,
            days_deleted,
        } = plan.forecast.clone();
        self.rows = rows;
        self.rows_kept_out = rows_kept_out;
        // A real run counts its rows as they arrive.
        if policy.is_dry_run {
            self.rows_added = rows_coming;
        }
        for (day, rows) in rows_going {
            self.rows_deleted.entry(day).or_insert(rows);
        }
        self.days_added.extend(days_added);
        self.days_replaced.extend(days_replaced);
        self.days_deleted.extend(days_deleted);
        for step in &plan.steps {
            match step {
                Step::Ddl(ddl) if !self.ddl.contains(ddl) => self.ddl.push(ddl.clone()),
                Step::AddUnrecorded(_) => self.is_unrecorded = true,
                Step::Verify(verification) => {
                    (self.settled, self.needs_oldest) = (verification.settled, verification.needs_oldest);
                }
                _ => {}
            }
        }
        self.steps = plan.steps.iter().map(Step::to_string).collect();
        self.stops = plan.stops.clone();
        self.warnings.extend(plan.warnings.iter().cloned());
    }
}
