//! Some folders also hold files that their table does not. Those are left out, or the folder is refused.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::percent_decode_str;
use serde::Deserialize;

use super::tree::{Listing, Tree, contents, name_of};
use crate::warnings::Warnings;

const SPARK_LOG: &str = "_spark_metadata";
const LOGS: [&str; 3] = ["_delta_log", ".hoodie", SPARK_LOG];
const EXPORT_IT: &str = "import the table with --query, or export it first";

/// What the folders above the sources hold, by folder.
#[derive(Default)]
pub struct Surroundings(HashMap<PathBuf, Vec<PathBuf>>);

impl Surroundings {
    /// Logs and Iceberg's metadata: a partition or a file that is named alone still belongs to its table.
    fn above(&mut self, tree: &mut Tree, root: &Path) -> Result<Vec<PathBuf>> {
        let (root, mut signs) = (tree.whole(root)?, Vec::new());
        let is_object = tree.bucket(&root)?.is_some();
        for child in root.ancestors() {
            let Some(folder) = child.parent().filter(|it| !is_object || super::bucket::split(it).is_some())
            else {
                break;
            };
            if !self.0.contains_key(folder) {
                let mut found = Vec::new();
                for log in LOGS.map(|log| folder.join(log)) {
                    found.extend((!tree.peek(&log)?.is_empty()).then_some(log));
                }
                // A long history has many manifests, which may be all that a first page shows.
                let is_icebergs = |it: &PathBuf| is_iceberg_metadata(it) || name_of(it).ends_with("-m0.avro");
                if tree.peek(&folder.join("metadata"))?.iter().any(is_icebergs) {
                    found.push(folder.join("metadata/v1.metadata.json"));
                }
                self.0.insert(folder.into(), found);
            }
            signs.extend(self.0[folder].iter().cloned());
        }
        Ok(signs)
    }
}

pub fn is_iceberg_metadata(path: &Path) -> bool {
    let name = name_of(path).trim_start_matches('v');
    name.starts_with(|c: char| c.is_ascii_digit()) && name.trim_end_matches(".gz").ends_with(".metadata.json")
}

pub fn keep_live(
    tree: &mut Tree,
    surroundings: &mut Surroundings,
    root: &Path,
    listing: &mut Listing,
    ignore_temporary: bool,
    warnings: &Warnings,
) -> Result<()> {
    let metadata = listing.files.iter().map(|(path, _)| path).filter(|path| is_iceberg_metadata(path));
    let signs: Vec<PathBuf> =
        listing.markers.iter().chain(metadata).cloned().chain(surroundings.above(tree, root)?).collect();
    for sign in &signs {
        let folder = sign.parent().unwrap_or(sign);
        let stale = "whose files also hold replaced and deleted rows";
        match name_of(sign) {
            "_delta_log" => {
                bail!("{} is a Delta table, {stale}; give that folder alone to import", folder.display())
            }
            ".hoodie" => bail!("{} is a Hudi table, {stale}; {EXPORT_IT}", folder.display()),
            _ if is_iceberg_metadata(sign) => bail!(
                "{} is an Iceberg table, {stale}; give that folder alone to import",
                folder.parent().unwrap_or(folder).display()
            ),
            SPARK_LOG => {
                keep_committed(tree, sign, listing, warnings).with_context(|| sign.display().to_string())?
            }
            "_temporary" if !ignore_temporary && !tree.peek(sign)?.is_empty() => bail!(
                "{} shows a job that is running or has failed, so files may be missing beside it. Wait for the job, \
                 or if the files are complete, delete that folder or import with --ignore-temporary",
                sign.display()
            ),
            _ => {}
        }
    }
    check_databricks_commits(tree, &signs, listing)?;
    let folders = listing.files.iter().flat_map(|(path, _)| path.ancestors().skip(1).take(2));
    match folders.chain([tree.whole(root)?.as_path()]).find(|folder| is_hive_generation(name_of(folder))) {
        Some(folder) => bail!(
            "{} belongs to a transactional Hive table, whose files also hold replaced and deleted rows; {EXPORT_IT}",
            folder.display()
        ),
        None => Ok(()),
    }
}

/// Such as `base_0000005` or `delete_delta_0000002_0000002_0000`. A converted table's ids start at 10000001.
fn is_hive_generation(name: &str) -> bool {
    let is_id = |text: &str| text.len() >= 7 && text.bytes().all(|byte| byte.is_ascii_digit());
    match name.trim_start_matches("delete_").split('_').collect::<Vec<_>>()[..] {
        // Not a date.
        ["base", id, ..] => is_id(id) && (id.len() == 7 || id.starts_with("10")),
        ["delta", first, last, ..] => {
            is_id(first) && is_id(last) && (first.len() == 7 || first.starts_with("10"))
        }
        _ => false,
    }
}

/// Databricks leaves the files of failed and overwritten jobs and tasks until a VACUUM.
fn check_databricks_commits(tree: &mut Tree, markers: &[PathBuf], listing: &Listing) -> Result<()> {
    #[derive(Deserialize)]
    struct Commit {
        added: Vec<String>,
        removed: Vec<String>,
    }
    let (mut folders, mut added, mut removed) = (HashSet::new(), HashSet::new(), HashSet::new());
    for marker in markers {
        let is_commit = name_of(marker).starts_with("_committed_");
        folders.extend(marker.parent().filter(|_| is_commit || name_of(marker).starts_with("_started_")));
        for file in if is_commit { tree.walk(marker)?.files } else { Vec::new() } {
            let commit: Commit =
                serde_json::from_slice(&contents(&file)?).with_context(|| marker.display().to_string())?;
            added.extend(commit.added.iter().map(|name| marker.with_file_name(name)));
            removed.extend(commit.removed.iter().map(|name| marker.with_file_name(name)));
        }
    }
    for (path, _) in
        listing.files.iter().filter(|(path, _)| path.parent().is_some_and(|it| folders.contains(it)))
    {
        ensure!(
            !removed.contains(path) && (added.contains(path) || !name_of(path).contains("-tid-")),
            "Spark on Databricks has replaced {}, or did not commit it; VACUUM the folder, or name the live files",
            path.display()
        );
    }
    Ok(())
}

/// A streaming job's output is the files that its log lists: the last compacted batch, and those after it.
fn keep_committed(tree: &mut Tree, log: &Path, listing: &mut Listing, warnings: &Warnings) -> Result<()> {
    #[derive(Deserialize)]
    struct Line {
        path: String,
        action: String,
    }
    let batches = tree.walk(log)?.files;
    let numbered = batches
        .iter()
        .filter_map(|file| Some((name_of(&file.0).trim_end_matches(".compact").parse::<u64>().ok()?, file)));
    let numbered: BTreeMap<_, _> = numbered.collect();
    let first =
        numbered.iter().rfind(|(_, file)| name_of(&file.0).ends_with(".compact")).map_or(0, |(&it, _)| it);
    // Spark makes a file's name unique, and the folder may have been moved.
    let mut live = HashSet::new();
    for (_, file) in numbered.range(first..) {
        let text = contents(file)?;
        let lines = text.strip_prefix(b"v1").context("this is no log of Spark's that is known")?;
        for line in serde_json::Deserializer::from_slice(lines).into_iter() {
            let Line { path, action } = line?;
            let name = percent_decode_str(name_of(path.as_ref())).decode_utf8_lossy().into_owned();
            _ = if action == "add" { live.insert(name) } else { live.remove(&name) };
        }
    }
    let (table, before) = (tree.whole(log.parent().unwrap_or(log))?, listing.files.len());
    let is_within =
        |tree: &mut Tree, path: &Path| tree.whole(path).is_ok_and(|path| path.starts_with(&table));
    listing.files.retain(|(path, _)| live.contains(name_of(path)) || !is_within(tree, path));
    if let left_out @ 1.. = before - listing.files.len() {
        warnings.add(format!(
            "{left_out} file(s) of {} are left out, since Spark did not commit them",
            table.display()
        ));
    }
    Ok(())
}
