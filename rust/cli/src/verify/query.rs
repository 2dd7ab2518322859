//! What is compared of each column, and the SQL that turns either side's rows into records.

use std::collections::HashMap;

use anyhow::{Result, bail};
use arrow::datatypes::DataType;
use presto_sketches::Precision;
use presto_sketches_official::state::StateType;

use crate::clickhouse::identifier;
use crate::clickhouse::table::{Table, TableName};
use crate::clickhouse::types::{Shape, split_type};
use crate::plan::{Column, DayColumns, Kind, LoadColumn, Measure, Plan, Role, Storage};

/// How many columns name a row, and how many have their sums shown, where the table keeps every row.
const MAX_KEY_COLUMNS: usize = 8;
const MAX_SUMS: usize = 32;

/// What one record stands for.
#[derive(Clone, Copy, PartialEq)]
pub enum Grain {
    Day,
    Row,
}

/// How a side holds its sketches.
#[derive(Clone, Copy, PartialEq)]
pub enum Sketches {
    /// As the table's columns do.
    Stored,
    Bytes,
    /// They stayed with the sender, who gave their hashes. For a union, the row's number comes back in their place.
    Withheld,
}

pub struct Query {
    pub table: TableName,
    pub days: DayColumns,
    /// Whether the table merges rows or holds states, so that only each key's totals can be compared.
    pub unites: bool,
    pub key: Vec<String>,
    /// The columns whose every value must be equal.
    pub hashed: Vec<Hashed>,
    pub numbers: Vec<Number>,
    pub unions: Vec<United>,
    pub load: Option<LoadColumn>,
    /// SQL for the columns whose own text would not do in a key.
    key_values: HashMap<String, String>,
    is_final: bool,
}

pub struct Hashed {
    pub name: String,
    pub is_sketch: bool,
    is_scalar: bool,
}

pub struct Number {
    pub name: String,
    pub measure: Measure,
    pub data_type: DataType,
}

pub struct United {
    pub name: String,
    pub kind: Kind,
    pub fold: Option<Precision>,
    pub state_type: Option<StateType>,
    storage: Storage,
}

impl Query {
    pub fn new(plan: &Plan, name: &TableName, table: &Table) -> Result<Self> {
        let storage = table.storage();
        let adds_up = storage.engine.aggregates();
        let unites = adds_up || plan.is_roll_up || plan.columns.iter().any(Column::is_united);
        let mut query = Self {
            table: name.clone(),
            days: plan.days.clone(),
            unites,
            key: Vec::new(),
            hashed: Vec::new(),
            numbers: Vec::new(),
            unions: Vec::new(),
            load: table.columns.iter().find_map(LoadColumn::of),
            key_values: plan
                .stored()
                .filter_map(|it| Some((it.name.clone(), key_value(it, unites)?)))
                .collect(),
            is_final: storage.merges_rows() && !adds_up,
        };
        for column in plan.stored() {
            if query.unites {
                query.add_united(
                    column,
                    if adds_up { merged_by(column, storage)? } else { column.measure() },
                )?;
            } else {
                query.add_plain(column);
            }
        }
        if !query.unites {
            query.key.sort_by_key(|name| !storage.is_key(name));
            query.key.truncate(MAX_KEY_COLUMNS);
        }
        Ok(query)
    }

    fn add_plain(&mut self, column: &Column) {
        let (name, is_scalar) = (column.name.clone(), column.column_type.is_scalar());
        if column.storage().is_none() && !column.column_type.is_nested() {
            self.key.push(name.clone());
        }
        if let Shape::Scalar(data_type) = &column.column_type.shape
            && data_type.is_numeric()
            && self.numbers.len() < MAX_SUMS
        {
            self.numbers.push(Number {
                name: name.clone(),
                measure: Measure::Sum,
                data_type: data_type.clone(),
            });
        }
        self.hashed.push(Hashed { name, is_sketch: column.storage().is_some() && is_scalar, is_scalar });
    }

    fn add_united(&mut self, column: &Column, measure: Option<Measure>) -> Result<()> {
        let name = column.name.clone();
        match (&column.role, measure, &column.column_type.shape) {
            (&Role::Sketch { kind, storage, fold, .. }, ..) if !column.column_type.is_nested() => {
                self.unions.push(United { name, kind, fold, state_type: column.state_type(), storage });
            }
            (_, Some(measure), Shape::Scalar(it)) => {
                self.numbers.push(Number { name, measure, data_type: it.clone() })
            }
            (_, Some(_), _) => bail!(cannot_follow(column)),
            (_, None, _) => self.key.push(name),
        }
        Ok(())
    }

    pub fn of_table(&self, grain: Grain, condition: &str) -> String {
        let (others, loaded) = match self.load {
            None => ("0", "1"),
            Some(LoadColumn::Id) => ("_load = 0", "_load != 0"),
            Some(LoadColumn::Counts) => (
                "_load.2[indexOf(_load.1, 0)]",
                "arraySum((_id, _n) -> if(_id = 0, 0, _n), _load.1, _load.2)",
            ),
        };
        let from = format!("{}{}", self.table, if self.is_final { " FINAL" } else { "" });
        self.select(&from, (loaded, others), Sketches::Stored, grain, condition)
    }

    /// `from` has the table's columns.
    pub fn of_source(&self, from: &str, sketches: Sketches, grain: Grain, condition: &str) -> String {
        self.select(from, ("1", "0"), sketches, grain, condition)
    }

    /// Gives what `Record::read` takes.
    fn select(
        &self,
        from: &str,
        (loaded, others): (&str, &str),
        sketches: Sketches,
        grain: Grain,
        condition: &str,
    ) -> String {
        let total =
            |value: &str| if grain == Grain::Day { format!("sum({value})") } else { value.to_owned() };
        let list = |items: Vec<String>, of: &str| format!("CAST([{}], 'Array({of})')", items.join(", "));
        let key = match grain {
            Grain::Row if !self.key.is_empty() => {
                let value =
                    |name: &String| self.key_values.get(name).cloned().unwrap_or_else(|| identifier(name));
                format!("toString(tuple({}))", Vec::from_iter(self.key.iter().map(value)).join(", "))
            }
            _ => "''".to_owned(),
        };
        let hashes = list(self.hashed.iter().map(|it| it.hash(sketches)).collect(), "UInt64");
        // Values that have changed rows leave each column's sum as it was.
        let hashes = format!("arrayPushBack({hashes} AS _presto_hashes, cityHash64(_presto_hashes))");
        let hashes = if grain == Grain::Day { format!("sumForEach({hashes})") } else { hashes };
        let numbers = self.numbers.iter().map(|it| it.text(&total)).collect();
        let unions = self.unions.iter().map(|it| it.list(sketches));
        let fields = [
            format!("CAST({}, 'String') AS _presto_day", self.days.of_table_row()),
            key,
            format!("toUInt64({})", total(loaded)),
            format!("toUInt64({})", total(others)),
            hashes,
            list(numbers, "Nullable(String)"),
            list(unions.collect(), "Array(String)"),
        ];
        // Others' rows get records of their own.
        let grouping = match grain {
            Grain::Day => format!(" GROUP BY _presto_day, toBool({others})"),
            Grain::Row => String::new(),
        };
        format!("SELECT {} FROM {from} WHERE {condition}{grouping} FORMAT RowBinary", fields.join(", "))
    }
}

impl Hashed {
    fn hash(&self, sketches: Sketches) -> String {
        let name = identifier(&self.name);
        match self {
            Self { is_sketch: true, .. } if sketches == Sketches::Withheld => name,
            Self { is_sketch: true, .. } => format!("xxh3(CAST(ifNull({name}, ''), 'String'))"),
            Self { is_scalar: true, .. } => format!("sipHash64(tuple(isNull({name}), {name}))"),
            _ => format!("sipHash64(formatRow('RowBinary', {name}))"),
        }
    }
}

impl Number {
    fn text(&self, total: &dyn Fn(&str) -> String) -> String {
        let name = identifier(&self.name);
        match (&self.data_type, self.measure) {
            // The server's own sum would wrap.
            (integer, Measure::Sum) if integer.is_integer() => {
                format!("toString({})", total(&format!("toInt128({name})")))
            }
            (_, Measure::Sum) => format!("toString({})", total(&name)),
            (DataType::Timestamp(..), _) => format!("toString({name}, 'UTC')"),
            _ => format!("toString({name})"),
        }
    }
}

impl United {
    fn list(&self, sketches: Sketches) -> String {
        let name = identifier(&self.name);
        match if sketches == Sketches::Stored { self.storage } else { Storage::Bytes } {
            _ if sketches == Sketches::Withheld => "[toString(_presto_row)]".to_owned(),
            Storage::Bytes | Storage::Simple => format!("[ifNull({name}, '')]"),
            Storage::State => format!("[finalizeAggregation({name})]"),
            Storage::Exact => format!("[CAST({name}, 'String')]"),
            Storage::Collected(_) => format!("finalizeAggregation({name})"),
        }
    }
}

/// An instant's text would depend on a zone. And merges take 0 and -0 for one key, and likewise NaN of either sign.
fn key_value(column: &Column, unites: bool) -> Option<String> {
    let (name, of) = (identifier(&column.name), &column.column_type);
    if matches!(of.shape, Shape::Scalar(DataType::Timestamp(..))) {
        return Some(format!("toString({name}, 'UTC')"));
    }
    let has_floats = of.leaves().iter().any(|(_, leaf)| leaf.is_floating());
    (unites && has_floats).then(|| {
        of.change_leaves(&name, &|leaf, value| match leaf.is_floating() {
            true => format!("if({value} = 0 OR isNaN({value}), abs({value}), {value})"),
            false => value.to_owned(),
        })
    })
}

/// What the table's merges make of a column's values. `None` for a key.
fn merged_by(column: &Column, table: &Table) -> Result<Option<Measure>> {
    let function = match split_type(&column.column_type.name) {
        _ if column.storage().is_some() || table.is_key(&column.name) => return Ok(None),
        ("SimpleAggregateFunction", parts) => parts[0].trim_end_matches("WithOverflow"),
        _ => "sum",
    };
    match [Measure::Sum, Measure::Min, Measure::Max].into_iter().find(|it| it.name() == function) {
        None => bail!(cannot_follow(column)),
        measure => Ok(measure),
    }
}

fn cannot_follow(Column { name, column_type, .. }: &Column) -> String {
    let type_name = &column_type.name;
    format!(
        "the merges of column {name}, of type {type_name}, cannot be checked; leave it out with --skip {name}"
    )
}
