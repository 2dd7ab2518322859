//! Checks the days that a run of `sync` has read, and only then moves the settled date.

use anyhow::Result;

use super::{Commands, Place, Progress};
use crate::day::{self, day_name};
use crate::plan::Verification;
use crate::policy::Policy;
use crate::range::DayRange;
use crate::stop::{Cause, Remedy, Stop, StoppedDay};
use crate::words::first_few;

pub fn verify(world: &impl Commands, progress: &mut Progress<'_>, verification: &Verification) -> Result<()> {
    let Verification { days, repair, settled, .. } = verification;
    let columns = &progress.facts.rows.columns;
    let mut differing =
        if days.is_empty() { Vec::new() } else { world.verify(&DayRange::of_days(columns, days))? };

    if progress.facts.table.may_shrink && !differing.is_empty() {
        let table = world.recount(Place::Table, &progress.facts.rows)?;
        let has_expired = |it: &mut StoppedDay| {
            progress
                .ledger
                .days
                .get(&it.day)
                .is_some_and(|day| table.of(&it.day).of_runs(&day.runs) < day.rows)
        };
        let expired: Vec<String> =
            differing.extract_if(.., has_expired).map(|it| day_name(&it.day)).collect();
        if !expired.is_empty() {
            let days = first_few(expired, ", ");
            progress
                .receipt
                .warnings
                .push(format!("the table's TTL has removed rows that were just loaded: {days}"));
        }
    }

    let first_differing = differing.iter().filter_map(|it| day::date(&it.day)).min();
    if let (Some(header), Some(date)) = (&mut progress.ledger.header, settled) {
        header.settle(Some(first_differing.map_or(*date, |first| first.min(*date))));
    }
    if !differing.is_empty() {
        // So that the next run reads their files, and fails too.
        let is_differing = |name: &String| differing.iter().any(|it| it.day == day::table_day(name));
        let files = progress.ledger.files.iter().filter(|(_, file)| file.days.keys().any(is_differing));
        for path in files.map(|(path, _)| path.clone()).collect::<Vec<_>>() {
            progress.ledger.files.edit(&path).is_finished = false;
        }
        let days = Some(DayRange::of_days(columns, differing.iter().map(|it| &it.day)));
        let remedies = vec![Remedy::new("To replace them", Policy { days, ..repair.clone() })];
        differing.iter_mut().for_each(|it| it.day = day_name(&it.day));
        progress.receipt.stops.push(Stop { causes: [Cause::TableDiffers].into(), days: differing, remedies });
    }
    progress.save(world)?;
    progress.receipt.settled = progress.ledger.header.as_ref().and_then(|header| header.settled());
    Ok(())
}
