//! Records by name, which know what has changed since they were saved.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::ops::Deref;
use std::str::FromStr;

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A record as it is stored.
#[derive(Clone)]
pub struct Row {
    pub kind: String,
    pub name: String,
    /// JSON, or empty for a record that is deleted.
    pub facts: String,
}

/// `None` deletes a record.
pub type Changes<K, T> = BTreeMap<K, Option<T>>;

#[derive(Clone)]
pub struct Records<K, T> {
    all: BTreeMap<K, T>,
    changed: BTreeSet<K>,
}

impl<K, T> Default for Records<K, T> {
    fn default() -> Self {
        Self { all: BTreeMap::new(), changed: BTreeSet::new() }
    }
}

impl<K, T> Deref for Records<K, T> {
    type Target = BTreeMap<K, T>;

    fn deref(&self) -> &Self::Target {
        &self.all
    }
}

impl<K: Clone + Ord, T: Clone + Default + PartialEq> Records<K, T> {
    /// Adds it if it is missing.
    pub fn edit(&mut self, name: &K) -> &mut T {
        self.changed.insert(name.clone());
        self.all.entry(name.clone()).or_default()
    }

    pub fn set(&mut self, name: &K, record: T) {
        if self.all.get(name) != Some(&record) {
            *self.edit(name) = record;
        }
    }

    pub fn remove(&mut self, name: &K) {
        if self.all.remove(name).is_some() {
            self.changed.insert(name.clone());
        }
    }

    pub fn retain(&mut self, is_kept: impl Fn(&K, &T) -> bool) {
        let dropped = self.all.iter().filter(|(name, record)| !is_kept(name, record));
        for name in dropped.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            self.remove(&name);
        }
    }

    pub(super) fn replace_with(&mut self, other: Self) {
        self.changed.extend(self.all.keys().chain(other.all.keys()).cloned());
        self.all = other.all;
    }

    pub(super) fn take_changes(&mut self) -> Changes<K, T> {
        let names = std::mem::take(&mut self.changed).into_iter();
        names.map(|name| (name.clone(), self.all.get(&name).cloned())).collect()
    }

    pub(super) fn apply(&mut self, changes: &Changes<K, T>) {
        for (name, record) in changes {
            match record {
                Some(record) => self.set(name, record.clone()),
                None => self.remove(name),
            }
        }
    }
}

impl<K: FromStr + Ord, T: DeserializeOwned> Records<K, T> {
    pub(super) fn from_rows(kind: &str, rows: &[Row]) -> Result<Self> {
        let parse = |row: &Row| Some((row.name.parse().ok()?, serde_json::from_str(&row.facts).ok()?));
        let all: Option<_> = rows.iter().filter(|row| row.kind == kind).map(parse).collect();
        Ok(Self {
            all: all.with_context(|| format!("it has a malformed {kind} row"))?,
            changed: BTreeSet::new(),
        })
    }
}

pub(super) fn rows<K: Display, T: Serialize>(kind: &str, changes: &Changes<K, T>) -> Result<Vec<Row>> {
    let row = |(name, record): (&K, &Option<T>)| {
        let facts = record.as_ref().map(serde_json::to_string).transpose()?.unwrap_or_default();
        Ok(Row { kind: kind.to_owned(), name: name.to_string(), facts })
    };
    changes.iter().map(row).collect()
}
