//! Files of one schema, or a lake, as a query that gives rows in the table's types.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use arrow::datatypes::SchemaRef;
use presto_sketch_loader::source::Share;
use presto_sketches::Parameters;

use super::columns::{self, Expression};
use crate::clickhouse::{Client, identifier, literal};
use crate::names::same_name;
use crate::plan::{Plan, Storage};
use crate::read::Source;

pub struct Selection {
    pub segments: Vec<Segment>,
    from: String,
    /// Each segment's `_path`. A lake has none.
    paths: Vec<String>,
    /// By column of the plan.
    pub expressions: Vec<Expression>,
    pub parameters: Vec<Option<Parameters>>,
    /// Empty, or the first thing that is wrong with a row.
    pub fault: String,
    pub may_lack_columns: bool,
}

/// A file, or a whole lake.
pub struct Segment {
    pub origin: String,
    /// As a file's footer counts them.
    pub rows: Option<u64>,
    /// Known once the server has validated it.
    pub days: BTreeMap<String, DayRows>,
}

#[derive(Clone, Default)]
pub struct DayRows {
    pub share: Share,
    pub bytes: u64,
}

/// An official server makes states only by grouping.
pub fn is_grouped(plan: &Plan) -> bool {
    plan.stores(Storage::Exact) || plan.collections().next().is_some()
}

impl Selection {
    pub fn new(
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
        Ok(Self {
            segments,
            from,
            paths,
            expressions,
            parameters: Vec::new(),
            fault,
            may_lack_columns: false,
        })
    }

    /// A client with the settings that reading it needs.
    pub fn client(&self, client: &Client) -> Client {
        super::function::reading(client, self.may_lack_columns)
    }

    /// `_segment` and `list`, for each row of these segments. This is the part that a cluster's servers share.
    pub fn select(&self, list: &str, segments: &[usize]) -> String {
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

    /// SQL for a source row's day.
    pub fn day(&self, plan: &Plan) -> String {
        let value = |name: &str| {
            plan.columns
                .iter()
                .zip(&self.expressions)
                .find(|it| it.0.name == name)
                .map(|it| it.1.value.clone())
        };
        plan.days.of_source_row(&|name| value(name).unwrap_or_default())
    }

    /// SQL for a source row's hash.
    pub fn hash(&self, plan: &Plan) -> String {
        let values =
            self.expressions.iter().map(|Expression { value, .. }| format!(", isNull({value}), {value}"));
        format!("cityHash64(tuple(materialize({}){}))", plan.digest(), values.collect::<String>())
    }

    /// `_segment`, `_presto_day`, `_presto_hash` and the plan's columns under their names.
    /// With `is_checked`, a bad row is an error.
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
        let list = format!(
            "{} AS _presto_day, {} AS _presto_hash, {}",
            self.day(plan),
            self.hash(plan),
            inner.collect::<Vec<_>>().join(", ")
        );
        let inner = self.select(&list, segments);
        format!(
            "SELECT _segment, _presto_day, _presto_hash, {} FROM ({inner})",
            outer.collect::<Vec<_>>().join(", ")
        )
    }

    /// What an INSERT takes. `load` is SQL for the hidden column, and `rest` the FROM and WHERE clauses, over `rows`.
    pub fn to_insert(&self, plan: &Plan, load: Option<String>, rest: &str) -> String {
        let (mut list, mut keys) = (Vec::new(), Vec::new());
        for (column, parameters) in plan.stored().zip(&self.parameters) {
            let (name, precision) =
                (identifier(&column.name), parameters.and_then(Parameters::precision).or(column.fold()));
            let aggregate = columns::aggregate(column, precision).filter(|_| is_grouped(plan));
            keys.extend(aggregate.is_none().then(|| name.clone()));
            list.push(aggregate.unwrap_or(name));
        }
        list.extend(load);
        let grouping =
            if is_grouped(plan) { format!(" GROUP BY {}", keys.join(", ")) } else { String::new() };
        format!("SELECT {} {rest}{grouping}", list.join(", "))
    }
}
