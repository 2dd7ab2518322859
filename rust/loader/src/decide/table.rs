//! What stops the whole run, whatever its days are.

use super::Situation;
use crate::day;
use crate::facts::{Ddl, Facts, Merges, Purpose};
use crate::policy::Policy;
use crate::range::DayRange;
use crate::stop::{Cause, Remedy, Stop};

fn stop(cause: Cause, remedies: Vec<Remedy>) -> Stop {
    Stop { causes: [cause].into(), days: Vec::new(), remedies }
}

fn appending(policy: &Policy) -> Policy {
    Policy { append: true, force: false, ..policy.adding_only() }
}

pub fn stops_before_opening(facts: &Facts, policy: &Policy) -> Vec<Stop> {
    let table = &facts.table;
    let policy = &policy.for_a_person();
    let mut stops = Vec::new();
    if let Some(sql) = &table.hides_rows {
        let purpose = "Import as a user who sees every row, or have an administrator show them to this one";
        let remedy = Remedy { sql: vec![sql.clone()], ..Remedy::new(purpose, policy.clone()) };
        stops.push(stop(Cause::HiddenRows, vec![remedy]));
    }
    if let Some(reason) = table.why_no_ledger.clone().filter(|_| !policy.append) {
        let purpose = "To load with no ledger, so that a second run adds the rows again";
        stops.push(stop(Cause::NoLedger { reason }, vec![Remedy::new(purpose, appending(policy))]));
    }
    stops
}

pub fn stops_after_opening(situation: &Situation<'_>) -> Vec<Stop> {
    let Situation { facts, policy, records, .. } = situation;
    let policy = &policy.for_a_person();
    let mut stops = ddl_stops(&facts.table.ddl, policy);
    stops.extend(facts.schema.iter().flat_map(|schema| ddl_stops(&schema.ddl, policy)));
    if matches!(facts.table.merges, Merges::Replace | Merges::Drop) && !policy.append {
        stops.push(stop(
            Cause::EngineDropsRows,
            vec![Remedy::new("To load it all the same", appending(policy))],
        ));
    }
    if let Some(header) = facts.ledger.header.as_ref().filter(|_| records.loses_knowledge && !policy.force) {
        // Only the user can say that the source is complete in every day, so the remedy removes nothing unasked.
        let forced = match &policy.days {
            Some(_) => Policy { force: true, ..policy.clone() },
            None => Policy { force: true, days: Some(DayRange::All), ..policy.adding_only() },
        };
        let cause = Cause::OtherDayColumns { before: day::names(&header.days) };
        stops.push(stop(cause, vec![Remedy::new("To change the day", forced)]));
    }
    stops
}

pub fn ddl_stops(all: &[Ddl], policy: &Policy) -> Vec<Stop> {
    let by_hand = |ddl: &Ddl, purpose: &str| Remedy {
        sql: ddl.statements.clone(),
        ..Remedy::new(purpose, policy.clone())
    };
    let lacking_grant = |ddl: &Ddl, need: &str| {
        let cause = Cause::LackingGrant { grant: ddl.lacking_grant.clone()?, need: need.to_owned() };
        Some(stop(cause, vec![by_hand(ddl, "Grant it, or have an administrator make the change")]))
    };
    let stop_for = |ddl: &Ddl| match &ddl.purpose {
        Purpose::Columns(lack) if !policy.add_columns => {
            let adding = Policy { add_columns: true, ..policy.clone() };
            let remedies = vec![Remedy::new("To add them", adding), by_hand(ddl, "To add them by hand")];
            Some(stop(Cause::TableLacksColumns { lack: lack.clone() }, remedies))
        }
        Purpose::HiddenColumn if !policy.append => {
            lacking_grant(ddl, "needs a hidden column").map(|mut stop| {
                stop.remedies.push(Remedy::new("To go without it", appending(policy)));
                stop
            })
        }
        Purpose::NoDeduplication => lacking_grant(ddl, "must not drop an INSERT that equals an earlier one"),
        _ => None,
    };
    all.iter().filter_map(stop_for).collect()
}
