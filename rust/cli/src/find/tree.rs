//! Folders on a disk and prefixes in buckets, as one kind of thing.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use bytes::Bytes;
use walkdir::WalkDir;

use super::Location;
use super::bucket::{self, Bucket};
use super::files::MANIFEST;
use crate::retry::Retry;

pub type File = (PathBuf, Location);

pub struct Tree {
    retry: Retry,
    buckets: HashMap<String, Arc<Bucket>>,
}

#[derive(Default)]
pub struct Listing {
    /// In a fixed order.
    pub files: Vec<File>,
    /// What was passed over, but not what lies within that.
    pub markers: BTreeSet<PathBuf>,
}

impl Listing {
    /// A file that is named alone is never taken for a marker.
    fn add(&mut self, file: File, root: &Path) -> Result<()> {
        if file.0 != root && is_marker_file(&file)? {
            self.markers.insert(file.0);
        } else {
            self.files.push(file);
        }
        Ok(())
    }
}

impl Tree {
    pub fn new(retry: Retry) -> Self {
        Self { retry, buckets: HashMap::new() }
    }

    /// `None` for a path on disk.
    pub fn bucket(&mut self, path: &Path) -> Result<Option<Arc<Bucket>>> {
        let Some((name, _)) = bucket::split(path) else { return Ok(None) };
        if !self.buckets.contains_key(name) {
            self.buckets.insert(name.to_owned(), Bucket::open(name, self.retry)?.into());
        }
        Ok(self.buckets.get(name).cloned())
    }

    /// The one spelling of a path.
    pub fn whole(&mut self, path: &Path) -> Result<PathBuf> {
        match self.bucket(path)? {
            Some(bucket) => Ok(bucket.address(&bucket::key(path)?)),
            None => Ok(path.canonicalize()?),
        }
    }

    /// A file alone, or all below a folder.
    pub fn walk(&mut self, root: &Path) -> Result<Listing> {
        let mut listing = Listing::default();
        let Some(bucket) = self.bucket(root)? else {
            let mut walk = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
            while let Some(entry) = walk.next() {
                let entry = entry?;
                if entry.depth() > 0 && is_hidden(entry.file_name()) {
                    entry.file_type().is_dir().then(|| walk.skip_current_dir());
                    listing.markers.insert(entry.into_path());
                } else if entry.file_type().is_file() {
                    listing.add((entry.path().into(), Location::Path(entry.into_path())), root)?;
                }
            }
            return Ok(listing);
        };
        let key = bucket::key(root)?;
        let may_be_object = !key.as_ref().is_empty() && !root.as_os_str().as_encoded_bytes().ends_with(b"/");
        let alone = if may_be_object { bucket.look_up(std::slice::from_ref(&key)) } else { Ok(vec![None]) };
        let objects = match alone.map(|mut found| found.remove(0).filter(|object| object.size > 0)) {
            Ok(Some(object)) => vec![object],
            Ok(None) => bucket.list(&key, usize::MAX)?,
            // A key that is limited to `folder/*` may not ask whether there is an object `folder`.
            Err(error) if bucket::is_forbidden(&error) => {
                bucket.list(&key, usize::MAX).ok().filter(|objects| !objects.is_empty()).ok_or(error)?
            }
            Err(error) => return Err(error),
        };
        let root = bucket.address(&key);
        for object in objects {
            let path = bucket.address(&object.location);
            let below_root = path.ancestors().take_while(|&folder| folder != root);
            match below_root.filter(|it| it.file_name().is_some_and(is_hidden)).last() {
                Some(marker) => _ = listing.markers.insert(marker.into()),
                // A console or a gateway makes an empty object for each folder.
                None if object.size == 0 => {}
                None => listing.add((path, Location::of_object(&bucket, object)), &root)?,
            }
        }
        listing.files.sort_by(|(a, _), (b, _)| a.cmp(b));
        Ok(listing)
    }

    /// The first few files below a folder, which may be missing or closed to this user.
    pub fn peek(&mut self, folder: &Path) -> Result<Vec<PathBuf>> {
        const FEW: usize = 1000;
        Ok(match self.bucket(folder)? {
            None => folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect(),
            Some(bucket) => {
                let objects = match bucket.list(&bucket::key(folder)?, FEW) {
                    Err(error) if bucket::is_forbidden(&error) => Vec::new(),
                    outcome => outcome?,
                };
                objects.iter().map(|object| bucket.address(&object.location)).collect()
            }
        })
    }
}

/// All of a small file.
pub fn contents((path, location): &File) -> Result<Bytes> {
    location
        .open()
        .and_then(|blob| blob.bytes(0, blob.len))
        .with_context(|| format!("cannot read {}", path.display()))
}

pub fn name_of(path: &Path) -> &str {
    path.file_name().and_then(OsStr::to_str).unwrap_or_default()
}

/// The files and folders that Hive and Spark pass over.
fn is_hidden(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    name.starts_with('.') || name.starts_with('_') && !name.contains('=')
}

/// What EMR and Athena leave beside the data. A user's file, such as `cargo-manifest.csv`, may end as Athena's do.
fn is_marker_file(file: &File) -> Result<bool> {
    let name = name_of(&file.0);
    if !name.ends_with(MANIFEST) && !name.ends_with(".metadata") {
        return Ok(name.ends_with("_$folder$"));
    }
    let is_query_id = |id: &str| id.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
    if name.get(..36).is_some_and(is_query_id) {
        return Ok(true);
    }
    // The metadata is Protobuf, whose first field is the query's id.
    starts_with(file, if name.ends_with(MANIFEST) { b"s3://" } else { b"\x0a" })
}

/// An empty file starts with anything.
pub fn starts_with((path, location): &File, start: &[u8]) -> Result<bool> {
    let head = location.open().and_then(|blob| blob.bytes(0, blob.len.min(start.len() as u64)));
    Ok(start.starts_with(&head.with_context(|| format!("cannot read {}", path.display()))?))
}
