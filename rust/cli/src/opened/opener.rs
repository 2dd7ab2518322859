//! Opens some of a source's files, and fits them to the table.

use std::cell::RefCell;
use std::collections::BTreeSet;

use anyhow::Result;
use arrow::datatypes::{DataType, TimeUnit};
use presto_sketch_loader::facts::Days;

use super::{Names, Opened};
use crate::clickhouse::Client;
use crate::clickhouse::table::{Table, TableName};
use crate::clickhouse::types::{ColumnType, Shape};
use crate::config::Import;
use crate::convert::Findings;
use crate::find::lake::Lake;
use crate::find::{Finding, Found};
use crate::names::{name_key, same_name};
use crate::plan::{Choices, Column, Target, parse_types};
use crate::progress::bar;
use crate::read::{self, Hints, Source, Survey};
use crate::remote;
use crate::warnings::Warnings;

/// The files that it opens outlive `'b`.
pub struct Opener<'a, 'b> {
    pub client: &'b Client,
    pub config: &'a Import,
    pub name: &'b TableName,
    /// `None` if it is missing.
    pub table: Option<&'b Table>,
    pub finding: &'b Finding,
    pub warnings: &'a Warnings,
}

impl<'a, 'b> Opener<'a, 'b> {
    /// `earlier` is what made a day in the table's earlier imports.
    pub fn open(&self, paths: &BTreeSet<String>, earlier: Option<&Days>) -> Result<Opened<'a>> {
        let (mut opened, lake) = match self.finding {
            Finding::Lake(lake) => (self.survey_lake(lake, paths, earlier)?, Some(lake)),
            Finding::Sources(all, _) => {
                let some = all.iter().filter(|found| paths.contains(&found.origin)).cloned().collect();
                match self.survey(some, paths, earlier) {
                    // The new files alone may be empty, lack a column, or leave open how their dates are spelled.
                    Err(_) if paths.len() < all.len() => (self.survey(all.clone(), paths, earlier)?, None),
                    opened => (opened?, None),
                }
            }
        };
        if let Some((selections, findings)) = opened.select(&opened.sources(|it| paths.contains(it)), lake)? {
            let mut scans = remote::scans(&opened.target.plan, &selections);
            for path in paths {
                scans.entry(path.clone()).or_default();
            }
            opened.scans = Some(scans).into();
            opened.findings = findings.into();
            opened.selections = Some(selections);
        }
        // States of mixed parameters would stop the table's merges for good, so none is written until all are seen.
        if opened.target.plan.columns.iter().any(Column::is_united) {
            opened.scan()?;
            let Findings { parameters, tallies, .. } = opened.findings.get_mut();
            opened.target.settle_parameters(
                self.client,
                parameters,
                tallies.iter().map(|it| it.key_limit),
            )?;
        }
        if self.table.is_none() && !opened.has_only_headers() {
            opened.try_first_rows()?;
        }
        Ok(opened)
    }

    /// The whole source, with no row validated.
    pub fn survey_all(&self, earlier: Option<&Days>) -> Result<(Opened<'a>, Option<&'b Lake>)> {
        Ok(match self.finding {
            Finding::Lake(lake) => (self.survey_lake(lake, &BTreeSet::new(), earlier)?, Some(lake)),
            Finding::Sources(all, _) => (self.survey(all.clone(), &BTreeSet::new(), earlier)?, None),
        })
    }

    fn survey_lake(
        &self,
        lake: &Lake,
        paths: &BTreeSet<String>,
        earlier: Option<&Days>,
    ) -> Result<Opened<'a>> {
        self.survey(vec![remote::lake::fetch(self.client, lake, self.config, self.warnings)?], paths, earlier)
    }

    fn survey(
        &self,
        found: Vec<Found>,
        paths: &BTreeSet<String>,
        earlier: Option<&Days>,
    ) -> Result<Opened<'a>> {
        let Self { client, config, warnings, .. } = self;
        let hints = Hints::new(&config.reading)?;
        let sources = read::sources(found, hints)?;
        let is_a_column = |name: &String| is_a_column(name, &sources, hints);
        let with_fields = config.mapping.with_lists_split(is_a_column);
        let mut types = parse_types(client, &config.table.types)?;
        // The day of a table that `sync` creates is a date, though the source may have it as text.
        if let Some([day]) = config.policy.replace_by.as_deref()
            && config.policy.unattended.is_some()
            && self.table.is_none()
            && !types.iter().any(|(name, _)| same_name(name, day))
        {
            types.push((day.clone(), "Date32".to_owned()));
        }
        let choices = Choices {
            mapping: with_fields.with_whole_columns(is_a_column),
            with_fields,
            types,
            time_zone: config.reading.time_zone,
            server_zone: client.value("SELECT timezone()")?,
            is_lake: matches!(self.finding, Finding::Lake(_)),
        };
        let days = config
            .policy
            .replace_by
            .iter()
            .flatten()
            .chain(earlier.iter().flat_map(|days| &days.columns).map(|it| &it.name));
        let folders = sources.iter().flat_map(|source| &source.partitions).map(|it| &it.0);
        let days: BTreeSet<String> = days.chain(folders).map(|name| name_key(name)).collect();
        let has_nanoseconds = |type_name: &str| {
            let is_fine = |it: &ColumnType| {
                matches!(it.shape, Shape::Scalar(DataType::Timestamp(TimeUnit::Nanosecond, _)))
            };
            ColumnType::parse(type_name).leaves().iter().any(|it| is_fine(it.1))
        };
        let names = Names {
            sketches: choices.mapping.sketches().cloned().collect(),
            skipped: config.mapping.skip.iter().filter(|it| !days.contains(&name_key(it))).cloned().collect(),
            nanoseconds: choices
                .types
                .iter()
                .filter(|it| has_nanoseconds(&it.1))
                .map(|it| it.0.clone())
                .collect(),
        };
        let survey = Survey::of(&sources, names.hints(&config.reading)?, &bar("Scanning", None)?, warnings)?;
        Ok(Opened {
            target: Target::settle(
                client,
                config,
                (self.name.clone(), self.table.cloned()),
                (&choices, &survey),
                earlier,
                warnings,
            )?,
            findings: RefCell::default(),
            client: (*client).clone(),
            config,
            warnings,
            paths: paths.clone(),
            sources,
            names,
            survey,
            scans: RefCell::default(),
            selections: None,
        })
    }
}

/// Whether the first or the last source starts with such a column, beside others if the name has commas.
fn is_a_column(name: &String, sources: &[Source], hints: Hints<'_>) -> bool {
    let hints = Hints { sketches: std::slice::from_ref(name), ..hints };
    let has_it = |source: &Source| {
        let names = source.first_names(hints).unwrap_or_default();
        (names.len() > 1 || !name.contains(',')) && names.iter().any(|it| same_name(it, name))
    };
    sources.first().is_some_and(has_it) || sources.last().is_some_and(has_it)
}
