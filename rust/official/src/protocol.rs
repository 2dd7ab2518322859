//! What ClickHouse and the helper say to each other.
//!
//! A block is its number of rows as text, a line end, and the rows in RowBinary. A row has the [`ARGUMENTS`], and its
//! answer is one String. Views keep calls in their definitions, so a later helper must serve every earlier version.

use std::io::{self, BufRead, BufReader, Read};
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use byteorder::ReadBytesExt;
use presto_sketches::KhllView;

/// The UDF's name.
pub const NAME: &str = "presto_sketches_helper";
/// Raise it when an operation is added or changed, so that an older helper refuses the newer SQL.
pub const VERSION: u8 = 6;
/// Added to the version in the rows of a `By` aggregate, which [`crate::keyed`] lays out in its own way.
pub const KEYED: u8 = 128;
/// From this version there are unions of every kind.
pub const WITH_DIGESTS: u8 = 5;
/// From this version the SQL takes an empty answer for NULL, and wraps its states.
const WITH_NULLS: u8 = 3;
/// The UDF's arguments. The sketches come last, so that any number of them can pass through one buffer.
pub const ARGUMENTS: [(&str, &str); 4] = [
    ("version", "UInt8"),
    ("operation", "String"),
    ("parameters", "Array(Nullable(String))"),
    ("sketches", "Array(Nullable(String))"),
];

/// Its type is known, so that reading a byte takes no call.
pub type Input<'a> = BufReader<dyn Read + 'a>;

const MAX_PARAMETERS: u64 = 16;
const MAX_STRING_BYTES: u64 = KhllView::MAX_BYTES as u64;

/// The number of rows in the next block, or `None` once ClickHouse has closed the pipe.
pub fn read_block_header(input: &mut Input<'_>) -> Result<Option<u64>> {
    let mut line = Vec::new();
    if input.take(21).read_until(b'\n', &mut line)? == 0 {
        return Ok(None);
    }
    let rows = line.strip_suffix(b"\n").and_then(|digits| str::from_utf8(digits).ok()?.parse().ok());
    rows.map(Some).context("a block does not start with its row count; is send_chunk_header set?")
}

#[inline(always)]
pub fn write_string(bytes: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    leb128::write::unsigned(out, bytes.len() as u64)?;
    out.extend_from_slice(bytes);
    Ok(())
}

/// What an operation takes besides sketches, as text.
#[derive(Default)]
pub struct Parameters(pub Vec<Vec<u8>>);

impl Parameters {
    /// No bytes if it is missing.
    pub fn get(&self, index: usize) -> &[u8] {
        self.0.get(index).map_or(&[], Vec::as_slice)
    }

    /// `None` if the parameter is empty or missing.
    pub fn parsed<T: FromStr>(&self, index: usize) -> Result<Option<T>> {
        let text = String::from_utf8_lossy(self.get(index));
        let parse = || text.parse().ok().with_context(|| format!("{text:.40} is not a value that it takes"));
        (!text.is_empty()).then(parse).transpose()
    }
}

/// Reads rows, one after another, with the same buffers.
pub struct Call<'a> {
    input: &'a mut Input<'a>,
    pub version: u8,
    pub operation: Vec<u8>,
    pub parameters: Parameters,
    /// Whether a parameter, or a sketch so far, was NULL. It reads as no bytes.
    pub saw_null: bool,
    sketches_left: u64,
    sketch: Vec<u8>,
}

impl<'a> Call<'a> {
    pub fn new(input: &'a mut Input<'a>) -> Self {
        let (operation, parameters, sketch) = Default::default();
        Self { input, version: 0, operation, parameters, saw_null: false, sketches_left: 0, sketch }
    }

    /// Reads a row up to its sketches.
    #[inline(always)]
    pub fn begin(&mut self) -> Result<()> {
        self.version = read_byte(self.input)?;
        read_string(self.input, &mut self.operation)?;
        let count = read_count(self.input)?;
        ensure!(count <= MAX_PARAMETERS, "{count} parameters are more than any operation takes");
        self.parameters.0.resize(count as usize, Vec::new());
        self.saw_null = false;
        for parameter in &mut self.parameters.0 {
            self.saw_null |= read_nullable(self.input, parameter)?;
        }
        self.sketches_left = read_count(self.input)?;
        Ok(())
    }

    /// Passes over the rest of the row.
    #[inline(always)]
    pub fn end(&mut self) -> Result<()> {
        while self.next_sketch()?.is_some() {}
        Ok(())
    }

    /// False for a view that was stored before answers could be NULL and states were wrapped.
    pub fn knows_null(&self) -> bool {
        self.version >= WITH_NULLS
    }

    #[inline(always)]
    pub fn next_sketch(&mut self) -> Result<Option<&[u8]>> {
        let Some(left) = self.sketches_left.checked_sub(1) else { return Ok(None) };
        self.sketches_left = left;
        self.saw_null |= read_nullable(self.input, &mut self.sketch)?;
        Ok(Some(&self.sketch))
    }

    /// The next sketch, which the operation cannot do without.
    pub fn sketch(&mut self) -> Result<&[u8]> {
        self.next_sketch()?.context("a sketch is missing")
    }
}

/// A row may be a single value, so the usual cases of this and of [`read_count`] must cost next to nothing.
#[inline(always)]
fn read_byte(input: &mut Input<'_>) -> io::Result<u8> {
    let Some(&byte) = input.buffer().first() else { return input.read_u8() };
    input.consume(1);
    Ok(byte)
}

#[inline(always)]
fn read_count(input: &mut Input<'_>) -> Result<u64> {
    match input.buffer().first() {
        Some(..0x80) => Ok(read_byte(input)?.into()),
        _ => Ok(leb128::read::unsigned(input)?),
    }
}

/// Returns whether it is NULL.
fn read_nullable(input: &mut Input<'_>, bytes: &mut Vec<u8>) -> Result<bool> {
    let is_null = read_byte(input)? != 0;
    if is_null {
        bytes.clear();
    } else {
        read_string(input, bytes)?;
    }
    Ok(is_null)
}

/// The buffer grows with the bytes that arrive, not with the length that is claimed.
#[inline(always)]
fn read_string(input: &mut Input<'_>, bytes: &mut Vec<u8>) -> Result<()> {
    let length = read_count(input)?;
    ensure!(length <= MAX_STRING_BYTES, "a string of {length} bytes is over the limit of 1 GiB");
    bytes.clear();
    while bytes.len() < length as usize {
        let arrived = input.fill_buf()?;
        ensure!(!arrived.is_empty(), "the input ends inside a string");
        let count = arrived.len().min(length as usize - bytes.len());
        bytes.extend_from_slice(&arrived[..count]);
        input.consume(count);
    }
    Ok(())
}
