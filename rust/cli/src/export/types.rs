//! The type of Hive's that holds every value of a ClickHouse type.

use anyhow::{Result, bail, ensure};
use arrow::datatypes::{DataType, Field, TimeUnit};

use super::states::State;
use crate::clickhouse::official::DENSE_ONLY_TYPE;
use crate::clickhouse::types::{ColumnType, Shape, list_of, map_of};
use crate::clickhouse::{identifier, mentions};

/// As Arrow's. What Hive has no match for, such as an Enum or a UUID, becomes its text.
pub fn widened(of: &ColumnType) -> Result<DataType> {
    ensure!(of.name != DENSE_ONLY_TYPE, "it is {DENSE_ONLY_TYPE}; first run `presto-sketch migrate`");
    if let Some(state) = State::of(of) {
        return Ok(state.data_type());
    }
    Ok(match &of.shape {
        Shape::Scalar(DataType::UInt8) => DataType::Int16,
        Shape::Scalar(DataType::UInt16) => DataType::Int32,
        Shape::Scalar(DataType::UInt32) => DataType::Int64,
        Shape::Scalar(DataType::UInt64) => DataType::Decimal128(20, 0),
        Shape::Scalar(DataType::Timestamp(TimeUnit::Second, _)) => {
            DataType::Timestamp(TimeUnit::Millisecond, None)
        }
        Shape::Other if mentions(&of.name, "AggregateFunction") => {
            bail!("its {} is not a column of sketches; leave it out with --skip", of.name)
        }
        Shape::Scalar(
            DataType::Binary | DataType::Decimal256(..) | DataType::Timestamp(TimeUnit::Nanosecond, _),
        )
        | Shape::Other => DataType::Utf8,
        Shape::Scalar(same) => same.clone(),
        Shape::Array(element) => list_of(widened(element)?),
        Shape::Map(pair) => map_of(widened(&pair[0])?, widened(&pair[1])?),
        Shape::Tuple(fields) => {
            let field = |(name, of): &(String, _)| Ok(Field::new(name, widened(of)?, true));
            DataType::Struct(fields.iter().map(field).collect::<Result<_>>()?)
        }
    })
}

/// The two dialects of DDL.
#[derive(Clone, Copy, PartialEq)]
pub enum Engine {
    Presto,
    Athena,
}

impl Engine {
    pub fn identifier(self, name: &str) -> String {
        if self == Self::Presto { format!("\"{}\"", name.replace('"', "\"\"")) } else { identifier(name) }
    }

    pub fn type_name(self, of: &DataType) -> String {
        let either =
            |presto: &str, athena: &str| if self == Self::Presto { presto } else { athena }.to_owned();
        let nested = |name: String, inner: Vec<String>| {
            format!("{name}{}{}{}", either("(", "<"), inner.join(", "), either(")", ">"))
        };
        match of {
            DataType::Boolean => "boolean".into(),
            DataType::Int8 => "tinyint".into(),
            DataType::Int16 => "smallint".into(),
            DataType::Int32 => either("integer", "int"),
            DataType::Int64 => "bigint".into(),
            DataType::Float32 => either("real", "float"),
            DataType::Float64 => "double".into(),
            DataType::Decimal128(digits, scale) => format!("decimal({digits}, {scale})"),
            DataType::Date32 => "date".into(),
            DataType::Timestamp(..) => "timestamp".into(),
            DataType::Binary => either("varbinary", "binary"),
            DataType::List(element) => nested("array".into(), vec![self.type_name(element.data_type())]),
            DataType::Map(entries, _) => {
                let DataType::Struct(pair) = entries.data_type() else {
                    unreachable!("a map's entries are pairs")
                };
                nested("map".into(), pair.iter().map(|it| self.type_name(it.data_type())).collect())
            }
            DataType::Struct(fields) => {
                let field = |it: &Field| {
                    self.identifier(it.name()) + &either(" ", ":") + &self.type_name(it.data_type())
                };
                nested(either("row", "struct"), fields.iter().map(|it| field(it)).collect())
            }
            _ => either("varchar", "string"),
        }
    }
}
