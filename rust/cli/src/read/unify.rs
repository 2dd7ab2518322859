//! One type for a column whose files differ, as they do where a table was altered over the years.
//!
//! Arrow's `Field::try_merge` adds a struct's new fields, but widens no number and minds the letter case of names.

use arrow::datatypes::{DataType, Field, FieldRef};

use crate::names::same_name;
use crate::nested::pair_of;

/// The narrowest type that holds every value of both.
pub fn common(a: &DataType, b: &DataType) -> Option<DataType> {
    use DataType::{Binary, Date32, FixedSizeBinary, Float64, List, Map, Null, Struct, Timestamp, Utf8};
    Some(match (a, b) {
        _ if a == b => a.clone(),
        (Null, other) | (other, Null) => other.clone(),
        (List(a), List(b)) => List(field(a, b)?),
        (Map(..), Map(..)) => {
            let (a, b) = (pair_of(a)?, pair_of(b)?);
            let pair = Struct([field(a[0], b[0])?, field(a[1], b[1])?].into());
            Map(Field::new("entries", pair, false).into(), false)
        }
        (Struct(a), Struct(b)) => {
            let optional = |it: &FieldRef| Some(it.as_ref().clone().with_nullable(true).into());
            let in_b = |it: &FieldRef| b.iter().find(|other| same_name(other.name(), it.name()));
            let old = a.iter().map(|it| in_b(it).map_or_else(|| optional(it), |other| field(it, other)));
            let new = b.iter().filter(|it| !a.iter().any(|other| same_name(other.name(), it.name())));
            Struct(old.chain(new.map(optional)).collect::<Option<_>>()?)
        }
        _ if a.is_nested() || b.is_nested() => return None,
        // Hive lets any single value become a string.
        (Binary | FixedSizeBinary(_), _) | (_, Binary | FixedSizeBinary(_)) => Binary,
        (Utf8, _) | (_, Utf8) => Utf8,
        (Timestamp(coarse, _), Timestamp(fine, _)) => if coarse < fine { b } else { a }.clone(),
        (Date32, time @ Timestamp(..)) | (time @ Timestamp(..), Date32) => time.clone(),
        // Each integer is checked against it later.
        _ if a.is_floating() || b.is_floating() => {
            [a, b].iter().all(|it| it.is_floating() || it.is_integer()).then_some(Float64)?
        }
        _ => exact_number(a, b)?,
    })
}

fn field(a: &FieldRef, b: &FieldRef) -> Option<FieldRef> {
    Some(
        Field::new(a.name(), common(a.data_type(), b.data_type())?, a.is_nullable() || b.is_nullable())
            .into(),
    )
}

fn exact_number(a: &DataType, b: &DataType) -> Option<DataType> {
    use DataType::{Decimal128, Decimal256, Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64};
    let holds = |wide: &DataType, it: &DataType| match (wide.is_signed_integer(), it.is_signed_integer()) {
        (true, false) => wide.primitive_width() > it.primitive_width(),
        (false, true) => false,
        _ => wide.primitive_width() >= it.primitive_width(),
    };
    let mut integers = [UInt8, Int8, UInt16, Int16, UInt32, Int32, UInt64, Int64].into_iter();
    if let Some(wide) = integers.find(|wide| [a, b].iter().all(|it| it.is_integer() && holds(wide, it))) {
        return Some(wide);
    }
    // Before and after the point.
    let digits = |of: &DataType| match *of {
        Decimal128(all, scale) | Decimal256(all, scale) => Some((i16::from(all) - i16::from(scale), scale)),
        UInt64 => Some((20, 0)),
        _ if of.is_integer() => Some(([3, 5, 10, 19][of.primitive_width()?.ilog2() as usize], 0)),
        _ => None,
    };
    let (a, b) = (digits(a)?, digits(b)?);
    let scale = a.1.max(b.1);
    match u8::try_from(a.0.max(b.0) + i16::from(scale)).ok()? {
        all @ ..=38 => Some(Decimal128(all, scale)),
        all => (all <= 76).then_some(Decimal256(all, scale)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_order_of_the_files_does_not_matter() {
        for (a, b, expected) in [
            ("Int32", "Int64", Some("Int64")),
            ("UInt32", "Int8", Some("Int64")),
            ("UInt64", "Int8", Some("Decimal128(20, 0)")),
            ("Decimal128(10, 2)", "Decimal128(6, 4)", Some("Decimal128(12, 4)")),
            ("Decimal128(38, 0)", "Decimal128(38, 9)", Some("Decimal256(47, 9)")),
            ("Decimal128(4, 2)", "Int32", Some("Decimal128(12, 2)")),
            ("List(Float32)", "List(Int32)", Some("List(Float64)")),
            ("Int32", "Binary", Some("Binary")),
            ("Decimal128(4, 2)", "Float64", None),
            ("Boolean", "Int8", None),
            ("Date32", "Int32", None),
            ("List(Int8)", "Binary", None),
        ] {
            let [a, b] = [a, b].map(|it| it.parse().unwrap());
            let expected = expected.map(|it| it.parse().unwrap());
            assert_eq!((common(&a, &b), common(&b, &a)), (expected.clone(), expected));
        }
    }
}
