//! From paths to data files and their Hive partitions.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::percent_decode_str;
use xxhash_rust::xxh3::Xxh3Default;

use super::lake::Lake;
use super::live_files::{Surroundings, keep_live};
use super::tree::{Listing, Tree, contents, name_of, starts_with};
use super::{Content, Finding, Found, Location, bucket};
use crate::names::same_name;
use crate::retry::Retry;
use crate::warnings::Warnings;

/// How the name of Athena's list of the files that it wrote ends.
pub const MANIFEST: &str = "-manifest.csv";

/// What the user vouches for.
#[derive(Clone, Copy)]
pub struct Trust {
    pub newest_metadata: bool,
    pub ignore_temporary: bool,
}

/// In a fixed order, and each file once however often it is named.
pub fn files(paths: &[PathBuf], trust: Trust, retry: Retry, warnings: &Warnings) -> Result<Finding> {
    let (mut tree, mut surroundings) = (Tree::new(retry), Surroundings::default());
    let (mut sources, mut roots, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    for root in paths {
        let is_on_disk = tree.bucket(root)?.is_none();
        let unreadable = || format!("cannot read {}", root.display());
        if root == "-" {
            sources.push(stream("standard input".to_owned(), io::stdin(), sources.len())?);
            continue;
        }
        if is_on_disk
            && fs::metadata(root).map(|it| !it.is_dir() && !it.is_file()).with_context(unreadable)?
        {
            sources.push(stream(
                root.display().to_string(),
                fs::File::open(root).with_context(unreadable)?,
                sources.len(),
            )?);
            continue;
        }
        let mut listing = tree.walk(root).with_context(unreadable)?;
        let mut root = if is_on_disk { root.clone() } else { tree.whole(root)? };
        if name_of(&root).ends_with(MANIFEST)
            && matches!(&listing.files[..], [only] if starts_with(only, b"s3")?)
        {
            listing =
                listed_files(&mut tree, &listing.files[0]).with_context(|| root.display().to_string())?;
            root = PathBuf::new();
        } else if paths.len() == 1
            && let Some(lake) = Lake::at(&mut tree, &root, &listing, trust.newest_metadata)
                .with_context(|| root.display().to_string())?
        {
            return Ok(Finding::Lake(lake));
        } else {
            keep_live(&mut tree, &mut surroundings, &root, &mut listing, trust.ignore_temporary, warnings)?;
            ensure!(!listing.files.is_empty(), "{} holds no data files", root.display());
        }
        let whole_root = (!root.as_os_str().is_empty()).then(|| tree.whole(&root)).transpose()?;
        for (path, location) in listing.files {
            let whole = tree.whole(&path)?;
            // A file that a link leads to must still count as below the folder that was named.
            let origin = match &whole_root {
                Some(whole_root) if path != root => whole_root.join(path.strip_prefix(&root)?),
                _ => whole.clone(),
            };
            // The ledger knows a file by this text, so two files must not share it.
            ensure!(origin.to_str().is_some(), "the path {origin:?} is not UTF-8; rename it");
            if seen.insert(whole) {
                let partitions = partitions(if whole_root.is_some() { &root } else { &path }, &path)
                    .with_context(|| path.display().to_string())?;
                let (name, origin) = (path.display().to_string(), origin.display().to_string());
                sources.push(Found { name, origin, partitions, content: Content::File(location) });
            }
        }
        roots.extend(whole_root);
    }
    Ok(Finding::Sources(sources, roots))
}

/// The present version of each of some files, or `None` for one that is gone.
pub fn versions(origins: &[&str], retry: Retry) -> Result<Vec<Option<String>>> {
    let mut tree = Tree::new(retry);
    let version = |origin: &&str| {
        let path = Path::new(origin);
        let location = match tree.bucket(path)? {
            Some(bucket) => {
                bucket.look_up(&[bucket::key(path)?])?.remove(0).map(|it| Location::of_object(&bucket, it))
            }
            None => path.try_exists()?.then(|| Location::Path(path.into())),
        };
        Ok(location.map(|it| it.version()).transpose()?)
    };
    origins.iter().map(version).collect()
}

/// `index` tells equal streams of one run apart.
fn stream(name: String, input: impl io::Read, index: usize) -> Result<Found> {
    let (copy, mut hasher) =
        (copy_to_temporary_file(input).with_context(|| name.clone())?, Xxh3Default::new());
    io::copy(&mut copy.open()?.reader(0), &mut hasher)?;
    let origin = format!("stream {index} {:032x}", hasher.digest128());
    Ok(Found { name, origin, partitions: Vec::new(), content: Content::File(copy) })
}

/// For a stream that has to be read twice, or from its end.
pub fn copy_to_temporary_file(mut input: impl io::Read) -> Result<Location> {
    let mut copy = tempfile::tempfile().context("cannot create a temporary file")?;
    io::copy(&mut input, &mut copy).context("cannot copy the input to a temporary file")?;
    Ok(Location::Temporary(copy.into()))
}

/// The objects of a manifest, which has an address on each line.
fn listed_files(tree: &mut Tree, manifest: &(PathBuf, Location)) -> Result<Listing> {
    let (text, mut listing) = (contents(manifest)?, Listing::default());
    let mut paths: Vec<&Path> =
        str::from_utf8(&text)?.lines().filter(|it| !it.is_empty()).map(Path::new).collect();
    ensure!(!paths.is_empty(), "the manifest lists no files");
    paths.sort_unstable();
    for paths in paths.chunk_by(|a, b| bucket::split(a).map(|it| it.0) == bucket::split(b).map(|it| it.0)) {
        let bucket = tree.bucket(paths[0])?.with_context(|| format!("{:?} is no s3:// address", paths[0]))?;
        let keys = paths.iter().map(|path| bucket::key(path)).collect::<Result<Vec<_>>>()?;
        for (path, object) in paths.iter().zip(bucket.look_up(&keys)?) {
            let object =
                object.with_context(|| format!("it lists {}, which is not there", path.display()))?;
            listing.files.push((path.into(), Location::of_object(&bucket, object)));
        }
    }
    Ok(listing)
}

/// The `name=value` folders below `root`, and those at its end: one partition may be imported alone.
fn partitions(root: &Path, file: &Path) -> Result<Vec<(String, Option<String>)>> {
    let below_root = file.strip_prefix(root)?.components().count().saturating_sub(1);
    let unescape = |text| match percent_decode_str(text).decode_utf8() {
        Ok(plain) => Ok(plain.into_owned()),
        Err(_) => {
            bail!("{text}, in a folder's name, is not UTF-8; rename the folder, or import with --query")
        }
    };
    let mut found = Vec::new();
    let absolute = if bucket::split(file).is_some() { file.into() } else { std::path::absolute(file)? };
    for (height, folder) in absolute.ancestors().skip(1).filter_map(Path::file_name).enumerate() {
        let folder =
            folder.to_str().with_context(|| format!("the folder {folder:?} is not UTF-8; rename it"))?;
        match folder.split_once('=').filter(|(name, _)| !name.is_empty()) {
            Some((name, "__HIVE_DEFAULT_PARTITION__")) => found.push((unescape(name)?, None)),
            Some((name, value)) => found.push((unescape(name)?, Some(unescape(value)?))),
            None if height >= below_root => break,
            None => {}
        }
    }
    found.reverse();
    for (index, (name, value)) in found.iter().enumerate() {
        let differs = found[..index].iter().any(|above| same_name(&above.0, name) && above.1 != *value);
        ensure!(!differs, "two of its folders give column {name} different values; rename one");
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(files_there: &[&str], named: &[&str]) -> Result<Vec<String>> {
        let folder = tempfile::tempdir()?;
        for path in files_there.iter().map(|name| folder.path().join(name)) {
            fs::create_dir_all(path.parent().unwrap())?;
            fs::write(path, "x")?;
        }
        let named: Vec<PathBuf> = named.iter().map(|name| folder.path().join(name)).collect();
        let describe = |it: Found| format!("{} {:?}", it.name.rsplit('/').next().unwrap(), it.partitions);
        Ok(crate::find::without_a_server(&named)?.into_iter().map(describe).collect())
    }

    #[test]
    fn each_data_file_comes_once_with_its_partitions() {
        let there = ["t/dt=2/b", "t/dt=a%2Fb/c", "t/dt=1/a", "t/_SUCCESS", "t/dt=1/.a.crc"];
        let expected = [r#"a [("dt", Some("1"))]"#, r#"b [("dt", Some("2"))]"#, r#"c [("dt", Some("a/b"))]"#];
        assert_eq!(found(&there, &["t", "t/dt=2/../dt=1"]).unwrap(), expected);
        let there = ["x=1/t/k=__HIVE_DEFAULT_PARTITION__/a"];
        assert_eq!(found(&there, &["x=1/t"]).unwrap(), [r#"a [("k", None)]"#]);
    }

    #[test]
    fn a_name_that_only_ends_as_a_markers_does() {
        let id = "0f1e2d3c-0000-4000-8000-0123456789ab";
        let markers =
            [format!("t/{id}.csv.metadata"), format!("t/{id}-manifest.csv"), "t/k=a_$folder$".to_owned()];
        let data = [
            "t/k=a.metadata/a",
            "t/k=b-manifest.csv/b",
            "t/k=c_$folder$/c",
            "t/x-manifest.csv",
            "t/y.metadata",
        ];
        let there: Vec<&str> = markers.iter().map(String::as_str).chain(data).collect();
        let names =
            found(&there, &["t"]).unwrap().into_iter().map(|it| it.split(' ').next().unwrap().to_owned());
        assert_eq!(Vec::from_iter(names), ["a", "b", "c", "x-manifest.csv", "y.metadata"]);
    }

    #[test]
    fn what_is_no_export_is_refused() {
        for (there, cause) in [
            ("t/u/_delta_log/0", "Delta"),
            ("t/_SUCCESS", "no data files"),
            ("t/_temporary/x", "--ignore-temporary"),
            ("u/a", "cannot read"),
            ("t/k=%FF/a", "not UTF-8"),
            ("t/k=1/K=2/a", "different values"),
        ] {
            assert!(format!("{:#}", found(&[there], &["t"]).unwrap_err()).contains(cause), "{there}");
        }
    }

    #[test]
    fn files_that_may_be_dead_are_refused_however_they_are_named() {
        for (sign, file, cause) in [
            ("t/metadata/v1.metadata.json", "t/data/dt=1/a", "Iceberg"),
            ("t/_delta_log/0.json", "t/dt=1/a", "Delta"),
            ("t/.hoodie/x", "t/1/a", "Hudi"),
            ("t/_SUCCESS", "t/dt=1/delta_0000001_0000001_0000/bucket_0", "transactional"),
            ("t/_SUCCESS", "t/base_0000005/000000_0", "transactional"),
        ] {
            for named in [file, file.rsplit_once('/').unwrap().0, ""] {
                assert!(found(&[sign, file], &[named]).unwrap_err().to_string().contains(cause), "{named}");
            }
        }
        assert!(
            found(&["t/_started_1", "t/a-tid-1"], &["t"]).unwrap_err().to_string().contains("Databricks")
        );
        assert!(found(&["t/delta_10000001_10000001/a"], &["t"]).is_err());
        let ordinary = ["metadata/report.metadata.json", "t/base_20240101/a", "a-manifest.csv"];
        assert_eq!(found(&ordinary, &["t", "a-manifest.csv"]).unwrap().len(), 2);
    }
}
