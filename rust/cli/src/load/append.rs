//! Adds rows to the table, so that its materialized views see them, and records each INSERT before it is sent.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Result, ensure};

use super::insert::Insert;
use super::ledger::{FileDay, Ledger, Load, LoadStatus, run_of};
use super::session::Session;
use super::source::{Listing, Piece, Reader, Scans, Wanted, is_wanted};
use super::stage::by_shard;
use crate::plan::table_day;

/// For each slice of each file, the earlier runs that sent it to a shard, with the partitions that did not all get it.
type Sent = HashMap<(String, String), Vec<(u64, u32, Option<BTreeSet<String>>)>>;

/// `added` counts the rows that arrive. Returns what the files held.
pub fn append(
    session: &mut Session,
    listing: &Listing,
    reader: &dyn Reader,
    wanted: &Wanted,
    scans: &Scans,
    added: &mut u64,
) -> Result<Scans> {
    let (sent, table, runs) = (sent(&session.ledger), session.table.clone(), session.own_runs());
    let mut found = Scans::new();
    reader.read(wanted, &table, &mut |block| {
        block
            .pieces
            .iter()
            .for_each(|it| found.entry(it.file.clone()).or_default().add(&it.slice, &it.day, it.share));
        let is_due = |piece: &Piece| {
            is_wanted(wanted, &piece.file, &piece.day) && !has_arrived(&session.ledger, &sent, piece)
        };
        for (shard, (chosen, rows)) in by_shard(&block, is_due) {
            let (id, ledger, mut slices) = (session.next_load()?, &mut session.ledger, BTreeSet::new());
            for Piece { file, slice, day, .. } in chosen.iter().map(|&index| &block.pieces[index]) {
                slices.insert((file.clone(), slice.clone()));
                if !ledger.files[file].days.contains_key(day) {
                    ledger.files.edit(file).days.insert(day.clone(), FileDay::Pending);
                }
                if !ledger.days.get(table_day(day)).is_some_and(|it| it.runs.is_superset(&runs)) {
                    ledger.days.edit(table_day(day)).runs.extend(&runs);
                }
            }
            let partitions =
                chosen.iter().map(|&index| &block.pieces[index].partition).collect::<BTreeSet<_>>().len();
            *ledger.loads.edit(&id.to_string()) =
                Load { shard, partitions, slices, status: LoadStatus::Pending };
            session.save()?;
            (block.write)(&chosen, &Insert { to: &table, id, shard, rows })?;
            // It is saved with the next load. If it is not, the next run asks the table.
            session.ledger.loads.edit(&id.to_string()).status = LoadStatus::Done;
            *added += rows;
        }
        for (path, rejected) in block.ended.iter().filter(|(path, _)| wanted.contains_key(path)) {
            let read = found.entry(path.clone()).or_default();
            read.rejected = *rejected;
            let contents = scans.get(path).unwrap_or(read);
            for (day, share) in contents.days.iter().filter(|(day, _)| is_wanted(wanted, path, day)) {
                ensure!(
                    read.days.get(day).is_some_and(|it| it.rows == share.rows),
                    "{path} changed while it was read"
                );
                session.ledger.days.edit(table_day(day)).rows += share.rows;
            }
            session.ledger.finish_file(listing, path, contents);
        }
        Ok(())
    })?;
    Ok(found)
}

fn sent(ledger: &Ledger) -> Sent {
    let mut sent = Sent::new();
    for (id, Load { shard, slices, status, .. }) in
        ledger.loads.iter().filter(|it| it.1.status != LoadStatus::Pending)
    {
        let only = if let LoadStatus::CutOff(partitions) = status { Some(partitions) } else { None };
        slices.iter().for_each(|slice| {
            sent.entry(slice.clone()).or_default().push((run_of(id), *shard, only.cloned()))
        });
    }
    sent
}

/// A run that was restated since, or that did not set out to load this file, does not count.
fn has_arrived(ledger: &Ledger, sent: &Sent, piece: &Piece) -> bool {
    let (Some(day), Some(loads)) =
        (ledger.days.get(table_day(&piece.day)), sent.get(&(piece.file.clone(), piece.slice.clone())))
    else {
        return false;
    };
    loads.iter().any(|(run, shard, only)| {
        let counts = day.runs.contains(run) && ledger.files[&piece.file].runs.contains(run);
        counts && *shard == piece.shard && only.as_ref().is_none_or(|it| it.contains(&piece.partition))
    })
}
