//! Runs the loader against a table and a source in memory, through seeded histories, and checks its six rules
//! on plain lists of rows.
//!
//! `SEED=N` repeats one history and prints it. `HISTORIES=N` runs more of them.

mod checks;
mod history;
mod state;
mod world;
mod year;

use std::collections::BTreeSet;
use std::env;

use history::{History, Tally};
use presto_sketch_loader::words::first_few;
use world::Lie;

fn number(variable: &str) -> Option<u64> {
    env::var(variable).ok().map(|text| text.parse().expect("a number"))
}

/// Seeds beyond the quick run's, of histories that few seeds give.
const RARE_HISTORIES: [u64; 5] = [
    20_917, // A replace is cut off, and the next run names only some of its files.
    49_348, // The same, and the next run is a query that equals the old version.
    24_873, // The rows of a load that was cut off are as many as those that were deleted.
    34_378, // Half of the days go, but only if one that is forgotten counts.
    47_188, // A first load is cut off, and one of its files has no rows.
];
const RARE_YEARS: [u64; 1] = [
    9, // The table is emptied after a replace was cut off.
];

fn seeds(count_variable: &str, count: u64, rare: &[u64]) -> BTreeSet<u64> {
    match number("SEED") {
        Some(seed) => [seed].into(),
        None => (0..number(count_variable).unwrap_or(count)).chain(rare.iter().copied()).collect(),
    }
}

#[test]
fn every_history_keeps_the_rules() {
    let mut tally = Tally::default();
    let mut failures = Vec::new();
    for seed in seeds("HISTORIES", 2_000, &RARE_HISTORIES) {
        let mut history = History::new(seed, None);
        if let Err(broken) = history.run(&mut tally) {
            let verdict = format!("SEED={seed} broke rule {}: {}", broken.rule, broken.how);
            failures.push((history.log, verdict));
        }
    }
    failures.sort_by_key(|(log, _)| log.len());
    if let Some((shortest, _)) = failures.first() {
        let verdicts = first_few(failures.iter().map(|(_, verdict)| verdict), "\n");
        panic!("{}\n\n{verdicts}", shortest.join("\n"));
    }
    println!("{tally:#?}");
    if number("SEED").is_none() {
        tally.assert_is_varied();
    }
}

/// The loader is told something false, or is not obeyed, in a way that amounts to breaking one rule.
#[test]
fn a_broken_rule_is_found() {
    for (lie, rule) in [
        (Lie::GuessIsStated, 1),
        (Lie::EverySourceIsWhole, 2),
        (Lie::AlwaysForced, 3),
        (Lie::DeleteTakesThePartition, 4),
        (Lie::UnmarkedRowsAreHidden, 5),
        (Lie::ListsBeforeTheLock, 5),
        (Lie::ReplacingIsNotRecorded, 6),
        (Lie::PendingIsNotRecorded, 6),
    ] {
        let mut others = BTreeSet::new();
        let is_found = (0..2_000).any(|seed| {
            let broken = History::new(seed, Some(lie)).run(&mut Tally::default()).err().map(|it| it.rule);
            others.extend(broken);
            broken == Some(rule)
        });
        assert!(is_found, "{lie:?} broke only the rules {others:?}, and not {rule}");
    }
}

#[test]
fn a_year_of_nights_needs_a_person_only_for_columns_and_a_broken_job() {
    let mut all = year::Counts::default();
    for seed in seeds("YEARS", 6, &RARE_YEARS) {
        year::Year::new(seed).run(&mut all);
    }
    println!("{all:#?}");
    for event in
        year::EVENTS.iter().chain(&["kill", "new column", "renamed column", "broken job", "job off", "stall"])
    {
        assert!(all.events.contains_key(event), "no year had {event}");
    }
}
