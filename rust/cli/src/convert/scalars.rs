//! Converts a column of single values to the table's type.
//!
//! ClickHouse would wrap, clamp or null a value that does not fit. Here it becomes a fault in its row instead.

use std::sync::Arc;

use anyhow::{Result, bail};
use arrow::array::{
    Array, ArrayRef, AsArray, Int64Array, StringArray, TimestampMicrosecondArray, TimestampNanosecondArray,
    make_array,
};
use arrow::compute::{cast, nullif};
use arrow::datatypes::{DataType, Float64Type, Int64Type, TimeUnit};
use arrow::util::display::array_value_to_string;
use chrono::Timelike;

use super::times;
use crate::cell;
use crate::clickhouse::types::{ColumnType, Shape};
use crate::plan::Spelling;
use crate::read::{self, numbers};

/// What is wrong with one cell.
pub struct Fault {
    pub row: usize,
    pub cause: String,
}

impl Fault {
    pub fn misfit(row: usize, value: Option<&str>, to: &ColumnType) -> Self {
        let start = |value: &str| format!("{:?}", value.chars().take(60).collect::<String>());
        let is_fraction = value.is_some_and(|it| it.parse::<f64>().is_ok() && it.contains('.'));
        let way_out = if is_fraction && to.is_floating() { TO_ROUND } else { "" };
        let value = value.map_or("NULL".to_owned(), start);
        Self { row, cause: format!("{value} does not fit {}{way_out}", to.name) }
    }
}

pub const TO_ROUND: &str = "; to round fractions, name the column's type in --types";

pub fn convert(
    cells: &ArrayRef,
    to: &ColumnType,
    spelling: &Spelling,
    faults: &mut Vec<Fault>,
) -> Result<ArrayRef> {
    let is_text = read::holds_bytes(cells);
    let (given, converted) = match &to.shape {
        Shape::Scalar(_) if cells.data_type().is_nested() => {
            bail!("it holds {}, not {}", cells.data_type(), to.name)
        }
        Shape::Scalar(DataType::Binary) if is_text => (cells.clone(), cast(cells, &DataType::Binary)?),
        Shape::Scalar(DataType::Binary) => {
            (cells.clone(), cast(&cast(cells, &DataType::Utf8)?, &DataType::Binary)?)
        }
        Shape::Scalar(target) if is_text => {
            let text = trimmed(cells)?;
            let parsed = parse(&text, target, spelling)?;
            (Arc::new(text) as ArrayRef, parsed)
        }
        Shape::Scalar(target) => (cells.clone(), cast_exactly(cells, target, spelling.may_round)?),
        // The server converts the rest. From Binary, it would take 16 characters for the bytes of an IPv6 or an Int128.
        _ if is_text => (cells.clone(), cast(cells, &DataType::LargeBinary)?),
        _ => (cells.clone(), cells.clone()),
    };

    let converted = times::as_instants(&converted, &given, to, spelling, faults)?;
    let seconds = to.seconds.as_ref().map(|_| seconds_of(&converted)).transpose()?;
    let (given_nulls, takes_null) = (given.logical_nulls(), to.nullable || converted.data_type().is_nested());
    for row in 0..cells.len() {
        let in_range =
            |(range, seconds): (&std::ops::Range<i64>, &Int64Array)| range.contains(&seconds.value(row));
        let fault = if given_nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            (!takes_null).then(|| Fault::misfit(row, None, to))
        } else if converted.is_null(row) || !to.seconds.as_ref().zip(seconds.as_ref()).is_none_or(in_range) {
            Some(Fault::misfit(row, Some(&array_value_to_string(&given, row)?), to))
        } else {
            None
        };
        faults.extend(fault);
    }
    Ok(converted)
}

/// Without the spaces around, and NULL where the text stands for that.
pub fn trimmed(cells: &dyn Array) -> Result<StringArray> {
    let cells = read::as_bytes(cells)?;
    let texts = cells.iter().map(|cell| cell.map(<[u8]>::trim_ascii).filter(|text| !cell::is_null(text)));
    Ok(texts.map(|text| text.map(String::from_utf8_lossy)).collect())
}

/// NULL where the text is not exactly a value of the type.
fn parse(text: &StringArray, target: &DataType, spelling: &Spelling) -> Result<ArrayRef> {
    if let Some(mark) = spelling.decimal_mark {
        let plain: StringArray = text.iter().map(|text| numbers::plain(text?, mark)).collect();
        return parse(&plain, target, &Spelling { decimal_mark: None, ..spelling.clone() });
    }
    let instants = || text.iter().map(|text| Some(times::moment(text?, spelling)?.time.and_utc()));
    match target {
        DataType::Timestamp(TimeUnit::Nanosecond, _) => {
            Ok(Arc::new(instants().map(|it| it?.timestamp_nanos_opt()).collect::<TimestampNanosecondArray>()))
        }
        DataType::Date32 | DataType::Timestamp(..) => {
            let micros = instants()
                .map(|it| it.filter(|it| it.nanosecond() % 1000 == 0).map(|it| it.timestamp_micros()));
            cast_exactly(
                &(Arc::new(micros.collect::<TimestampMicrosecondArray>()) as ArrayRef),
                target,
                false,
            )
        }
        DataType::Decimal128(_, scale) | DataType::Decimal256(_, scale) => {
            let decimals =
                |text: &str| text.split_once('.').map_or(0, |(_, rest)| rest.trim_end_matches('0').len());
            // The cast would round.
            let is_exact = |text: &&str| decimals(text) <= *scale as usize && !text.contains(['e', 'E']);
            let exact: StringArray = text.iter().map(|text| text.filter(is_exact)).collect();
            Ok(cast(&exact, target)?)
        }
        DataType::Float32 | DataType::Float64 => {
            let is_word = |text: &str| !text.contains(|c: char| c.is_ascii_digit());
            let (numbers, is_single) = (cast(text, target)?, *target == DataType::Float32);
            let doubles = cast(&numbers, &DataType::Float64)?;
            let is_rounded = |(text, value): (Option<&str>, Option<f64>)| {
                let whole = text?.trim_end_matches('0').strip_suffix('.').unwrap_or(text?).parse::<i128>();
                Some(match whole {
                    Ok(whole) => whole != value? as i128,
                    Err(_) => !spelling.may_round && !numbers::gives_back(text?, value?, is_single),
                })
            };
            let rounded = text.iter().zip(doubles.as_primitive::<Float64Type>()).map(is_rounded).collect();
            let numbers = nullif(&numbers, &rounded)?;
            without_overflows(&numbers, text.iter().map(|text| text.is_some_and(is_word)))
        }
        _ => Ok(cast(text, target)?),
    }
}

/// NULL where a number was too large for the float, and became infinite.
fn without_overflows(floats: &ArrayRef, was_infinite: impl Iterator<Item = bool>) -> Result<ArrayRef> {
    let overflowed = infinities(floats)?.into_iter().zip(was_infinite).map(|(is, was)| Some(is && !was));
    Ok(nullif(floats, &overflowed.collect())?)
}

fn infinities(numbers: &ArrayRef) -> Result<Vec<bool>> {
    let doubles = cast(numbers, &DataType::Float64)?;
    Ok(doubles.as_primitive::<Float64Type>().values().iter().map(|it| it.is_infinite()).collect())
}

/// NULL where casting back would not give the value again. With `may_round`, a float takes any fraction.
fn cast_exactly(cells: &ArrayRef, target: &DataType, may_round: bool) -> Result<ArrayRef> {
    let cells = match cells.data_type() {
        // The values are UTC already, whatever zone they are to be shown in.
        DataType::Timestamp(unit, Some(_)) => {
            make_array(cells.to_data().into_builder().data_type(DataType::Timestamp(*unit, None)).build()?)
        }
        // Arrow would count days or seconds, but 20240131 is a date's digits. And it would miss a decimal's nearest float.
        number
            if number.is_numeric() && target.is_temporal() || number.is_decimal() && target.is_floating() =>
        {
            let spelling = Spelling { may_round, ..Spelling::default() };
            return parse(cast(cells, &DataType::Utf8)?.as_string(), target, &spelling);
        }
        _ => cells.clone(),
    };
    let converted = cast(&cells, target)?;
    if cells.data_type() == target || *cells.data_type() == DataType::Null {
        return Ok(converted);
    }
    if target.is_floating() && !cells.data_type().is_integer() {
        let given = cast(&cells, &DataType::Float64)?;
        let is_rounded = |value: f64| {
            let single = value as f32;
            value.is_finite() && f64::from(single) != value && single.to_string() != value.to_string()
        };
        let is_checked = !may_round && *target == DataType::Float32;
        let rounded =
            given.as_primitive::<Float64Type>().iter().map(|it| Some(is_checked && is_rounded(it?)));
        return without_overflows(&nullif(&converted, &rounded.collect())?, infinities(&cells)?.into_iter());
    }
    let changed = arrow::compute::kernels::cmp::distinct(&cast(&converted, cells.data_type())?, &cells)?;
    Ok(nullif(&converted, &changed)?)
}

/// Rounded down, where a cast would round towards 1970.
fn seconds_of(instants: &ArrayRef) -> Result<Int64Array> {
    let unit = if let DataType::Timestamp(unit, _) = instants.data_type() { *unit } else { TimeUnit::Second };
    let ticks = cast(&cast(instants, &DataType::Timestamp(unit, None))?, &DataType::Int64)?;
    Ok(ticks.as_primitive::<Int64Type>().unary(|ticks| ticks.div_euclid(1000_i64.pow(unit as u32))))
}
