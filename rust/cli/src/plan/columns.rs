//! The type and the role of each column: those of a new one, or whether the table's will do.

use anyhow::{Result, bail, ensure};
use arrow::datatypes::DataType;
use presto_sketches::Precision;
use presto_sketches_official::collection::Collection;
use presto_sketches_official::state::StateType;

use super::choices::{Choices, Measure, is_among};
use super::storage::{prefix, state_type};
use super::{Change, Column, Kind, Role, Spelling, Storage, guessed};
use crate::clickhouse::official::DENSE_ONLY_TYPE;
use crate::clickhouse::table::TableColumn;
use crate::clickhouse::types::{ColumnType, Shape, are_same, split_type, type_name, unwrapped};
use crate::clickhouse::{bare_if_plain, identifier};
use crate::config::{Mapping, flag};
use crate::names::same_name;
use crate::nested::sketch_paths;
use crate::read::SourceColumn;
use crate::read::numbers::Style;
use crate::warnings::Warnings;

/// The comment by which the translator tells a String of bytes from one of text. It is stored data.
const VARBINARY: &str = "varbinary";

pub struct Planner<'a> {
    pub choices: &'a Choices,
    pub is_patched: bool,
    /// Whether the table makes one row of a key's many.
    pub merges_rows: bool,
    /// Whether it has rows from before any new column.
    pub exists: bool,
    /// Whether the source has any.
    pub has_rows: bool,
    pub warnings: &'a Warnings,
}

impl Planner<'_> {
    pub fn new_column(&self, source: &SourceColumn) -> Result<Column> {
        let (choices, name) = (self.choices, &source.name);
        let (type_name, comment) = match (choices.mapping.kind_of(name), choices.type_of(name)) {
            (Some(kind), said) => (self.sketch_type(source, kind, said)?, String::new()),
            (None, Some(said)) => (self.measured(source, said)?, String::new()),
            (None, None) => self.type_of_values(source)?,
        };
        // A sketch column is spelled as the user spelled it.
        let spelled = choices.mapping.sketches().find(|it| same_name(it, name)).unwrap_or(name);
        let mut column = self.column(source, spelled, &type_name)?;
        (column.change, column.comment) = (Some(Change::Add), column.sketch_comment().unwrap_or(comment));
        Ok(column)
    }

    pub fn old_column(&self, source: &SourceColumn, own: &TableColumn) -> Result<Column> {
        let own_type = ColumnType::parse(&own.type_name);
        let with_fields = |of: &DataType| own_type.merged(of, &|leaf, _| leaf.name.clone());
        let grown = source.declared().map(with_fields);
        let grown = grown.filter(|it| ColumnType::parse(it).leaves().len() > own_type.leaves().len());
        let mut column = self.column(source, &own.name, grown.as_ref().unwrap_or(&own.type_name))?;
        column.change = grown.map(|_| Change::Modify);
        match self.choices.type_of(&source.name) {
            Some(said) => {
                let said = self.measured(source, said)?;
                ensure!(
                    are_same(unwrapped(&said), unwrapped(&own.type_name)),
                    "--types makes column {} {said}, but the table has {}; leave it out of --types, or alter the table \
                     with MODIFY COLUMN {} {said}",
                    source.name,
                    own.type_name,
                    identifier(&own.name)
                );
            }
            None => guessed::check(source, own, self.is_key(source))?,
        }
        Ok(column)
    }

    /// One that is read only to tell a row's day.
    pub fn day_column(&self, source: &SourceColumn, name: &str) -> Result<Column> {
        // A folder's text names the same day whichever other folders a run reads.
        let data_type = if source.is_partition { DataType::Binary } else { source.data_type() };
        Ok(Column { is_stored: false, ..self.column(source, name, &type_name(&data_type, true))? })
    }

    fn is_key(&self, source: &SourceColumn) -> bool {
        source.is_partition || is_among(&self.choices.mapping.key, &source.name)
    }

    /// With the column's comment.
    fn type_of_values(&self, source: &SourceColumn) -> Result<(String, String)> {
        let (name, measure, style) =
            (&source.name, self.choices.measure_of(&source.name), source.numbers().style());
        source.check()?;
        let surprise = source.check_type()?;
        let mut data_type = source.declared().cloned().unwrap_or_else(|| source.guessed(self.is_key(source)));
        if let Some(measure) = measure.map(Measure::name).filter(|_| data_type == DataType::Binary) {
            // No table is made from headers alone.
            if !self.has_rows && !self.exists && source.is_blank() {
                data_type = DataType::Int64;
            } else if source.is_blank() || source.has_numbers() || surprise.is_some() {
                let cause = surprise.unwrap_or("its values do not show a type of numbers".to_owned());
                bail!(
                    "column {name}, {cause}, so --{measure} needs its type, as in --types '{} Float64'",
                    bare_if_plain(name)
                );
            }
        }
        let is_guessed = source.declared().is_none() && data_type.is_numeric();
        let warning = match surprise {
            Some(cause) => Some(format!("{cause}, so the column is a String; --types gives it another type")),
            None => (is_guessed && style == Style::Mixed).then(|| {
                "only some of its numbers end in zeros, so later imports will need its type in --types"
                    .to_owned()
            }),
        };
        warning.iter().for_each(|warning| self.warnings.add(format!("column {name}, {warning}")));
        // Zero would be the least or the greatest of a key whose rows have no value.
        let nullable = source.nullable || self.exists || measure.is_some_and(|it| it != Measure::Sum);
        let comment = if is_guessed {
            guessed::comment(style)
        } else if source.is_bytes() && !self.choices.is_lake {
            VARBINARY.to_owned()
        } else {
            String::new()
        };
        Ok((self.measured(source, &type_name(&data_type, nullable))?, comment))
    }

    /// The type of a measure's column, from that of its values. A sum must be as wide as the result of `sum`.
    fn measured(&self, source: &SourceColumn, of_values: &str) -> Result<String> {
        let Some(measure) = self.choices.measure_of(&source.name) else { return Ok(of_values.to_owned()) };
        let values = ColumnType::parse(of_values);
        let widest = |data_type| type_name(&data_type, values.nullable);
        let inner = match (&values.shape, measure) {
            _ if of_values.starts_with("SimpleAggregateFunction(") => return Ok(of_values.to_owned()),
            (Shape::Scalar(_), Measure::Min | Measure::Max) => of_values.to_owned(),
            (Shape::Scalar(DataType::UInt64), _) => widest(DataType::UInt64),
            (&Shape::Scalar(DataType::Decimal128(_, scale)), _) => widest(DataType::Decimal128(38, scale)),
            (Shape::Scalar(integer), _) if integer.is_integer() => widest(DataType::Int64),
            (Shape::Scalar(float), _) if float.is_floating() => widest(DataType::Float64),
            _ => bail!(
                "--{} names {}, which holds {}, not numbers",
                measure.name(),
                source.name,
                unwrapped(of_values)
            ),
        };
        Ok(format!("SimpleAggregateFunction({}, {inner})", measure.name()))
    }

    fn sketch_type(&self, source: &SourceColumn, kind: Kind, said: Option<&str>) -> Result<String> {
        Ok(match (said, source.declared().filter(|it| it.is_nested())) {
            (Some(said), _) => said.to_owned(),
            (_, Some(nested)) => source.check_type().map(|_| type_name(nested, true))?,
            _ if self.merges_rows => state_type(kind, self.is_patched),
            _ => "Nullable(String)".to_owned(),
        })
    }

    fn column(&self, source: &SourceColumn, name: &str, type_name: &str) -> Result<Column> {
        let column_type = ColumnType::parse(type_name);
        let (role, fields) = match self.choices.mapping.kind_of(&source.name) {
            None => (self.value_role(source, name, &column_type)?, Vec::new()),
            Some(kind) => (
                sketch_role(&self.choices.mapping, kind, name, &column_type, self.is_patched)?,
                self.sketch_fields(source, kind, &column_type)?,
            ),
        };
        ensure!(
            !column_type.hides_misfits(),
            "column {name} is {type_name}, where ClickHouse stores NULL for a value that does not fit; \
             import into a String or a type that is not Nullable"
        );
        let is_numeric = matches!(&column_type.shape, Shape::Scalar(it) if it.is_numeric());
        let spelling = Spelling {
            date_format: if column_type.seconds.is_some() {
                source.date_format()?.map(String::from)
            } else {
                None
            },
            decimal_mark: if is_numeric { source.decimal_mark()? } else { None },
            time_zone: self.choices.time_zone,
            server_zone: self.choices.server_zone.clone(),
            may_round: self.choices.type_of(&source.name).is_some(),
        };
        Ok(Column {
            source_name: source.name.clone(),
            spelling,
            fields,
            ..Column::new(name, column_type, role)
        })
    }

    fn value_role(&self, source: &SourceColumn, name: &str, column_type: &ColumnType) -> Result<Role> {
        let type_name = &column_type.name;
        ensure!(
            !type_name.starts_with("AggregateFunction(")
                && !type_name.starts_with("SimpleAggregateFunction(presto"),
            "column {name} is {type_name}; if it holds sketches, name it with one of {}",
            Vec::from_iter(Kind::ALL.iter().map(|&kind| format!("--{}", flag(kind)))).join(", ")
        );
        source.check().map(|()| Role::Value(self.choices.measure_of(&source.name)))
    }

    /// Where the sketches are within an array, a map or a tuple.
    fn sketch_fields(
        &self,
        source: &SourceColumn,
        kind: Kind,
        of: &ColumnType,
    ) -> Result<Vec<(String, Kind)>> {
        let (name, declared) = (&source.name, source.declared().filter(|it| it.is_nested()));
        let mut fields = self.choices.fields_of(name);
        if !of.is_nested() && declared.is_none() && fields.is_empty() {
            return Ok(fields);
        }
        ensure!(
            !self.merges_rows,
            "a roll-up cannot unite the sketches within column {name}; import it with no --key, or give each sketch a \
             row of its own with --query and UNNEST"
        );
        ensure!(
            of.is_nested(),
            "column {name} holds sketches in an array, a map or a struct, which {} cannot take",
            of.name
        );
        let strings: Vec<String> =
            of.leaves().into_iter().filter(|it| it.1.is_string()).filter_map(|it| it.0).collect();
        if fields.is_empty() {
            // JSON has an object for a struct as for a map, and then only the table's type names the fields.
            let paths = declared.map(sketch_paths).filter(|it| it.iter().any(|path| !path.is_empty()));
            fields = paths.unwrap_or(strings.clone()).into_iter().map(|path| (path, kind)).collect();
        }
        let lacking = fields.iter().map(|it| it.0.as_str()).find(|path| !strings.iter().any(|it| it == path));
        match lacking.or(fields.is_empty().then_some("")) {
            Some(path) => {
                bail!("column {name} is {}, which has no String for the sketches of {name}{path}", of.name)
            }
            None => Ok(fields),
        }
    }
}

pub fn sketch_role(
    mapping: &Mapping,
    kind: Kind,
    name: &str,
    column_type: &ColumnType,
    is_patched: bool,
) -> Result<Role> {
    let type_name = &column_type.name;
    let (head, arguments) = split_type(type_name);
    let (function, parameters) =
        split_type(arguments.first().filter(|_| head.ends_with("AggregateFunction")).unwrap_or(&""));
    let collected = Collection::of(kind).filter(|it| it.type_name() == *type_name).map(Storage::Collected);
    let (storage, fold) = match collected {
        _ if type_name == DENSE_ONLY_TYPE => {
            bail!("column {name} is {type_name}; first run `presto-sketch migrate`")
        }
        _ if (column_type.is_string() || column_type.is_nested()) && !function.starts_with("presto") => {
            (Storage::Bytes, None)
        }
        _ if kind == Kind::Hll && StateType::parse(type_name).is_some() => (Storage::Exact, None),
        Some(collected) => (collected, None),
        _ if function.trim_end_matches("Union") == prefix(kind) => {
            let error = parameters.first().filter(|_| kind == Kind::Hll).and_then(|error| error.parse().ok());
            let storage = if column_type.is_string() { Storage::Simple } else { Storage::State };
            (storage, error.map(Precision::from_max_standard_error).transpose()?)
        }
        _ => bail!("column {name} is {type_name}, but must be String or {}", state_type(kind, is_patched)),
    };
    Ok(Role::Sketch { kind, storage, fold: fold.or(mapping.fold), has_own_fold: fold.is_some() })
}
