//! For one table day: whose rows the table has, and whether they are those that the ledger records.

use super::Situation;
use crate::facts::{HiddenColumn, Merges};
use crate::ledger::{Day, DayStatus};

pub struct Standing {
    /// Its rows, without those that are known to be other writers'.
    pub held: u64,
    /// How many rows the ledger says that it was given.
    pub recorded: u64,
    /// How many of those are gone.
    pub missing: u64,
    pub unmarked: Unmarked,
    /// Whether it has more rows than were recorded.
    pub has_excess: bool,
    pub has_record: bool,
    pub status: DayStatus,
    /// Whether a run has set out to add rows to it, and has not finished.
    pub is_pending: bool,
}

/// Whose a day's rows with no load id are.
#[derive(Clone, Copy, PartialEq)]
pub enum Unmarked {
    None,
    /// Another writer's, since all the loaded rows are there with their ids.
    Others,
    /// Ours: they were found equal to the source's, or were loaded with no hidden column.
    Adopted,
    /// Another writer's, or ours with their ids lost.
    Unknown,
}

impl Unmarked {
    pub fn may_be_ours(self) -> bool {
        matches!(self, Self::Adopted | Self::Unknown)
    }
}

impl Standing {
    pub(super) fn of(situation: &Situation<'_>, day: &str, is_pending: bool) -> Self {
        let Situation { facts, policy, records, .. } = situation;
        let rows = records.rows.of(day);
        let no_record = Day::default();
        let record = records.ledger.days.get(day).unwrap_or(&no_record);

        let adopted = if record.is_adopted { rows.unmarked } else { 0 };
        let loaded = rows.of_runs(&record.runs) + adopted;
        let is_counted =
            facts.table.hidden_column == HiddenColumn::Present || facts.table.merges == Merges::Keep;
        // With no hidden column a merge hides that rows are gone, unless all are.
        let gone = if is_counted || loaded == 0 { record.rows.saturating_sub(loaded) } else { 0 };
        // The rows of an unfinished load are counted, but not yet recorded, and would hide as many that are gone.
        let known_to_be_gone = if is_pending { record.missing } else { 0 };
        let missing = if record.status == DayStatus::Replacing { 0 } else { gone.max(known_to_be_gone) };

        let has_every_load = loaded > 0 && gone == 0;
        // This may only keep a day from stopping. It is too weak to let deleted rows be loaded again beside them.
        let has_as_many_others = rows.unmarked == record.others && !(policy.force && missing > 0);
        let unmarked = match rows.unmarked {
            0 => Unmarked::None,
            _ if record.is_adopted => Unmarked::Adopted,
            _ if has_every_load || has_as_many_others => Unmarked::Others,
            _ => Unmarked::Unknown,
        };
        let is_settled = record.status == DayStatus::Tracked && !is_pending;
        Self {
            held: rows.marked() + if unmarked.may_be_ours() { rows.unmarked } else { 0 },
            recorded: record.rows,
            missing,
            unmarked,
            has_excess: is_settled && rows.marked() + adopted > record.rows + record.extra,
            has_record: records.ledger.days.contains_key(day),
            status: record.status,
            is_pending,
        }
    }

    /// Rule 5: only its rows can show what such a day holds.
    pub fn is_in_doubt(&self) -> bool {
        self.unmarked == Unmarked::Unknown || self.has_excess
    }

    /// Rule 6.
    pub fn is_incomplete(&self) -> bool {
        self.is_pending || self.status != DayStatus::Tracked
    }

    /// Whether nothing was loaded into it, and it has no rows that could be ours.
    pub fn is_blank(&self) -> bool {
        self.held == 0 && self.recorded == 0
    }
}
