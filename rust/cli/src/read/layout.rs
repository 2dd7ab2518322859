//! The separator and the names of delimited text, from its first rows.

use anyhow::{Result, bail};
use presto_sketches::SketchView;

use super::records::{Dialect, Record, Records};
use super::{Hints, Partitions};
use crate::cell;
use crate::config::Escape;
use crate::names::same_name;

pub const HIVE: u8 = 1;
const SEPARATORS: [u8; 5] = [HIVE, b'\t', b',', b';', b'|'];
const MAX_TITLE_ROWS: usize = 20;

pub struct Layout {
    pub dialect: Dialect,
    pub names: Vec<String>,
    /// The title and the header.
    pub rows_to_skip: usize,
    /// Whether the header is quoted throughout, as Athena's is.
    pub quotes_all: bool,
}

pub fn is_sketch(cell: &[u8]) -> bool {
    cell::decode(cell, true).is_ok_and(|bytes| SketchView::parse(&bytes).is_ok())
}

fn names_in(record: &Record) -> Vec<String> {
    record.cells().map(|cell| String::from_utf8_lossy(cell.trim_ascii()).into_owned()).collect()
}

impl Layout {
    /// A header is a row that names the sketch columns, and comes before any row with a sketch.
    pub fn of(sample: &[u8], hints: Hints<'_>, partitions: &Partitions) -> Result<Self> {
        let line_end = if sample.contains(&b'\n') { b'\n' } else { b'\r' };
        let mut excess = Ok(false);
        let candidates = SEPARATORS.map(|separator| {
            let (quoting, escape) = match hints.escape {
                _ if separator == HIVE => (false, None),
                Some(Escape::Quote(escape)) => (true, (escape != b'"').then_some(escape)),
                Some(Escape::Nothing | Escape::Tsv) => (false, None),
                // The engines' TSV has no quoting, but a spreadsheet's may.
                None => (separator != b'\t' || sample.starts_with(b"\""), None),
            };
            let dialect = Dialect { separator, quoting, escape, line_end };
            let (mut records, mut record) = (Records::new(sample, dialect), Record::default());
            let records = std::iter::from_fn(|| {
                records.read(&mut record).map_err(|error| excess = Err(error)).ok()?.then(|| record.clone())
            });
            (dialect, records.take(MAX_TITLE_ROWS + 1).collect::<Vec<_>>())
        });
        let header = |sketches_named: usize| {
            candidates.iter().find_map(|&(dialect, ref records)| {
                let mut before_data =
                    records.iter().take_while(|record| !record.cells().any(is_sketch)).enumerate();
                before_data.find_map(|(index, record)| {
                    let names = names_in(record);
                    let named = hints
                        .sketches
                        .iter()
                        .filter(|sketch| names.iter().any(|name| same_name(name, sketch)));
                    // A title may be a sketch's name, but is narrower than the rows below it.
                    let is_title =
                        names.len() == 1 && records.get(index + 1).is_some_and(|next| next.len() > 1);
                    // One column shows no separator, and its values may be quoted.
                    let dialect = Dialect { quoting: dialect.quoting || names.len() == 1, ..dialect };
                    let quotes_all = record.fields().all(|(_, is_quoted)| is_quoted);
                    (named.count() >= sketches_named && !is_title && !may_be_data(record, hints, partitions))
                        .then(|| Self { dialect, names, rows_to_skip: index + 1, quotes_all })
                })
            })
        };
        if hints.sketches.is_empty() {
            excess?;
            return Self::with_no_sketch(&candidates, hints, partitions);
        }
        if let Some(layout) = header(hints.sketches.len()) {
            return Ok(layout);
        }

        let first_rows = candidates
            .iter()
            .filter_map(|(dialect, records)| Some((*dialect, records.iter().find(|it| !it.is_blank())?)));
        for (dialect, first) in first_rows.clone() {
            if let Some(names) = hints.names_of(first.len(), partitions) {
                return Ok(Self { dialect, names, rows_to_skip: 0, quotes_all: false });
            }
        }
        // An older file may lack a later sketch column.
        if let Some(layout) = header(1) {
            return Ok(layout);
        }
        excess?;
        let first = first_rows.map(|(.., first)| names_in(first)).max_by_key(Vec::len).unwrap_or_default();
        let shown: Vec<String> = first.iter().take(12).map(|cell| cell.chars().take(24).collect()).collect();
        let found = format!("the first row has {} field(s): {shown:?}", first.len());
        match hints.columns.len() {
            0 => bail!(
                "no header names {}; {found}. If the file has no header, name its fields with --columns",
                hints.sketches.join(" and ")
            ),
            count => bail!("--columns names {count} field(s), but {found}"),
        }
    }

    /// No name is known to be in its header. So the separator is the one that cuts its first rows into equally many
    /// fields. Unless `--columns` has them, the first of those rows must look like names, and unlike the others.
    fn with_no_sketch(
        candidates: &[(Dialect, Vec<Record>)],
        hints: Hints<'_>,
        partitions: &Partitions,
    ) -> Result<Self> {
        let tables = candidates.iter().filter_map(|(dialect, records)| {
            let width = records.iter().rfind(|record| !record.is_blank())?.len();
            // A title is narrower than the rows below it, or has one value and then empty fields.
            let is_title =
                |record: &Record| width > 1 && record.cells().filter(|it| !it.is_empty()).count() <= 1;
            let is_first = |it: &Record| !it.is_blank() && (!is_title(it) || !hints.columns.is_empty());
            let header = records.iter().position(|it| repeats_columns(it, hints, partitions));
            let start = header.or_else(|| records.iter().position(is_first))?;
            let is_even = records[start..].iter().all(|record| record.is_blank() || record.len() == width);
            is_even.then_some((*dialect, start, &records[start..]))
        });
        let (wide, narrow): (Vec<_>, Vec<_>) = tables.partition(|(.., rows)| rows[0].len() > 1);
        let (dialect, start, rows) = match (&wide[..], narrow.first()) {
            ([only], _) => *only,
            ([], Some(&(dialect, start, rows))) if narrow.len() == candidates.len() => {
                (Dialect { quoting: true, ..dialect }, start, rows)
            }
            _ => bail!(
                "its first rows do not show one separator; name a column of sketches, or export it as Parquet"
            ),
        };
        let first = &rows[0];
        let names = names_in(first);
        // A spreadsheet may end each line with separators.
        let named = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        match hints.names_of(first.len(), partitions) {
            Some(given) if !repeats_columns(first, hints, partitions) => {
                Ok(Self { dialect, names: given, rows_to_skip: 0, quotes_all: false })
            }
            None if !hints.columns.is_empty() => {
                bail!(
                    "--columns names {} field(s), but the first row has {}",
                    hints.columns.len(),
                    first.len()
                )
            }
            None if dialect.separator == HIVE || !names[..named].iter().all(|name| is_word(name)) => {
                bail!(
                    "its first row, {names:.12?}, does not look like a header; name its fields with --columns"
                )
            }
            None if are_like_names(&rows[1..]) => {
                bail!(
                    "its first row, {names:.12?}, may be a header or data, since the rows below it are words too; \
                     name its fields with --columns. A first row that has those names is the header"
                )
            }
            _ => {
                let quotes_all = first.fields().all(|(_, is_quoted)| is_quoted);
                Ok(Self { dialect, names, rows_to_skip: start + 1, quotes_all })
            }
        }
    }
}

fn is_word(cell: &str) -> bool {
    cell.starts_with(|c: char| c.is_alphabetic() || c == '_')
}

/// Whether there are rows, and no column of them has only numbers, dates or the like.
fn are_like_names(rows: &[Record]) -> bool {
    let rows: Vec<Vec<String>> = rows.iter().filter(|row| !row.is_blank()).map(names_in).collect();
    let may_be_text = |index: usize| {
        let mut cells =
            rows.iter().map(|row| &row[index]).filter(|it| !cell::is_null(it.as_bytes())).peekable();
        cells.peek().is_none() || cells.any(|cell| is_word(cell))
    };
    rows.first().is_some_and(|row| (0..row.len()).all(may_be_text))
}

fn repeats_columns(record: &Record, hints: Hints<'_>, partitions: &Partitions) -> bool {
    let given = hints.names_of(record.len(), partitions);
    given.is_some_and(|given| given.iter().zip(names_in(record)).all(|(a, b)| same_name(a, &b)))
}

/// Whether `--columns` fits a row, and finds NULL for its sketches.
fn may_be_data(record: &Record, hints: Hints<'_>, partitions: &Partitions) -> bool {
    hints.names_of(record.len(), partitions).is_some_and(|names| {
        names
            .iter()
            .zip(record.cells())
            .all(|(name, cell)| !hints.is_sketch(name) || cell::is_null(cell.trim_ascii()))
    })
}
