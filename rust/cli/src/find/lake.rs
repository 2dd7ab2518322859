//! An Iceberg or Delta table. ClickHouse reads it; its metadata is read here only to tell whether that can be trusted.

use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use parquet::basic::ConvertedType;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::file::statistics::Statistics;
use parquet::record::Field;
use parquet::schema::types::Type;
use serde_json::Value;

use super::bucket::Bucket;
use super::iceberg_metadata::{self, Schema, current};
use super::tree::{File, Listing, Tree, contents, name_of};

pub const WAY_OUT: &str = "import it with --query, or export it first";

pub struct Lake {
    /// The table's folder.
    pub origin: String,
    pub bucket: Option<Arc<Bucket>>,
    pub format: Format,
    /// The same for as long as the table is.
    pub version: String,
}

pub enum Format {
    Iceberg(Iceberg),
    Delta,
}

pub struct Iceberg {
    /// The metadata file, from the table's folder.
    pub metadata: String,
    /// How many that says there are.
    pub rows: u64,
    /// Whether it has files from Hive, which lack its partition columns, and no column has been renamed since.
    pub is_migrated: bool,
    pub schema: Schema,
    /// All that its folder holds.
    files: Vec<File>,
}

impl Lake {
    /// If `root` is a table's folder, or one of Iceberg's metadata files.
    pub fn at(
        tree: &mut Tree,
        root: &Path,
        listing: &Listing,
        newest_metadata: bool,
    ) -> Result<Option<Self>> {
        let is_its = |path: &Path| path == root || path.parent() == Some(&root.join("metadata"));
        let its: Vec<&File> = listing.files.iter().filter(|(it, _)| is_its(it)).collect();
        let log = root.join("_delta_log");
        let (folder, format, version) = if listing.markers.contains(&log) {
            (tree.whole(root)?, Format::Delta, check_delta(&tree.walk(&log)?)?)
        } else if let Some(current) = current(&its, newest_metadata)? {
            let (path, (mut table, version)) = (tree.whole(&current.0)?, check_iceberg(current)?);
            let folder = path.ancestors().nth(2).context("it is in no table's folder")?;
            table.metadata = path.strip_prefix(folder)?.display().to_string();
            table.files = if current.0 == root { tree.walk(folder)?.files } else { listing.files.clone() };
            (folder.into(), Format::Iceberg(table), version)
        } else {
            return Ok(None);
        };
        Ok(Some(Self { origin: folder.display().to_string(), bucket: tree.bucket(root)?, format, version }))
    }
}

impl Iceberg {
    /// Fails unless the statistics of the data files with these names show all dates to be within `days` of 1970.
    pub fn check_dates(&self, names: &HashSet<String>, days: Range<i32>) -> Result<()> {
        self.check_footers(names, |path, footer| {
            let chunks = footer.row_groups().iter().flat_map(|group| group.columns());
            for chunk in chunks.filter(|it| it.column_descr().converted_type() == ConvertedType::DATE) {
                let fits = matches!(chunk.statistics(), Some(Statistics::Int32(it))
                    if it.null_count_opt() == Some(chunk.num_values() as u64)
                        || [it.min_opt(), it.max_opt()].iter().all(|day| day.is_some_and(|day| days.contains(day))));
                ensure!(
                    fits,
                    "column {} of {} may have others",
                    chunk.column_path().string(),
                    path.display()
                );
            }
            Ok(())
        })
    }

    /// Fails unless the data files with these names call each renamed field what the snapshot calls it.
    pub fn check_renamed(&self, names: &HashSet<String>) -> Result<()> {
        self.check_footers(names, |path, footer| {
            let mut fields = footer.file_metadata().schema().get_fields().to_vec();
            let has_ids = fields.iter().all(|field| field.get_basic_info().has_id());
            ensure!(
                has_ids || self.is_migrated,
                "{} has no field ids to tell its columns by",
                path.display()
            );
            while let Some(field) = fields.pop() {
                let (info, old) = (field.get_basic_info(), field.name());
                if let Some(new) = info.has_id().then(|| self.schema.renamed.get(&info.id().into())).flatten()
                {
                    ensure!(old == new, "{} has column {new} under the name {old}", path.display());
                }
                if field.is_group() {
                    fields.extend_from_slice(field.get_fields());
                }
            }
            Ok(())
        })
    }

    fn check_footers(
        &self,
        names: &HashSet<String>,
        check: impl Fn(&Path, &ParquetMetaData) -> Result<()>,
    ) -> Result<()> {
        let files: Vec<&File> = self.files.iter().filter(|(path, _)| names.contains(name_of(path))).collect();
        let found: HashSet<&str> = files.iter().map(|(path, _)| name_of(path)).collect();
        ensure!(found.len() == names.len(), "some of its data files are not in its folder");
        for (path, location) in files {
            let footer = ParquetMetaDataReader::new().parse_and_finish(&location.open()?);
            check(path, &footer.with_context(|| format!("{} is not Parquet", path.display()))?)?;
        }
        Ok(())
    }
}

/// Also returns the current snapshot's id.
fn check_iceberg(file: &File) -> Result<(Iceberg, String)> {
    let table = iceberg_metadata::read(file)?;
    let (version, id) = (&table["format-version"], &table["current-snapshot-id"]);
    ensure!(version == 1 || version == 2, "Iceberg's format {version} is not read; {WAY_OUT}");
    let snapshot = table["snapshots"].as_array().into_iter().flatten().find(|it| it["snapshot-id"] == *id);
    let snapshot = snapshot.context("this Iceberg table has no current snapshot")?;
    let summary = &snapshot["summary"];
    let total =
        |of: &str| summary[format!("total-{of}")].as_str().and_then(|count| count.parse::<u64>().ok());
    // Their number does not say how many rows they remove, so nothing could show that the server applied them.
    ensure!(
        total("equality-deletes").unwrap_or(0) == 0,
        "this Iceberg table has equality deletes; compact it, or {WAY_OUT}"
    );
    let rows = total("records")
        .with_context(|| format!("this Iceberg snapshot does not count its rows; {WAY_OUT}"))?;
    let rows = rows.saturating_sub(total("position-deletes").unwrap_or(0));
    let mapping = table["properties"]["schema.name-mapping.default"].as_str().and_then(|it| it.parse().ok());
    let is_migrated = mapping.is_some_and(|it| has_one_name_each(&it));
    let schema = Schema::of(&table, snapshot);
    Ok((Iceberg { metadata: String::new(), rows, is_migrated, schema, files: Vec::new() }, id.to_string()))
}

/// A renamed column keeps its old name beside the new one.
fn has_one_name_each(mapping: &Value) -> bool {
    let has_one = |field: &Value| field["names"][1].is_null() && has_one_name_each(&field["fields"]);
    mapping.as_array().into_iter().flatten().all(has_one)
}

/// Servers differ in what they do with deletion vectors and mapped columns, and some ignore them. Returns what tells
/// the last commit from any other.
fn check_delta(log: &Listing) -> Result<String> {
    let files =
        || log.files.iter().rev().filter(|(path, _)| name_of(path).starts_with(|c: char| c.is_ascii_digit()));
    let protocol =
        files().map(protocol).find_map(Result::transpose).context("this Delta log has no protocol")??;
    let (version, features) = (&protocol["minReaderVersion"], protocol["readerFeatures"].as_array());
    let needs = match features.filter(|_| version == 3) {
        _ if version == 1 => String::new(),
        Some(all) => {
            Vec::from_iter(all.iter().filter(|&it| it != "timestampNtz").map(Value::to_string)).join(", ")
        }
        None => format!("version {version}, as for deletion vectors or mapped columns"),
    };
    ensure!(needs.is_empty(), "this Delta table needs a reader of {needs}; {WAY_OUT}");
    let last =
        files().find(|(path, _)| name_of(path).ends_with(".json")).context("this Delta log has no commit")?;
    Ok(format!("{} {:x}", name_of(&last.0), xxhash_rust::xxh3::xxh3_128(&contents(last)?)))
}

/// If a commit or a checkpoint states it.
fn protocol(file: &File) -> Result<Option<Value>> {
    let name = name_of(&file.0);
    if name.ends_with(".json") {
        let text = contents(file)?;
        let actions =
            serde_json::Deserializer::from_slice(&text).into_iter().collect::<Result<Vec<Value>, _>>();
        let actions = actions.with_context(|| format!("its Delta commit {name} is not JSON"))?;
        return Ok(actions.iter().find_map(|action| action.get("protocol").cloned()));
    }
    if name.ends_with(".parquet") {
        let checkpoint = SerializedFileReader::new(file.1.open()?)?;
        let schema = checkpoint.metadata().file_metadata().schema();
        let protocol =
            schema.get_fields().iter().filter(|field| field.name() == "protocol").cloned().collect();
        for row in checkpoint
            .get_row_iter(Some(Type::group_type_builder(schema.name()).with_fields(protocol).build()?))?
        {
            if let Some((_, Field::Group(protocol))) = row?.get_column_iter().next() {
                return Ok(Some(as_json(&Field::Group(protocol.clone()))));
            }
        }
    }
    Ok(None)
}

/// As far as a protocol needs.
fn as_json(field: &Field) -> Value {
    match field {
        Field::Int(number) => (*number).into(),
        Field::Str(text) => text.clone().into(),
        Field::ListInternal(list) => list.elements().iter().map(as_json).collect(),
        Field::Group(row) => row.get_column_iter().map(|(name, it)| (name.clone(), as_json(it))).collect(),
        _ => Value::Null,
    }
}
