//! The conversions of `convert`, as SQL. Only those are offered whose exactness the server can test.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use arrow::array::{Array, ArrayRef, LargeBinaryArray};
use arrow::datatypes::{DataType, Field};
use arrow::util::display::array_value_to_string;
use presto_sketches_official::state::Layout;

use super::WAY_OUT;
use crate::clickhouse::types::{Abilities, ColumnType, Shape, type_name};
use crate::clickhouse::{identifier, literal};
use crate::convert::{Nan, TO_ROUND, values};
use crate::names::same_name;
use crate::nested::pair_of;
use crate::plan::{Column, Kind, Role, Storage, prefix};
use crate::read::Source;

/// A column of the table, over the columns of the source.
pub struct Expression {
    /// A value of the column's type, or Presto's bytes.
    pub value: String,
    /// Empty, or what is wrong with a row.
    pub fault: String,
}

/// Whether the server reads it as the importer does.
fn is_plain(data_type: &DataType) -> bool {
    match data_type {
        DataType::List(inner) | DataType::Map(inner, _) => is_plain(inner.data_type()),
        DataType::Struct(fields) => fields.iter().all(|field| is_plain(field.data_type())),
        DataType::Boolean
        | DataType::Binary
        | DataType::Utf8
        | DataType::Date32
        | DataType::Timestamp(..) => true,
        other => other.is_numeric(),
    }
}

fn has_fields_of(to: &ColumnType, from: &DataType) -> bool {
    match (&to.shape, from, pair_of(from)) {
        (Shape::Array(element), DataType::List(its), _) => has_fields_of(element, its.data_type()),
        (Shape::Map(pair), _, Some(its)) => {
            pair.iter().zip(its).all(|(own, its)| has_fields_of(own, its.data_type()))
        }
        (Shape::Tuple(own), DataType::Struct(fields), _) => {
            let is_optional = |(name, it): &(String, ColumnType)| {
                it.nullable || it.is_nested() || fields.find(name).is_some()
            };
            own.iter().all(is_optional)
                && fields.iter().all(|its| {
                    own.iter().any(|it| it.0 == *its.name() && has_fields_of(&it.1, its.data_type()))
                })
        }
        _ => !to.is_nested() && !from.is_nested(),
    }
}

/// `field` is the source's, if its files have one.
pub fn expression(column: &Column, field: Option<&Field>, sources: &[&Source]) -> Result<Expression> {
    let (to, sound) = (&column.column_type, "''".to_owned());
    let (name, type_literal) = (identifier(field.map_or("", |it| it.name())), literal(&to.name));
    if let Role::Sketch { kind, .. } = column.role {
        let is_bytes = |it: &Field| matches!(it.data_type(), DataType::Binary | DataType::Utf8);
        ensure!(field.is_none_or(is_bytes), "it does not hold bytes");
        let value = field.map_or("materialize('')".to_owned(), |_| format!("ifNull({name}, '')"));
        return Ok(Expression { fault: format!("{}Check({value})", prefix(kind)), value });
    }
    let Some(from) = field.map(Field::data_type) else {
        return Ok(Expression {
            value: format!("CAST({}, {type_literal})", of_folders(column, sources)?),
            fault: sound,
        });
    };
    let unlike =
        || format!("the server cannot show that its {} fits {}; {WAY_OUT}", type_name(from, false), to.name);
    ensure!(is_plain(from), unlike());
    let is_text = matches!(from, DataType::Binary | DataType::Utf8);
    let present =
        if to.nullable || from.is_nested() { name.clone() } else { format!("assumeNotNull({name})") };
    let value = format!("CAST({present}, {type_literal})");
    let differs = match (&to.shape, from) {
        (Shape::Scalar(DataType::Binary) | Shape::Other, _) if is_text => "0".to_owned(),
        (Shape::Scalar(to), _) if to.is_floating() && from.is_floating() => {
            let may_round = u8::from(column.spelling.may_round);
            let is_rounded = format!("{value} != {name} AND toString({value}) != toString({name})");
            format!(
                "isFinite({value}) != isFinite({name}) OR NOT {may_round} AND isFinite({name}) AND {is_rounded}"
            )
        }
        (Shape::Scalar(DataType::Boolean), DataType::Boolean)
        | (Shape::Scalar(DataType::Date32), DataType::Date32)
        | (Shape::Scalar(DataType::Timestamp(..)), DataType::Timestamp(..)) => format!("{value} != {name}"),
        (Shape::Scalar(to), _) if to.is_numeric() && from.is_numeric() => format!("{value} != {name}"),
        (Shape::Array(_) | Shape::Map(_) | Shape::Tuple(_), _) if from.is_nested() => {
            // The server matches the fields of tuples by their very names, and fills in those that an older file lacks.
            ensure!(has_fields_of(to, from), unlike());
            let as_given = to.merged(from, &|own, its| match (&own.shape, its) {
                (Shape::Scalar(DataType::Timestamp(a, _)), DataType::Timestamp(b, _))
                    if a >= b && own.digits == 3 * *a as u32 =>
                {
                    own.name.clone()
                }
                _ => type_name(its, own.nullable),
            });
            format!("toString({value}) != toString(CAST({name}, {}))", literal(&as_given))
        }
        _ => bail!(unlike()),
    };
    let misfit =
        literal(&format!(" does not fit {}{}", to.name, if to.is_floating() { TO_ROUND } else { "" }));
    let fault = format!(
        "if(ifNull({differs}, 0) OR isNull({name}) AND {}, ifNull(toString({name}), 'NULL') || {misfit}, '')",
        !to.nullable
    );
    let fault = match to.has_too_distant_time(&value) {
        Some(is_too_distant) => format!("if({is_too_distant}, {}, {fault})", literal(TOO_DISTANT)),
        None => fault,
    };
    let is_harmful = format!("ifNull(isNaN({value}), 0) AND NOT ({})", Abilities::SKIPS_NAN);
    Ok(match Nan::in_column(column) {
        None => Expression { value, fault },
        Some(Nan::Null) => {
            Expression { value: format!("CAST(if({is_harmful}, NULL, {value}), {type_literal})"), fault }
        }
        Some(Nan::Fault(cause)) => {
            Expression { value, fault: format!("if({is_harmful}, {}, {fault})", literal(&cause)) }
        }
    })
}

const TOO_DISTANT: &str =
    "a time does not fit this server, which holds the years 1900 to 2299, or from 26.7 on 0 to 9999";

/// Each source's value from its folder's name, or NULL. They are few, and are converted here.
fn of_folders(column: &Column, sources: &[&Source]) -> Result<String> {
    let to = &column.column_type;
    let text = |source: &&Source| {
        source.partitions.iter().find(|it| same_name(&it.0, &column.source_name))?.1.clone()
    };
    let texts: Vec<Option<String>> = sources.iter().map(text).collect();
    let (cells, mut faults): (ArrayRef, _) = (Arc::new(LargeBinaryArray::from_iter(&texts)), Vec::new());
    let values = values::convert(&cells, to, &column.spelling, false, &mut faults)?;
    faults.iter().try_for_each(|fault| bail!("{}: {}", sources[fault.row].name, fault.cause))?;
    if values.null_count() == values.len() {
        return Ok(format!("defaultValueOfTypeName({})", literal(&to.name)));
    }
    ensure!(!values.data_type().is_nested(), "a folder's name cannot fill {}; {WAY_OUT}", to.name);
    let spell = |(row, text): (usize, &Option<String>)| match (text, values.data_type()) {
        _ if values.is_null(row) => Ok("NULL".to_owned()),
        (Some(text), DataType::Binary | DataType::LargeBinary) => Ok(literal(text)),
        _ => array_value_to_string(&values, row).map(|text| literal(&text)),
    };
    let all = texts.iter().enumerate().map(spell).collect::<Result<Vec<_>, _>>()?.join(", ");
    Ok(match values.data_type() {
        DataType::Timestamp(..) => format!("toDateTime64([{all}][_segment + 1], 6, 'UTC')"),
        _ => format!("[{all}][_segment + 1]"),
    })
}

/// Presto's bytes, folded if the column asks for that.
pub fn folded(column: &Column, bytes: &str) -> String {
    match (&column.role, column.fold()) {
        (
            Role::Sketch {
                kind: Kind::Hll, storage: Storage::Bytes | Storage::Simple | Storage::State, ..
            },
            Some(fold),
        ) => {
            format!("arrayReduce('prestoHLLUnion({})', [{bytes}])", fold.max_standard_error())
        }
        _ => bytes.to_owned(),
    }
}

/// From `Expression::value` to what the column holds. An official server makes states only by grouping.
pub fn stored(column: &Column, value: &str) -> String {
    let Role::Sketch { storage, .. } = column.role else { return value.to_owned() };
    let (bytes, to) = (folded(column, value), literal(&column.column_type.name));
    match storage {
        Storage::Bytes if column.column_type.nullable => format!("CAST(nullIf({bytes}, ''), {to})"),
        Storage::Bytes | Storage::Simple => format!("CAST({bytes}, {to})"),
        // A state is a string in RowBinary. A union of one digest would compress it again.
        Storage::State => format!("CAST(formatRow('RowBinary', {bytes}), {to})"),
        Storage::Collected(_) | Storage::Exact => bytes,
    }
}

/// What a group of rows gives a column, after `stored`. `None` for a key.
pub fn aggregate(column: &Column, precision: Option<presto_sketches::Precision>) -> Option<String> {
    let name = identifier(&column.name);
    match column.storage() {
        Some(Storage::Collected(it)) => Some(format!("{}StateIf({name}, {name} != '')", it.function())),
        Some(Storage::Exact) => {
            let state_type = column.state_type()?;
            let precision = precision.or_else(|| state_type.layouts().last().map(Layout::precision))?;
            let state = format!("prestoHLLUnionStateWith({name}, {})", precision.max_standard_error());
            Some(match state_type.is_wrapped {
                true => state,
                false => format!("CAST(left(CAST({state}, 'String'), -1), '{state_type}')"),
            })
        }
        _ => column.measure().map(|it| format!("{}({name})", it.name())),
    }
}
