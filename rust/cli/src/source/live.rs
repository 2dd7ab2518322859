//! A live query's rows, kept on disk and read in the order of their hashes.
//!
//! A query gives its rows in another order each time. In this order a second run cuts the same batches as the
//! first, so ClickHouse can tell which of them it already has.

use std::fs::File;
use std::io::{BufReader, BufWriter, Read, Seek, SeekFrom, Write};

use anyhow::{Context, Result, ensure};
use arrow::datatypes::{DataType, Field, Schema, TimeUnit};
use byteorder::{LittleEndian, ReadBytesExt, WriteBytesExt};
use indicatif::ProgressBar;
use serde_json::value::RawValue;
use xxhash_rust::xxh3::xxh3_128;

use super::presto::{Column, Coordinator};
use super::text::TextRows;
use super::{Content, Hints, Position, Reader, Source, json_lines, same_name};
use crate::args;
use crate::clickhouse::types::{list_of, map_of, split_type};

/// Only one file's index is in memory at a time.
const FILES: usize = 128;

pub struct Spool {
    schema: Schema,
    /// Records of `u128 hash, u64 row number, u64 length, JSON`, by the top bits of the hash.
    files: Vec<File>,
    rows: u64,
}

pub fn fetch(sql: &str, options: &args::Presto, retries: u32, progress: &ProgressBar) -> Result<Source> {
    let coordinator = Coordinator::new(options, retries)?;
    let files = (0..FILES).map(|_| tempfile::tempfile().map(BufWriter::new));
    let mut files = files.collect::<Result<Vec<_>, _>>().context("cannot create a temporary file")?;
    let (mut columns, mut rows) = (Vec::new(), 0);
    coordinator.run(sql, |page| {
        columns = page.columns.unwrap_or(std::mem::take(&mut columns));
        for row in page.data.iter().flatten().map(|row| row.get().as_bytes()) {
            let hash = xxh3_128(row);
            let file = &mut files[(hash >> (128 - FILES.ilog2())) as usize];
            rows += 1;
            file.write_u128::<LittleEndian>(hash)?;
            file.write_u64::<LittleEndian>(rows)?;
            file.write_u64::<LittleEndian>(row.len() as u64)?;
            file.write_all(row).context("cannot write to a temporary file")?;
        }
        progress.set_position(rows);
        Ok(())
    })?;
    let field = |column: &Column| Field::new(&column.name, arrow_type(&column.type_name), true);
    let schema = Schema::new(columns.iter().map(field).collect::<Vec<_>>());
    let files = files.into_iter().map(BufWriter::into_inner).collect::<Result<_, _>>()?;
    let content = Content::Live(Spool { schema, files, rows });
    Ok(Source { name: "the query".to_owned(), content, partitions: Vec::new() })
}

/// A type that ClickHouse has no match for is kept as its text.
fn arrow_type(presto_type: &str) -> DataType {
    let (name, arguments) = split_type(presto_type);
    let scalar = |text| Some(arrow_type(text)).filter(|it| it.is_numeric() || text.starts_with("varchar"));
    let nested = match (name.to_ascii_lowercase().as_str(), arguments.as_slice()) {
        ("boolean", _) => return DataType::Boolean,
        ("tinyint", _) => return DataType::Int8,
        ("smallint", _) => return DataType::Int16,
        ("integer", _) => return DataType::Int32,
        ("bigint", _) => return DataType::Int64,
        ("real", _) => return DataType::Float32,
        ("double", _) => return DataType::Float64,
        ("date", _) => return DataType::Date32,
        ("varbinary", _) => return DataType::Binary,
        ("timestamp", [] | ["0" | "1" | "2" | "3" | "4" | "5" | "6"]) if !presto_type.ends_with("zone") => {
            return DataType::Timestamp(TimeUnit::Microsecond, None);
        }
        ("decimal", [digits, scale]) => digits
            .parse()
            .ok()
            .zip(scale.parse().ok())
            .map(|(digits, scale)| DataType::Decimal128(digits, scale)),
        ("array", [element]) => scalar(element).map(list_of),
        ("map", [key, value]) => scalar(key).zip(scalar(value)).map(|(key, value)| map_of(key, value)),
        _ => None,
    };
    nested.unwrap_or(DataType::Utf8)
}

impl Spool {
    pub(super) fn open<'a>(&'a self, hints: Hints<'a>) -> Reader<'a> {
        let (mut files, mut index) = (self.files.iter(), Vec::new());
        let (mut current, mut json) = (&self.files[0], Vec::new());
        let chunks = TextRows::default().chunks(hints, move |rows| {
            let Some(Record { number, offset, length, .. }) = index.pop() else {
                let Some(file) = files.next() else { return Ok(false) };
                (current, index) = (file, index_of(file)?);
                return Ok(true);
            };
            json.resize(length as usize, 0);
            current.seek(SeekFrom::Start(offset))?;
            current.read_exact(&mut json)?;
            rows.start(Position { row: number, line: None });
            self.add(&json, hints, rows).with_context(|| format!("row {number}"))?;
            Ok(true)
        });
        Reader { declared: Some((self.schema.clone(), self.rows)), chunks }
    }

    fn add(&self, json: &[u8], hints: Hints<'_>, rows: &mut TextRows) -> Result<()> {
        let values: Vec<&RawValue> = serde_json::from_slice(json)?;
        ensure!(values.len() == self.schema.fields().len(), "the row does not match the query's columns");
        for (field, value) in self.schema.fields().iter().zip(values) {
            let is_sketch = hints.sketches.iter().any(|sketch| same_name(sketch, field.name()));
            let column = rows.column(field.name())?;
            json_lines::set(rows, column, value, *field.data_type() == DataType::Binary && !is_sketch)?;
        }
        Ok(())
    }
}

struct Record {
    hash: u128,
    number: u64,
    offset: u64,
    length: u64,
}

fn index_of(mut file: &File) -> Result<Vec<Record>> {
    let (mut index, mut offset, end) = (Vec::new(), 0, file.metadata()?.len());
    file.rewind()?;
    let mut input = BufReader::new(file);
    while offset < end {
        let hash = input.read_u128::<LittleEndian>()?;
        let (number, length) = (input.read_u64::<LittleEndian>()?, input.read_u64::<LittleEndian>()?);
        index.push(Record { hash, number, offset: offset + 32, length });
        input.seek_relative(length as i64)?;
        offset += 32 + length;
    }
    index.sort_unstable_by_key(|record| record.hash);
    Ok(index)
}
