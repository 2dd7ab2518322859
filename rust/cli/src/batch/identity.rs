//! The hash of a source row.
//!
//! Ledgers keep these hashes for years, so how a value is spelled here must never change.

use std::io::Write;

use anyhow::{Result, bail};
use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::{self as types, DataType, TimeUnit};
use chrono::DateTime;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

pub struct RowHasher {
    seed: u64,
    text: Vec<u8>,
}

impl RowHasher {
    pub fn new(seed: u64) -> Self {
        Self { seed, text: Vec::new() }
    }

    /// Returns the row's hash, and the size of its values. A NULL counts as a column that the row does not have.
    pub fn add(&mut self, rows: &RecordBatch, row: usize) -> Result<(u64, usize)> {
        let (mut hash, mut size) = (self.seed, 0);
        for (field, cells) in rows.schema_ref().fields().iter().zip(rows.columns()) {
            if cells.is_null(row) {
                continue;
            }
            let value = match bytes(cells, row) {
                Some(bytes) => bytes,
                None => {
                    self.text.clear();
                    spell(cells, row, &mut self.text)?;
                    &self.text
                }
            };
            hash = xxh3_64_with_seed(
                &xxh3_64(value).to_le_bytes(),
                xxh3_64_with_seed(field.name().as_bytes(), hash),
            );
            size += value.len();
        }
        Ok((hash, size))
    }
}

fn bytes(cells: &dyn Array, row: usize) -> Option<&[u8]> {
    Some(match cells.data_type() {
        DataType::Binary => cells.as_binary::<i32>().value(row),
        DataType::LargeBinary => cells.as_binary::<i64>().value(row),
        DataType::FixedSizeBinary(_) => cells.as_fixed_size_binary().value(row),
        DataType::Utf8 => cells.as_string::<i32>().value(row).as_bytes(),
        _ => return None,
    })
}

fn spell(cells: &dyn Array, row: usize, out: &mut Vec<u8>) -> Result<()> {
    macro_rules! value {
        ($type:ident) => {
            cells.as_primitive::<types::$type>().value(row)
        };
    }
    if cells.is_null(row) {
        return Ok(());
    }
    match cells.data_type() {
        DataType::Null => {}
        DataType::Boolean => write!(out, "{}", cells.as_boolean().value(row))?,
        DataType::Int8 => write!(out, "{}", value!(Int8Type))?,
        DataType::Int16 => write!(out, "{}", value!(Int16Type))?,
        DataType::Int32 => write!(out, "{}", value!(Int32Type))?,
        DataType::Int64 => write!(out, "{}", value!(Int64Type))?,
        DataType::UInt8 => write!(out, "{}", value!(UInt8Type))?,
        DataType::UInt16 => write!(out, "{}", value!(UInt16Type))?,
        DataType::UInt32 => write!(out, "{}", value!(UInt32Type))?,
        DataType::UInt64 => write!(out, "{}", value!(UInt64Type))?,
        DataType::Float32 => out.extend(ryu::Buffer::new().format(value!(Float32Type)).bytes()),
        DataType::Float64 => out.extend(ryu::Buffer::new().format(value!(Float64Type)).bytes()),
        &DataType::Decimal128(_, scale @ 0..) => {
            let (value, scale) = (value!(Decimal128Type), scale as usize);
            let digits = format!("{:01$}", value.unsigned_abs(), scale + 1);
            let (whole, fraction) = digits.split_at(digits.len() - scale);
            write!(
                out,
                "{}{whole}{}{fraction}",
                if value < 0 { "-" } else { "" },
                if scale > 0 { "." } else { "" }
            )?;
        }
        DataType::Date32 => match DateTime::from_timestamp(i64::from(value!(Date32Type)) * 86_400, 0) {
            Some(midnight) => write!(out, "{:?}", midnight.date_naive())?,
            None => write!(out, "{}", value!(Date32Type))?,
        },
        DataType::Timestamp(unit, zone) => {
            let (ticks, per_second) = match unit {
                TimeUnit::Second => (value!(TimestampSecondType), 1),
                TimeUnit::Millisecond => (value!(TimestampMillisecondType), 1_000),
                TimeUnit::Microsecond => (value!(TimestampMicrosecondType), 1_000_000),
                TimeUnit::Nanosecond => (value!(TimestampNanosecondType), 1_000_000_000),
            };
            let nanoseconds = ticks.rem_euclid(per_second) * (1_000_000_000 / per_second);
            match DateTime::from_timestamp(ticks.div_euclid(per_second), nanoseconds as u32) {
                Some(instant) => {
                    write!(out, "{:?}{}", instant.naive_utc(), if zone.is_some() { "Z" } else { "" })?
                }
                None => write!(out, "{ticks}")?,
            }
        }
        DataType::Utf8 => spell_text(cells.as_string::<i32>().value(row).as_bytes(), out),
        DataType::List(_) => {
            let elements = cells.as_list::<i32>().value(row);
            if elements.len() == 1 && elements.logical_null_count() == 1 {
                // NULL is spelled as nothing, and this is no empty list.
                out.extend(br"[\N]");
            } else {
                spell_all(b"[]", elements.len(), out, |index, out| spell(&elements, index, out))?;
            }
        }
        DataType::Map(..) => {
            let entries = cells.as_map().value(row);
            spell_all(b"{}", entries.len(), out, |index, out| {
                spell(entries.column(0), index, out)?;
                out.extend(b": ");
                spell(entries.column(1), index, out)
            })?;
        }
        DataType::Struct(fields) => spell_all(b"{}", fields.len(), out, |index, out| {
            write!(out, "{}: ", fields[index].name())?;
            spell(cells.as_struct().column(index), row, out)
        })?,
        DataType::Union(..) => spell(&cells.as_union().value(row), 0, out)?,
        other => match (bytes(cells, row), other.primitive_width()) {
            (Some(bytes), _) => spell_text(hex::encode(bytes).as_bytes(), out),
            (_, Some(width)) => {
                out.extend(hex::encode(&cells.slice(row, 1).to_data().buffers()[0][..width]).bytes())
            }
            _ => bail!("a column of {other} cannot be imported"),
        },
    }
    Ok(())
}

/// Within a list, map or struct, so that it can pass neither for NULL nor for their punctuation.
fn spell_text(text: &[u8], out: &mut Vec<u8>) {
    if text.is_empty() {
        out.extend(br"\e");
    }
    for &byte in text {
        if br"\,:[]{}".contains(&byte) {
            out.push(b'\\');
        }
        out.push(byte);
    }
}

fn spell_all(
    [open, close]: &[u8; 2],
    count: usize,
    out: &mut Vec<u8>,
    mut spell_one: impl FnMut(usize, &mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    out.push(*open);
    for index in 0..count {
        out.extend(if index > 0 { ", " } else { "" }.bytes());
        spell_one(index, out)?;
    }
    out.push(*close);
    Ok(())
}

#[cfg(test)]
mod tests {
    use arrow::datatypes::Field;
    use arrow::json::ReaderBuilder;

    use super::*;
    use crate::clickhouse::types::{list_of, map_of};

    #[test]
    fn spellings_are_frozen() {
        let pair = DataType::Struct(
            vec![Field::new("p", DataType::Int32, true), Field::new("q", DataType::Binary, true)].into(),
        );
        for (data_type, json, expected) in [
            (DataType::Boolean, "true", "true"),
            (DataType::Int16, "-3", "-3"),
            (DataType::Float32, "0.1", "0.1"),
            (DataType::Float64, "1e21", "1e21"),
            (DataType::Float64, "2", "2.0"),
            (DataType::Decimal128(9, 3), "-0.05", "-0.050"),
            (DataType::Decimal128(9, 0), "12", "12"),
            (DataType::Date32, r#""1960-01-02""#, "1960-01-02"),
            (DataType::Timestamp(TimeUnit::Microsecond, None), "-1000", "1969-12-31T23:59:59.999"),
            (DataType::Timestamp(TimeUnit::Second, Some("+00:00".into())), "5", "1970-01-01T00:00:05Z"),
            (DataType::Time32(TimeUnit::Second), "258", "02010000"),
            (list_of(DataType::Utf8), r#"["a", null, "b"]"#, "[a, , b]"),
            (list_of(DataType::Utf8), r#"["a, b", "", "\\e"]"#, r"[a\, b, \e, \\e]"),
            (list_of(DataType::Int8), "[null]", r"[\N]"),
            (map_of(DataType::Utf8, DataType::Utf8), r#"{"a: b": "}"}"#, r"{a\: b: \}}"),
            (map_of(DataType::Utf8, list_of(DataType::Int8)), r#"{"a": [1], "b": []}"#, "{a: [1], b: []}"),
            (pair, r#"{"p": 1, "q": "00ff"}"#, "{p: 1, q: 00ff}"),
        ] {
            let text = format!("null\n{json}\n");
            let mut reader = ReaderBuilder::new_with_field(Field::new("v", data_type, true))
                .build(text.as_bytes())
                .unwrap();
            let mut spelled = Vec::new();
            spell(reader.next().unwrap().unwrap().column(0), 1, &mut spelled).unwrap();
            assert_eq!(String::from_utf8(spelled).unwrap(), expected);
        }
    }
}
