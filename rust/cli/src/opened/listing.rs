//! A source's files as the loader knows them, before any is opened.

use presto_sketches_functions::table::short_name;
use std::collections::BTreeSet;

use anyhow::{Context, Result};
use presto_sketch_loader::source::{ListedFile, Listing};
use xxhash_rust::xxh3::xxh3_64;

use crate::config::{Import, Mapping, Reading};
use crate::find::{Content, Finding, Found};
use crate::names::name_key;
use crate::plan::Kind;

pub fn list(config: &Import, finding: &Finding) -> Result<Listing> {
    let listed = |found: &Found| {
        let version =
            if let Content::File(location) = &found.content { location.version() } else { Ok(String::new()) };
        let version = version.with_context(|| format!("cannot read {}", found.name))?;
        Ok((found.origin.clone(), ListedFile { version, folders: found.partitions.clone() }))
    };
    let (files, roots) = match finding {
        Finding::Sources(found, roots) => (found.iter().map(listed).collect::<Result<_>>()?, roots.clone()),
        Finding::Lake(lake) => (
            [(lake.origin.clone(), ListedFile { version: lake.version.clone(), folders: Vec::new() })].into(),
            Vec::new(),
        ),
    };
    Ok(Listing { files, roots, is_lake: matches!(finding, Finding::Lake(_)), flags: hash_of_flags(config)? })
}

/// Of those that say how a file becomes rows.
fn hash_of_flags(config: &Import) -> Result<u64> {
    // Files that load without `null_as_empty` give the same rows with it.
    let Mapping { sketches, skip, key, sum, min, max, fold, null_as_empty: _ } = &config.mapping;
    let Reading { columns, date_format, decimal_mark, time_zone, encoding, escape, null } = &config.reading;
    let set =
        |list: &Vec<String>| list.iter().flat_map(|it| it.split(',')).map(name_key).collect::<BTreeSet<_>>();
    let of_kind =
        |&kind: &Kind| set(&sketches.iter().filter(|it| it.0 == kind).map(|it| it.1.clone()).collect());
    let (first_kinds, later_kinds) = Kind::ALL.split_at(3);
    let names = Vec::from_iter(first_kinds.iter().map(of_kind).chain([skip, key, sum].map(set)));
    let mut flags =
        serde_json::to_vec(&(names, fold.map(|it| it.bits()), columns, date_format, encoding, escape))?;
    // Ledgers keep this hash, so a flag that is not given adds nothing.
    let more = (set(min), set(max), *decimal_mark, time_zone.map(|it| it.name()));
    if more != Default::default() {
        flags.extend(serde_json::to_vec(&more)?);
    }
    for (kind, names) in later_kinds.iter().map(|kind| (kind, of_kind(kind))).filter(|it| !it.1.is_empty()) {
        flags.extend(serde_json::to_vec(&(short_name(*kind), names))?);
    }
    if let Some(null) = null.as_ref().filter(|it| *it != r"\N") {
        flags.extend(serde_json::to_vec(&("null", null))?);
    }
    Ok(xxh3_64(&flags))
}
