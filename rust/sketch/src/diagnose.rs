//! Names what refused bytes really are, when they are one of the usual mix-ups.

use crate::{Error, Remedy, SketchView};

/// Turns a reader's `error` into the message that a user sees. `expected` is the kind's name.
#[cold]
pub(crate) fn explain(error: Error, bytes: &[u8], expected: &str) -> Error {
    if let Some(view) = SketchView::recognise(bytes) {
        return error.within(0, format_args!("not a {expected} but a {}", view.kind().name()));
    }
    if let Some(family) = datasketches_family(bytes) {
        let actual = format_args!("a sketch of Apache DataSketches ({family}), which cannot be converted");
        return error.within(0, format_args!("not a {expected} but {actual}"));
    }
    match as_text(bytes) {
        Some((actual, remedy)) => {
            error.within(0, format_args!("not a {expected} but {actual}")).with_remedy(remedy)
        }
        None => error.within(0, format_args!("malformed {expected}")),
    }
}

/// Each of them starts with the size of its preamble, a version and a family. Spark, Druid and Presto's `sketch_theta`
/// and `sketch_kll` write them.
fn datasketches_family(bytes: &[u8]) -> Option<&'static str> {
    let &[preamble, version, family, next, ..] = bytes.first_chunk::<8>()?;
    Some(match (preamble & 0x3f, version, family) {
        (1..=4, 3, 1..=4) if bytes.len().is_multiple_of(8) => "Theta",
        // A sparse HyperLogLog of precision 4 with three entries starts alike, and then has a zero.
        (1..=2, 4, 3) if next > 0 => "Theta",
        (2 | 3 | 10, 1, 7) => "HLL",
        (1..=2, 1..=3, 8) => "quantiles",
        (1..=3, 1..=3, 9) => "tuple",
        (1 | 4, 1, 10) => "frequent items",
        (2 | 5, 1..=3, 15) => "KLL",
        (2..=10, 1, 16) => "CPC",
        (2 | 4, 1, 17) => "REQ",
        (1..=2, 1, 20) => "t-digest",
        _ => return None,
    })
}

fn as_text(bytes: &[u8]) -> Option<(&'static str, Option<Remedy>)> {
    let made_of = |test: fn(&u8) -> bool, others: &[u8]| {
        bytes.len() >= 8 && bytes.iter().all(|byte| test(byte) || others.contains(byte))
    };
    if made_of(u8::is_ascii_hexdigit, b" \r\n") {
        Some(("hex text (decode it first, after removing any spaces)", Some(Remedy::DecodeHex)))
    } else if made_of(u8::is_ascii_alphanumeric, b"+/-_=\r\n") && bytes[0] == b'A' {
        // Every tag byte encodes to a leading `A`.
        Some((
            "base64 text (decode it first, or load it with presto-sketch import)",
            Some(Remedy::DecodeBase64),
        ))
    } else if str::from_utf8(bytes).is_ok_and(|text| text.contains(char::REPLACEMENT_CHARACTER)) {
        Some((
            "bytes destroyed by a UTF-8 decoder, as Hive's JSON format does to varbinary \
             (export again as Parquet or ORC, or wrap the column in to_base64)",
            None,
        ))
    } else {
        None
    }
}
