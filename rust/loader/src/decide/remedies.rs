//! Rule 6: every stop has a run that clears it, and a day that an earlier run left incomplete fails every later one.

use std::collections::{BTreeMap, BTreeSet};

use super::rules::{Ruling, Verdict, can_append};
use super::{Case, Early, Situation};
use crate::day::{self, day_name};
use crate::facts::Request;
use crate::ledger::DayStatus;
use crate::policy::Policy;
use crate::range::DayRange;
use crate::source::{hive_root, is_path};
use crate::stop::{Cause, Remedy, Stop, StoppedDay};

/// Days that stop for the same causes, and that the same flags would clear.
#[derive(Eq, Ord, PartialEq, PartialOrd)]
struct Kind<'a> {
    /// A remedy that names no days would stop again at the days of one that does, so it comes last.
    names_no_days: bool,
    causes: &'a BTreeSet<Cause>,
    removal: Removal,
    can_append: bool,
}

#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
enum Removal {
    None,
    Replace,
    Delete,
}

pub(super) fn stops(situation: &Situation<'_>, rulings: &[Ruling<'_>]) -> Result<Vec<Stop>, Early> {
    let mut groups = BTreeMap::<Kind<'_>, Vec<&Case>>::new();
    for Ruling { case, verdict, objections } in rulings.iter().filter(|ruling| !ruling.objections.is_empty())
    {
        let kind = Kind {
            names_no_days: !objections.iter().any(|cause| cause.needs_force() || *cause == Cause::PartOfDay),
            causes: objections,
            removal: match verdict {
                Verdict::Replace => Removal::Replace,
                Verdict::Delete => Removal::Delete,
                _ => Removal::None,
            },
            can_append: *verdict != Verdict::Delete && can_append(case),
        };
        groups.entry(kind).or_default().push(case);
    }
    let mut stops = Vec::new();
    for (kind, cases) in &groups {
        let stopped = |case: &&Case| match kind.removal {
            Removal::None => {
                StoppedDay { day: day_name(&case.day), rows_going: 0, rows_coming: case.new_rows() }
            }
            _ => stopped_day(case),
        };
        let days = cases.iter().map(stopped).collect();
        stops.push(Stop {
            causes: kind.causes.clone(),
            days,
            remedies: remedies(situation, rulings, kind, cases)?,
        });
    }

    // Rule 1 holds on the first night too, so that a script does not fail on the first night that it is needed.
    let policy = situation.policy;
    if policy.replace
        && !situation.days.is_stated
        && !groups.keys().any(|it| it.causes.contains(&Cause::NoStatedDay))
    {
        let stating = Remedy::new(situation.on_condition("name it"), situation.stating(policy.clone()));
        let remedies =
            vec![Remedy::new("To only add rows, leave out --replace", policy.adding_only()), stating];
        stops.push(Stop { causes: [Cause::NoStatedDay].into(), days: Vec::new(), remedies });
    }
    Ok(stops)
}

fn stopped_day(case: &Case) -> StoppedDay {
    StoppedDay { day: day_name(&case.day), rows_going: case.standing.held, rows_coming: case.change.rows() }
}

fn remedies(
    situation: &Situation<'_>,
    rulings: &[Ruling<'_>],
    kind: &Kind<'_>,
    cases: &[&Case],
) -> Result<Vec<Remedy>, Early> {
    let policy = &situation.policy.for_a_person();
    let has = |cause: Cause| kind.causes.contains(&cause);
    let these_days = Some(situation.range_of(cases));
    let forced = |policy: Policy| Policy { force: true, days: these_days.clone(), ..policy };
    let mut appending = Policy { append: true, ..policy.adding_only() };
    if kind.causes.iter().any(|cause| matches!(cause, Cause::FileLacksColumns { .. })) {
        appending = forced(appending);
    }

    let mut remedies = Vec::new();
    if kind.removal == Removal::None {
        if has(Cause::EarlierLedger) {
            let held = rulings.iter().map(|ruling| ruling.case).filter(|case| case.standing.held > 0);
            let others =
                Policy { days: Some(situation.range_of(&held.collect::<Vec<_>>())), ..policy.adding_only() };
            remedies.push(Remedy::new("To leave them out", others));
        }
        let needs_append = kind.causes.iter().any(|cause| !cause.needs_force());
        let adding = if needs_append { appending } else { forced(policy.adding_only()) };
        remedies.push(Remedy::new("To add the rows", adding));
        return Ok(remedies);
    }

    // Under --replace, the source's rows are taken to repeat the loaded ones.
    let is_in_doubt = cases.iter().all(|case| case.standing.is_in_doubt());
    if kind.can_append && (is_in_doubt || !policy.replace) {
        remedies.push(Remedy::new("To keep both", appending));
    }
    if has(Cause::NoHiddenColumn) {
        let purpose =
            "Delete these days yourself and load them with --replace --force --days, or load a new table";
        let fresh = Policy { force: false, ..policy.adding_only() };
        remedies.push(Remedy { is_into_new_table: true, ..Remedy::new(purpose, fresh) });
        return Ok(remedies);
    }

    let loses_a_part = cases.iter().any(|case| !case.change.left.is_empty());
    let mut removing = situation.stating(Policy { replace: true, append: false, ..policy.clone() });
    if kind.causes.iter().any(Cause::needs_force) {
        removing = forced(Policy { delete: kind.removal == Removal::Delete, ..removing });
    }
    removing.delete |= loses_a_part;
    let verb = if kind.removal == Removal::Delete { "remove" } else { "replace" };
    if !has(Cause::PartOfDay) {
        remedies.push(Remedy::new(situation.on_condition(&format!("to {verb} them")), removing));
        return Ok(remedies);
    }
    let uncovered: BTreeSet<String> = cases.iter().flat_map(|case| &case.change.uncovered).cloned().collect();
    if cases.iter().all(|case| !case.change.uncovered.is_empty()) && situation.can_name(&uncovered)? {
        let purpose = situation.on_condition("to replace them from their other files too");
        // Those paths may hold copies of other days too.
        let only_these = Policy { days: these_days.clone(), ..removing.clone() };
        remedies.push(Remedy { paths: fewest_paths(&uncovered), ..Remedy::new(purpose, only_these) });
    }
    let has_other_parts = cases.iter().any(|case| !case.change.elsewhere.is_empty());
    let alone = Policy { days: these_days, delete: loses_a_part || has_other_parts, ..removing };
    remedies
        .push(Remedy::new(situation.on_condition("to replace them with this source's rows alone"), alone));
    Ok(remedies)
}

/// What this run leaves incomplete, though it does not stop at it.
pub(super) fn leftovers(situation: &Situation<'_>, rulings: &[Ruling<'_>]) -> Result<Vec<Stop>, Early> {
    let Situation { facts, policy, records, .. } = situation;
    let policy = &policy.for_a_person();
    let cases: Vec<&Case> =
        rulings.iter().filter(|ruling| ruling.stays_incomplete()).map(|ruling| ruling.case).collect();
    let loading = |paths: &BTreeSet<String>| {
        let is_as_begun = |path: &String| {
            let listed = facts.listing.files.get(path).map(|file| &file.version);
            listed.or_else(|| facts.versions[path].as_ref()) == Some(&records.ledger.files[path].version)
        };
        let can_finish = !paths.is_empty() && situation.can_name(paths)? && paths.iter().all(is_as_begun);
        let plain = Policy { days: None, force: false, delete: false, ..policy.clone() };
        let remedy = Remedy { paths: fewest_paths(paths), ..Remedy::new("To finish the load", plain) };
        Ok::<_, Early>(can_finish.then_some(remedy))
    };

    let mut stops = Vec::new();
    if !cases.is_empty() {
        let pending = records.ledger.pending_days();
        let is_only_pending = cases.iter().all(|case| {
            let is_stuck = case.change.unfinished.iter().any(|path| facts.listing.covers(path));
            case.standing.status == DayStatus::Tracked && !is_stuck
        });
        let paths = cases.iter().filter_map(|case| pending.get(case.day.as_str())).flatten();
        let finishing = loading(&paths.map(|path| (*path).clone()).collect())?.filter(|_| is_only_pending);
        let days = Some(situation.range_of(&cases));
        let giving_up =
            Policy { replace: true, delete: true, force: true, append: false, days, ..policy.clone() };
        let purpose = situation.on_condition("to give them up, and keep only what this source has of them");
        stops.push(Stop {
            causes: [Cause::IncompleteDays].into(),
            days: cases.iter().map(|case| stopped_day(case)).collect(),
            remedies: finishing
                .into_iter()
                .chain([Remedy::new(purpose, situation.stating(giving_up))])
                .collect(),
        });
    }

    let unread =
        records.ledger.files.iter().filter(|(path, file)| file.has_unknown_days && situation.awaits(path));
    let paths: BTreeSet<String> = unread.map(|(path, _)| path.clone()).collect();
    if !paths.is_empty() {
        let giving_up = Policy { force: true, days: Some(DayRange::All), ..policy.adding_only() };
        let remedies =
            loading(&paths)?.into_iter().chain([Remedy::new("To give up the rest", giving_up)]).collect();
        stops.push(Stop { causes: [Cause::UnreadFiles { paths }].into(), days: Vec::new(), remedies });
    }
    Ok(stops)
}

/// With a Hive table's root in the place of its files.
fn fewest_paths(paths: &BTreeSet<String>) -> BTreeSet<String> {
    let root = |path: &String| hive_root(path).map_or(path.clone(), |root| root.display().to_string());
    paths.iter().map(root).collect()
}

impl Case {
    fn new_rows(&self) -> u64 {
        self.change.new.iter().map(|name| self.change.shares[name].rows).sum()
    }
}

impl Situation<'_> {
    fn range_of(&self, cases: &[&Case]) -> DayRange {
        DayRange::of_days(&self.days.columns, cases.iter().map(|case| &case.day))
    }

    /// With the guessed day as its stated one.
    fn stating(&self, policy: Policy) -> Policy {
        match self.days.is_stated {
            true => policy,
            false => Policy { replace_by: Some(day::names(&self.days.columns)), ..policy },
        }
    }

    /// The start of a sentence, which says so if its remedy rests on a guess.
    fn on_condition(&self, purpose: &str) -> String {
        match day::names(&self.days.columns).join(",") {
            _ if self.days.is_stated => purpose[..1].to_uppercase() + &purpose[1..],
            names if names.is_empty() => {
                format!("If the whole table is one day, and no column tells its days, {purpose}")
            }
            names => format!("If {names} is the day of a row, and no other column is, {purpose}"),
        }
    }

    /// Whether these files could be added to the command.
    fn can_name(&self, paths: &BTreeSet<String>) -> Result<bool, Early> {
        let facts = self.facts;
        if !facts.listing.takes_paths() || !paths.iter().all(|path| is_path(path)) {
            return Ok(false);
        }
        let unknown: BTreeSet<String> =
            paths.iter().filter(|it| !facts.versions.contains_key(*it)).cloned().collect();
        if !unknown.is_empty() {
            return Err(Early::Ask(Request::Versions(unknown)));
        }
        Ok(paths.iter().all(|path| facts.versions[path].is_some()))
    }

    /// Whether the unknown days of a file are still missing after this run.
    pub(super) fn awaits(&self, path: &str) -> bool {
        let policy = self.policy;
        let is_given_up = policy.force && (policy.delete || policy.days == Some(DayRange::All));
        // A run with `--days` records none of a file's other days.
        let is_read =
            self.facts.listing.covers(path) && policy.days.as_ref().is_none_or(|it| *it == DayRange::All);
        !is_read && !is_given_up
    }
}
