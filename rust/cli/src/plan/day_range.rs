//! The days that `--days` chooses, as SQL.

use anyhow::{Context, Result};
use arrow::datatypes::DataType::{Date32, Timestamp};
use presto_sketch_loader::day::{self, DayColumn};
use presto_sketch_loader::range::{Condition, DayRange, Values, starts_with_year};

use super::Plan;
use crate::clickhouse::types::{ColumnType, Shape, unwrapped};
use crate::clickhouse::{identifier, literal};
use crate::config::Usage;

pub struct Choice {
    /// SQL over the table's columns.
    pub condition: String,
    /// The column that it names, if it names only one.
    pub column: Option<String>,
}

impl Choice {
    pub fn of_plan(range: Option<&DayRange>, plan: &Plan) -> Result<Self> {
        let type_of =
            |name: &str| plan.stored().find(|it| it.name == name).map(|it| it.column_type.name.as_str());
        Self::new(range, &plan.days.0, type_of)
    }

    /// `type_of` gives the type of a column of the table.
    pub fn new<'a>(
        range: Option<&DayRange>,
        columns: &[DayColumn],
        type_of: impl Fn(&str) -> Option<&'a str>,
    ) -> Result<Self> {
        let Some(DayRange::Items(items)) = range else {
            return Ok(Self { condition: "1".to_owned(), column: None });
        };
        let mut named = Vec::new();
        let mut sql = |condition: &Condition| {
            let position = condition.position(columns).map_err(|error| Usage(error.0))?;
            let name = &day::in_table(columns).nth(position).context("no day column")?.column;
            named.push(name.clone());
            anyhow::Ok(is_among(
                name,
                &ColumnType::parse(type_of(name).context("no day column")?),
                &condition.values,
            ))
        };
        let mut alternatives = Vec::new();
        for item in items {
            alternatives.push(item.iter().map(&mut sql).collect::<Result<Vec<_>>>()?.join(" AND "));
        }
        named.dedup();
        let column = if let [only] = &named[..] { Some(only.clone()) } else { None };
        Ok(Self { condition: format!("({})", alternatives.join(" OR ")), column })
    }
}

/// It takes the same days as an import does.
fn is_among(column: &str, column_type: &ColumnType, values: &Values) -> String {
    let name = identifier(column);
    let data_type = if let Shape::Scalar(data_type) = &column_type.shape { Some(data_type) } else { None };
    let text =
        format!("toString({name}{})", if matches!(data_type, Some(Timestamp(..))) { ", 'UTC'" } else { "" });
    let compare = |sign: &str, end: &String| {
        let value = literal(end);
        let is_date = data_type == Some(&Date32) && end.len() == "2024-03-01".len();
        if is_date || data_type.is_some_and(|it| it.is_numeric()) {
            // In this form the server can pass over parts.
            format!("{name} {sign} accurateCast({value}, {})", literal(unwrapped(&column_type.name)))
        } else if let (Ok(number), true) = (end.parse::<i64>(), column_type.is_string()) {
            let by_text = format!("left({text}, {}) {sign} {value}", end.len());
            let otherwise = if starts_with_year(end) { by_text.as_str() } else { "0" };
            format!("ifNull(toInt128OrNull({text}) {sign} {number}, {otherwise})")
        } else if starts_with_year(end) {
            format!("left({text}, {}) {sign} {value}", end.len())
        } else {
            format!("{text} {sign} {value}")
        }
    };
    match values {
        Values::Null => format!("isNull({name})"),
        Values::One(only) => compare("=", only),
        Values::Between(first, last) => {
            let ends =
                first.iter().map(|end| compare(">=", end)).chain(last.iter().map(|end| compare("<=", end)));
            ends.collect::<Vec<_>>().join(" AND ")
        }
    }
}
