//! Files that the importer reads itself: one thread makes the next batch while another takes the last.

use std::ops::ControlFlow;
use std::sync::mpsc;

use anyhow::{Context, Result, ensure};
use arrow::array::RecordBatch;
use presto_sketch_loader::source::{Block, Scans};

use super::{Batch, Batcher, blocks, size_of};
use crate::clickhouse::Client;
use crate::convert::{Converter, Findings, Rejects};
use crate::destination::{Destination, Insert};
use crate::plan::Target;
use crate::progress::bar;
use crate::read::{self, Hints, Source, Survey};
use crate::warnings::Warnings;

const LARGE_BATCH_BYTES: usize = 48 << 20;

/// One pass over some files.
pub struct Batches<'a> {
    pub target: &'a Target,
    pub survey: &'a Survey,
    pub sources: Vec<&'a Source>,
    pub hints: Hints<'a>,
    pub rejects: Option<Rejects>,
    pub warnings: &'a Warnings,
}

impl Batches<'_> {
    /// The first rows that could be written. Fails if a row before them is bad.
    pub fn first_rows(self) -> Result<Option<RecordBatch>> {
        let mut first = None;
        let outcome = self.make("Checking", &mut |batch| {
            first = batch.rows;
            if first.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        if first.is_some() { Ok(first) } else { outcome.map(|_| None) }
    }

    pub fn scan(self, client: &Client) -> Result<(Scans, Findings)> {
        let plan = &self.target.plan;
        let mut scans = Scans::new();
        let findings = self.each("Checking", |batch| {
            for piece in blocks::pieces(client, plan, None, batch)?.0 {
                scans.entry(piece.file.clone()).or_default().add(&piece);
            }
            for (file, rejected) in &batch.ended {
                scans.entry(file.clone()).or_default().rejected = *rejected;
            }
            Ok(())
        })?;
        Ok((scans, findings))
    }

    pub fn read(self, to: &Destination, take: &mut dyn FnMut(Block<'_>) -> Result<()>) -> Result<Findings> {
        let plan = &self.target.plan;
        self.each("Importing", |batch| {
            let (pieces, rows) = blocks::pieces(&to.client, plan, Some(to), batch)?;
            take(Block {
                pieces: &pieces,
                ended: &batch.ended,
                write: &|id, portion| {
                    let chosen = portion.pieces.iter().flat_map(|&piece| &rows[piece]).copied().collect();
                    let insert = Insert { to, id, shard: portion.shard, rows: portion.rows };
                    blocks::write(plan, batch.rows.as_ref().context("a batch has no rows")?, chosen, &insert)
                },
            })
        })
    }

    fn each(self, verb: &'static str, mut take: impl FnMut(&Batch) -> Result<()>) -> Result<Findings> {
        let (sender, receiver) = mpsc::sync_channel(0);
        std::thread::scope(|scope| {
            let making = scope.spawn(move || {
                self.make(verb, &mut |batch| {
                    // An empty batch holds this thread back, so that two large ones are never in memory.
                    let is_large = batch.rows.as_ref().is_some_and(|rows| size_of(rows) > LARGE_BATCH_BYTES);
                    let is_taken =
                        sender.send(batch).is_ok() && (!is_large || sender.send(Batch::default()).is_ok());
                    if is_taken { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
                })
            });
            let taken = receiver.into_iter().try_for_each(|batch| take(&batch));
            taken.and(making.join().expect("reading does not panic"))
        })
    }

    /// Reads until `send` has had enough. After a bad row, the whole slices before it are still handed on.
    fn make(self, verb: &'static str, send: &mut dyn FnMut(Batch) -> ControlFlow<()>) -> Result<Findings> {
        let Self { target, survey, sources, hints, rejects, warnings } = self;
        let mut converter = Converter::new(&target.plan, &target.stored_parameters, rejects, warnings);
        let rows_of = |source: &Source| survey.rows_of.get(&source.origin).copied().unwrap_or(0);
        let progress = bar(verb, Some(sources.iter().map(|source| rows_of(source)).sum()))?;
        let mut batcher = Batcher::new(&target.plan);
        let mut send_all = |batches: Vec<Batch>| batches.into_iter().try_for_each(&mut *send);
        let mut read_all = || {
            for source in read::in_turn(&sources) {
                let name = &source.name;
                let (rows_before, rejected_before) = (progress.position(), converter.rejected());
                for chunk in source.chunks(hints)? {
                    let converted = converter.convert(source, chunk?)?;
                    progress.inc(converted.rows.num_rows() as u64);
                    if send_all(batcher.add(&source.origin, converted).with_context(|| name.clone())?)
                        .is_break()
                    {
                        return Ok(ControlFlow::Break(()));
                    }
                }
                let (surveyed, read) = (rows_of(source), progress.position() - rows_before);
                ensure!(read == surveyed, "{name} changed while it was read: {surveyed} rows, then {read}");
                if send_all(batcher.end_file(&source.origin, converter.rejected() - rejected_before)?)
                    .is_break()
                {
                    return Ok(ControlFlow::Break(()));
                }
            }
            Ok(ControlFlow::Continue(()))
        };
        let outcome = read_all();
        if !matches!(outcome, Ok(ControlFlow::Break(()))) {
            let _ = send_all(batcher.finish()?);
        }
        outcome.map(|_| converter.finish())
    }
}
