//! Inserts rows, and goes on where an earlier run was cut off.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Result, ensure};

use super::{Commands, Place, Progress};
use crate::day::table_day;
use crate::ids::RunId;
use crate::ledger::{FileDay, Ledger, Load, LoadStatus};
use crate::plan::Addition;
use crate::source::{Block, Contents, Piece, Portion, Scans};

/// For each slice of each file, the earlier loads that took some of it.
struct Sent(HashMap<(String, String), Vec<(RunId, Load)>>);

pub fn add(world: &impl Commands, progress: &mut Progress<'_>, addition: &Addition) -> Result<()> {
    let wanted = &addition.wanted;
    let sent = Sent::of(&progress.ledger);
    let mut read = Scans::new();
    world.read(wanted, Place::Table, &mut |block| {
        for piece in block.pieces {
            read.entry(piece.file.clone()).or_default().add(piece);
        }
        let is_due =
            |piece: &Piece| wanted.has(&piece.file, &piece.day) && !sent.has(&progress.ledger, piece);
        for portion in block.portions(is_due) {
            insert(world, progress, &block, &portion, addition.is_marked)?;
        }
        for (path, rejected) in block.ended.iter().filter(|(path, _)| wanted.has_file(path)) {
            let contents = Contents { rejected: *rejected, ..read.remove(path).unwrap_or_default() };
            finish_file(progress, addition, path, &contents)?;
        }
        Ok(())
    })?;
    progress.save(world)
}

fn insert(
    world: &impl Commands,
    progress: &mut Progress<'_>,
    block: &Block<'_>,
    portion: &Portion,
    is_marked: bool,
) -> Result<()> {
    let id = progress.next_load()?;
    let ledger = &mut progress.ledger;
    let mut slices = BTreeSet::new();
    let mut partitions = BTreeSet::new();
    for Piece { file, slice, day, partition, .. } in portion.pieces.iter().map(|&index| &block.pieces[index])
    {
        slices.insert((file.clone(), slice.clone()));
        partitions.insert(partition);
        if !ledger.files[file].days.contains_key(day) {
            ledger.files.edit(file).days.insert(day.clone(), FileDay::Pending);
        }
        let name = table_day(day);
        if !ledger.days.get(name).is_some_and(|record| record.runs.contains(&id.run())) {
            let record = ledger.days.edit(&name.to_owned());
            record.runs.insert(id.run());
            record.is_adopted |= !is_marked;
        }
    }
    let load = Load {
        shard: portion.shard,
        partitions: partitions.len(),
        slices,
        status: LoadStatus::Pending,
        last_delete: progress.facts.table.last_delete,
    };
    ledger.loads.set(&id, load);
    progress.save(world)?;
    (block.write)(id, portion)?;
    // It is saved with the next load. If it is not, the next run asks the table.
    progress.ledger.loads.edit(&id).status = LoadStatus::Done;
    progress.receipt.rows_added += portion.rows;
    Ok(())
}

fn finish_file(
    progress: &mut Progress<'_>,
    addition: &Addition,
    path: &String,
    read: &Contents,
) -> Result<()> {
    let Progress { facts, ledger, receipt, .. } = progress;
    let scanned = facts.scans.get(path);
    let contents = scanned.unwrap_or(read);
    for (day, share) in contents.days.iter().filter(|(day, _)| addition.wanted.has(path, day)) {
        ensure!(
            read.days.get(day).is_some_and(|it| it.rows == share.rows),
            "{path} changed while it was read"
        );
        let record = ledger.days.edit(&table_day(day).to_owned());
        record.rows += share.rows;
        record.columns = addition.columns.get(path).copied();
        ledger.files.edit(path).days.insert(day.clone(), FileDay::Done(*share));
        if scanned.is_none() {
            receipt.rows += share.rows;
            receipt.days_added.insert(day.clone());
        }
    }
    let file = ledger.files.edit(path);
    if scanned.is_none() {
        // Its folders may have spelled a day in another way, or it may have had no rows.
        file.days.retain(|day, _| contents.days.contains_key(day));
    }
    file.has_unknown_days = false;
    // One with bad rows is read again, to name them.
    file.is_finished = contents.rejected == 0 && !addition.unfinished.contains(path);
    ledger.tidy(path);
    Ok(())
}

impl Sent {
    fn of(ledger: &Ledger) -> Self {
        let mut sent = HashMap::<_, Vec<_>>::new();
        for (id, load) in ledger.loads.iter().filter(|(_, load)| load.status != LoadStatus::Pending) {
            let summary = Load { slices: BTreeSet::new(), status: load.status.clone(), ..*load };
            for slice in &load.slices {
                sent.entry(slice.clone()).or_default().push((id.run(), summary.clone()));
            }
        }
        Self(sent)
    }

    /// A run does not count if its rows of the day were replaced since, or if it did not set out to load this file.
    fn has(&self, ledger: &Ledger, piece: &Piece) -> bool {
        let Some(day) = ledger.days.get(table_day(&piece.day)) else { return false };
        let Some(loads) = self.0.get(&(piece.file.clone(), piece.slice.clone())) else { return false };
        loads.iter().any(|(run, load)| {
            let counts = day.runs.contains(run) && ledger.files[&piece.file].runs.contains(run);
            let has_arrived = match &load.status {
                LoadStatus::CutOff(partitions) => partitions.contains(&piece.partition),
                _ => true,
            };
            counts && load.shard == piece.shard && has_arrived
        })
    }
}
