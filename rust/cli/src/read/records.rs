//! Splits delimited text into records. The parser accepts anything, so how each field was quoted is checked here.

use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, Result, bail};
use bstr::ByteSlice;
use csv_core::{ReadFieldResult, ReaderBuilder, Terminator};

use super::limits::{self, RowLimit};

/// A spreadsheet may write an empty field for each column that it could have.
const MAX_FIELDS: usize = 16_384;

#[derive(Clone, Copy)]
pub struct Dialect {
    pub separator: u8,
    pub quoting: bool,
    pub escape: Option<u8>,
    /// One byte, since the parser would pass over the second unseen.
    pub line_end: u8,
}

#[derive(Clone, Default)]
pub struct Record {
    /// Where it starts.
    pub line: u64,
    bytes: Vec<u8>,
    /// Each field's end, and whether it was quoted.
    fields: Vec<(usize, bool)>,
    /// What is wrong with its quotes.
    fault: Option<&'static str>,
}

impl Record {
    pub fn len(&self) -> usize {
        self.fields.len()
    }

    /// With whether each was quoted.
    pub fn fields(&self) -> impl Iterator<Item = (&[u8], bool)> + Clone {
        (0..self.len()).map(|index| {
            let (start, (end, is_quoted)) =
                (index.checked_sub(1).map_or(0, |it| self.fields[it].0), self.fields[index]);
            (&self.bytes[start..end], is_quoted)
        })
    }

    pub fn cells(&self) -> impl Iterator<Item = &[u8]> + Clone {
        self.fields().map(|(cell, _)| cell)
    }

    pub fn is_blank(&self) -> bool {
        self.cells().all(|cell| cell.trim_ascii().is_empty())
    }

    pub fn check_quotes(&self) -> Result<()> {
        self.fault.map_or(Ok(()), |fault| bail!(fault))
    }
}

pub struct Records<R> {
    input: BufReader<RowLimit<R>>,
    parser: csv_core::Reader,
    dialect: Dialect,
    lines: u64,
    field: Box<[u8]>,
}

/// What is known of a field as it was written.
#[derive(Default)]
struct Written {
    first: Option<u8>,
    /// But for spaces.
    last: Option<u8>,
    len: usize,
    ends_with_return: bool,
}

impl<R: Read> Records<R> {
    pub fn new(input: R, dialect: Dialect) -> Self {
        let mut builder = ReaderBuilder::new();
        builder.delimiter(dialect.separator).quoting(dialect.quoting).escape(dialect.escape);
        let parser = builder.terminator(Terminator::Any(dialect.line_end)).build();
        let input = BufReader::with_capacity(64 << 10, RowLimit::new(input));
        Self { input, parser, dialect, lines: 0, field: vec![0; 16 << 10].into() }
    }

    /// False at the end. Empty lines are passed over.
    pub fn read(&mut self, record: &mut Record) -> Result<bool> {
        let Self { input, parser, dialect, lines, field } = self;
        input.get_mut().next_row();
        (record.line, record.fault) = (*lines + 1, None);
        record.bytes.clear();
        record.fields.clear();
        let mut written = Written::default();
        loop {
            let text = input.fill_buf().with_context(|| format!("line {}", record.line))?;
            let (result, read, wrote) = parser.read_field(text, field);
            let (mut raw, is_at_end) = (&text[..read], text.is_empty());
            *lines += raw.find_iter(&[dialect.line_end]).count() as u64;
            while record.fields.is_empty()
                && written.first.is_none()
                && raw.first() == Some(&dialect.line_end)
            {
                (raw, record.line) = (&raw[1..], record.line + 1);
            }
            if matches!(result, ReadFieldResult::Field { .. }) && !is_at_end {
                raw = &raw[..raw.len() - 1];
            }
            written.first = written.first.or(raw.first().copied());
            written.last = raw.trim_ascii_end().last().copied().or(written.last);
            written.len += raw.len();
            written.ends_with_return = raw.last().map_or(written.ends_with_return, |&last| last == b'\r');
            record.bytes.extend_from_slice(&field[..wrote]);
            input.consume(read);
            match result {
                ReadFieldResult::InputEmpty | ReadFieldResult::OutputFull => {}
                ReadFieldResult::End => return Ok(false),
                ReadFieldResult::Field { record_end } => {
                    let cell = &record.bytes[record.fields.last().map_or(0, |last| last.0)..];
                    let is_quoted = dialect.quoting && written.first == Some(b'"');
                    if is_quoted && record.fault.is_none() {
                        record.fault = dialect.fault_in(cell, &written, is_at_end);
                    }
                    // That of a Windows line end, and not one within the quotes.
                    if record_end && written.ends_with_return {
                        record.bytes.pop();
                    }
                    record.fields.push((record.bytes.len(), is_quoted));
                    if record.len() > MAX_FIELDS {
                        limits::check_columns(record.len())
                            .with_context(|| format!("line {}", record.line))?;
                    }
                    if record_end {
                        return Ok(true);
                    }
                    written = Written::default();
                }
            }
        }
    }
}

impl Dialect {
    /// A quoted field is its value with each quote escaped, between two quotes.
    fn fault_in(self, cell: &[u8], written: &Written, is_at_end: bool) -> Option<&'static str> {
        let least = cell.len() + cell.find_iter(b"\"").count() + 2;
        if written.last == Some(b'"')
            && (written.len == least || self.escape.is_some() && written.len > least)
        {
            None
        } else if self.escape.is_none() && cell.contains(&b'\\') {
            Some("its quotes do not pair up. If a backslash escapes them, as Spark writes, add --escape '\\'")
        } else if is_at_end {
            Some("a quote is opened and never closed")
        } else {
            Some(
                "a quoted field goes on after its closing quote. Quote all of a value that has quotes, and double those",
            )
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &[u8], escape: Option<u8>) -> Result<Vec<(u64, Vec<Vec<u8>>)>> {
        let mut records =
            Records::new(text, Dialect { separator: b',', quoting: true, escape, line_end: b'\n' });
        let (mut record, mut all) = (Record::default(), Vec::new());
        while records.read(&mut record)? {
            record.check_quotes()?;
            all.push((record.line, record.cells().map(Vec::from).collect()));
        }
        Ok(all)
    }

    #[test]
    fn what_is_written_rightly_comes_back_with_its_line() {
        let mut random = fastrand::Rng::with_seed(1);
        for escape in [None, Some(b'\\')] {
            let (mut text, mut expected, mut line) = (Vec::new(), Vec::new(), 1);
            for _ in 0..20_000 {
                let mut cell =
                    || (0..random.usize(..6)).map(|_| *random.choice(b"a ,\"\\\n\r").unwrap()).collect();
                let cells: Vec<Vec<u8>> = vec![cell(), cell()];
                let quote = |cell: &Vec<u8>| match escape {
                    None => [b"\"", &cell.replace("\"", "\"\"")[..], b"\""].concat(),
                    Some(_) => [b"\"", &cell.replace("\\", "\\\\").replace("\"", "\\\"")[..], b"\""].concat(),
                };
                let end = random.choice(["\n", "\r\n", "\n\n"]).unwrap();
                let row = [&quote(&cells[0])[..], b",", &quote(&cells[1]), end.as_bytes()].concat();
                expected.push((line, cells));
                line += row.find_iter("\n").count() as u64;
                text.extend(row);
            }
            assert!(parse(&text, escape).unwrap() == expected);
        }
    }

    #[test]
    fn broken_quotes() {
        for text in [
            "\"a\" b,1\n",
            "\"a\"b\",1\n",
            "1,\"a",
            "1,\"a\"\"",
            "1,\"",
            "\"a\\\" b\",1\n",
            "\"a\n27\" tv,1\n",
        ] {
            assert!(parse(text.as_bytes(), None).is_err(), "{text}");
        }
        assert!(parse(b"27\" tv,\"a\" ,", None).is_ok());
    }
}
