//! Rule 4: a replace touches only its days, and leaves nothing behind.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};

use super::{Commands, Disturbed, Place, Progress, Removal};
use crate::day::day_name;
use crate::facts::{Facts, Merges, TableRows};
use crate::plan::Swap;
use crate::source::Wanted;

type Days = BTreeMap<String, Swap>;

/// Returns what the stage holds.
pub fn stage(world: &mut impl Commands, progress: &mut Progress<'_>, wanted: &Wanted) -> Result<TableRows> {
    let facts = progress.facts;
    world.create_stage()?;
    if wanted.is_empty() {
        return Ok(TableRows::default());
    }
    let sent = progress.fill(world, wanted, Place::Stage)?;
    let staged = world.recount(Place::Stage, &facts.rows)?;
    let held = staged.days.values().map(|day| day.marked()).sum();
    if !may_hold(facts, held, sent) {
        bail!(Disturbed(format!("the staging table holds {held} of the new rows, not {sent}")));
    }
    Ok(staged)
}

pub fn swap(
    world: &mut impl Commands,
    progress: &mut Progress<'_>,
    days: &Days,
    staged: &TableRows,
) -> Result<()> {
    let facts = progress.facts;
    let table = world.recount(Place::Table, &facts.rows)?;
    for (day, swap) in days {
        let would_go = swap.takes_unmarked || facts.table.merges != Merges::Keep;
        if would_go && table.of(day).unmarked > 0 && facts.rows.of(day).unmarked == 0 {
            bail!(Disturbed(format!(
                "someone has just written to {}, which was to be replaced",
                day_name(day)
            )));
        }
    }

    // A swap would lose a row that another writer adds meanwhile, so it is only for a table that shows no such rows.
    let is_ours = |day: &String| {
        days.get(day).is_some_and(|swap| swap.takes_unmarked)
            || progress.ledger.days.get(day).is_some_and(|record| record.is_adopted)
    };
    let may_swap = table.days.iter().all(|(day, rows)| rows.unmarked == 0 || is_ours(day));
    let old = days_by_partition(&table);
    let new = days_by_partition(staged);
    let is_touched = |held: &BTreeSet<&String>| held.iter().any(|day| days.contains_key(*day));
    let old_partitions = old.iter().filter(|(_, held)| is_touched(held)).map(|(partition, _)| *partition);
    let touched: BTreeSet<&String> = old_partitions.chain(new.keys().copied()).collect();

    let mut swapped = BTreeSet::new();
    let mut emptied = BTreeSet::new();
    for &partition in &touched {
        let held = old.get(partition);
        let holds_only_these = held.is_some_and(|held| held.iter().all(|day| days.contains_key(*day)));
        let gets_rows = new.contains_key(partition);
        if may_swap && holds_only_these && (gets_rows || facts.table.can_swap_for_nothing) {
            world.replace(partition)?;
            swapped.insert(partition.clone());
        } else if gets_rows {
            if held.is_some_and(is_touched) {
                world.delete(&removal(&table, days, &old, [partition.clone()].into()))?;
            }
            world.attach(partition)?;
        } else {
            emptied.insert(partition.clone());
        }
    }
    // A mutation visits every part of the table, so one for each partition would take quadratic time.
    if !emptied.is_empty() {
        world.delete(&removal(&table, days, &old, emptied))?;
    }
    world.wait_for_old_parts(&swapped)?;
    read_back(facts, days, &world.recount(Place::Table, &facts.rows)?)?;
    world.drop_stage();
    progress.receipt.rows_added += days.values().map(|swap| swap.rows).sum::<u64>();
    progress.receipt.partitions_replaced += touched.len() as u64;
    Ok(())
}

fn days_by_partition(rows: &TableRows) -> BTreeMap<&String, BTreeSet<&String>> {
    let mut partitions = BTreeMap::<_, BTreeSet<_>>::new();
    for (name, day) in &rows.days {
        for partition in &day.partitions {
            partitions.entry(partition).or_default().insert(name);
        }
    }
    partitions
}

/// Of the old rows that these partitions have.
fn removal(
    table: &TableRows,
    days: &Days,
    held: &BTreeMap<&String, BTreeSet<&String>>,
    partitions: BTreeSet<String>,
) -> Removal {
    let all = partitions.iter().flat_map(|partition| &held[partition]);
    let chosen: BTreeSet<String> =
        all.filter(|day| days.contains_key(**day)).map(|day| (*day).clone()).collect();
    Removal {
        partitions,
        columns: table.columns.clone(),
        runs: chosen.iter().flat_map(|day| table.of(day).runs()).collect(),
        with_unmarked: chosen.iter().filter(|day| days[*day].takes_unmarked).cloned().collect(),
        days: chosen,
    }
}

fn read_back(facts: &Facts, days: &Days, table: &TableRows) -> Result<()> {
    for (name, swap) in days {
        let day = table.of(name);
        let new = day.by_run.get(&facts.run).copied().unwrap_or(0);
        let old = day.marked() - new + if swap.takes_unmarked { day.unmarked } else { 0 };
        if old > 0 || !may_hold(facts, new, swap.rows) {
            let (name, due) = (day_name(name), swap.rows);
            bail!(Disturbed(format!(
                "after the replace, {name} has {old} old rows, and {new} of the {due} new"
            )));
        }
    }
    Ok(())
}

fn may_hold(facts: &Facts, held: u64, sent: u64) -> bool {
    held == sent || held < sent && facts.table.may_shrink
}
