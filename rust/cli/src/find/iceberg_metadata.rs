//! Which of an Iceberg table's metadata files is current, and what it says of the columns.
//!
//! A table with no catalog commits by creating `v7.metadata.json`. A catalog commits by pointing at a file such as
//! `00007-UUID.metadata.json`, which was written before, and stays if the commit fails.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::live_files::is_iceberg_metadata;
use super::tree::{File, contents, name_of};

/// Of the files in a table's `metadata`. `takes_newest` is the user's word that a catalog's newest was committed.
pub fn current<'a>(files: &[&'a File], takes_newest: bool) -> Result<Option<&'a File>> {
    let mut metadata: Vec<&File> =
        files.iter().copied().filter(|(path, _)| is_iceberg_metadata(path)).collect();
    metadata.sort_by_key(|file| version(file));
    if metadata.is_empty() {
        return Ok(None);
    }
    let hinted = hinted(files, &metadata)?;
    let (of_catalog, of_folder): (Vec<&File>, Vec<&File>) =
        metadata.iter().partition(|file| is_catalogs(&file.0));
    let was_taken_over =
        !of_folder.is_empty() && !of_catalog.is_empty() && continues_a_folder(of_catalog[0])?;
    if let Some(hinted) = hinted.filter(|file| !is_catalogs(&file.0) && !was_taken_over) {
        return Ok(Some(last_in_a_row(hinted, &of_folder)));
    }
    let newest = newest(if was_taken_over { &of_catalog } else { &metadata })?;
    let is_committed =
        of_catalog.is_empty() || metadata.len() == 1 || hinted.is_some_and(|file| file.0 == newest.0);
    ensure!(
        is_committed || takes_newest,
        "only this Iceberg table's catalog knows whether its newest metadata file was committed. Give the current one \
         as the source, or add --newest-metadata to take the newest on every run. The newest is now {}",
        newest.0.display()
    );
    Ok(Some(newest))
}

fn is_catalogs(metadata: &Path) -> bool {
    name_of(metadata).contains('-')
}

fn version((path, _): &File) -> Option<u64> {
    name_of(path).trim_start_matches('v').split(['-', '.']).next()?.parse().ok()
}

/// Whether a catalog has taken over a table that had none. It counts from 0 again, and leaves the hint as it was.
fn continues_a_folder(oldest: &File) -> Result<bool> {
    let table = read(oldest)?;
    let earlier = table["metadata-log"].as_array().into_iter().flatten();
    Ok(earlier.filter_map(|it| it["metadata-file"].as_str()).any(|it| !is_catalogs(it.as_ref())))
}

/// The file that `version-hint.text` names, if there is a hint.
fn hinted<'a>(files: &[&File], metadata: &[&'a File]) -> Result<Option<&'a File>> {
    let Some(hint) = files.iter().find(|(path, _)| name_of(path) == "version-hint.text") else {
        return Ok(None);
    };
    let hint = String::from_utf8_lossy(&contents(hint)?).trim().to_owned();
    let stem = |name: &str| name.trim_start_matches('v').replace(".gz", "").replace(".metadata.json", "");
    let named = metadata.iter().find(|(path, _)| stem(name_of(path)) == stem(&hint));
    named.copied().map(Some).with_context(|| {
        format!("its version-hint.text says {hint:.60}, but there is no such metadata file; give the current one as the source")
    })
}

/// The hint is written after the commit, and may lag behind it.
fn last_in_a_row<'a>(first: &'a File, ascending: &[&'a File]) -> &'a File {
    let mut last = first;
    for &file in ascending {
        if version(file) == version(last).map(|it| it + 1) {
            last = file;
        }
    }
    last
}

fn newest<'a>(ascending: &[&'a File]) -> Result<&'a File> {
    let is_alone =
        |file: &File| ascending.iter().filter(|other| version(other) == version(file)).count() == 1;
    let (first, last) = ascending.first().zip(ascending.last()).context("it has no metadata file")?;
    // A table that was made again where another had been starts at the first number again.
    ensure!(
        is_alone(first) && is_alone(last),
        "several Iceberg metadata files may be the current one; give the one that the catalog names as the source"
    );
    Ok(last)
}

pub fn read(file: &File) -> Result<Value> {
    let bytes = contents(file)?;
    let text: Box<dyn Read> = match name_of(&file.0).contains(".gz") {
        true => Box::new(flate2::read::GzDecoder::new(&bytes[..])),
        false => Box::new(&bytes[..]),
    };
    serde_json::from_reader(text).context("its Iceberg metadata is not JSON")
}

/// What a server may get wrong in a table's columns.
pub struct Schema {
    /// The ids of the fields, at any depth, that a file may have under another name than the snapshot's, which is given
    /// here. They have had two names, or one that writers spell anew, such as `a_x20b` for `a b`.
    pub renamed: HashMap<i64, String>,
    /// The columns that have a time of day, at any depth.
    pub with_times_of_day: Vec<String>,
}

impl Schema {
    pub fn of(table: &Value, snapshot: &Value) -> Self {
        let all = table["schemas"].as_array().map_or(&[][..], Vec::as_slice);
        let with_id = |id: &Value| all.iter().find(|schema| schema["schema-id"] == *id);
        let current = with_id(&table["current-schema-id"]).unwrap_or(&table["schema"]);
        let mut renamed = names_in(with_id(&snapshot["schema-id"]).unwrap_or(current));
        let all: Vec<_> = all.iter().map(names_in).collect();
        renamed.retain(|id, name| {
            !is_plain(name) || all.iter().any(|names| names.get(id).is_some_and(|other| other != name))
        });
        let has_time = |column: &&Value| types_in(&column["type"]).iter().any(|it| **it == "time");
        let with_times_of_day = fields_of(current).filter(has_time).filter_map(|it| it["name"].as_str());
        Self { renamed, with_times_of_day: with_times_of_day.map(String::from).collect() }
    }
}

fn is_plain(name: &str) -> bool {
    !name.starts_with(|c: char| c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn fields_of(of: &Value) -> impl Iterator<Item = &Value> {
    of["fields"].as_array().into_iter().flatten()
}

/// A type, and all those within it.
fn types_in(of: &Value) -> Vec<&Value> {
    let parts = ["element", "key", "value"].into_iter().filter_map(|part| of.get(part));
    let within = parts.chain(fields_of(of).map(|field| &field["type"])).flat_map(types_in);
    std::iter::once(of).chain(within).collect()
}

/// By id.
fn names_in(schema: &Value) -> HashMap<i64, String> {
    let fields = types_in(schema).into_iter().flat_map(fields_of);
    fields.filter_map(|field| Some((field["id"].as_i64()?, field["name"].as_str()?.to_owned()))).collect()
}
