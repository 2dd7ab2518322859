//! What a run tells its user.

use std::collections::BTreeSet;

use super::rules::{Action, Steps, day_name, first_few};
use super::session::Session;
use super::source::Scans;
use crate::warnings::Warnings;

/// What a run did, or for a dry run would do. Days are named for people.
#[derive(Default)]
pub struct Receipt {
    pub rows: u64,
    pub added: u64,
    pub removed: u64,
    pub days_added: BTreeSet<String>,
    pub days_replaced: BTreeSet<String>,
    pub days_deleted: BTreeSet<String>,
    pub partitions_replaced: u64,
    pub is_untracked: bool,
    pub has_written: bool,
    /// One for each try.
    pub(super) runs: BTreeSet<u64>,
}

impl Receipt {
    /// For files that are loaded whole.
    pub fn add_all(&mut self, scans: &Scans) {
        self.rows = scans.values().flat_map(|it| it.days.values()).map(|share| share.rows).sum();
        self.days_added.extend(scans.values().flat_map(|it| it.days.keys()).map(|day| day_name(day)));
    }

    /// Only a dry run counts its added rows here. A real one counts them as they arrive.
    pub(super) fn add_steps(
        &mut self,
        session: &Session,
        steps: &Steps,
        is_dry_run: bool,
        warnings: &Warnings,
    ) {
        let (mut short, mut left, mut due) = (Vec::new(), Vec::new(), 0);
        (self.rows, self.removed) = (steps.values().map(|(_, change)| change.rows()).sum(), 0);
        for (day, (action, change)) in steps {
            match action {
                Action::Add => {
                    let new: u64 = change.new.iter().map(|key| change.shares[key].rows).sum();
                    let missing = session.missing(day).min(change.rows() - new);
                    let recorded = session.ledger.days.get(day).map_or(0, |it| it.rows);
                    due += new.saturating_sub(session.held(day).saturating_sub(recorded));
                    self.removed += missing;
                    self.days_added.extend(change.new.iter().map(|(_, day)| day_name(day)));
                    short.extend((missing > 0).then_some(day));
                    left.extend(&change.left);
                }
                Action::Restate => {
                    due += change.rows();
                    self.days_replaced.insert(day_name(day));
                }
                Action::Delete => _ = self.days_deleted.insert(day_name(day)),
                Action::Adopt(_) => {}
            }
        }
        self.added += if is_dry_run { due } else { 0 };
        let late = session.late.iter().map(|it| &it.day).collect();
        for (days, text) in [
            (
                short,
                "rows that were loaded have since been removed, and stay out unless you add --replace --force",
            ),
            (left, "the table keeps days that have left the source, unless you add --replace --delete"),
            (late, "an INSERT of a run that was cut off arrived late, and its rows are taken out"),
        ] {
            if !days.is_empty() {
                warnings
                    .add(format!("{text}: {}", first_few(days.into_iter().map(|day| day_name(day)), ", ")));
            }
        }
    }
}
