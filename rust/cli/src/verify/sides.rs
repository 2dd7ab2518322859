//! Reads the source and the table into records.

use std::io::{BufReader, Read};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow::array::{ArrayRef, AsArray, LargeBinaryArray, RecordBatch, UInt64Array};
use arrow::compute::{concat_batches, filter_record_batch};
use indicatif::ProgressBar;
use xxhash_rust::xxh3::xxh3_64;

use super::query::{Grain, Query, Sketches};
use super::record::Record;
use super::report::Day;
use super::sorted::Sorter;
use super::total;
use crate::batch::{Batches, size_of, stream_of};
use crate::clickhouse::types::ColumnType;
use crate::clickhouse::{Client, identifier};
use crate::convert::{Converter, values};
use crate::find::lake::Lake;
use crate::names::same_name;
use crate::opened::Opened;
use crate::plan::{Choice, Plan, Role, Storage};
use crate::progress::bar;
use crate::read::{self, Source};
use crate::remote;

const BATCH_BYTES: usize = 12 << 20;
const BATCH_ROWS: usize = 200_000;

pub struct Sides<'a> {
    client: Client,
    /// It reads the table, while the other may serve the source.
    table_client: Client,
    opened: &'a Opened<'a>,
    query: &'a Query,
    /// Those that may hold a chosen day.
    sources: Vec<&'a Source>,
    /// With `--on-server`, the queries that read them.
    selections: Option<Vec<remote::Selection>>,
}

impl<'a> Sides<'a> {
    pub fn new<'o: 'a>(
        client: &Client,
        table_client: &Client,
        opened: &'a mut Opened<'o>,
        lake: Option<&Lake>,
        query: &'a Query,
        choice: &Choice,
    ) -> Result<Self> {
        if query.unites {
            keep_bytes(&mut opened.target.plan);
            opened.target.stored_parameters.fill(None);
        }
        let opened: &Opened<'_> = opened;
        let sources = chosen_sources(client, &opened.target.plan, opened.sources(|_| true), choice)?;
        let selections = opened.select(&sources, lake)?.map(|it| it.0);
        let settings = client.if_allowed(&[("skip_unavailable_shards", "0"), ("use_query_cache", "0")]);
        let [client, table_client] = [client, table_client].map(|it| it.for_long_statements(&settings));
        Ok(Self { client, table_client, opened, query, sources, selections })
    }

    /// The days that `condition` takes, and how many of the source's rows are bad.
    pub fn compare(&self, grain: Grain, condition: &str, only_source_days: bool) -> Result<(Vec<Day>, u64)> {
        let (mut source, mut table) = (Sorter::new()?, Sorter::new()?);
        let (client, query) = (&self.table_client, self.query);
        let mut read_table = |condition: &str| {
            let read = client
                .stream(&query.of_table(grain, condition), |body| each_record(body, |it| table.add(it)));
            read.context("cannot read the table")
        };
        let rejected = if only_source_days {
            let rejected = self.read_source(grain, condition, &mut source)?;
            let days = Vec::from_iter(source.days.iter().map(|day| String::from_utf8_lossy(day)));
            if !days.is_empty() {
                read_table(&query.days.condition(days.iter().map(AsRef::as_ref)))?;
            }
            rejected
        } else {
            std::thread::scope(|scope| {
                let reading = scope.spawn(|| read_table(condition));
                let rejected = self.read_source(grain, condition, &mut source);
                reading.join().expect("reading does not panic").and(rejected)
            })?
        };
        source.end_run().and(table.end_run())?;
        Ok((total::days(self.query, grain, &source, &table, &bar("Comparing", None)?)?, rejected))
    }

    fn read_source(&self, grain: Grain, condition: &str, to: &mut Sorter) -> Result<u64> {
        let plan = &self.opened.target.plan;
        if let Some(selections) = &self.selections {
            let progress = bar("Verifying", None)?;
            for selection in selections {
                let rows =
                    format!("({})", selection.rows(plan, &Vec::from_iter(0..selection.segments.len()), true));
                let sql = self.query.of_source(&rows, Sketches::Bytes, grain, condition);
                selection.client(&self.client).stream(&sql, |body| {
                    each_record(body, |record| {
                        progress.inc(record.loaded);
                        to.add(record)
                    })
                })?;
            }
            return Ok(0);
        }
        let Batches { survey, hints, rejects, warnings, .. } = self.opened.batches(|_| true, false)?;
        let mut converter = Converter::new(plan, &self.opened.target.stored_parameters, rejects, warnings);
        let rows_of = |source: &&Source| survey.rows_of.get(&source.origin).copied().unwrap_or(0);
        let progress = bar("Verifying", Some(self.sources.iter().map(rows_of).sum()))?;
        let mut sender =
            Sender { sides: self, grain, condition, to, progress, waiting: Vec::new(), size: (0, 0) };
        for source in read::in_turn(&self.sources) {
            for chunk in source.chunks(hints)? {
                let converted = converter.convert(source, chunk?)?;
                let stored = converted.rows.project(&Vec::from_iter(0..plan.stored().count()))?;
                sender.add(filter_record_batch(&stored, &converted.is_good)?)?;
            }
        }
        sender.send().map(|()| converter.rejected())
    }
}

/// Has the server make records of the rows that are read here. It is sent no sketch.
struct Sender<'a> {
    sides: &'a Sides<'a>,
    grain: Grain,
    condition: &'a str,
    to: &'a mut Sorter,
    progress: ProgressBar,
    waiting: Vec<RecordBatch>,
    /// Their rows and bytes.
    size: (usize, usize),
}

impl Sender<'_> {
    fn add(&mut self, rows: RecordBatch) -> Result<()> {
        let hashed = &self.sides.query.hashed;
        let columns = rows.schema_ref().fields().iter().zip(rows.columns()).enumerate().map(
            |(index, (field, cells))| {
                let hash = |bytes: Option<&[u8]>| xxh3_64(bytes.unwrap_or_default());
                let hashes = || UInt64Array::from_iter_values(cells.as_binary::<i32>().iter().map(hash));
                let is_sketch = hashed.get(index).is_some_and(|it| it.is_sketch);
                (field.name(), if is_sketch { Arc::new(hashes()) } else { cells.clone() }, true)
            },
        );
        let rows = RecordBatch::try_from_iter_with_nullable(columns)?;
        // A column that the server converts keeps its source's type.
        if self.waiting.first().is_some_and(|first| first.schema_ref() != rows.schema_ref()) {
            self.send()?;
        }
        self.progress.inc(rows.num_rows() as u64);
        self.size = (self.size.0 + rows.num_rows(), self.size.1 + size_of(&rows));
        self.waiting.push(rows);
        if self.size.0 >= BATCH_ROWS || self.size.1 >= BATCH_BYTES { self.send() } else { Ok(()) }
    }

    fn send(&mut self) -> Result<()> {
        let (waiting, (count, _)) = (std::mem::take(&mut self.waiting), std::mem::take(&mut self.size));
        let Some(first) = waiting.first().filter(|_| count > 0) else { return Ok(()) };
        let (rows, Sides { client, query, opened, .. }) =
            (concat_batches(first.schema_ref(), &waiting)?, self.sides);
        drop(waiting);
        let numbers = Arc::new(UInt64Array::from_iter_values(0..count as u64)) as ArrayRef;
        let (mut sent, mut kept) = (vec![("_presto_row", numbers, true)], Vec::new());
        let mut structure = "_presto_row UInt64".to_owned();
        for (column, cells) in opened.target.plan.stored().zip(rows.columns()) {
            let type_name = match column.storage() {
                Some(_) if column.column_type.is_nested() => &column.column_type.name,
                Some(_) if query.unites => {
                    kept.push(cells.as_binary::<i32>());
                    continue;
                }
                Some(_) => "UInt64",
                None => &column.column_type.name,
            };
            structure += &format!(", {} {type_name}", identifier(&column.name));
            sent.push((&column.name, cells.clone(), true));
        }
        let sql = query.of_source("_sent", Sketches::Withheld, self.grain, self.condition);
        let stream = stream_of(&RecordBatch::try_from_iter_with_nullable(sent)?)?;
        client.stream_from(&sql, &structure, &stream, |body| {
            each_record(body, |mut record| {
                for (slot, cells) in record.sketches.iter_mut().flatten().zip(&kept) {
                    let row: usize = str::from_utf8(slot)?.parse()?;
                    ensure!(row < count, "the server answered for row {row} of {count}");
                    *slot = cells.value(row).to_vec();
                }
                self.to.add(record)
            })
        })
    }
}

fn each_record(body: &mut dyn Read, mut take: impl FnMut(Record) -> Result<()>) -> Result<()> {
    let mut body = BufReader::with_capacity(256 << 10, body);
    std::iter::from_fn(|| Record::read(&mut body).transpose()).try_for_each(|record| take(record?))
}

/// So that the source's sketches come as they are, with no fold and in no state.
fn keep_bytes(plan: &mut Plan) {
    for column in plan.columns.iter_mut().filter(|it| !it.column_type.is_nested()) {
        if let Role::Sketch { kind, .. } = column.role {
            column.role = Role::Sketch { kind, storage: Storage::Bytes, fold: None, has_own_fold: false };
            column.column_type = ColumnType::parse("String");
        }
    }
}

/// Without the files whose Hive folder is of another day.
fn chosen_sources<'a>(
    client: &Client,
    plan: &Plan,
    all: Vec<&'a Source>,
    choice: &Choice,
) -> Result<Vec<&'a Source>> {
    let Some(column) = plan.stored().find(|it| Some(&it.name) == choice.column.as_ref()) else {
        return Ok(all);
    };
    let folder = |source: &&'a Source| {
        source.partitions.iter().find(|it| same_name(&it.0, &column.source_name))?.1.as_ref()
    };
    let (cells, mut faults) =
        (Arc::new(LargeBinaryArray::from_iter(all.iter().map(folder))) as ArrayRef, Vec::new());
    let days = values::convert(&cells, &column.column_type, &column.spelling, false, &mut faults)?;
    if days.null_count() > 0 || !faults.is_empty() {
        return Ok(all);
    }
    let is_chosen: Vec<(u8,)> = client.rows_from(
        &format!("SELECT toUInt8(assumeNotNull({})) FROM _sent", choice.condition),
        &format!("{} {}", identifier(&column.name), column.column_type.name),
        &stream_of(&RecordBatch::try_from_iter([(&column.name, days)])?)?,
    )?;
    ensure!(
        is_chosen.len() == all.len(),
        "the server answered for {} of {} files",
        is_chosen.len(),
        all.len()
    );
    Ok(all.into_iter().zip(is_chosen).filter(|it| it.1.0 == 1).map(|it| it.0).collect())
}
