//! What `sync` adds to a run: its checks of the source, the days to verify, and the settled date.

use std::collections::BTreeSet;

use chrono::NaiveDate;

use super::rules::{Ruling, Verdict};
use super::{Case, Situation};
use crate::day::{self, day_name};
use crate::plan::{Step, Verification};
use crate::policy::Policy;
use crate::source::is_path;
use crate::stop::{Cause, Stop};
use crate::sync::Settling;

/// Only a change to the source or to the table's entry can clear these.
pub(super) fn stops(Situation { policy, days, .. }: &Situation<'_>, cases: &[Case]) -> Vec<Stop> {
    let Some(unattended) = &policy.unattended else { return Vec::new() };
    let mut in_source = cases.iter().filter(|case| !case.change.shares.is_empty()).peekable();
    // One month of a history may well have none.
    let is_open_ended = unattended.settling.is_none_or(|it| it.window.last.is_none());
    let cause = if in_source.peek().is_none() && is_open_ended {
        Some(Cause::NoRows)
    } else {
        let odd = in_source.find(|case| !days.columns.is_empty() && day::date(&case.day).is_none());
        odd.map(|case| Cause::DayIsNoDate { day: day_name(&case.day) })
    };
    cause
        .map(|cause| Stop { causes: [cause].into(), days: Vec::new(), remedies: Vec::new() })
        .into_iter()
        .collect()
}

/// The days before it may have left the source by its retention, and are kept.
pub(super) fn first_removable_day(policy: &Policy, cases: &[Case]) -> Option<NaiveDate> {
    let unattended = policy.unattended.as_ref()?;
    Some(unattended.oldest.or_else(|| source_dates(cases).min()).unwrap_or(NaiveDate::MAX))
}

fn source_dates<'a>(cases: impl IntoIterator<Item = &'a Case>) -> impl Iterator<Item = NaiveDate> {
    let in_source = cases.into_iter().filter(|case| !case.change.shares.is_empty());
    in_source.filter_map(|case| day::date(&case.day))
}

/// Whether a night's window starts with this day, which the source lacks. It must not settle until the cause is known.
fn awaits_oldest(policy: &Policy, case: &Case) -> bool {
    let is_unknown =
        policy.unattended.as_ref().is_some_and(|it| it.settling.is_some() && it.oldest.is_none());
    is_unknown
        && case.is_in_range
        && case.is_retained
        && case.standing.held > 0
        && !case.change.left.is_empty()
}

/// Whether the table keeps a day only because it is older than any that the source has.
pub(super) fn keeps_day(policy: &Policy, case: &Case) -> bool {
    case.is_retained && case.standing.held > 0 && !case.change.left.is_empty() && !awaits_oldest(policy, case)
}

/// Such a day is named once, and by every run with `--all`.
pub(super) fn names_kept_day(Situation { policy, records, .. }: &Situation<'_>, case: &Case) -> bool {
    let is_all = policy.unattended.as_ref().is_some_and(|it| it.is_all);
    let was_named = records.ledger.days.get(&case.day).is_some_and(|day| day.is_named_as_kept);
    keeps_day(policy, case) && (is_all || !was_named)
}

/// The last step.
pub(super) fn verification(situation: &Situation<'_>, rulings: &[Ruling<'_>]) -> Option<Step> {
    let Situation { facts, policy, .. } = situation;
    let unattended = policy.unattended.as_ref()?;
    let is_due = |Ruling { case, verdict, objections }: &&Ruling<'_>| {
        let was_read = case
            .change
            .paths()
            .any(|path| unattended.is_all || facts.scans.contains_key(path) || !is_path(path));
        let is_whole = match verdict {
            Verdict::Add | Verdict::Append => case.standing.missing == 0 && case.change.unfinished.is_empty(),
            Verdict::AddAgain | Verdict::Accept(_) | Verdict::Replace => true,
            Verdict::Leave | Verdict::Forget | Verdict::Delete => false,
        };
        was_read && is_whole && objections.is_empty()
    };
    let days: BTreeSet<String> =
        rulings.iter().filter(is_due).map(|ruling| ruling.case.day.clone()).collect();
    Some(Step::Verify(Verification {
        days,
        repair: Policy { replace: true, force: true, ..policy.for_a_person() },
        settled: unattended.settling.and_then(|settling| settled(situation, rulings, settling)),
        needs_oldest: rulings.iter().any(|ruling| awaits_oldest(policy, ruling.case)),
    }))
}

/// Where the date goes, unless a day then fails its verification.
fn settled(situation: &Situation<'_>, rulings: &[Ruling<'_>], settling: Settling) -> Option<NaiveDate> {
    let Settling { window, schedule } = settling;
    let old = situation.records.ledger.header.as_ref().and_then(|header| header.settled());
    let starts_at_oldest = situation.policy.unattended.as_ref()?.oldest == Some(window.first);
    let leaves_no_hole = starts_at_oldest || old.is_some_and(|date| date >= window.first);
    let reached = match window.last {
        _ if !leaves_no_hole => old,
        Some(last) => old.max(last.succ_opt()),
        None => source_dates(rulings.iter().map(|it| it.case))
            .max()
            .map(|it| schedule.first_unsettled(it))
            .or(old),
    };
    let is_open = |ruling: &&Ruling<'_>| {
        !ruling.objections.is_empty()
            || ruling.stays_incomplete()
            || awaits_oldest(situation.policy, ruling.case)
    };
    let first_open = rulings.iter().filter(is_open).filter_map(|ruling| day::date(&ruling.case.day)).min();
    reached.map(|date| first_open.map_or(date, |open| open.min(date)))
}
