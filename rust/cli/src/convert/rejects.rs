//! The reject file: each bad row, whole, as a line of JSON that can be mended and imported.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, bail};
use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field};
use arrow::json::writer::{EncoderOptions, make_encoder};
use base64::Engine;
use indexmap::IndexMap;
use serde_json::json;
use serde_json::value::{RawValue, to_raw_value};
use xxhash_rust::xxh3::xxh3_128;

use crate::cell::BASE64;
use crate::clickhouse::types::{list_of, map_of};
use crate::config::{Input, Usage};
use crate::names::same_name;
use crate::nested;
use crate::read::{self, REJECTION_FIELD};

static WRITING: Mutex<()> = Mutex::new(());

/// Waits until no line of a reject file is half written, and lets none begin while the result is held.
pub fn finish_writing() -> MutexGuard<'static, ()> {
    WRITING.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct Rejects {
    pub count: u64,
    /// `None` only counts.
    file: Option<File>,
    /// The lines that were there before. Another import's stay, and a rerun does not repeat its own.
    earlier: HashSet<u128>,
    sketches: Vec<String>,
}

impl Rejects {
    pub fn counting() -> Self {
        Self { count: 0, file: None, earlier: HashSet::new(), sketches: Vec::new() }
    }

    /// Refuses a file that the import would read.
    pub fn check_path(path: &Path, input: &Input) -> Result<()> {
        let Input::Paths(sources) = input else { return Ok(()) };
        let folder = std::path::absolute(path)?.parent().and_then(|folder| folder.canonicalize().ok());
        let whole =
            path.canonicalize().ok().or(folder.zip(path.file_name()).map(|(folder, name)| folder.join(name)));
        let holds_it =
            |source: &Path| source.canonicalize().is_ok_and(|it| whole.iter().any(|w| w.starts_with(&it)));
        if sources.iter().any(|source| holds_it(source)) {
            bail!(Usage(format!("--rejects {} is among the sources; choose another place", path.display())));
        }
        Ok(())
    }

    pub fn open(path: &Path, sketches: &[String]) -> Result<Self> {
        let mut file = File::options().read(true).append(true).create(true).open(path);
        let file =
            file.as_mut().map_err(|error| anyhow::anyhow!("cannot write {}: {error}", path.display()))?;
        let (mut earlier, mut line, mut reader) = (HashSet::new(), Vec::new(), BufReader::new(&*file));
        while file.metadata()?.is_file() && reader.read_until(b'\n', &mut line)? > 0 {
            if !line.ends_with(b"\n") {
                // Only SIGKILL or a full disk cuts a line short, and its row comes again.
                if serde_json::from_slice::<&RawValue>(&line).is_err_and(|error| error.is_eof()) {
                    file.set_len(file.metadata()?.len() - line.len() as u64)?;
                    break;
                }
                (&*file).write_all(b"\n")?;
            }
            earlier.insert(xxh3_128(line.trim_ascii_end()));
            line.clear();
        }
        Ok(Self { count: 0, file: Some(file.try_clone()?), earlier, sketches: sketches.to_vec() })
    }

    /// Unbuffered, so that a row is in the file before the rows around it are in the table.
    pub fn add(&mut self, rows: &RecordBatch, row: usize, place: &str, cause: &str) -> Result<()> {
        self.count += 1;
        let Some(file) = &mut self.file else { return Ok(()) };
        let (mut object, mut base64) = (IndexMap::new(), Vec::new());
        for (field, cells) in rows.schema_ref().fields().iter().zip(rows.columns()) {
            let (name, cell) = (field.name().as_str(), cells.slice(row, 1));
            let is_sketch = self.sketches.iter().any(|sketch| same_name(sketch, name));
            let value = if cell.logical_null_count() == 1 {
                to_raw_value(&())?
            } else if read::holds_bytes(&cell) {
                let (bytes, is_binary) = (read::as_bytes(&cell)?, *cell.data_type() != read::TEXT);
                match str::from_utf8(bytes.value(0)) {
                    Ok(text) if !(is_sketch && is_binary && text.contains(char::is_control)) => {
                        to_raw_value(text)?
                    }
                    _ => {
                        base64.extend((!is_sketch).then_some(name));
                        to_raw_value(&BASE64.encode(bytes.value(0)))?
                    }
                }
            } else {
                let (mut json, cell) =
                    (Vec::new(), if is_sketch { with_sketches_as_text(&cell)? } else { cell });
                let exactly = CastOptions { safe: false, ..CastOptions::default() };
                let cell = cast_with_options(&cell, &for_json(cell.data_type()), &exactly)
                    .with_context(|| format!("{place}, {cause}; and JSON cannot hold its column {name}"))?;
                make_encoder(field, &cell, &EncoderOptions::default().with_explicit_nulls(true))?
                    .encode(0, &mut json);
                // JSON has no NaN or infinity, but their names are read back.
                match RawValue::from_string(String::from_utf8(json)?)? {
                    lost if lost.get() == "null" => {
                        to_raw_value(&arrow::util::display::array_value_to_string(&cell, 0)?)?
                    }
                    value => value,
                }
            };
            object.insert(name, value);
        }
        object.insert(
            REJECTION_FIELD,
            to_raw_value(&json!({"place": place, "cause": cause, "base64": base64}))?,
        );
        let line = serde_json::to_string(&object)?;
        if !self.earlier.contains(&xxh3_128(line.as_bytes())) {
            let _writing = finish_writing();
            file.write_all((line + "\n").as_bytes()).context("cannot write to the reject file")?;
        }
        Ok(())
    }
}

fn with_sketches_as_text(cell: &ArrayRef) -> Result<ArrayRef> {
    // A slice would still have the other rows' items.
    nested::map(
        &arrow::compute::take(cell, &arrow::array::UInt32Array::from(vec![0]), None)?,
        |leaf, values, _| {
            let Some(values) = values.as_binary_opt::<i32>().filter(|_| !leaf.is_key) else {
                return Ok(values.clone());
            };
            let spell = |bytes| match str::from_utf8(bytes) {
                Ok(text) if !text.contains(char::is_control) => text.to_owned(),
                _ => BASE64.encode(bytes),
            };
            Ok(Arc::new(values.iter().map(|bytes| bytes.map(spell)).collect::<StringArray>()))
        },
    )
}

/// JSON's keys are text, and bytes inside a value would be written as hex and read back as those digits.
fn for_json(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Binary => DataType::Utf8,
        DataType::List(element) => list_of(for_json(element.data_type())),
        DataType::Map(entries, _) => match for_json(entries.data_type()) {
            DataType::Struct(pair) => map_of(DataType::Utf8, pair[1].data_type().clone()),
            other => other,
        },
        DataType::Struct(fields) => DataType::Struct(
            fields.iter().map(|field| Field::new(field.name(), for_json(field.data_type()), true)).collect(),
        ),
        other => other.clone(),
    }
}
