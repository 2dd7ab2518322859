//! For each day, a verdict and the objections to it. The crate's comment lists the six rules.

use std::collections::BTreeSet;

use super::standing::Unmarked;
use super::{Case, Situation};
use crate::day::day_name;
use crate::facts::{Comparison, HiddenColumn, Merges, Purpose};
use crate::ledger::{DayStatus, LoadStatus};
use crate::source::is_path;
use crate::stop::Cause;

/// Rule 3: a smaller day may well lose half of its rows.
const LARGE_DAY: u64 = 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    /// Pass over it, and keep its records as they are.
    Leave,
    /// Keep its rows, and drop its records.
    Forget,
    /// Add its new shares, if it has any.
    Add,
    /// Add its new shares, and take its rows that are in doubt for another writer's.
    Append,
    /// It has no rows of ours, so add all its shares, whatever was recorded.
    AddAgain,
    /// Its rows are the source's. With how many they are once merged.
    Accept(u64),
    Replace,
    Delete,
}

pub struct Ruling<'a> {
    pub case: &'a Case,
    pub verdict: Verdict,
    /// With any, the day stops.
    pub objections: BTreeSet<Cause>,
}

impl Ruling<'_> {
    /// Whether an earlier run left the day incomplete, and this one neither finishes it nor stops at it.
    pub fn stays_incomplete(&self) -> bool {
        match self.verdict {
            _ if !self.objections.is_empty() => false,
            Verdict::Leave => self.case.standing.is_incomplete(),
            Verdict::Add | Verdict::Append => !self.case.change.unfinished.is_empty(),
            _ => false,
        }
    }
}

pub(super) fn rule<'a>(situation: &Situation<'_>, cases: &'a [Case]) -> Vec<Ruling<'a>> {
    let ruling = |case: &'a Case| {
        let verdict = verdict(situation, case);
        let mut objections = match verdict {
            Verdict::Replace | Verdict::Delete => objections_to_removing(situation, case, verdict),
            Verdict::Add | Verdict::Append | Verdict::AddAgain => {
                objections_to_adding(situation, case, verdict)
            }
            Verdict::Leave | Verdict::Forget | Verdict::Accept(_) => BTreeSet::new(),
        };
        objections.retain(|cause| !(cause.needs_force() && situation.policy.force));
        Ruling { case, verdict, objections }
    };
    let mut rulings: Vec<Ruling<'_>> = cases.iter().map(ruling).collect();

    // Rule 3.
    let is_loaded = |case: &Case| {
        let standing = &case.standing;
        case.is_in_range && (standing.has_record && standing.held > 0 || standing.is_incomplete())
    };
    // A run's first write forgets those days, so counting them would make its rerun stop where it did not.
    let loaded = rulings.iter().filter(|it| is_loaded(it.case) && it.verdict != Verdict::Forget).count();
    let deleted =
        rulings.iter_mut().filter(|ruling| ruling.verdict == Verdict::Delete && is_loaded(ruling.case));
    let deleted: Vec<&mut Ruling<'_>> = deleted.collect();
    if deleted.len() * 2 > loaded && !situation.policy.force {
        for ruling in deleted {
            ruling.objections.insert(Cause::MostDays);
        }
    }
    rulings
}

fn verdict(situation: &Situation<'_>, case: &Case) -> Verdict {
    let Situation { facts, policy, .. } = situation;
    let Case { standing, change, .. } = case;
    if !case.is_in_range {
        return Verdict::Leave;
    }
    if change.shares.is_empty() {
        return verdict_on_absent_day(situation, case);
    }
    // A table with no hidden column takes a deleted day as a new one.
    let takes_it_again = policy.replace && policy.force && standing.held == 0 && !situation.marks_rows();
    // A file that a run set out to load may have the same rows, and would add them when it is next named.
    let is_promised = change.unfinished.iter().any(|path| is_path(path) && !facts.listing.covers(path));
    let is_overruled = policy.replace && policy.days.is_some();
    if standing.is_blank() && (!is_promised || is_overruled) || takes_it_again {
        return Verdict::AddAgain;
    }
    if !needs_its_rows(situation, case) {
        return Verdict::Add;
    }
    // A day that has expired, or was erased, stays out whatever becomes of it in the source. That needs no person.
    if policy.unattended.is_some() && standing.held == 0 && standing.missing > 0 && !standing.is_incomplete()
    {
        return Verdict::Leave;
    }
    match facts.comparisons.get(&case.day) {
        Some(&Comparison::Equal(rows)) => Verdict::Accept(rows),
        _ if policy.append && can_append(case) => Verdict::Append,
        _ => Verdict::Replace,
    }
}

fn verdict_on_absent_day(situation: &Situation<'_>, case: &Case) -> Verdict {
    let policy = situation.policy;
    let Case { standing, change, .. } = case;
    let has_marked_rows = situation.records.rows.of(&case.day).marked() > 0;
    let is_known_to_be_gone = !case.is_retained
        && match change.recorded.is_empty() {
            // A day that has only unmarked rows and no record is another writer's.
            true => policy.days.is_some() && (standing.has_record || has_marked_rows),
            false => change.elsewhere.is_empty(),
        };
    let has_nothing_to_delete = standing.held == 0 && !standing.is_incomplete();
    // Rows with no load ids cannot be told from other writers', and so they stay.
    let is_given_up = !situation.marks_rows() && policy.force && standing.is_incomplete();
    if standing.is_blank() && (change.uncovered.is_empty() || is_known_to_be_gone && policy.delete) {
        Verdict::Forget
    } else if !(is_known_to_be_gone && policy.delete) {
        Verdict::Leave
    } else if has_nothing_to_delete || is_given_up {
        Verdict::Forget
    } else {
        Verdict::Delete
    }
}

/// Whether the lists of files cannot settle a day that the source has.
fn needs_its_rows(Situation { policy, .. }: &Situation<'_>, Case { standing, change, .. }: &Case) -> bool {
    let loses_a_part = policy.delete && !change.left.is_empty();
    // The lists cannot see a value that was changed in the table.
    let distrusts_lists = policy.replace && policy.force;
    change.differs
        || standing.is_in_doubt()
        || standing.status != DayStatus::Tracked
        || loses_a_part
        || distrusts_lists
}

/// Whether only a comparison of their rows can tell if a day equals the source's.
pub(super) fn may_be_equal(situation: &Situation<'_>, case: &Case) -> bool {
    let Case { standing, change, .. } = case;
    if !case.is_in_range || change.shares.is_empty() || standing.held == 0 || !needs_its_rows(situation, case)
    {
        return false;
    }
    // A mutation of the run that was cut off may yet remove the old rows.
    let is_going = standing.status == DayStatus::Replacing;
    // Equal rows would not show that those files have nothing more.
    let awaits_files = change.unfinished.iter().any(|path| is_path(path)) && !is_whole(situation, case);
    let has_other_rows = match situation.facts.table.merges {
        Merges::Keep => standing.held != change.rows(),
        _ => standing.unmarked == Unmarked::Others,
    };
    // A comparison has only the source's columns, and would leave the old values in one that it has lost.
    let had_columns = situation.records.ledger.days.get(&case.day).is_some_and(|day| day.columns.is_some());
    let has_lost_columns = had_columns
        && change.paths().all(|path| lacking_columns(situation, case, [path].into_iter()).is_some());
    !is_going && !awaits_files && !has_other_rows && !has_lost_columns
}

pub fn can_append(Case { standing, change, .. }: &Case) -> bool {
    !change.has_lost_files && change.unfinished.is_empty() && standing.status == DayStatus::Tracked
}

/// Rule 2.
fn is_whole(Situation { facts, policy, .. }: &Situation<'_>, Case { change, .. }: &Case) -> bool {
    policy.days.is_some()
        || facts.listing.is_lake
        || !change.recorded.is_empty() && change.uncovered.is_empty()
}

fn objections_to_removing(situation: &Situation<'_>, case: &Case, verdict: Verdict) -> BTreeSet<Cause> {
    let Situation { facts, policy, days, .. } = situation;
    let Case { standing, change, .. } = case;
    let is_replaced = verdict == Verdict::Replace;
    let mut causes = BTreeSet::new();
    let mut object = |holds: bool, cause: Cause| {
        if holds {
            causes.insert(cause);
        }
    };

    let why_replaced = match standing.status {
        DayStatus::Replacing => Cause::ReplaceCutOff,
        DayStatus::Suspect => Cause::LateInsert,
        DayStatus::Tracked if change.has_lost_files && !standing.is_in_doubt() => Cause::SourceChanged,
        DayStatus::Tracked => Cause::OtherRows,
    };
    object(!policy.replace, why_replaced);

    // Rules 1 and 2.
    object(!days.is_stated, Cause::NoStatedDay);
    object(!is_whole(situation, case), Cause::PartOfDay);
    let kept_parts = change.elsewhere.iter().chain(change.left.iter().filter(|_| !policy.delete));
    if let Some(other_day) = kept_parts.map(|day| day_name(day)).next() {
        object(true, Cause::KeyLacksDay { other_day });
    }

    // Rule 3.
    let rows = if standing.recorded > 0 { standing.recorded } else { standing.held };
    object(is_replaced && rows >= LARGE_DAY && change.rows() * 2 < rows, Cause::LargeLoss);

    // Rule 5.
    object(!situation.marks_rows(), Cause::NoHiddenColumn);
    object(situation.marks_rows() && standing.unmarked.may_be_ours(), Cause::UnmarkedRows);
    object(standing.has_excess, Cause::UnrecordedRows);
    object(is_replaced && standing.missing > 0, Cause::RowsDeleted);
    object(is_replaced && may_undo_a_delete(situation, case), Cause::DeletedWhileCutOff);
    object(facts.table.merges != Merges::Keep && standing.unmarked == Unmarked::Others, Cause::OthersMerged);
    // A file with no good row may have been meant for any day.
    let has_rejects =
        facts.scans.iter().filter(|(_, contents)| contents.rejected > 0).any(|(path, contents)| {
            let is_of_day = change.recorded.contains(path) || change.paths().any(|listed| listed == path);
            !is_replaced || is_of_day || contents.days.is_empty()
        });
    object(has_rejects, Cause::RowsRejected);
    let views = &facts.table.views;
    object(!views.is_empty() && standing.held + change.rows() > 0, Cause::Views { views: views.clone() });
    causes.extend(lacking_columns(situation, case, change.paths()));
    causes
}

fn objections_to_adding(situation: &Situation<'_>, case: &Case, verdict: Verdict) -> BTreeSet<Cause> {
    let Situation { facts, policy, records, .. } = situation;
    let Case { standing, change, .. } = case;
    let mut causes = BTreeSet::new();
    if verdict == Verdict::AddAgain {
        causes.extend(lacking_columns(situation, case, change.paths()));
    } else {
        causes.extend(lacking_columns(situation, case, change.new.iter().map(|name| &name.path)));
    }
    if may_undo_a_delete(situation, case) {
        causes.insert(Cause::DeletedWhileCutOff);
    }
    if policy.append {
        return causes;
    }
    if verdict == Verdict::Add && change.has_unforeseen {
        // Rule 1.
        if facts.schema.as_ref().is_some_and(|schema| schema.folders_state_nothing) {
            causes.insert(Cause::FoldersStateNothing);
        }
        // Rule 5.
        if !situation.marks_rows() {
            causes.insert(Cause::NoHiddenColumn);
        }
    }
    let follows_format_1 = records.ledger.header.as_ref().is_some_and(|header| header.follows_format_1);
    if follows_format_1 && standing.is_blank() && !standing.is_pending && policy.days.is_none() {
        causes.insert(Cause::EarlierLedger);
    }
    causes
}

/// Rule 5: rows that an INSERT never delivered cannot be told from rows that it did, and that a DELETE then removed.
fn may_undo_a_delete(Situation { facts, records, .. }: &Situation<'_>, case: &Case) -> bool {
    let ledger = &records.ledger;
    let last_delete = facts.table.last_delete;
    let Some(day) = ledger.days.get(&case.day).filter(|_| case.standing.is_pending && last_delete != 0)
    else {
        return false;
    };
    ledger.loads.iter().any(|(id, load)| {
        let is_unfinished =
            |path: &String| ledger.files.get(path).is_some_and(|file| file.runs.contains(&id.run()));
        matches!(load.status, LoadStatus::CutOff(_))
            && load.last_delete != last_delete
            && day.runs.contains(&id.run())
            && load.slices.iter().any(|(path, _)| is_unfinished(path))
    })
}

/// Rule 5: a file must have the columns that the day's last file had, or for a new day those of the last new day.
fn lacking_columns<'a>(
    Situation { facts, records, .. }: &Situation<'_>,
    case: &Case,
    paths: impl Iterator<Item = &'a String>,
) -> Option<Cause> {
    let (schema, header) = facts.schema.as_ref().zip(records.ledger.header.as_ref())?;
    let own_set = records.ledger.days.get(&case.day).and_then(|day| day.columns);
    let mut expected: BTreeSet<&String> = BTreeSet::new();
    match (own_set, header.last_columns) {
        (Some(set), _) | (None, Some(set)) if set < header.column_sets.len() => {
            let is_in_table = |name: &&String| facts.table.columns.contains(*name);
            expected.extend(header.column_sets[set].iter().filter(is_in_table));
        }
        // A ledger of format 2 has no sets.
        _ if records.ledger.days.values().any(|day| day.rows > 0) && case.standing.is_blank() => {
            expected.extend(schema.columns.values().flatten());
        }
        _ => {}
    }
    if own_set.is_none() {
        expected.extend(&schema.key);
    }
    // A run that set out to load a file has passed this check, and so has one that finished it.
    let is_new = |path: &&String| {
        let is_begun = records.ledger.files.get(*path).is_some_and(|file| {
            (file.is_finished || !file.runs.is_empty()) && file.version == facts.listing.files[*path].version
        });
        !is_begun || records.ledger.files[*path].flags != facts.listing.flags
    };
    let files = paths.filter(is_new).filter_map(|path| schema.columns.get(path));
    let lacking = files.flat_map(|columns| expected.iter().filter(|name| !columns.contains(**name)));
    let columns: BTreeSet<String> = lacking.map(|name| (*name).clone()).collect();
    (!columns.is_empty()).then_some(Cause::FileLacksColumns { columns })
}

impl Situation<'_> {
    /// Whether the rows that this run writes get load ids.
    pub(super) fn marks_rows(&self) -> bool {
        let table = &self.facts.table;
        match table.hidden_column {
            HiddenColumn::Present => true,
            HiddenColumn::Impossible => false,
            HiddenColumn::Missing => table
                .ddl
                .iter()
                .any(|ddl| ddl.purpose == Purpose::HiddenColumn && ddl.lacking_grant.is_none()),
        }
    }
}
