//! Which columns make a day, and SQL that names a row's day.

use anyhow::{Context, Result, ensure};
use arrow::datatypes::DataType;
use presto_sketch_loader::day::{self, DayColumn};
use presto_sketch_loader::facts::Days;

use super::columns::Planner;
use super::{Column, Plan};
use crate::clickhouse::table::Table;
use crate::clickhouse::types::Shape;
use crate::clickhouse::{identifier, literal};
use crate::config::Import;
use crate::names::{name_key, same_name};
use crate::read::{SourceColumn, Survey};

/// With none, the whole table is one day.
#[derive(Clone, Default)]
pub struct DayColumns(pub Vec<DayColumn>);

impl DayColumns {
    /// The table's columns among them.
    pub fn in_table(&self) -> impl Iterator<Item = &String> {
        day::in_table(&self.0).map(|it| &it.column)
    }

    /// SQL for the day of a source row. `value` gives SQL for a column of the plan.
    pub fn of_source_row(&self, value: &dyn Fn(&str) -> String) -> String {
        match self.0.iter().all(|it| it.is_in_table) {
            true => self.sql(true, value),
            false => format!("concat({}, '//', {})", self.sql(true, value), self.sql(false, value)),
        }
    }

    /// SQL for the table day of a row.
    pub fn of_table_row(&self) -> String {
        self.sql(true, &identifier)
    }

    /// SQL that is true for the table's rows of these table days.
    pub fn condition<'a>(&self, days: impl Iterator<Item = &'a str>) -> String {
        let is_value = |(DayColumn { column, is_time, .. }, value): (&DayColumn, Option<String>)| {
            let name = identifier(column);
            match value.as_deref().map(literal) {
                None => format!("isNull({name})"),
                Some(value) if *is_time => format!("toString({name}, 'UTC') = {value}"),
                Some(value) => format!("{name} = {value}"),
            }
        };
        let is_day = |name: &str| {
            day::in_table(&self.0).zip(day::values(name)).map(is_value).collect::<Vec<_>>().join(" AND ")
        };
        match self.in_table().count() {
            0 => "1".to_owned(),
            _ => format!("({})", days.map(is_day).collect::<Vec<_>>().join(" OR ")),
        }
    }

    fn sql(&self, is_in_table: bool, value: &dyn Fn(&str) -> String) -> String {
        let folder = |it: &DayColumn| {
            let text = format!("toString({}{})", value(&it.column), if it.is_time { ", 'UTC'" } else { "" });
            format!("{}, ifNull(encodeURLComponent({text}), '{}')", literal(&it.prefix()), day::NULL)
        };
        let folders: Vec<String> =
            self.0.iter().filter(|it| it.is_in_table == is_in_table).map(folder).collect();
        if folders.is_empty() { "''".to_owned() } else { format!("concat({})", folders.join(", '/', ")) }
    }
}

/// The columns of `--replace-by`, of an earlier stated day, of the Hive folders if the table keeps any, or of an earlier
/// guess. Failing those it guesses the only date column. `table` is as it will be.
pub fn choose<'a>(
    plan: &mut Plan,
    import: &Import,
    survey: &'a Survey,
    table: Option<&Table>,
    earlier: Option<&Days>,
) -> Result<Vec<&'a SourceColumn>> {
    let stored = |source: &SourceColumn| plan.stored().find(|column| column.source_name == source.name);
    let folders: Vec<&SourceColumn> = survey.columns().filter(|column| column.is_partition).collect();
    let keeps_a_folder = folders.iter().any(|folder| stored(folder).is_some_and(|it| is_kept(it, table)));
    let is_date = |source: &&SourceColumn| {
        let is_skipped = import.mapping.skip.iter().any(|name| same_name(name, &source.name));
        let holds_dates = source.data_type() == DataType::Date32 || stored(source).is_some_and(holds_dates);
        holds_dates && !is_skipped && !source.is_partition
    };
    let dates: Vec<&SourceColumn> = survey.columns().filter(is_date).collect();
    plan.folders_state_nothing = !folders.is_empty() && !keeps_a_folder;
    plan.is_day_stated =
        import.policy.replace_by.is_some() || keeps_a_folder || earlier.is_some_and(|days| days.is_stated);

    if let Some(names) = &import.policy.replace_by {
        let find = |name| {
            survey.find(name).with_context(|| format!("--replace-by names {name}, which the source lacks"))
        };
        return names.iter().map(|name| find(name)).collect();
    }
    if let Some(earlier) = earlier.filter(|days| days.is_stated || !keeps_a_folder) {
        let names = day::names(&earlier.columns);
        return names.iter().map(|name| survey.find(name)).collect::<Option<_>>().with_context(|| {
            format!(
                "earlier imports told days apart by '{}', which this source lacks; say which columns make a day with \
                 --replace-by",
                names.join(",")
            )
        });
    }
    Ok(if keeps_a_folder || dates.len() != 1 { folders } else { [dates, folders].concat() })
}

/// Whether the table's rows keep a column's value through their merges.
fn is_kept(column: &Column, table: Option<&Table>) -> bool {
    column.is_stored
        && table.map(Table::storage).is_none_or(|it| !it.merges_rows() || it.is_key(&column.name))
}

/// Makes these the plan's day columns, and has it read those that the table does not store.
pub fn add_to(
    plan: &mut Plan,
    planner: &Planner<'_>,
    mut sources: Vec<&SourceColumn>,
    table: Option<&Table>,
) -> Result<()> {
    sources.sort_by_key(|source| name_key(&source.name));
    sources.dedup_by_key(|source| name_key(&source.name));
    for (index, source) in sources.into_iter().enumerate() {
        if !plan.columns.iter().any(|column| column.source_name == source.name) {
            plan.columns.push(planner.day_column(source, &format!("_presto_day_{index}"))?);
        }
        let column = plan.columns.iter().find(|it| it.source_name == source.name).context("no day column")?;
        ensure!(column.is_dimension(), "column {} is no key, so it cannot make a day", source.name);
        plan.days.0.push(DayColumn {
            name: name_key(&source.name),
            column: column.name.clone(),
            is_time: matches!(column.column_type.shape, Shape::Scalar(DataType::Timestamp(..))),
            is_in_table: is_kept(column, table),
        });
    }
    Ok(())
}

/// For a new table whose rows come day by day. With a partition for each day, years of days are slow to query.
pub fn partition_key(plan: &Plan) -> Option<String> {
    let date =
        plan.stored().find(|it| holds_dates(it) && plan.days.in_table().any(|name| *name == it.name))?;
    Some(format!("toYYYYMM({})", identifier(&date.name)))
}

fn holds_dates(column: &Column) -> bool {
    matches!(column.column_type.shape, Shape::Scalar(DataType::Date32))
}
