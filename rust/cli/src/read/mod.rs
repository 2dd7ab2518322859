//! The second stage: every format becomes chunks of Arrow columns, of a few megabytes each.

mod column;
mod columnar;
mod compression;
pub mod dates;
mod delimited;
mod escapes;
mod file;
mod guess;
mod json_lines;
mod layout;
pub mod limits;
mod live;
pub mod numbers;
mod orc;
mod orc_metadata;
mod pages;
mod parquet;
mod records;
mod survey;
#[cfg(test)]
mod tests;
mod text;
mod times;
mod unify;

use std::borrow::Borrow;
use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, LargeBinaryArray, RecordBatch, new_null_array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, TimeUnit};

use crate::config::{Escape, Reading, Usage};
use crate::find::{self, Found, Location};
use crate::names::{name_key, same_name};
pub use column::SourceColumn;
pub use json_lines::REJECTION_FIELD;
pub use parquet::INT96;
pub use survey::Survey;
pub use text::{HIVE, TEXT};

const CHUNK_ROWS: usize = 512;
const CHUNK_BYTES: usize = 4 << 20;

fn rows_per_chunk(row_bytes: usize) -> usize {
    (CHUNK_BYTES / row_bytes.max(1)).clamp(1, CHUNK_ROWS)
}

/// What the user says about the sources.
#[derive(Clone, Copy, Default)]
pub struct Hints<'a> {
    /// The sketch columns. A header is the row that names them.
    pub sketches: &'a [String],
    /// The fields of a file with no header.
    pub columns: &'a [String],
    /// The columns that need not be decoded.
    pub skipped: &'a [String],
    /// Whether no other column will be used.
    pub only_sketches: bool,
    /// The columns whose times are read to the nanosecond.
    pub nanoseconds: &'a [String],
    pub date_format: Option<&'a str>,
    pub decimal_mark: Option<char>,
    pub encoding: file::Encoding,
    pub escape: Option<Escape>,
    pub null: Option<&'a str>,
}

impl<'a> Hints<'a> {
    pub fn new(reading: &'a Reading) -> Result<Self> {
        let encoding = reading.encoding.as_ref().map(|name| {
            encoding_rs::Encoding::for_label_no_replacement(name.as_bytes()).with_context(|| {
                Usage(format!("there is no encoding {name}; try windows-1252, shift_jis or utf-16le"))
            })
        });
        let encoding = encoding.transpose()?.filter(|&it| it != encoding_rs::UTF_8);
        Ok(Self {
            columns: &reading.columns,
            date_format: reading.date_format.as_deref(),
            decimal_mark: reading.decimal_mark,
            encoding,
            escape: reading.escape,
            null: reading.null.as_deref(),
            ..Self::default()
        })
    }

    fn is_sketch(&self, name: &str) -> bool {
        self.sketches.iter().any(|sketch| same_name(sketch, name))
    }

    fn is_skipped(&self, name: &str) -> bool {
        self.skipped.iter().any(|it| same_name(it, name))
    }

    fn time_unit(&self, name: &str) -> TimeUnit {
        if self.nanoseconds.iter().any(|it| same_name(it, name)) {
            TimeUnit::Nanosecond
        } else {
            TimeUnit::Microsecond
        }
    }

    /// `--columns`, with or without the partition columns, if that names so many fields.
    fn names_of(&self, count: usize, partitions: &Partitions) -> Option<Vec<String>> {
        let mut in_file = self.columns.to_vec();
        in_file.retain(|name| !partitions.iter().any(|(partition, _)| same_name(partition, name)));
        [self.columns.to_vec(), in_file].into_iter().find(|names| names.len() == count)
    }
}

type Partitions = [(String, Option<String>)];

/// How many small objects are asked for ahead of their turn.
const SOURCES_AHEAD: usize = 32;

pub fn sources(found: Vec<Found>, hints: Hints<'_>) -> Result<Vec<Source>> {
    let (mut found, mut sources) = (found.into_iter(), Vec::new());
    loop {
        for next in found.as_slice().iter().take(SOURCES_AHEAD) {
            if let find::Content::File(location) = &next.content {
                location.expect();
            }
        }
        let Some(next) = found.next() else { return Ok(sources) };
        sources.push(Source::new(next, hints)?);
    }
}

/// For a pass that opens each source.
pub fn in_turn<S: Borrow<Source>>(sources: &[S]) -> impl Iterator<Item = &Source> {
    (0..sources.len()).map(|index| {
        let ahead = sources[index..].iter().take(SOURCES_AHEAD);
        ahead.filter_map(|source| source.borrow().location()).for_each(Location::expect);
        sources[index].borrow()
    })
}

/// A source whose format is known.
pub struct Source {
    pub name: String,
    pub origin: String,
    pub partitions: Vec<(String, Option<String>)>,
    content: Content,
}

enum Content {
    File(file::File),
    Live(Arc<find::spool::Spool>),
}

/// Some rows, and where each is in its source.
pub struct Chunk {
    pub rows: RecordBatch,
    pub positions: Vec<Position>,
}

/// Both count from 1.
#[derive(Clone, Copy)]
pub struct Position {
    row: u64,
    line: Option<u64>,
}

type Chunks<'a> = Box<dyn Iterator<Item = Result<Chunk>> + 'a>;

/// An open source.
struct Reader<'a> {
    /// The columns and the number of rows, if the source states them.
    declared: Option<(SchemaRef, u64)>,
    chunks: Chunks<'a>,
}

impl Source {
    pub fn new(Found { name, origin, partitions, content }: Found, hints: Hints<'_>) -> Result<Self> {
        let content = match content {
            find::Content::File(location) => {
                Content::File(file::File::at(location, hints.encoding).with_context(|| name.clone())?)
            }
            find::Content::Rows(spool) => Content::Live(spool),
        };
        Ok(Self { name, origin, partitions, content })
    }

    /// Whether it has no path, as standard input and a query have none.
    pub fn is_stream(&self) -> bool {
        !self.origin.contains('/')
    }

    pub fn location(&self) -> Option<&Location> {
        if let Content::File(file) = &self.content { Some(&file.location) } else { None }
    }

    /// The columns and the number of rows, if this is Parquet.
    pub fn as_parquet(&self) -> Result<Option<(SchemaRef, u64)>> {
        let is_parquet = matches!(&self.content, Content::File(file) if file.is_parquet());
        if is_parquet { Ok(self.open(Hints::default())?.declared) } else { Ok(None) }
    }

    fn open<'a>(&'a self, hints: Hints<'a>) -> Result<Reader<'a>> {
        let reader = match &self.content {
            Content::File(file) => file.open(hints, &self.partitions).with_context(|| self.name.clone())?,
            Content::Live(spool) => live::read(spool, hints),
        };
        let complete = |chunk: Result<Chunk>| self.add_partitions(chunk.with_context(|| self.name.clone())?);
        Ok(Reader { chunks: Box::new(reader.chunks.map(complete)), ..reader })
    }

    pub fn chunks<'a>(&'a self, hints: Hints<'a>) -> Result<Chunks<'a>> {
        Ok(self.open(hints)?.chunks)
    }

    /// The names of its columns, as far as its start shows them.
    pub fn first_names(&self, hints: Hints<'_>) -> Result<Vec<String>> {
        let Reader { declared, mut chunks } = self.open(hints)?;
        let schema = match declared {
            Some((schema, _)) => Some(schema),
            None => chunks.next().transpose()?.map(|chunk| chunk.rows.schema()),
        };
        Ok(schema.iter().flat_map(|it| it.fields()).map(|field| field.name().clone()).collect())
    }

    /// Where a row is, for a message.
    pub fn place(&self, Position { row, line }: Position) -> String {
        format!("{}, row {row}{}", self.name, line.map_or(String::new(), |line| format!(" (line {line})")))
    }

    fn add_partitions(&self, Chunk { rows, positions }: Chunk) -> Result<Chunk> {
        if self.partitions.is_empty() {
            return Ok(Chunk { rows, positions });
        }
        let (schema, mut arrays, count) = rows.into_parts();
        let mut fields = schema.fields().to_vec();
        for (name, value) in &self.partitions {
            if !fields.iter().any(|field| same_name(field.name(), name)) {
                fields.push(Field::new(name, TEXT, true).into());
                arrays
                    .push(Arc::new(LargeBinaryArray::from_iter(std::iter::repeat_n(value.as_ref(), count))));
            }
        }
        Ok(Chunk { rows: RecordBatch::try_new(Schema::new(fields).into(), arrays)?, positions })
    }
}

/// Presto and Hive ignore the case of names, and some of their writers change it.
/// The columns by their `name_key`.
pub fn columns(rows: &RecordBatch) -> HashMap<String, &ArrayRef> {
    rows.schema_ref().fields().iter().map(|field| name_key(field.name())).zip(rows.columns()).collect()
}

/// Text or binary cells, without a copy of their bytes.
pub fn as_bytes(cells: &dyn Array) -> Result<BinaryArray> {
    ensure!(
        holds_bytes(cells) || cells.logical_null_count() == cells.len(),
        "it holds {}, not bytes",
        cells.data_type()
    );
    let cells = if holds_bytes(cells) {
        cast(cells, &DataType::Binary)?
    } else {
        new_null_array(&DataType::Binary, cells.len())
    };
    Ok(cells.as_binary().clone())
}

pub fn holds_bytes(cells: &dyn Array) -> bool {
    matches!(*cells.data_type(), TEXT | DataType::Binary | DataType::FixedSizeBinary(_) | DataType::Utf8)
}
