//! Converts an ordinary column to the table's type.
//!
//! ClickHouse would wrap, clamp or null a value that does not fit. Here it becomes a fault in its row instead.

use std::sync::Arc;

use anyhow::{Result, bail};
use arrow::array::{
    Array, ArrayRef, AsArray, StringArray, TimestampMicrosecondArray, make_array, new_null_array,
};
use arrow::compute::{cast, concat};
use arrow::datatypes::{DataType, Field, Int64Type, TimeUnit};
use arrow::util::display::array_value_to_string;

use crate::cell;
use crate::clickhouse::types::ColumnType;
use crate::source::{self, dates};

/// What is wrong with one cell.
pub struct Fault {
    pub row: usize,
    pub cause: String,
}

pub fn convert(
    cells: &ArrayRef,
    to: &ColumnType,
    date_format: Option<&str>,
    faults: &mut Vec<Fault>,
) -> Result<ArrayRef> {
    let is_text = source::holds_bytes(cells);
    let (given, converted) = match &to.arrow {
        None | Some(DataType::Binary) if is_text => (cells.clone(), cast(cells, &DataType::Binary)?),
        Some(DataType::Binary) if cells.data_type().is_nested() => {
            bail!("it holds {}, not strings", cells.data_type())
        }
        Some(DataType::Binary) => (cells.clone(), cast(&cast(cells, &DataType::Utf8)?, &DataType::Binary)?),
        Some(target) if is_text => {
            let text = trimmed(cells)?;
            let parsed = parse(&text, target, date_format)?;
            (Arc::new(text) as ArrayRef, parsed)
        }
        Some(target) => (cells.clone(), cast_exactly(cells, target)?),
        None => (cells.clone(), cells.clone()),
    };

    let seconds = to.seconds.as_ref().map(|_| seconds_of(&converted)).transpose()?;
    let (given_nulls, takes_null) = (given.logical_nulls(), to.nullable || converted.data_type().is_nested());
    for row in 0..cells.len() {
        let in_range = |(range, seconds): (&std::ops::Range<i64>, &ArrayRef)| {
            range.contains(&seconds.as_primitive::<Int64Type>().value(row))
        };
        let cause = if given_nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            (!takes_null).then(|| "NULL".to_owned())
        } else if converted.is_null(row) || !to.seconds.as_ref().zip(seconds.as_ref()).is_none_or(in_range) {
            Some(format!("{:?}", array_value_to_string(&given, row)?.chars().take(60).collect::<String>()))
        } else {
            None
        };
        faults.extend(cause.map(|value| Fault { row, cause: format!("{value} does not fit {}", to.name) }));
    }
    Ok(converted)
}

/// Without the spaces around, and NULL where the text stands for that.
fn trimmed(cells: &dyn Array) -> Result<StringArray> {
    let cells = source::as_bytes(cells)?;
    let texts = cells.iter().map(|cell| cell.map(<[u8]>::trim_ascii).filter(|text| !cell::is_null(text)));
    Ok(texts.map(|text| text.map(String::from_utf8_lossy)).collect())
}

/// NULL where the text is not exactly a value of the type.
fn parse(text: &StringArray, target: &DataType, date_format: Option<&str>) -> Result<ArrayRef> {
    match target {
        DataType::Date32 | DataType::Timestamp(..) => {
            let formats = || date_format.into_iter().chain([dates::ISO, "%Y%m%d"]);
            let instant = |text| formats().find_map(|format| dates::parse(text, format));
            let instants: TimestampMicrosecondArray =
                text.iter().map(|text| Some(instant(text?)?.0.and_utc().timestamp_micros())).collect();
            cast_exactly(&(Arc::new(instants) as ArrayRef), target)
        }
        DataType::Decimal128(_, scale) => {
            let decimals =
                |text: &str| text.split_once('.').map_or(0, |(_, rest)| rest.trim_end_matches('0').len());
            let exact: StringArray =
                text.iter().map(|text| text.filter(|it| decimals(it) <= *scale as usize)).collect();
            Ok(cast(&exact, target)?)
        }
        nested if nested.is_nested() => {
            let cells: Vec<ArrayRef> = text
                .iter()
                .map(|json| from_json(json, nested).unwrap_or_else(|| new_null_array(nested, 1)))
                .collect();
            Ok(concat(&cells.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
        }
        _ => Ok(cast(text, target)?),
    }
}

fn from_json(json: Option<&str>, target: &DataType) -> Option<ArrayRef> {
    let builder = arrow::json::ReaderBuilder::new_with_field(Field::new("", target.clone(), true));
    let rows =
        builder.with_batch_size(2).with_strict_mode(true).build(json?.as_bytes()).ok()?.next()?.ok()?;
    (rows.num_rows() == 1).then(|| rows.column(0).clone())
}

/// NULL where casting back would not give the value again. Only a float may round.
fn cast_exactly(cells: &ArrayRef, target: &DataType) -> Result<ArrayRef> {
    let cells = match cells.data_type() {
        // The values are UTC already, whatever zone they are to be shown in.
        DataType::Timestamp(unit, Some(_)) => {
            make_array(cells.to_data().into_builder().data_type(DataType::Timestamp(*unit, None)).build()?)
        }
        // ClickHouse matches these itself, and Arrow's names for their parts vary.
        nested if nested.is_nested() && target.is_nested() => return Ok(cells.clone()),
        // Arrow would count days or seconds, but 20240131 is a date's digits.
        number if number.is_numeric() && target.is_temporal() => {
            return parse(cast(cells, &DataType::Utf8)?.as_string(), target, None);
        }
        _ => cells.clone(),
    };
    let converted = cast(&cells, target)?;
    if cells.data_type() == target || target.is_floating() || *cells.data_type() == DataType::Null {
        return Ok(converted);
    }
    let changed = arrow::compute::kernels::cmp::distinct(&cast(&converted, cells.data_type())?, &cells)?;
    Ok(arrow::compute::nullif(&converted, &changed)?)
}

fn seconds_of(instants: &ArrayRef) -> Result<ArrayRef> {
    Ok(cast(&cast(instants, &DataType::Timestamp(TimeUnit::Second, None))?, &DataType::Int64)?)
}
