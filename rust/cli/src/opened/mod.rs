//! A source's open files, which the importer or the server reads: the stages from `read` to `batch`, or else `remote`.

mod listing;
mod opener;

use std::cell::RefCell;
use std::collections::BTreeSet;

use anyhow::Result;
use presto_sketch_loader::facts::{Days, Ddl, Schema};
use presto_sketch_loader::source::{Block, Scans, Wanted};

use crate::batch::Batches;
use crate::clickhouse::Client;
use crate::config::{Import, Reading};
use crate::convert::{Findings, Rejects};
use crate::destination::Destination;
use crate::find::lake::Lake;
use crate::names::name_key;
use crate::plan::Target;
use crate::read::{Hints, Source, SourceColumn, Survey};
use crate::remote::{self, Selection};
use crate::warnings::Warnings;
pub use listing::list;
pub use opener::Opener;

pub struct Opened<'a> {
    pub target: Target,
    /// Of the pass that validated the rows.
    pub findings: RefCell<Findings>,
    client: Client,
    config: &'a Import,
    warnings: &'a Warnings,
    paths: BTreeSet<String>,
    /// With any others that were needed to tell the columns.
    sources: Vec<Source>,
    names: Names,
    survey: Survey,
    /// `None` until every row has been validated.
    scans: RefCell<Option<Scans>>,
    /// With `--on-server`.
    selections: Option<Vec<Selection>>,
}

/// The columns that are read in a way of their own.
#[derive(Default)]
struct Names {
    sketches: Vec<String>,
    skipped: Vec<String>,
    nanoseconds: Vec<String>,
}

impl Names {
    fn hints<'a>(&'a self, reading: &'a Reading) -> Result<Hints<'a>> {
        let Self { sketches, skipped, nanoseconds } = self;
        Ok(Hints { sketches, skipped, nanoseconds, ..Hints::new(reading)? })
    }
}

impl Opened<'_> {
    /// Whether there is nothing to tell a new table's types by.
    pub fn has_only_headers(&self) -> bool {
        self.survey.rows == 0 && self.survey.columns().any(SourceColumn::is_blank)
    }

    /// `ddl` is what the table needs in order to take these files.
    pub fn schema(&self, ddl: Vec<Ddl>) -> Schema {
        let Target { plan, table, .. } = &self.target;
        let own = table.iter().flat_map(|table| &table.columns).map(|column| &column.name);
        let in_table: BTreeSet<String> =
            own.chain(plan.stored().map(|it| &it.name)).map(|it| name_key(it)).collect();
        let with_rows =
            self.survey.columns_of.iter().filter(|(path, _)| self.survey.rows_of.get(*path) > Some(&0));
        let key = plan.stored().filter(|column| plan.is_roll_up && column.is_dimension());
        Schema {
            paths: self.paths.clone(),
            days: Days { columns: plan.days.0.clone(), is_stated: plan.is_day_stated },
            ddl,
            columns: with_rows.map(|(path, names)| (path.clone(), names & &in_table)).collect(),
            key: key.map(|column| name_key(&column.name)).collect(),
            folders_state_nothing: plan.folders_state_nothing,
            may_skip_scan: self.may_skip_scan(),
            can_unite: plan.can_unite(),
        }
    }

    /// A stream that is mended gets another name, so none of it may be written before all is known to be good.
    /// And where files differ in their types, only all their values can show that one type holds them.
    fn may_skip_scan(&self) -> bool {
        self.scans.borrow().is_none()
            && self.target.alteration().is_none()
            && !self.sources.iter().any(Source::is_stream)
            && !self.survey.columns().any(|it| it.varies)
    }

    /// Validates every row, once.
    pub fn scan(&self) -> Result<Scans> {
        if let Some(scans) = &*self.scans.borrow() {
            return Ok(scans.clone());
        }
        let (scans, findings) = self.batches(|path| self.paths.contains(path), true)?.scan(&self.client)?;
        self.findings.replace(findings);
        self.scans.replace(Some(scans.clone()));
        Ok(scans)
    }

    /// Hands on at least the wanted rows.
    pub fn read(
        &self,
        wanted: &Wanted,
        to: &Destination,
        take: &mut dyn FnMut(Block<'_>) -> Result<()>,
    ) -> Result<()> {
        if let Some(selections) = &self.selections {
            return selections
                .iter()
                .try_for_each(|it| remote::read(&self.target.plan, it, wanted, to, take));
        }
        let is_first_pass = self.scans.borrow().is_none();
        let findings = self.batches(|path| wanted.has_file(path), is_first_pass)?.read(to, take)?;
        if is_first_pass {
            self.findings.replace(findings);
        }
        Ok(())
    }

    /// Reads the first rows for a new table. A source whose first rows are bad then leaves no table behind.
    fn try_first_rows(&mut self) -> Result<()> {
        let first = if self.may_skip_scan() {
            self.batches(|_| true, false)?.first_rows()?
        } else {
            self.scan()?;
            // The rows are known to be good. With `--on-server` the importer may be unable to convert them itself.
            self.batches(|_| true, false)?.first_rows().unwrap_or_default()
        };
        first.map_or(Ok(()), |rows| self.target.choose_codecs(&rows))
    }

    /// With `--on-server`, has the server validate these sources, and returns the queries that read them.
    pub fn select(
        &self,
        sources: &[&Source],
        lake: Option<&Lake>,
    ) -> Result<Option<(Vec<Selection>, Findings)>> {
        if self.config.on_server || lake.is_some() {
            remote::check_zones(&self.target.plan)?;
        }
        if self.config.on_server {
            return remote::select(&self.client, &self.target, sources, lake, self.config, self.warnings)
                .map(Some);
        }
        if let Some(lake) = lake {
            remote::check_nulls(&self.target.plan)?;
            remote::lake::check_rows(lake, self.survey.rows)?;
        }
        Ok(None)
    }

    pub fn sources(&self, is_chosen: impl Fn(&str) -> bool) -> Vec<&Source> {
        self.sources.iter().filter(|source| is_chosen(&source.origin)).collect()
    }

    pub fn batches(&self, is_chosen: impl Fn(&str) -> bool, writes_rejects: bool) -> Result<Batches<'_>> {
        let rejects = |path| {
            if writes_rejects && !self.config.policy.is_dry_run {
                Rejects::open(path, &self.names.sketches)
            } else {
                Ok(Rejects::counting())
            }
        };
        Ok(Batches {
            target: &self.target,
            survey: &self.survey,
            sources: self.sources(is_chosen),
            hints: self.names.hints(&self.config.reading)?,
            rejects: self.config.rejects.as_deref().map(rejects).transpose()?,
            warnings: self.warnings,
        })
    }
}
