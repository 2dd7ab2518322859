//! Hive TEXTFILE, CSV and TSV.

use std::borrow::Cow;
use std::collections::HashSet;
use std::io::{Cursor, Read};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context, Result, bail, ensure};
use bstr::ByteSlice;

use super::layout::{HIVE, Layout, is_sketch};
use super::records::{Record, Records};
use super::text::{self, TextRows};
use super::{Chunks, Hints, Partitions, escapes};
use crate::config::Escape;

/// Holds a title, the header and a row of the largest sketches that Presto writes.
const SAMPLE_BYTES: u64 = 8 << 20;

/// What the survey learns of a file's writer, for the readings after it.
#[derive(Default)]
pub struct Habits {
    /// It writes an empty string as `""`, so that nothing at all is NULL.
    quotes_empty_strings: AtomicBool,
}

pub fn read<'a>(
    mut input: impl Read + 'a,
    hints: Hints<'a>,
    partitions: &Partitions,
    habits: &'a Habits,
) -> Result<Chunks<'a>> {
    let mut sample = Vec::new();
    input.by_ref().take(SAMPLE_BYTES).read_to_end(&mut sample)?;
    let layout = Layout::of(&sample, hints, partitions)?;
    let mut rows = TextRows::default();
    let (mut columns, mut seen) = (Vec::new(), HashSet::new());
    for name in &layout.names {
        ensure!(!name.contains(char::REPLACEMENT_CHARACTER), "the header is {}", text::NOT_UTF8);
        let column = (!name.is_empty()).then(|| rows.column(name)).transpose()?;
        ensure!(column.is_none_or(|column| seen.insert(column)), "two columns are named {name}");
        match (column, layout.dialect.separator) {
            (Some(column), HIVE) => rows.mark(column, text::HIVE),
            (Some(column), b';') => rows.mark(column, text::LOCAL),
            _ => {}
        }
        columns.push(column);
    }
    let sketches = layout.names.iter().map(|name| hints.is_sketch(name)).collect();
    let mut records = Records::new(Cursor::new(sample).chain(input), layout.dialect);
    let table = Table { layout, columns, sketches, hints, habits };

    let (mut record, mut skipped, mut total) = (Record::default(), 0, None);
    Ok(rows.chunks(move |rows| {
        if !records.read(&mut record)? {
            return total.take().map_or(Ok(false), |total: String| bail!(total));
        }
        if skipped < table.layout.rows_to_skip {
            skipped += 1;
            ensure!(!table.swallows_rows(&record), "line {}: {SWALLOWS}", record.line);
        } else if !table.is_filler(&record) {
            rows.start_at_line(record.line);
            table.add(&record, rows).with_context(|| format!("line {}", record.line))?;
            total = table.as_total(&record);
        }
        Ok(true)
    }))
}

const SWALLOWS: &str = "a quote is opened and takes in the rows after it. Quote all of a value that has quotes, and \
    double those";

struct Table<'a> {
    layout: Layout,
    /// By field.
    columns: Vec<Option<usize>>,
    sketches: Vec<bool>,
    hints: Hints<'a>,
    habits: &'a Habits,
}

impl Table<'_> {
    /// An empty row, or the header again where files were joined.
    fn is_filler(&self, record: &Record) -> bool {
        let names = &self.layout.names;
        let repeats =
            |(cell, name): (&[u8], &String)| cell.trim_ascii().eq_ignore_ascii_case(name.as_bytes());
        record.is_blank() || record.len() == names.len() && record.cells().zip(names).all(repeats)
    }

    /// Two stray quotes may pair up. The value between them then has line breaks, and other rows' sketches.
    fn swallows_rows(&self, record: &Record) -> bool {
        let dialect = self.layout.dialect;
        let cuts = [dialect.separator, dialect.line_end];
        record.cells().enumerate().any(|(index, cell)| {
            self.sketches.get(index) != Some(&true)
                && cell.find_byte(dialect.line_end).is_some()
                && cell.split(|byte| cuts.contains(byte)).any(is_sketch)
        })
    }

    /// The message for a row that, if it is the last, is a spreadsheet's sum of the others.
    fn as_total(&self, record: &Record) -> Option<String> {
        let label = record
            .cells()
            .map(<[u8]>::trim_ascii)
            .find(|cell| !cell.is_empty())
            .filter(|it| it.len() < 40)?;
        let label = label.to_str().ok()?;
        let is_total = ["total", "totals", "grand total", "subtotal", "sum"]
            .iter()
            .any(|total| label.trim_end_matches(':').eq_ignore_ascii_case(total));
        let has_sketch =
            || record.cells().zip(&self.sketches).any(|(cell, &is)| is && !cell.trim_ascii().is_empty());
        (is_total && !self.layout.quotes_all && !has_sketch()).then(|| {
            format!(
                "line {}: the last row, {label:?}, looks like a spreadsheet's total. Delete it, or if it is data write \
                 NULL for its sketch",
                record.line
            )
        })
    }

    /// Whether it is a TSV whose writer may have quoted values, escaped them, or neither.
    fn is_unknown_tsv(&self) -> bool {
        let dialect = self.layout.dialect;
        dialect.separator == b'\t' && !dialect.quoting && self.hints.escape.is_none()
    }

    /// For a cell with no quotes. In CSV, some writers mean NULL by `\N`, and to others it is text like any other.
    fn is_null(&self, index: usize, cell: &[u8]) -> Result<bool> {
        let Self { layout: Layout { dialect, names, .. }, hints, .. } = self;
        if let Some(null) = hints.null {
            return Ok(cell == null.as_bytes());
        }
        if cell != br"\N" {
            return Ok(false);
        }
        let is_csv = dialect.quoting && dialect.separator != HIVE && !hints.only_sketches;
        let is_value = |name: &&String| !name.is_empty() && !hints.is_sketch(name) && !hints.is_skipped(name);
        if let Some(name) = names.get(index).filter(is_value).filter(|_| is_csv) {
            bail!(
                "column {name}: \\N may be NULL or text. Add --null '\\N' for Hive, MySQL or ClickHouse, or --null '' \
                 for pandas or Spark"
            );
        }
        Ok(true)
    }

    fn value<'c>(&self, index: usize, cell: &'c [u8]) -> Result<Cow<'c, [u8]>> {
        let (hints, name) = (self.hints, &self.layout.names[index]);
        if hints.escape != Some(Escape::Tsv) && !self.is_unknown_tsv() || !cell.contains(&b'\\') {
            return Ok(cell.into());
        }
        let value = match (self.sketches[index], cell) {
            (false, _) if hints.only_sketches || hints.is_skipped(name) => Ok(cell.into()),
            _ if hints.escape.is_some() => escapes::undo(cell).map(Cow::from),
            // Hex and base64 have no backslash of their own, but the clients break them into lines.
            (true, [b'0' | b'A', ..]) => Ok(escapes::undo(cell).map_or(cell.into(), Cow::from)),
            // Bytes as Python or DuckDB print them, with no second round of escapes.
            (true, [b'b', _, b'\\', b'x', ..] | [b'\\', b'x', ..]) => Ok(cell.into()),
            _ => escapes::check_has_none(cell).map(|()| cell.into()),
        };
        value.with_context(|| format!("column {name}"))
    }

    fn add(&self, record: &Record, rows: &mut TextRows) -> Result<()> {
        record.check_quotes()?;
        if self.is_unknown_tsv() {
            // Before the fields are counted, since a quoted value may hold tabs and line breaks.
            let is_used = |index| !self.hints.only_sketches || self.sketches.get(index) == Some(&true);
            for (_, cell) in record.cells().enumerate().filter(|it| is_used(it.0)) {
                escapes::check_is_not_quoted(cell)?;
            }
        }
        ensure!(!self.swallows_rows(record), SWALLOWS);
        let Self { layout: Layout { quotes_all, .. }, columns, habits, .. } = self;
        let named = columns.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
        ensure!(record.len() >= named, "{} field(s), but there are {named} columns", record.len());
        for (index, (cell, is_quoted)) in record.fields().enumerate() {
            if is_quoted && cell.is_empty() {
                habits.quotes_empty_strings.store(true, Relaxed);
            }
            let is_nothing = cell.is_empty() && !is_quoted;
            match columns.get(index).copied().flatten() {
                _ if !is_quoted && self.is_null(index, cell)?
                    || is_nothing && (*quotes_all || habits.quotes_empty_strings.load(Relaxed)) => {}
                Some(column) => rows.set(column, &self.value(index, cell)?)?,
                None => ensure!(cell.trim_ascii().is_empty(), "field {} has a value, but no name", index + 1),
            }
        }
        Ok(())
    }
}
