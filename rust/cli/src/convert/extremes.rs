//! NaN in a column of which a roll-up keeps the least or the greatest value.
//!
//! On 25.8, `min` and `max` of a NaN and then any numbers are NaN. They do skip NULL, but then a key with only NaN gets
//! NULL. So the user must ask for that, by naming the column's type.

use anyhow::Result;
use arrow::array::{ArrayRef, AsArray, BooleanArray};
use arrow::compute::{cast, nullif};
use arrow::datatypes::{DataType, Float64Type};

use super::Fault;
use crate::clickhouse::bare_if_plain;
use crate::clickhouse::types::unwrapped;
use crate::plan::{Column, Measure};

/// What becomes of a NaN on a server that does not skip it.
pub enum Nan {
    Null,
    Fault(String),
}

impl Nan {
    /// `None` where it does no harm.
    pub fn in_column(column: &Column) -> Option<Self> {
        let to = &column.column_type;
        let measure = column.measure().filter(|&it| it != Measure::Sum && to.is_floating())?;
        if to.nullable && column.spelling.may_round {
            return Some(Self::Null);
        }
        Some(Self::Fault(format!(
            "on this server a NaN may take the place of its key's {}; to skip NaN as NULL is skipped, add --types '{} \
             Nullable({})', or use ClickHouse 26.7 or later",
            measure.name(),
            bare_if_plain(&column.source_name),
            unwrapped(&to.name)
        )))
    }

    pub(super) fn apply(&self, floats: ArrayRef, faults: &mut Vec<Fault>) -> Result<ArrayRef> {
        let doubles = cast(&floats, &DataType::Float64)?;
        let is_nan = BooleanArray::from_unary(doubles.as_primitive::<Float64Type>(), f64::is_nan);
        let Self::Fault(cause) = self else { return Ok(nullif(&floats, &is_nan)?) };
        let rows = is_nan.iter().enumerate().filter(|(_, is_nan)| *is_nan == Some(true));
        faults.extend(rows.map(|(row, _)| Fault { row, cause: cause.clone() }));
        Ok(floats)
    }
}
