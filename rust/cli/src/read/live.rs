//! The rows of a live query.

use anyhow::{Context, Result, ensure};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, TimeUnit};
use indexmap::IndexMap;
use serde_json::value::{RawValue, to_raw_value};

use super::text::TextRows;
use super::{Hints, Position, Reader, json_lines, limits};
use crate::clickhouse::types::{list_of, map_of, split_type};
use crate::find::presto_sql::split_field;
use crate::find::spool::{Column, Spool};
use crate::nested::pair_of;

pub fn read<'a>(spool: &'a Spool, hints: Hints<'a>) -> Reader<'a> {
    let field = |column: &Column| {
        let with_sketches = hints.is_sketch(&column.name).then(|| whole_type(&column.type_name));
        Field::new(&column.name, with_sketches.unwrap_or_else(|| arrow_type(&column.type_name)), true)
    };
    let schema = SchemaRef::new(Schema::new(spool.columns.iter().map(field).collect::<Vec<_>>()));
    let declared = Some((schema.clone(), spool.rows));
    let (mut next_row, mut json) = (spool.reader(), Vec::new());
    let chunks = TextRows::default().chunks(move |rows| {
        let Some(number) = next_row(&mut json)? else { return Ok(false) };
        rows.start(Position { row: number, line: None });
        add(&json, &schema, hints, rows).with_context(|| format!("row {number}"))?;
        Ok(true)
    });
    Reader { declared, chunks }
}

fn add(json: &[u8], schema: &Schema, hints: Hints<'_>, rows: &mut TextRows) -> Result<()> {
    limits::check_row(json.len() as u64)?;
    let values: Vec<&RawValue> = serde_json::from_slice(json)?;
    ensure!(values.len() == schema.fields().len(), "the row does not match the query's columns");
    for (field, value) in schema.fields().iter().zip(values) {
        let is_sketch = hints.is_sketch(field.name());
        let column = rows.column(field.name())?;
        let named = is_sketch.then(|| with_names(value, field.data_type())).transpose()?;
        let value = named.as_deref().unwrap_or(value);
        json_lines::set(rows, column, value, *field.data_type() == DataType::Binary && !is_sketch)?;
    }
    Ok(())
}

/// The engines send a row as an array, and Presto sends the JSON of any nested value within a string.
fn with_names(value: &RawValue, of: &DataType) -> Result<Box<RawValue>> {
    let json = value.get();
    let items = || serde_json::from_str::<Vec<&RawValue>>(json);
    Ok(match (of, pair_of(of), json.as_bytes()[0]) {
        (.., b'"') if of.is_nested() => {
            with_names(serde_json::from_str(&serde_json::from_str::<String>(json)?)?, of)?
        }
        (DataType::List(element), _, b'[') => to_raw_value(
            &items()?.iter().map(|it| with_names(it, element.data_type())).collect::<Result<Vec<_>>>()?,
        )?,
        (DataType::Struct(fields), _, b'[') => {
            let members = fields
                .iter()
                .zip(items()?)
                .map(|(it, value)| Ok((it.name(), with_names(value, it.data_type())?)));
            to_raw_value(&members.collect::<Result<IndexMap<_, _>>>()?)?
        }
        (_, Some([_, of]), b'{') => {
            let entries = serde_json::from_str::<IndexMap<String, &RawValue>>(json)?.into_iter();
            let entries = entries.map(|(key, value)| Ok((key, with_names(value, of.data_type())?)));
            to_raw_value(&entries.collect::<Result<IndexMap<_, _>>>()?)?
        }
        _ => value.to_owned(),
    })
}

/// For a column with sketches in it, which keeps its shape to any depth.
fn whole_type(presto_type: &str) -> DataType {
    let (name, arguments) = split_type(presto_type);
    let field = |(index, text): (usize, &&str)| {
        let (name, of) = split_field(text).unwrap_or((format!("field{index}"), text));
        Field::new(name, whole_type(of), true)
    };
    match (name.to_ascii_lowercase().as_str(), arguments.as_slice()) {
        ("array", [element]) => list_of(whole_type(element)),
        ("map", [key, value]) => map_of(arrow_type(key), whole_type(value)),
        ("row", fields) => DataType::Struct(fields.iter().enumerate().map(field).collect()),
        ("hyperloglog" | "p4hyperloglog" | "khyperloglog" | "setdigest" | "tdigest" | "qdigest", _) => {
            DataType::Binary
        }
        _ => arrow_type(presto_type),
    }
}

/// A type that ClickHouse has no match for is kept as its text.
fn arrow_type(presto_type: &str) -> DataType {
    let (name, arguments) = split_type(presto_type);
    let scalar = |text| Some(arrow_type(text)).filter(|it| it.is_numeric() || text.starts_with("varchar"));
    let nested = match (name.to_ascii_lowercase().as_str(), arguments.as_slice()) {
        ("boolean", _) => return DataType::Boolean,
        ("tinyint", _) => return DataType::Int8,
        ("smallint", _) => return DataType::Int16,
        ("integer", _) => return DataType::Int32,
        ("bigint", _) => return DataType::Int64,
        ("real", _) => return DataType::Float32,
        ("double", _) => return DataType::Float64,
        ("date", _) => return DataType::Date32,
        ("varbinary", _) => return DataType::Binary,
        ("timestamp", [] | ["0" | "1" | "2" | "3" | "4" | "5" | "6"]) if !presto_type.ends_with("zone") => {
            return DataType::Timestamp(TimeUnit::Microsecond, None);
        }
        ("decimal", [digits, scale]) => digits
            .parse()
            .ok()
            .zip(scale.parse().ok())
            .map(|(digits, scale)| DataType::Decimal128(digits, scale)),
        ("array", [element]) => scalar(element).map(list_of),
        ("map", [key, value]) => scalar(key).zip(scalar(value)).map(|(key, value)| map_of(key, value)),
        _ => None,
    };
    nested.unwrap_or(DataType::Utf8)
}
