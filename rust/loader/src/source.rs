//! What loading knows of a source, whoever reads its rows.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::AddAssign;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::ids::LoadId;

/// The source's files, none of them opened.
#[derive(Clone, Default)]
pub struct Listing {
    /// By path.
    pub files: BTreeMap<String, ListedFile>,
    /// The files and folders that were named.
    pub roots: Vec<PathBuf>,
    pub is_lake: bool,
    /// A hash of the flags that say how a file becomes rows.
    pub flags: u64,
}

#[derive(Clone, Default)]
pub struct ListedFile {
    /// Such as its size and ETag.
    pub version: String,
    /// From Hive's `name=value` folders.
    pub folders: Vec<(String, Option<String>)>,
}

impl Listing {
    /// Whether this run would have found the file, if it existed.
    pub fn covers(&self, path: &str) -> bool {
        self.files.contains_key(path) || self.roots.iter().any(|root| Path::new(path).starts_with(root))
    }

    /// Whether the same command could be given more paths.
    pub fn takes_paths(&self) -> bool {
        !self.is_lake && self.files.keys().all(|path| is_path(path))
    }
}

/// A query or a stream has no path, and is named by a hash of its rows.
pub fn is_path(file: &str) -> bool {
    file.contains('/')
}

/// The folder that has a file's `name=value` folders.
pub fn hive_root(path: &str) -> Option<&Path> {
    let is_partition =
        |folder: &&Path| folder.file_name().is_some_and(|name| name.as_encoded_bytes().contains(&b'='));
    Path::new(path).ancestors().skip(1).skip_while(|it| !is_partition(it)).find(|it| !is_partition(it))
}

/// A file's rows of one day.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Share {
    pub rows: u64,
    /// The sum of their hashes. Equal digests mean equal rows, but equal rows may have other digests.
    pub digest: u64,
}

impl AddAssign for Share {
    fn add_assign(&mut self, other: Self) {
        self.rows += other.rows;
        self.digest = self.digest.wrapping_add(other.digest);
    }
}

impl std::iter::Sum for Share {
    fn sum<I: Iterator<Item = Self>>(shares: I) -> Self {
        let mut total = Self::default();
        shares.for_each(|share| total += share);
        total
    }
}

/// Names a share.
#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct ShareName {
    pub path: String,
    pub day: String,
}

/// What a file was found to hold.
#[derive(Clone, Default)]
pub struct Contents {
    pub days: BTreeMap<String, Share>,
    pub slices: BTreeSet<String>,
    pub rejected: u64,
}

impl Contents {
    pub fn add(&mut self, piece: &Piece) {
        *self.days.entry(piece.day.clone()).or_default() += piece.share;
        self.slices.insert(piece.slice.clone());
    }
}

/// By path.
pub type Scans = BTreeMap<String, Contents>;

/// The rows of a block that have one slice, day, shard and partition.
#[derive(Clone)]
pub struct Piece {
    pub file: String,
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
    /// Makes one INSERT, and does not try again.
    pub write: &'a dyn Fn(LoadId, &Portion) -> Result<()>,
}

/// The pieces of a block that one INSERT takes.
pub struct Portion {
    pub shard: u32,
    /// Their indexes.
    pub pieces: Vec<usize>,
    pub rows: u64,
}

impl Block<'_> {
    /// One for each shard that has a chosen piece.
    pub fn portions(&self, is_chosen: impl Fn(&Piece) -> bool) -> Vec<Portion> {
        let mut portions = BTreeMap::new();
        for (index, piece) in self.pieces.iter().enumerate().filter(|(_, piece)| is_chosen(piece)) {
            let empty = Portion { shard: piece.shard, pieces: Vec::new(), rows: 0 };
            let portion = portions.entry(piece.shard).or_insert(empty);
            portion.pieces.push(index);
            portion.rows += piece.share.rows;
        }
        portions.into_values().collect()
    }
}

/// For each file, the days to take from it. `None` takes all.
#[derive(Clone, Debug, Default)]
pub struct Wanted(pub BTreeMap<String, Option<BTreeSet<String>>>);

impl Wanted {
    pub fn whole_files<'a>(paths: impl IntoIterator<Item = &'a String>) -> Self {
        Self(paths.into_iter().map(|path| (path.clone(), None)).collect())
    }

    pub fn shares<'a>(names: impl IntoIterator<Item = &'a ShareName>) -> Self {
        let mut wanted = Self::default();
        for ShareName { path, day } in names {
            wanted.0.entry(path.clone()).or_default().get_or_insert_default().insert(day.clone());
        }
        wanted
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has_file(&self, path: &str) -> bool {
        self.0.contains_key(path)
    }

    pub fn has(&self, path: &str, day: &str) -> bool {
        self.0.get(path).is_some_and(|days| days.as_ref().is_none_or(|days| days.contains(day)))
    }
}
