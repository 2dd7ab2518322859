//! Converts an ordinary column. Each value in an array, map or tuple is converted as a column of its type would be.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use arrow::array::{
    Array, ArrayRef, AsArray, ListArray, MapArray, StructArray, make_array, new_empty_array, new_null_array,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::concat;
use arrow::datatypes::{DataType, Field};
use arrow::json::ReaderBuilder;
use serde_json::Value;

use super::scalars::{self, Fault};
use crate::clickhouse::types::{ColumnType, Shape, list_of, map_of};
use crate::names::same_name;
use crate::plan::Spelling;
use crate::read::{self, limits};

/// `is_hive` says that text is from Hive's TEXTFILE.
pub fn convert(
    cells: &ArrayRef,
    to: &ColumnType,
    spelling: &Spelling,
    is_hive: bool,
    faults: &mut Vec<Fault>,
) -> Result<ArrayRef> {
    if !to.is_nested() {
        return scalars::convert(cells, to, spelling, faults);
    }
    let cells = structured(cells, to, is_hive, faults)?;
    let mut part = |name: &str, values: &ArrayRef, to, offsets: Option<&OffsetBuffer<i32>>| {
        let mut inner = Vec::new();
        let values = convert(values, to, spelling, false, &mut inner)?;
        for Fault { row, cause } in inner {
            let row = offsets.map_or(Some(row), |offsets| row_of(row, offsets));
            faults.extend(row.filter(|&row| cells.is_valid(row)).map(|row| Fault { row, cause }));
        }
        anyhow::Ok((Arc::new(Field::new(name, values.data_type().clone(), true)), values))
    };
    let nulls = cells.nulls().cloned();
    Ok(match (&to.shape, cells.data_type()) {
        (Shape::Array(element), DataType::List(_)) => {
            let list = cells.as_list();
            let (field, values) = part("item", list.values(), element, Some(list.offsets()))?;
            Arc::new(ListArray::try_new(field, list.offsets().clone(), values, nulls)?)
        }
        (Shape::Map(pair), DataType::Map(..)) => {
            let map = cells.as_map();
            let (_, keys) = part("key", map.keys(), &pair[0], Some(map.offsets()))?;
            // Arrow has no NULL key. The row of a key that does not fit is never sent.
            let keys = make_array(keys.to_data().into_builder().nulls(None).build()?);
            let keys = (Arc::new(Field::new("key", keys.data_type().clone(), false)), keys);
            let entries =
                StructArray::from(vec![keys, part("value", map.values(), &pair[1], Some(map.offsets()))?]);
            let field = Field::new("entries", entries.data_type().clone(), false);
            Arc::new(MapArray::try_new(field.into(), map.offsets().clone(), entries, nulls, false)?)
        }
        (Shape::Tuple(elements), DataType::Struct(given)) => {
            ensure!(
                given.iter().all(|field| elements.iter().any(|(name, _)| same_name(field.name(), name))),
                "it holds {}, whose fields are not those of {}",
                cells.data_type(),
                to.name
            );
            let parts = elements.iter().map(|(name, element)| {
                // An older file may lack a later field.
                let index = given.iter().position(|field| same_name(field.name(), name));
                let values = index.map(|index| cells.as_struct().column(index).clone());
                part(name, &values.unwrap_or_else(|| new_null_array(&read::TEXT, cells.len())), element, None)
            });
            let (fields, values): (Vec<_>, _) = parts.collect::<Result<_>>()?;
            Arc::new(StructArray::try_new(fields.into(), values, nulls)?)
        }
        (_, given) => bail!("it holds {given}, not {}", to.name),
    })
}

/// Gives text the shape of a nested type.
pub fn structured(
    cells: &ArrayRef,
    to: &ColumnType,
    is_hive: bool,
    faults: &mut Vec<Fault>,
) -> Result<ArrayRef> {
    let is_text = read::holds_bytes(cells) || *cells.data_type() == DataType::Null;
    if is_text { from_text(cells, to, is_hive, faults) } else { Ok(cells.clone()) }
}

/// `None` for an element outside this slice of the rows.
fn row_of(element: usize, offsets: &OffsetBuffer<i32>) -> Option<usize> {
    let next = offsets.partition_point(|&start| start as usize <= element);
    next.checked_sub(1).filter(|_| next < offsets.len())
}

/// Reads the structure from JSON or from Hive's text, and leaves each value in it as text.
fn from_text(cells: &ArrayRef, to: &ColumnType, is_hive: bool, faults: &mut Vec<Fault>) -> Result<ArrayRef> {
    let outline = outline(to);
    let parse = |json: &str| {
        let builder = ReaderBuilder::new_with_field(Field::new("", outline.clone(), true));
        let builder = builder.with_batch_size(2).with_strict_mode(true).with_coerce_primitive(true);
        let rows = builder.build(json.as_bytes()).ok()?.next()?.ok()?;
        (rows.num_rows() == 1).then(|| rows.column(0).clone())
    };
    let mut parsed = vec![new_empty_array(&outline)];
    for (row, (json, whole)) in scalars::trimmed(cells)?.iter().zip(&read::as_bytes(cells)?).enumerate() {
        let items = whole
            .unwrap_or_default()
            .iter()
            .filter(|byte| matches!(byte, b',' | b'[' | b'{' | 2..=8))
            .count();
        // Each takes several times an item's size while it is parsed.
        limits::check_row(items as u64 * 4 * limits::ITEM_BYTES)?;
        let hive =
            whole.map(String::from_utf8_lossy).filter(|text| is_hive || text.contains(['\x02', '\x03']));
        let cell = json.and_then(parse).or_else(|| parse(&from_hive(&hive?, to, 2)?.to_string()));
        faults.extend((json.is_some() && cell.is_none()).then(|| Fault::misfit(row, json, to)));
        parsed.push(cell.unwrap_or_else(|| new_null_array(&outline, 1)));
    }
    Ok(concat(&parsed.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
}

/// Hive separates the items of each level with the next byte, from 2. A map takes two levels.
fn from_hive(text: &str, of: &ColumnType, level: u8) -> Option<Value> {
    let items = || text.split(char::from(level)).filter(|_| !text.is_empty());
    let within = |text, of| from_hive(text, of, level + 1);
    Some(match &of.shape {
        _ if text == "\\N" => Value::Null,
        Shape::Array(element) => items().map(|item| within(item, element)).collect::<Option<_>>()?,
        Shape::Map(pair) => {
            let entry = |entry: &str| {
                let (key, value) = entry.split_once(char::from(level + 1))?;
                Some((key.to_owned(), from_hive(value, &pair[1], level + 2)?))
            };
            Value::Object(items().map(entry).collect::<Option<_>>()?)
        }
        Shape::Tuple(fields) if items().count() <= fields.len() => {
            let field =
                |(text, (name, of)): (_, &(String, _))| Some((name.clone(), from_hive(text, of, level + 1)?));
            Value::Object(items().zip(fields).map(field).collect::<Option<_>>()?)
        }
        // It has more levels than the type.
        Shape::Scalar(_) | Shape::Other if !text.contains(|c| ('\x02'..='\x08').contains(&c)) => text.into(),
        _ => return None,
    })
}

fn outline(of: &ColumnType) -> DataType {
    match &of.shape {
        Shape::Array(element) => list_of(outline(element)),
        Shape::Map(pair) => map_of(DataType::Utf8, outline(&pair[1])),
        Shape::Tuple(elements) => {
            DataType::Struct(elements.iter().map(|(name, it)| Field::new(name, outline(it), true)).collect())
        }
        Shape::Scalar(_) | Shape::Other => DataType::Utf8,
    }
}
