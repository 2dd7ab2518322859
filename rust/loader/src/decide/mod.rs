//! Decides what a run does. It is a pure function of the facts and the policy.
//!
//! | File | Finds |
//! | --- | --- |
//! | `table` | what stops the whole run, before any day is looked at |
//! | `records` | the ledger as it should be, given the rows that the table holds |
//! | `standing` | for one day, whose rows the table has, and whether they are all there |
//! | `changes` | for each day, how the source's files differ from the ledger's |
//! | `rules` | for one day, a verdict and the objections to it |
//! | `remedies` | the stops that those objections make, each with the runs that would clear it |
//! | `steps` | the steps that carry out the verdicts |
//! | `unattended` | what `sync` adds |

mod changes;
mod records;
mod remedies;
mod rules;
mod standing;
mod steps;
mod table;
mod unattended;

use std::collections::BTreeSet;

use crate::day;
use crate::facts::{Candidates, Days, Facts, Request, Schema};
use crate::plan::{Forecast, Plan, Step};
use crate::policy::Policy;
use crate::range::WrongDays;
use crate::source::Wanted;
use changes::Change;
use records::Records;
use rules::Verdict;
use standing::Standing;

pub enum Decision {
    Ask(Request),
    Go(Plan),
}

/// Why a part of `decide` ends it early.
enum Early {
    Ask(Request),
    WrongDays(WrongDays),
}

impl From<WrongDays> for Early {
    fn from(error: WrongDays) -> Self {
        Self::WrongDays(error)
    }
}

/// What every part of `decide` works from.
struct Situation<'a> {
    facts: &'a Facts,
    policy: &'a Policy,
    records: Records,
    days: Days,
}

/// All that is known of one table day.
struct Case {
    day: String,
    is_in_range: bool,
    /// Whether the source's retention may have taken it.
    is_retained: bool,
    standing: Standing,
    change: Change,
}

/// With the same facts and policy it always gives the same answer.
pub fn decide(facts: &Facts, policy: &Policy) -> Result<Decision, WrongDays> {
    match plan(facts, policy) {
        Ok(plan) => Ok(Decision::Go(plan)),
        Err(Early::Ask(request)) => Ok(Decision::Ask(request)),
        Err(Early::WrongDays(error)) => Err(error),
    }
}

fn plan(facts: &Facts, policy: &Policy) -> Result<Plan, Early> {
    let stops = table::stops_before_opening(facts, policy);
    if !stops.is_empty() {
        return Ok(Plan::stopped(stops));
    }
    if facts.table.why_no_ledger.is_some() {
        return plan_with_no_ledger(facts, policy);
    }

    let records = Records::reconcile(facts, policy);
    let days = day_columns(facts, policy, &records)?;
    if let Some(range) = &policy.days {
        range.check(&days.columns)?;
    }
    let mut situation = Situation { facts, policy, records, days };
    situation.records.use_days(facts, &situation.days);
    let stops = table::stops_after_opening(&situation);
    if !stops.is_empty() {
        return Ok(Plan::stopped(stops));
    }
    let has_only_headers =
        !facts.table.exists && facts.schema.as_ref().is_none_or(|schema| schema.ddl.is_empty());
    if has_only_headers && policy.unattended.is_none() {
        let warning = "the source has no rows to tell its types by, so the table was not created";
        return Ok(Plan { warnings: vec![warning.to_owned()], ..Plan::default() });
    }

    let may_skip_scan = situation.may_skip_scan();
    if !may_skip_scan {
        require_scans(facts)?;
    }
    let cases = if may_skip_scan { Vec::new() } else { situation.cases()? };
    let stops = unattended::stops(&situation, &cases);
    if !stops.is_empty() {
        return Ok(Plan::stopped(stops));
    }
    require_comparisons(&situation, &cases)?;
    let rulings = rules::rule(&situation, &cases);
    let rows_are_needed = rulings
        .iter()
        .filter(|ruling| ruling.objections.is_empty())
        .filter(|ruling| matches!(ruling.verdict, Verdict::Replace | Verdict::AddAgain));
    let paths = rows_are_needed.flat_map(|ruling| ruling.case.change.paths());
    require_open(facts, &situation.records, paths.cloned().collect())?;

    let mut stops = remedies::stops(&situation, &rulings)?;
    let is_held_back = !stops.is_empty() && policy.unattended.is_none();
    stops.extend(remedies::leftovers(&situation, &rulings)?);
    if is_held_back {
        return Ok(Plan::stopped(stops));
    }
    let verification = unattended::verification(&situation, &rulings);
    let mut plan = Plan { stops, ..steps::plan(situation, &rulings, may_skip_scan) };
    plan.steps.extend(verification);
    Ok(plan)
}

/// Opens the files that are not finished, since they say what makes a day, and has the table counted by those days.
fn day_columns(facts: &Facts, policy: &Policy, records: &Records) -> Result<Days, Early> {
    let recorded = facts.ledger.header.as_ref().map(|header| header.day()).unwrap_or_default();
    let names_others =
        policy.replace_by.as_ref().is_some_and(|names| !day::are_named(&recorded.columns, names));
    let listed = facts.listing.files.keys();
    let unfinished = listed.filter(|path| names_others || !records.ledger.is_finished(&facts.listing, path));
    require_open(facts, records, unfinished.cloned().collect())?;

    let days = match &facts.schema {
        Some(schema) => schema.days.clone(),
        None => Days { is_stated: recorded.is_stated || policy.replace_by.is_some(), ..recorded },
    };
    if facts.rows.columns != days.columns {
        return Err(Early::Ask(Request::Count(days.columns)));
    }
    Ok(days)
}

fn require_open(facts: &Facts, records: &Records, mut paths: BTreeSet<String>) -> Result<(), Early> {
    let none = BTreeSet::new();
    let open = facts.schema.as_ref().map_or(&none, |schema| &schema.paths);
    if paths.is_subset(open) {
        return Ok(());
    }
    paths.extend(open.iter().cloned());
    let recorded = facts.ledger.header.as_ref().map(|header| header.day());
    let chosen = facts.schema.as_ref().map(|schema| schema.days.clone());
    // A table that was emptied may be filled from a source of another shape.
    let earlier = chosen.or(recorded.filter(|days| days.is_stated || !records.is_emptied));
    Err(Early::Ask(Request::Open { paths, earlier }))
}

fn require_scans(facts: &Facts) -> Result<(), Early> {
    let mut open = facts.schema.iter().flat_map(|schema| &schema.paths);
    if open.all(|path| facts.scans.contains_key(path)) { Ok(()) } else { Err(Early::Ask(Request::Scan)) }
}

fn require_comparisons(situation: &Situation<'_>, cases: &[Case]) -> Result<(), Early> {
    let Situation { facts, records, .. } = situation;
    let is_due =
        |case: &&Case| rules::may_be_equal(situation, case) && !facts.comparisons.contains_key(&case.day);
    let due: Vec<&Case> = cases.iter().filter(is_due).collect();
    if due.is_empty() {
        return Ok(());
    }
    require_open(facts, records, due.iter().flat_map(|case| case.change.paths()).cloned().collect())?;
    let with_unmarked = due.iter().filter(|case| case.standing.unmarked.may_be_ours());
    Err(Early::Ask(Request::Compare(Candidates {
        wanted: Wanted::shares(due.iter().flat_map(|case| case.change.shares.keys())),
        days: due.iter().map(|case| case.day.clone()).collect(),
        with_unmarked: with_unmarked.map(|case| case.day.clone()).collect(),
        late: records.late.clone(),
    })))
}

fn plan_with_no_ledger(facts: &Facts, policy: &Policy) -> Result<Plan, Early> {
    let Some(schema) = &facts.schema else {
        let paths = facts.listing.files.keys().cloned().collect();
        return Err(Early::Ask(Request::Open { paths, earlier: None }));
    };
    let stops = table::ddl_stops(&schema.ddl, policy);
    if !stops.is_empty() {
        return Ok(Plan::stopped(stops));
    }
    require_scans(facts)?;
    let mut forecast = Forecast::default();
    let mut wanted = Wanted::default();
    for (path, contents) in &facts.scans {
        for (name, share) in &contents.days {
            if is_in_range(policy, &schema.days, day::table_day(name))? {
                wanted.0.entry(path.clone()).or_default().get_or_insert_default().insert(name.clone());
                forecast.days_added.insert(name.clone());
                forecast.rows += share.rows;
                forecast.rows_coming += share.rows;
            }
        }
    }
    let reason = facts.table.why_no_ledger.as_deref().unwrap_or_default();
    let warning = format!("the table has no ledger, so a second run would add these rows again: {reason}");
    let steps = schema.ddl.iter().cloned().map(Step::Ddl).chain([Step::AddUnrecorded(wanted)]).collect();
    Ok(Plan { steps, stops, forecast, warnings: vec![warning] })
}

fn is_in_range(policy: &Policy, days: &Days, table_day: &str) -> Result<bool, WrongDays> {
    policy.days.as_ref().map_or(Ok(true), |range| range.contains(&days.columns, table_day))
}

impl Situation<'_> {
    /// The first rows of a table need no second pass, unless a rule may object to some of them.
    fn may_skip_scan(&self) -> bool {
        let Self { facts, policy, records, .. } = self;
        let is_first =
            records.ledger.days.is_empty() && records.ledger.files.is_empty() && facts.rows.days.is_empty();
        let is_ready = |schema: &Schema| {
            schema.may_skip_scan && schema.columns.values().all(|columns| columns.is_superset(&schema.key))
        };
        is_first
            && facts.scans.is_empty()
            && policy.days.is_none()
            && policy.unattended.is_none()
            && !policy.is_dry_run
            && facts.schema.as_ref().is_some_and(is_ready)
    }

    /// One for each day that the source, the ledger or the table has.
    fn cases(&self) -> Result<Vec<Case>, Early> {
        let Self { policy, records, days, .. } = self;
        let mut changes = changes::by_table_day(self)?;
        for name in records.ledger.days.keys().chain(records.rows.days.keys()) {
            if !changes.contains_key(name) {
                changes.insert(name.clone(), Change::default());
            }
        }
        let pending = records.ledger.pending_days();
        let case = |(day, change): (String, Change)| {
            let standing = Standing::of(self, &day, pending.contains_key(day.as_str()));
            Ok(Case {
                is_in_range: is_in_range(policy, days, &day)?,
                is_retained: false,
                day,
                standing,
                change,
            })
        };
        let mut cases = changes.into_iter().map(case).collect::<Result<Vec<Case>, Early>>()?;
        if let Some(first) = unattended::first_removable_day(policy, &cases) {
            for case in &mut cases {
                case.is_retained = day::date(&case.day).is_none_or(|date| date < first);
            }
        }
        Ok(cases)
    }
}
