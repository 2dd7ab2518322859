//! Sources that ClickHouse reads. For `--on-server` this stands in for `convert` and `batch`: it makes the queries that
//! give checked rows in the table's types.

mod blocks;
mod check;
mod columns;
mod function;
pub mod lake;
mod selection;

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use arrow::datatypes::{DataType, FieldRef, TimeUnit};

use crate::clickhouse::types::{Shape, type_name};
use crate::clickhouse::{Client, identifier, literal};
use crate::config::Import;
use crate::convert::{Converter, Findings};
use crate::find::Location;
use crate::find::lake::Lake;
use crate::names::{is_utc, same_name};
use crate::plan::{Column, Kind, Plan, Role, Storage, TO_EMPTY, Target};
use crate::read::{INT96, Source};
use crate::warnings::Warnings;
pub use blocks::{read, scans};
use function::{Access, reading};
pub use selection::Selection;
use selection::{Segment, is_grouped};

const WAY_OUT: &str = "import without --on-server";
/// How much one statement reads, and so how much a failure costs.
const SELECTION_FILES: usize = 1000;
const SELECTION_BYTES: u64 = 16 << 30;

/// Has the server read and validate every row. `sources` has only the columns if there is a `lake`.
pub fn select(
    client: &Client,
    target: &Target,
    sources: &[&Source],
    lake: Option<&Lake>,
    config: &Import,
    warnings: &Warnings,
) -> Result<(Vec<Selection>, Findings)> {
    let may_lack_columns = function::may_lack_columns(client, lake)?;
    let (client, plan) = (reading(client, may_lack_columns), &target.plan);
    check_plan(&client, plan)?;
    let mut access = Access::new(&client, config.role_arn.as_deref(), warnings);
    access.cluster = config.table.cluster.as_deref();
    let mut selections = match lake {
        Some(lake) => vec![of_lake(plan, lake, sources[0], &access)?],
        None => of_files(plan, sources, &access)?,
    };
    let mut converter = Converter::new(plan, &target.stored_parameters, None, warnings);
    for selection in &mut selections {
        selection.may_lack_columns = may_lack_columns;
        let counts = check::check(&client, plan, selection, &mut converter)?;
        lake.into_iter()
            .try_for_each(|lake| lake::check_rows(lake, counts[0].values().map(|it| it.share.rows).sum()))?;
        selection.segments.iter_mut().zip(counts).for_each(|(segment, days)| segment.days = days);
    }
    let findings = converter.finish();
    selections.iter_mut().for_each(|selection| selection.parameters.clone_from(&findings.parameters));
    Ok((selections, findings))
}

/// The server gives every time as if in UTC, and does not tell which had a zone.
pub fn check_zones(plan: &Plan) -> Result<()> {
    for Column { source_name, column_type, spelling, .. } in plan.stored() {
        let leaves = column_type.leaves();
        let mut times = leaves
            .iter()
            .map(|it| it.1)
            .filter(|it| matches!(it.shape, Shape::Scalar(DataType::Timestamp(..))));
        let zone = match spelling.time_zone {
            Some(said) => times.next().map(|_| said.name()).filter(|zone| !is_utc(zone)),
            None => times.find_map(|it| it.local_zone(spelling.server_zone.as_deref())),
        };
        if let Some(zone) = zone {
            bail!(
                "column {source_name}: the server would read a time with no zone as UTC, not as {zone}. If that is right, \
                 give --time-zone UTC; otherwise import files without --on-server, or a lake with --query"
            );
        }
    }
    Ok(())
}

/// The server reads a NULL array, map or struct as an empty one, and does not tell that it has.
pub fn check_nulls(plan: &Plan) -> Result<()> {
    match plan.stored().find(|it| it.column_type.is_nested() && !plan.null_as_empty) {
        Some(column) => bail!(
            "column {}: the server does not show whether it has a NULL.\n{TO_EMPTY}. To have each row checked, import \
             files without --on-server, or a lake with --query.",
            column.source_name
        ),
        None => Ok(()),
    }
}

fn check_plan(client: &Client, plan: &Plan) -> Result<()> {
    ensure!(
        plan.columns.iter().all(|it| it.storage().is_none()) || client.has_function("prestoHLLCheck")?,
        "--on-server needs the helper, to validate the sketches; `presto-sketch install-functions` says how"
    );
    if let Some(column) = plan.columns.iter().find(|it| !it.fields.is_empty()) {
        bail!("the server does not validate the sketches within column {}; {WAY_OUT}", column.source_name);
    }
    for column in plan.columns.iter().filter(|_| !plan.functions.is_patched) {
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
    check_nulls(plan)
}

fn of_lake(plan: &Plan, lake: &Lake, columns: &Source, access: &Access<'_>) -> Result<Selection> {
    let (schema, _) = columns.as_parquet()?.context("the server gave no columns")?;
    let segments = vec![Segment { origin: lake.origin.clone(), rows: None, days: BTreeMap::new() }];
    Selection::new(plan, &schema, &[columns], function::of_lake(lake, access)?, Vec::new(), segments)
}

fn of_files(plan: &Plan, sources: &[&Source], access: &Access<'_>) -> Result<Vec<Selection>> {
    let mut groups = indexmap::IndexMap::<_, Vec<_>>::new();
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
        // Strings are read as bytes, so text is a UUID or JSON. Hive's times may be in a zone, or finer than a nested type.
        let is_misread = |it: &&FieldRef| match it.metadata().get(INT96) {
            Some(zone) => !zone.is_empty() || it.data_type().is_nested(),
            None => *it.data_type() == DataType::Utf8,
        };
        if let Some(field) = used.into_iter().find(is_misread) {
            bail!(
                "{}: the server reads column {} in another way or zone; {WAY_OUT}",
                source.name,
                field.name()
            );
        }
        ensure!(object.meta.e_tag.is_some(), "{} has no ETag; {WAY_OUT}", source.name);
        let segment = Segment { origin: source.origin.clone(), rows: Some(rows), days: BTreeMap::new() };
        groups.entry((&object.bucket.name, schema)).or_default().push((source, object, segment));
    }
    let mut selections = Vec::new();
    for ((_, schema), files) in groups {
        let mut files = files.into_iter().filter(|(.., segment)| segment.rows != Some(0)).peekable();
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
            let structure = fields.map(|(_, it)| {
                // So that a time which is finer than its column is seen.
                let fine = it
                    .metadata()
                    .contains_key(INT96)
                    .then_some(DataType::Timestamp(TimeUnit::Nanosecond, None));
                format!(
                    "{} {}",
                    identifier(it.name()),
                    type_name(fine.as_ref().unwrap_or(it.data_type()), true)
                )
            });
            let from =
                function::of_parquet(&bucket, &keys, &structure.collect::<Vec<_>>().join(", "), access);
            let paths = keys.iter().map(|key| literal(&format!("{}/{key}", bucket.name))).collect();
            selections.push(Selection::new(plan, &schema, &sources, from, paths, segments)?);
        }
    }
    Ok(selections)
}
