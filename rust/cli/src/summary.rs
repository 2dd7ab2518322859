//! What an import says when it is done.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use indicatif::HumanCount;
use presto_sketch_loader::day::day_name;
use presto_sketch_loader::facts::{Ddl, Purpose};
use presto_sketch_loader::receipt::Receipt;
use presto_sketch_loader::words::{counted, first_few};
use serde::Serialize;
use serde_json::{Value, json};

use crate::advice::Stop;
use crate::clickhouse::table::TableName;
use crate::clickhouse::{Functions, identifier};
use crate::config::{Import, flag};
use crate::convert::{Findings, Tally};
use crate::plan::{Column, Kind, Plan, Role, Storage, prefix};
use crate::sketch_facts::{Parameter, forms};

/// What an import did. It prints as text, and serializes as the JSON of `--json`.
#[derive(Serialize)]
pub struct Summary {
    /// The table's name, as SQL.
    pub table: String,
    /// Whether nothing was written.
    pub dry_run: bool,
    /// Of the table that was created, or of what a dry run would create or alter.
    pub ddl: Option<String>,
    /// How many files the source has, whether or not they had to be read.
    pub sources: usize,
    /// The source's good rows. The next three add up to this.
    pub rows: u64,
    /// Those that arrived in this run, or that a dry run would add.
    pub rows_added: u64,
    /// Those that an earlier run loaded, and the table still holds.
    pub rows_already_there: u64,
    /// Those that an earlier run loaded, and someone has since deleted.
    pub rows_removed: u64,
    /// The table's rows that this run deleted, or that a dry run would delete. In a roll-up, as they were loaded.
    pub rows_deleted: u64,
    /// The days that got new rows.
    pub days_added: BTreeSet<String>,
    /// The days whose rows were swapped for the source's.
    pub days_replaced: BTreeSet<String>,
    /// The days that had left the source, and were removed.
    pub days_deleted: BTreeSet<String>,
    /// How many partitions hold the days that were replaced or removed.
    pub partitions_replaced: u64,
    /// How many bad rows were set aside.
    pub rejected: u64,
    /// Where they are.
    pub reject_file: Option<String>,
    columns: Vec<SketchSummary>,
    /// Whether the table is known to hold each of `rows` once.
    pub exactly_once: bool,
    /// What a dry run would do, in order.
    pub steps: Vec<String>,
    /// Why the run is not finished. With any, the exit status is 1.
    stops: Vec<Stop>,
    /// They were also printed as they arose.
    pub warnings: Vec<String>,
    /// How long it took.
    pub seconds: f64,
    /// A query that counts the sketches.
    pub next_query: String,
}

impl Summary {
    pub(crate) fn new(
        config: &Import,
        name: &TableName,
        sources: usize,
        seen: Option<(Plan, Findings)>,
        receipt: Receipt,
        warnings: Vec<String>,
        time: Duration,
    ) -> Self {
        let is_dry_run = config.policy.is_dry_run;
        let is_shown = |ddl: &&Ddl| match ddl.purpose {
            Purpose::CreateTable => true,
            Purpose::Columns(_) => is_dry_run,
            _ => false,
        };
        let ddl: Vec<String> =
            receipt.ddl.iter().filter(is_shown).flat_map(|ddl| ddl.statements.clone()).collect();
        let names = |days: &BTreeSet<String>| days.iter().map(|day| day_name(day)).collect();
        let (plan, findings) = seen.unzip();
        let findings = findings.unwrap_or_default();
        Self {
            table: name.to_string(),
            dry_run: is_dry_run,
            ddl: (!ddl.is_empty()).then(|| ddl.join(";\n\n")),
            sources,
            rows: receipt.rows,
            rows_added: receipt.rows_added,
            rows_already_there: receipt.rows.saturating_sub(receipt.rows_added + receipt.rows_kept_out),
            rows_removed: receipt.rows_kept_out,
            rows_deleted: receipt.rows_deleted(),
            days_added: names(&receipt.days_added),
            days_replaced: names(&receipt.days_replaced),
            days_deleted: names(&receipt.days_deleted),
            partitions_replaced: receipt.partitions_replaced,
            rejected: findings.rejected,
            reject_file: config.rejects.as_ref().map(|path| path.display().to_string()),
            columns: plan.as_ref().map(|plan| SketchSummary::all(plan, findings.tallies)).unwrap_or_default(),
            exactly_once: !receipt.is_unrecorded && receipt.rows_kept_out == 0 && receipt.stops.is_empty(),
            steps: if is_dry_run { receipt.steps } else { Vec::new() },
            stops: receipt.stops.into_iter().map(|stop| Stop::new(config, stop)).collect(),
            warnings,
            seconds: time.as_secs_f64(),
            next_query: plan.as_ref().map(|plan| next_query(plan, name)).unwrap_or_default(),
        }
    }

    /// Whether a stop kept the run from writing anything.
    pub fn is_held_back(&self) -> bool {
        !self.stops.iter().all(Stop::is_leftover)
    }

    /// Why the run is not finished, and the commands that would finish it.
    pub fn failure(&self) -> Option<String> {
        let table = &self.table;
        let start = if self.is_held_back() {
            format!("nothing was written to {table}")
        } else {
            format!("{table} is incomplete")
        };
        let stops: Vec<String> = self.stops.iter().map(Stop::to_string).collect();
        (!stops.is_empty()).then(|| format!("{start}.\n{}", stops.join("\n").trim_end()))
    }
}

struct SketchSummary {
    name: String,
    kind: Kind,
    tally: Tally,
}

impl SketchSummary {
    fn all(plan: &Plan, tallies: Vec<Tally>) -> Vec<Self> {
        let summary = |(column, tally): (&Column, Tally)| match column.role {
            Role::Sketch { kind, .. } => Some(Self { name: column.name.clone(), kind, tally }),
            Role::Value(_) => None,
        };
        plan.columns.iter().zip(tallies).filter_map(summary).collect()
    }

    fn forms(&self) -> [(&'static str, u64); 2] {
        [0, 1].map(|form| (forms(self.kind)[form], self.tally.forms[form]))
    }
}

impl Serialize for SketchSummary {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let key = |(form, count): (&str, u64)| (form.trim_end_matches("'s").to_lowercase(), count);
        let ([(first, first_count), (second, second_count)], tally) = (self.forms().map(key), &self.tally);
        let mut object: Value = json!({
            "name": self.name, "kind": flag(self.kind), first: first_count, second: second_count, "null": tally.null,
            "precisions": {}, "folded": tally.folded,
        });
        for (parameters, count) in &tally.parameters {
            let Parameter { plural, value: number, .. } = Parameter::of(*parameters);
            let total = &mut object[plural][number.to_string()];
            *total = (total.as_u64().unwrap_or(0) + count).into();
        }
        object.serialize(serializer)
    }
}

impl fmt::Display for SketchSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.name)?;
        self.forms().iter().try_for_each(|&(form, count)| write!(f, "{} {form}, ", HumanCount(count)))?;
        write!(f, "{} NULL", HumanCount(self.tally.null))?;
        for (parameters, &count) in &self.tally.parameters {
            let Parameter { name, value: number, .. } = Parameter::of(*parameters);
            write!(f, "; {} of {name} {number}", HumanCount(count))?;
        }
        if self.tally.folded > 0 {
            write!(f, ", {} of them folded", HumanCount(self.tally.folded))
        } else {
            Ok(())
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { table, sources, seconds, .. } = self;
        let rows = HumanCount(self.rows);
        if self.dry_run {
            self.ddl.iter().try_for_each(|ddl| writeln!(f, "{ddl};\n"))?;
            writeln!(f, "Checked {rows} rows from {sources} source(s) for {table}, and wrote nothing.")?;
        } else {
            let new = if self.ddl.is_some() { "the new table " } else { "" };
            let rows = HumanCount(self.rows_added);
            writeln!(
                f,
                "Imported {rows} rows from {sources} source(s) into {new}{table} in {seconds:.1} s."
            )?;
        }
        self.steps.iter().try_for_each(|step| writeln!(f, "  would {step}"))?;
        let (came, went) = if self.dry_run { ("would come", "would go") } else { ("came", "went") };
        writeln!(
            f,
            "  {} {came}, and {} {went}",
            counted(self.rows_added, "row"),
            HumanCount(self.rows_deleted)
        )?;
        let would = if self.dry_run { "would be " } else { "" };
        for (days, done) in [
            (&self.days_added, "added to"),
            (&self.days_replaced, "replaced"),
            (&self.days_deleted, "deleted"),
        ] {
            if !days.is_empty() {
                writeln!(f, "  {would}{done}: {}", first_few(days, ", "))?;
            }
        }
        for (count, what) in [
            (self.rows_already_there, "rows were there from an earlier run, and were not added again"),
            (
                self.rows_removed,
                "rows were loaded earlier and have been removed since, and were not added again",
            ),
        ] {
            if count > 0 {
                writeln!(f, "  {} {what}", HumanCount(count))?;
            }
        }
        self.columns.iter().try_for_each(|column| writeln!(f, "  {column}"))?;
        match &self.reject_file {
            Some(file) if self.rejected > 0 && !self.dry_run => {
                writeln!(
                    f,
                    "  {} rows rejected: mend them in {file}, and import that file with --append",
                    HumanCount(self.rejected)
                )?;
            }
            _ => writeln!(f, "  {} rows rejected", HumanCount(self.rejected))?,
        }
        if self.dry_run { Ok(()) } else { writeln!(f, "Try next:\n  {}", self.next_query) }
    }
}

/// Asks one question of each sketch column over the whole table, as far as the server has the functions, or else counts rows.
fn next_query(plan: &Plan, table: &TableName) -> String {
    let Functions { is_patched, has_unions, has_states, .. } = plan.functions;
    let has = |name: &str| plan.functions.unions.contains(name);
    let count = |column: &Column| {
        let Role::Sketch { kind, storage, .. } = column.role else { return None };
        let (prefix, name) = (prefix(kind), identifier(&column.name));
        let union = match storage {
            _ if column.column_type.is_nested() => return None,
            Storage::Exact if is_patched || !has_unions => {
                return has_states.then(|| format!("prestoHLLUniqCardinality(prestoHLLUniqMerge({name}))"));
            }
            Storage::Collected(_) if is_patched => format!("{prefix}UnionArray(finalizeAggregation({name}))"),
            _ if !has(&format!("{prefix}Union")) => return None,
            Storage::Bytes if !is_patched && has(&format!("{prefix}UnionBy")) => {
                format!("{prefix}UnionBy({name}, 0)")
            }
            Storage::Bytes | Storage::Simple => format!("{prefix}Union({name})"),
            _ => format!("{prefix}UnionMerge({name})"),
        };
        match kind {
            Kind::TDigest => Some(format!("{prefix}Quantile({union}, 0.5)")),
            // Only the user knows its type.
            Kind::QDigest => None,
            _ => Some(format!("{prefix}Cardinality({union})")),
        }
    };
    let counts: Vec<String> = plan.columns.iter().filter_map(count).collect();
    format!(
        "SELECT {} FROM {table}",
        if counts.is_empty() { "count()".to_owned() } else { counts.join(", ") }
    )
}
