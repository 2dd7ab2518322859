//! The ways in which the engines and their clients spell a varbinary.

use std::borrow::Cow;

use anyhow::{Context, Result, bail};
use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use bstr::ByteVec;

/// Writes padding, and reads with or without it.
pub const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// Presto's bytes, and none for NULL. `from_text` says that the cell has been through a text file.
///
/// A sketch starts with a tag below 5, so in hex it starts with `0` and in base64 with `A`.
pub fn decode(cell: &[u8], from_text: bool) -> Result<Cow<'_, [u8]>> {
    let compact = |text: &[u8]| text.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
    let from_hex = |text| hex::decode::<Vec<u8>>(compact(text)).context("broken hex").map(Cow::Owned);
    match cell.trim_ascii() {
        // Even bytes that still parse may have changed.
        [..5, ..] if from_text => bail!(
            "the sketch was written as raw text, as Hive's JSON format does, and that destroys every byte that is \
             not UTF-8; export again as Parquet or ORC, or wrap the column in to_base64"
        ),
        text if is_null(text) => Ok(Cow::Borrowed(&[])),
        // DuckDB prints a space as itself, so the last one counts.
        [b'\\', b'x', rest @ ..] if rest.contains(&b'\\') => Ok(unescape(cell.trim_ascii_start())?.into()),
        [b'b', b'\'', text @ .., b'\''] | [b'b', b'"', text @ .., b'"'] => Ok(unescape(text)?.into()),
        [b'b', b'y', b't', b'e', b'a', b'r', b'r', b'a', b'y', b'(', text @ .., b')'] => {
            decode(text, from_text)
        }
        [b'0' | b'\\', b'x' | b'X', text @ ..] | text @ [b'0', ..] => from_hex(text),
        text @ [b'A', ..] => {
            let text: Cow<'_, [u8]> = if text.contains(&b'\n') { compact(text).into() } else { text.into() };
            Ok(BASE64.decode(text).context("broken base64")?.into())
        }
        // Some sketches of other libraries start so, and are named once they are decoded.
        text @ [b'B' | b'C', ..] => Ok(BASE64.decode(text).map_or(cell.into(), Cow::Owned)),
        _ => Ok(cell.into()),
    }
}

/// Bytes as Python and DuckDB print them.
fn unescape(text: &[u8]) -> Result<Vec<u8>> {
    let text = str::from_utf8(text).context("broken escaped bytes")?;
    Ok(Vec::unescape_bytes(text.replace(r"\\", r"\x5c").replace(r"\'", "'")))
}

/// Whether trimmed text stands for NULL in a column that does not hold strings.
pub fn is_null(text: &[u8]) -> bool {
    matches!(text, b"" | b"\\N") || text.eq_ignore_ascii_case(b"null")
}
