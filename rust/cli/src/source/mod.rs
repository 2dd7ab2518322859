//! Where rows come from. Every format is read as chunks of Arrow columns.

mod columnar;
pub mod dates;
mod delimited;
mod discover;
mod file;
mod guess;
mod json_lines;
mod live;
mod presto;
mod survey;
mod text;

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, LargeBinaryArray, RecordBatch, new_null_array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema};

pub use discover::discover;
pub use json_lines::REJECTION_FIELD;
pub use live::fetch;
pub use survey::{SourceColumn, Survey};
pub use text::TEXT;

/// What the command line says about the sources.
#[derive(Clone, Copy)]
pub struct Hints<'a> {
    /// The sketch columns. A header is the row that names them.
    pub sketches: &'a [String],
    /// The fields of a file with no header.
    pub columns: &'a [String],
    /// Small enough that a chunk of the largest sketches takes little memory.
    pub chunk_rows: usize,
}

impl<'a> Hints<'a> {
    pub fn new(sketches: &'a [String], columns: &'a [String], may_have_khlls: bool) -> Self {
        Self { sketches, columns, chunk_rows: if may_have_khlls { 32 } else { 512 } }
    }
}

/// One file, or one query's result. It can be read more than once.
pub struct Source {
    pub name: String,
    content: Content,
    /// From Hive's `name=value` folders.
    partitions: Vec<(String, Option<String>)>,
}

enum Content {
    File(file::File),
    Live(live::Spool),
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
    declared: Option<(Schema, u64)>,
    chunks: Chunks<'a>,
}

impl Source {
    fn open<'a>(&'a self, hints: Hints<'a>) -> Result<Reader<'a>> {
        let reader = match &self.content {
            Content::File(file) => file.open(hints, &self.partitions).with_context(|| self.name.clone())?,
            Content::Live(spool) => spool.open(hints),
        };
        let complete = |chunk: Result<Chunk>| self.add_partitions(chunk.with_context(|| self.name.clone())?);
        Ok(Reader { chunks: Box::new(reader.chunks.map(complete)), ..reader })
    }

    pub fn chunks<'a>(&'a self, hints: Hints<'a>) -> Result<Chunks<'a>> {
        Ok(self.open(hints)?.chunks)
    }

    /// Where a row is, for a message.
    pub fn place(&self, Position { row, line }: Position) -> String {
        format!("{}, row {row}{}", self.name, line.map_or(String::new(), |line| format!(" (line {line})")))
    }

    fn add_partitions(&self, Chunk { rows, positions }: Chunk) -> Result<Chunk> {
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
pub fn same_name(a: &str, b: &str) -> bool {
    a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
}

/// The column of this name, if `rows` have it.
pub fn column<'a>(rows: &'a RecordBatch, name: &str) -> Option<&'a ArrayRef> {
    let fields = rows.schema_ref().fields();
    fields.iter().position(|field| same_name(field.name(), name)).map(|index| rows.column(index))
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
