//! From the paths on the command line to data files and their Hive partitions.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::percent_decode_str;
use walkdir::WalkDir;

use super::file::File;
use super::{Content, Source};

/// In a fixed order, and each file once however often it is named.
pub fn discover(paths: &[PathBuf]) -> Result<Vec<Source>> {
    let (mut sources, mut seen) = (Vec::new(), HashSet::new());
    for root in paths {
        let unreadable = || format!("cannot read {}", root.display());
        if root == "-" {
            sources.push(stream("standard input".to_owned(), io::stdin())?);
        } else if fs::metadata(root).map(|it| !it.is_dir() && !it.is_file()).with_context(unreadable)? {
            sources.push(stream(root.display().to_string(), fs::File::open(root).with_context(unreadable)?)?);
        } else {
            let files = data_files(root)?;
            ensure!(!files.is_empty(), "{} holds no data files", root.display());
            for path in files {
                if seen.insert(path.canonicalize()?) {
                    let (name, partitions) = (path.display().to_string(), partitions(root, &path)?);
                    let content = Content::File(File::at(path).with_context(|| name.clone())?);
                    sources.push(Source { name, content, partitions });
                }
            }
        }
    }
    Ok(sources)
}

fn stream(name: String, input: impl io::Read) -> Result<Source> {
    let content = Content::File(File::spooled(input).with_context(|| name.clone())?);
    Ok(Source { name, content, partitions: Vec::new() })
}

fn data_files(root: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    let walk = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
    for entry in walk.filter_entry(|entry| entry.depth() == 0 || !is_marker(entry.file_name())) {
        let path = entry?.into_path();
        let is_iceberg = path.to_string_lossy().ends_with(".metadata.json");
        if is_iceberg || path.join("_delta_log").exists() || path.join(".hoodie").exists() {
            bail!(
                "{} belongs to an Iceberg, Delta or Hudi table, whose files also hold replaced and deleted rows; \
                 import it with --query, or export it first",
                path.display()
            );
        }
        if path.is_file() {
            files.push(path);
        }
    }
    Ok(files)
}

/// What Hive, Spark, EMR and Athena leave beside the data.
fn is_marker(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    let is_hidden = name.starts_with('.') || name.starts_with('_') && !name.contains('=');
    is_hidden || ["_$folder$", ".metadata", "-manifest.csv"].iter().any(|end| name.ends_with(end))
}

/// The `name=value` folders below `root`, and those at its end: one partition may be imported alone.
fn partitions(root: &Path, file: &Path) -> Result<Vec<(String, Option<String>)>> {
    let below_root = file.strip_prefix(root)?.components().count().saturating_sub(1);
    let unescape = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let mut found = Vec::new();
    let absolute = std::path::absolute(file)?;
    for (height, folder) in absolute.ancestors().skip(1).filter_map(Path::file_name).enumerate() {
        match folder.to_str().and_then(|folder| folder.split_once('=')).filter(|(name, _)| !name.is_empty()) {
            Some((name, "__HIVE_DEFAULT_PARTITION__")) => found.push((unescape(name), None)),
            Some((name, value)) => found.push((unescape(name), Some(unescape(value)))),
            None if height >= below_root => break,
            None => {}
        }
    }
    found.reverse();
    Ok(found)
}
