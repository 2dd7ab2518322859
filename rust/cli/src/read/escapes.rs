//! The escapes of TSV. Some writers use backslashes, some use quotes and some use neither, and a file does not say which.

use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;

/// What may follow a backslash, and what the two stand for.
const ESCAPES: [(u8, u8); 9] = [
    (b'0', 0),
    (b'b', 0x08),
    (b'f', 0x0c),
    (b'n', b'\n'),
    (b'r', b'\r'),
    (b't', b'\t'),
    (b'v', 0x0b),
    (b'\'', b'\''),
    (b'\\', b'\\'),
];

const WRITERS: &str = "Say how the file was written: --escape tsv for the clients of Presto, Trino and ClickHouse, \
    --escape '\"' for pandas or a spreadsheet, --escape '\\' for Spark, or --escape none for Hive";

fn meaning(letter: u8) -> Option<u8> {
    ESCAPES.iter().find(|(known, _)| *known == letter).map(|&(_, meaning)| meaning)
}

pub fn undo(cell: &[u8]) -> Result<Vec<u8>> {
    let (mut plain, mut bytes) = (Vec::with_capacity(cell.len()), cell.iter().copied());
    while let Some(byte) = bytes.next() {
        let meant = if byte == b'\\' { bytes.next().and_then(meaning) } else { Some(byte) };
        plain.push(
            meant.with_context(|| {
                format!("{} has a backslash that escapes nothing. {WRITERS}", shown(cell))
            })?,
        );
    }
    Ok(plain)
}

/// Fails if a cell may have escapes. One with a backslash that escapes nothing is from a writer that uses none.
pub fn check_has_none(cell: &[u8]) -> Result<()> {
    let may_have_some = cell.contains(&b'\\') && undo(cell).is_ok();
    ensure!(
        !may_have_some,
        "the backslash in {} may be an escape, or part of the value. {WRITERS}",
        shown(cell)
    );
    Ok(())
}

/// Fails if a cell may be a quoted value, or the part of one before a tab or a line break.
pub fn check_is_not_quoted(cell: &[u8]) -> Result<()> {
    let Some(rest) = cell.strip_prefix(b"\"") else { return Ok(()) };
    let closes_early = |rest: Vec<u8>| rest.find_byte(b'"').is_some_and(|at| at + 1 < rest.len());
    let is_plain =
        closes_early(rest.replace("\"\"", "")) && closes_early(rest.replace("\\\\", "").replace("\\\"", ""));
    ensure!(is_plain, "the quote that starts {} may be part of the value, or not. {WRITERS}", shown(cell));
    Ok(())
}

fn shown(cell: &[u8]) -> String {
    format!("`{}`", cell.chars().take(40).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_cell_with_one_reading_passes() {
        let passes =
            |cell: &str| check_has_none(cell.as_bytes()).and(check_is_not_quoted(cell.as_bytes())).is_ok();
        for cell in ["plain", r"C:\dir\new", r"ends\", "27\" tv", "\"blue\" jeans", "{\"a\": 1}"] {
            assert!(passes(cell), "{cell}");
        }
        for cell in [r"CORP\bob", r"a\\b", "\"a\"", "\"\"", "\"a\"\"b\"", "\"a\\\"b\"", "\"a", "\""] {
            assert!(!passes(cell), "{cell}");
        }
    }
}
