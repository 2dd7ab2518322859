//! What loading needs to know of a source, whoever reads its rows.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::destination::Destination;
use super::insert::Insert;
use crate::plan::Plan;

/// The source's files, none of them opened. A lake, a stream and a query's result are each one file.
pub struct Listing {
    /// By path.
    pub files: BTreeMap<String, ListedFile>,
    /// The files and folders that were named.
    pub roots: Vec<PathBuf>,
    /// A hash of the flags that say how a file becomes rows.
    pub flags: u64,
}

pub struct ListedFile {
    /// Such as its size and ETag.
    pub version: String,
    pub is_in_hive_folder: bool,
}

impl Listing {
    /// Whether this run would have found the file, if it existed.
    pub fn covers(&self, path: &str) -> bool {
        self.files.contains_key(path) || self.roots.iter().any(|root| Path::new(path).starts_with(root))
    }
}

/// A file's rows of one day.
#[derive(Clone, Copy, Default, Deserialize, PartialEq, Serialize)]
pub struct Share {
    pub rows: u64,
    /// The sum of their hashes. Equal digests mean equal rows, but equal rows may have other digests.
    pub digest: u64,
}

impl std::iter::Sum for Share {
    fn sum<I: Iterator<Item = Self>>(shares: I) -> Self {
        shares.fold(Self::default(), |a, b| Self {
            rows: a.rows + b.rows,
            digest: a.digest.wrapping_add(b.digest),
        })
    }
}

/// What a file was found to hold.
#[derive(Clone, Default)]
pub struct Contents {
    pub days: BTreeMap<String, Share>,
    pub slices: BTreeSet<String>,
    pub rejected: u64,
    /// For each day, the names that ledger format 1 has for the parts of the file that hold it.
    pub format_1_names: BTreeMap<String, BTreeSet<String>>,
}

impl Contents {
    pub fn add(&mut self, slice: &str, day: &str, share: Share) {
        let sum = self.days.entry(day.to_owned()).or_default();
        *sum = [*sum, share].into_iter().sum();
        self.slices.insert(slice.to_owned());
    }
}

/// By path.
pub type Scans = BTreeMap<String, Contents>;

/// The rows of a block that have one slice, day, shard and partition.
#[derive(Clone)]
pub struct Piece {
    pub file: String,
    /// Names a part of the file that is the same each time it is read, and lies within one block.
    pub slice: String,
    pub day: String,
    pub shard: u32,
    pub partition: String,
    pub share: Share,
}

/// Rows that are ready to be written.
pub struct Block<'a> {
    pub pieces: &'a [Piece],
    /// The files that have no later block, and how many of their rows were rejected.
    pub ended: &'a [(String, u64)],
    /// Writes the pieces that have these indexes.
    pub write: &'a dyn Fn(&[usize], &Insert<'_>) -> Result<()>,
}

/// For each file, the days to take from it. `None` takes all.
pub type Wanted = BTreeMap<String, Option<BTreeSet<String>>>;

pub fn is_wanted(wanted: &Wanted, file: &str, day: &str) -> bool {
    wanted.get(file).is_some_and(|days| days.as_ref().is_none_or(|days| days.contains(day)))
}

/// Opened files, which the importer or the server reads.
pub trait Reader {
    fn plan(&self) -> &Plan;

    /// Whether an empty table may take rows before the last one has been validated.
    fn may_skip_scan(&self) -> bool;

    /// Validates every row of these files.
    fn scan(&self, files: &BTreeSet<String>) -> Result<Scans>;

    /// Hands on at least the wanted rows.
    fn read(
        &self,
        wanted: &Wanted,
        to: &Destination,
        take: &mut dyn FnMut(Block<'_>) -> Result<()>,
    ) -> Result<()>;
}
