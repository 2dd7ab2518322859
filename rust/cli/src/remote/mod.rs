//! Sources that ClickHouse reads. For `--on-server` this stands in for `convert` and `batch`: it makes the queries that
//! give checked rows in the table's types. Each file is one segment.

mod check;
mod columns;
mod function;
pub mod lake;

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use arrow::datatypes::{DataType, SchemaRef};
use presto_sketches::Precision;
use xxhash_rust::xxh3::xxh3_128;

use crate::batch::Segment;
use crate::clickhouse::types::type_name;
use crate::clickhouse::{Client, identifier, literal};
use crate::convert::{Converter, Findings};
use crate::find::Location;
use crate::find::lake::Lake;
use crate::plan::{Kind, Plan, Role, Storage, Target};
use crate::read::{Source, same_name};
use crate::warnings::Warnings;
use columns::Expression;
use function::Access;
pub use function::reading;

const WAY_OUT: &str = "import without --on-server";
/// How much one statement reads, and so how much a failure costs.
const SELECTION_FILES: usize = 1000;
const SELECTION_BYTES: u64 = 16 << 30;

/// Files of one schema, or a table, as a query.
pub struct Selection {
    pub segments: Vec<Segment>,
    from: String,
    /// Each segment's `_path`. A table has none.
    paths: Vec<String>,
    /// By column of the plan.
    expressions: Vec<Expression>,
    precisions: Vec<Option<Precision>>,
    /// Empty, or the first thing that is wrong with a row.
    fault: String,
}

/// Has the server read and validate every row. `sources` has only the columns if there is a `lake`.
pub fn select(
    client: &Client,
    target: &Target,
    sources: &[Source],
    lake: Option<&Lake>,
    cluster: Option<&str>,
    warnings: &Warnings,
) -> Result<(Vec<Selection>, Findings)> {
    let (client, plan) = (reading(client), &target.plan);
    check_plan(&client, plan)?;
    let mut access = Access::new(&client, warnings);
    access.cluster = cluster;
    let mut selections = match lake {
        Some(lake) => vec![Selection::of_lake(plan, lake, &sources[0], &access)?],
        None => of_files(plan, sources, &access)?,
    };
    let mut converter = Converter::new(plan, &target.stored_precisions, None, warnings);
    for selection in &mut selections {
        let counts = check::check(&client, plan, selection, &mut converter)?;
        lake.into_iter().try_for_each(|lake| lake::check_rows(lake, counts[0]))?;
        selection
            .segments
            .iter_mut()
            .zip(counts)
            .for_each(|(segment, count)| segment.rows = 0..count as usize);
    }
    let findings = converter.finish();
    selections.retain(|selection| selection.segments.iter().any(|segment| !segment.rows.is_empty()));
    selections.iter_mut().for_each(|selection| selection.precisions.clone_from(&findings.precisions));
    Ok((selections, findings))
}

fn check_plan(client: &Client, plan: &Plan) -> Result<()> {
    ensure!(
        client.has_function("prestoHLLCheck")?,
        "--on-server needs the helper, to validate the sketches; `presto-sketch install-functions` says how"
    );
    for column in plan.columns.iter().filter(|_| !plan.is_patched) {
        let Role::Sketch { kind, storage, fold, .. } = column.role else { continue };
        let is_possible = match storage {
            Storage::Bytes => !is_grouped(plan) && (fold.is_none() || kind != Kind::Hll),
            _ => plan.is_roll_up,
        };
        ensure!(
            is_possible,
            "an official server folds sketches and makes states only in a roll-up; for column {}, add --key or {WAY_OUT}",
            column.name
        );
    }
    Ok(())
}

fn is_grouped(plan: &Plan) -> bool {
    plan.stores(Storage::Exact) || plan.collections().next().is_some()
}

fn of_files(plan: &Plan, sources: &[Source], access: &Access<'_>) -> Result<Vec<Selection>> {
    let (mut groups, mut occurrences) = (indexmap::IndexMap::<_, Vec<_>>::new(), HashMap::new());
    for source in crate::read::in_turn(sources) {
        let (Some(Location::Object(object)), Some((schema, rows))) =
            (source.location(), source.as_parquet()?)
        else {
            bail!("--on-server reads only Parquet on S3, Iceberg and Delta; for {}, {WAY_OUT}", source.name);
        };
        let used = schema
            .fields()
            .iter()
            .filter(|it| plan.columns.iter().any(|column| same_name(&column.source_name, it.name())));
        // Strings are read as bytes, so this is a UUID or JSON.
        if let Some(uuid) = used.into_iter().find(|it| *it.data_type() == DataType::Utf8) {
            bail!("{}: the server reads column {} in another way; {WAY_OUT}", source.name, uuid.name());
        }
        let tag =
            object.meta.e_tag.as_ref().with_context(|| format!("{} has no ETag; {WAY_OUT}", source.name))?;
        let digest =
            xxh3_128(serde_json::to_string(&(tag, object.meta.size, &source.partitions))?.as_bytes());
        let occurrence = *occurrences.entry(digest).and_modify(|count| *count += 1).or_insert(1);
        let name = format!("{digest:032x}-{occurrence}");
        let segment = Segment { name, origin: source.origin.clone(), number: 0, rows: 0..rows as usize };
        groups.entry((&object.bucket.name, schema)).or_default().push((source, object, segment));
    }
    let mut selections = Vec::new();
    for ((_, schema), files) in groups {
        let mut files = files.into_iter().filter(|(.., segment)| !segment.rows.is_empty()).peekable();
        while let Some(bucket) = files.peek().map(|(_, object, _)| object.bucket.clone()) {
            let (mut sources, mut keys, mut segments, mut bytes) = (Vec::new(), Vec::new(), Vec::new(), 0);
            while let Some((source, object, segment)) =
                files.next_if(|_| keys.len() < SELECTION_FILES && bytes < SELECTION_BYTES)
            {
                sources.push(source);
                keys.push(object.meta.location.as_ref());
                segments.push(segment);
                bytes += object.meta.size;
            }
            let is_used = |name: &str| plan.columns.iter().any(|column| same_name(&column.source_name, name));
            let fields =
                schema.fields().iter().enumerate().filter(|(index, it)| is_used(it.name()) || *index == 0);
            let structure = fields
                .map(|(_, it)| format!("{} {}", identifier(it.name()), type_name(it.data_type(), true)));
            let from =
                function::of_parquet(&bucket, &keys, &structure.collect::<Vec<_>>().join(", "), access);
            let paths = keys.iter().map(|key| literal(&format!("{}/{key}", bucket.name))).collect();
            selections.push(Selection::new(plan, &schema, &sources, from, paths, segments)?);
        }
    }
    Ok(selections)
}

impl Selection {
    fn of_lake(plan: &Plan, lake: &Lake, columns: &Source, access: &Access<'_>) -> Result<Self> {
        let (schema, _) = columns.as_parquet()?.context("the server gave no columns")?;
        let name = format!("{:032x}-1", xxh3_128(format!("{} {}", lake.origin, lake.version).as_bytes()));
        let segments = vec![Segment { name, origin: lake.origin.clone(), number: 0, rows: 0..0 }];
        Self::new(plan, &schema, &[columns], function::of_lake(lake, access)?, Vec::new(), segments)
    }

    fn new(
        plan: &Plan,
        schema: &SchemaRef,
        sources: &[&Source],
        from: String,
        paths: Vec<String>,
        segments: Vec<Segment>,
    ) -> Result<Self> {
        let (mut expressions, mut faults) = (Vec::new(), Vec::new());
        for column in &plan.columns {
            let field = schema.fields().iter().find(|field| same_name(field.name(), &column.source_name));
            let place = format!("column {}", column.source_name);
            let expression =
                columns::expression(column, field.map(AsRef::as_ref), sources).context(place.clone())?;
            faults.push((literal(&format!("{place}: ")), expression.fault.clone()));
            expressions.push(expression);
        }
        let (places, faults): (Vec<_>, Vec<_>) = faults.into_iter().unzip();
        let fault = format!(
            "arrayFirst(it -> it != '', arrayMap((place, it) -> if(it = '', '', place || it), [{}], [{}]))",
            places.join(", "),
            faults.join(", ")
        );
        Ok(Self { segments, from, paths, expressions, precisions: Vec::new(), fault })
    }

    /// `_segment` and `list`, for each row of these segments. This is the part that a cluster's servers share.
    fn select(&self, list: &str, segments: &[usize]) -> String {
        if self.paths.is_empty() {
            return format!("SELECT materialize(toUInt32(0)) AS _segment, {list} FROM {}", self.from);
        }
        let chosen: Vec<&str> = segments.iter().map(|&segment| self.paths[segment].as_str()).collect();
        format!(
            "SELECT toUInt32(transform(CAST(_path, 'String'), [{}], range({}), 0)) AS _segment, {list} FROM {} \
             WHERE _path IN [{}]",
            self.paths.join(", "),
            self.paths.len(),
            self.from,
            chosen.join(", ")
        )
    }

    /// `_segment` and the plan's columns under their names. With `is_checked`, a bad row is an error.
    pub fn rows(&self, plan: &Plan, segments: &[usize], is_checked: bool) -> String {
        let columns = || plan.columns.iter().zip(&self.expressions).enumerate();
        // Not a condition: a server may use one to pass over files, and 25.8 then passes over all of a Delta table.
        let guard = format!(
            " || left('', throwIf({} != '', 'the source has changed, and now has a bad row'))",
            self.fault
        );
        let guarded =
            plan.columns.iter().position(|column| column.storage().is_some()).filter(|_| is_checked);
        // An alias would hide the source's column of that name.
        let inner = columns().map(|(index, (column, Expression { value, .. }))| {
            let value = format!("{value}{}", if guarded == Some(index) { &guard } else { "" });
            format!("{} AS _presto_{index}", columns::stored(column, &value))
        });
        let outer =
            columns().map(|(index, (column, _))| format!("_presto_{index} AS {}", identifier(&column.name)));
        let inner = self.select(&inner.collect::<Vec<_>>().join(", "), segments);
        format!("SELECT _segment, {} FROM ({inner})", outer.collect::<Vec<_>>().join(", "))
    }

    /// What an INSERT of the plan's columns takes. `rest` is the FROM and WHERE clauses, over `rows`.
    pub fn to_insert(&self, plan: &Plan, rest: &str) -> String {
        let (mut list, mut keys) = (Vec::new(), Vec::new());
        for (column, &precision) in plan.columns.iter().zip(&self.precisions) {
            let (name, precision) = (identifier(&column.name), precision.or(column.fold()));
            let aggregate = columns::aggregate(column, precision).filter(|_| is_grouped(plan));
            keys.extend(aggregate.is_none().then(|| name.clone()));
            list.push(aggregate.unwrap_or(name));
        }
        let grouping =
            if is_grouped(plan) { format!(" GROUP BY {}", keys.join(", ")) } else { String::new() };
        format!("SELECT {} {rest}{grouping}", list.join(", "))
    }
}
