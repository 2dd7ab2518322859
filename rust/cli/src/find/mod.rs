//! The first stage: from paths or a query to sources that can be read more than once.

mod blob;
pub mod bucket;
mod files;
mod iceberg_metadata;
pub mod lake;
mod live_files;
pub mod presto;
pub mod presto_sql;
pub mod spool;
mod tree;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};
use indicatif::ProgressBar;

use crate::config::{Import, Input};
use crate::retry::Retry;
use crate::warnings::Warnings;
pub use blob::{Blob, BlobReader, Location};
pub use files::{copy_to_temporary_file, files, versions};

pub enum Finding {
    /// With the files and folders that were named, each in its one spelling.
    Sources(Vec<Found>, Vec<PathBuf>),
    /// Only ClickHouse can tell its rows.
    Lake(lake::Lake),
}

/// The files at some paths, for a command that has no server.
pub fn without_a_server(paths: &[PathBuf]) -> Result<Vec<Found>> {
    // A lake is refused whichever of its metadata files is current.
    let trust = files::Trust { newest_metadata: true, ignore_temporary: false };
    match files(paths, trust, Retry(None), &Warnings::default())? {
        Finding::Sources(found, _) => Ok(found),
        Finding::Lake(lake) => {
            bail!("{} is an Iceberg or Delta table, which only import can read", lake.origin)
        }
    }
}

/// One file, or one query's result.
#[derive(Clone)]
pub struct Found {
    /// For messages.
    pub name: String,
    /// A file's whole path. A stream or a query has none, and is named by a hash of what it holds.
    pub origin: String,
    /// From Hive's `name=value` folders.
    pub partitions: Vec<(String, Option<String>)>,
    pub content: Content,
}

#[derive(Clone)]
pub enum Content {
    File(Location),
    Rows(Arc<spool::Spool>),
}

pub fn find(config: &Import, retry: Retry, progress: &ProgressBar, warnings: &Warnings) -> Result<Finding> {
    let trust =
        files::Trust { newest_metadata: config.newest_metadata, ignore_temporary: config.ignore_temporary };
    let query = match &config.input {
        Input::Paths(paths) => return files(paths, trust, retry, warnings),
        Input::Query(query) => query,
    };
    let spool = spool::Spool::fetch(query, retry, progress)?;
    let (name, origin) = ("the query".to_owned(), format!("query {:032x}", spool.digest));
    let found = Found { name, origin, partitions: Vec::new(), content: Content::Rows(spool.into()) };
    Ok(Finding::Sources(vec![found], Vec::new()))
}
