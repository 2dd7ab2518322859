//! The single values within arrays, maps and structs. A column of single values is its own only leaf.

use std::sync::Arc;

use anyhow::{Context, Result};
use arrow::array::{Array, ArrayRef, AsArray, ListArray, MapArray, StructArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, FieldRef};

use crate::names::name_key;

pub struct Leaf {
    /// The `name_key` of each struct field on the way to it, with a dot before each.
    pub path: String,
    pub is_key: bool,
    pub data_type: DataType,
}

/// In the order in which `map` and `map_type` visit them.
pub fn leaves(of: &DataType) -> Vec<Leaf> {
    fn add(of: &DataType, path: &str, is_key: bool, all: &mut Vec<Leaf>) {
        match (of, pair_of(of)) {
            (_, Some([key, value])) => {
                add(key.data_type(), path, true, all);
                add(value.data_type(), path, is_key, all);
            }
            (DataType::List(element), _) => add(element.data_type(), path, is_key, all),
            (DataType::Struct(fields), _) => fields
                .iter()
                .for_each(|it| add(it.data_type(), &format!("{path}.{}", name_key(it.name())), is_key, all)),
            _ => all.push(Leaf { path: path.to_owned(), is_key, data_type: of.clone() }),
        }
    }
    let mut all = Vec::new();
    add(of, "", false, &mut all);
    all
}

/// The key and the value of a map.
pub fn pair_of(map: &DataType) -> Option<[&FieldRef; 2]> {
    let DataType::Map(entries, _) = map else { return None };
    if let DataType::Struct(pair) = entries.data_type() { Some([pair.first()?, pair.get(1)?]) } else { None }
}

/// The paths of the leaves that hold a column's sketches: those of bytes, or if it has none those of text.
pub fn sketch_paths(of: &DataType) -> Vec<String> {
    let with = |wanted: &DataType| -> Vec<String> {
        leaves(of).into_iter().filter(|it| !it.is_key && it.data_type == *wanted).map(|it| it.path).collect()
    };
    Some(with(&DataType::Binary)).filter(|it| !it.is_empty()).unwrap_or_else(|| with(&DataType::Utf8))
}

/// Whether the cell is, or holds, a NULL array, map or struct.
pub fn has_null_container(cells: &dyn Array, row: usize) -> bool {
    let any_of = |values: &dyn Array, offsets: &OffsetBuffer<i32>| {
        let mut items = offsets[row] as usize..offsets[row + 1] as usize;
        values.data_type().is_nested() && items.any(|item| has_null_container(values, item))
    };
    match cells.data_type() {
        nested if nested.is_nested() && cells.is_null(row) => true,
        DataType::List(_) => any_of(cells.as_list::<i32>().values(), cells.as_list::<i32>().offsets()),
        DataType::Map(..) => any_of(cells.as_map().entries(), cells.as_map().offsets()),
        DataType::Struct(_) => cells.as_struct().columns().iter().any(|field| has_null_container(field, row)),
        _ => false,
    }
}

pub fn map_type(of: &DataType, change: &mut dyn FnMut(&DataType) -> DataType) -> DataType {
    let mut within = |field: &FieldRef| {
        Arc::new(field.as_ref().clone().with_data_type(map_type(field.data_type(), change)))
    };
    match of {
        DataType::List(element) => DataType::List(within(element)),
        DataType::Map(entries, is_sorted) => DataType::Map(within(entries), *is_sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(within).collect()),
        leaf => change(leaf),
    }
}

/// Each value's row. `None` for one that lies outside this slice, or within a NULL.
pub type Rows = [Option<usize>];

/// Replaces the values of each leaf with as many others.
pub fn map(
    cells: &ArrayRef,
    mut change: impl FnMut(&Leaf, &ArrayRef, &Rows) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    let (mut leaves, rows) =
        (leaves(cells.data_type()).into_iter(), Vec::from_iter((0..cells.len()).map(Some)));
    walk(cells, &rows, &mut |values, rows| change(&leaves.next().context("no leaf")?, values, rows))
}

fn walk(
    cells: &ArrayRef,
    rows: &Rows,
    change: &mut dyn FnMut(&ArrayRef, &Rows) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    let row_of = |index: usize| rows[index].filter(|_| cells.is_valid(index));
    let spread = |offsets: &OffsetBuffer<i32>, count: usize| {
        let mut inner = vec![None; count];
        for (index, ends) in offsets.windows(2).enumerate() {
            inner[ends[0] as usize..ends[1] as usize].fill(row_of(index));
        }
        inner
    };
    let mut within = |field: &FieldRef, old: &ArrayRef, rows: &Rows| {
        let new = walk(old, rows, change)?;
        let is_nullable = field.is_nullable() || new.null_count() > old.null_count();
        let field = field.as_ref().clone().with_data_type(new.data_type().clone()).with_nullable(is_nullable);
        anyhow::Ok((Arc::new(field), new))
    };
    let nulls = cells.nulls().cloned();
    Ok(match cells.data_type() {
        DataType::List(element) => {
            let list = cells.as_list::<i32>();
            let (field, values) =
                within(element, list.values(), &spread(list.offsets(), list.values().len()))?;
            Arc::new(ListArray::try_new(field, list.offsets().clone(), values, nulls)?)
        }
        DataType::Map(field, is_sorted) => {
            let map = cells.as_map();
            let entries: ArrayRef = Arc::new(map.entries().clone());
            let (field, entries) = within(field, &entries, &spread(map.offsets(), entries.len()))?;
            Arc::new(MapArray::try_new(
                field,
                map.offsets().clone(),
                entries.as_struct().clone(),
                nulls,
                *is_sorted,
            )?)
        }
        DataType::Struct(fields) => {
            let rows: Vec<_> = (0..cells.len()).map(row_of).collect();
            let parts =
                fields.iter().zip(cells.as_struct().columns()).map(|(it, values)| within(it, values, &rows));
            let (fields, values): (Vec<_>, _) = parts.collect::<Result<_>>()?;
            Arc::new(StructArray::try_new_with_length(fields.into(), values, nulls, cells.len())?)
        }
        _ => change(cells, rows)?,
    })
}
