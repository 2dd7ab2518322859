//! A file's compression and format, told from its first bytes: the engines write no extensions.

use std::fs;
use std::io::{self, Read};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use encoding_rs_io::DecodeReaderBytesBuilder;
use tempfile::{NamedTempFile, TempPath};

use super::{Hints, Reader, columnar, delimited, json_lines};

pub struct File {
    path: PathBuf,
    format: Format,
    /// Deletes `path` if it is our own copy.
    _copy: Option<TempPath>,
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Empty,
    Parquet,
    Orc,
    JsonLines,
    Delimited,
}

const UNSUPPORTED: [(&[u8], &str); 8] = [
    (b"Obj\x01", "Avro"),
    (b"SEQ\x06", "a SequenceFile"),
    (b"RCF\x01", "an RCFile"),
    (b"BZh9", "compressed with bzip2"),
    (b"\x04\x22\x4d\x18", "compressed with LZ4"),
    (b"\xfd7zXZ", "compressed with xz"),
    (b"\xff\x06\0\0sNaPpY", "compressed with Snappy"),
    (b"PK\x03\x04", "a zip archive or a workbook"),
];

impl File {
    pub fn at(path: PathBuf) -> Result<Self> {
        let mut file = Self { path, format: Format::Empty, _copy: None };
        let head = head_of(file.decompressed()?)?;
        if let Some((_, what)) = UNSUPPORTED.iter().find(|(magic, _)| head.starts_with(magic)) {
            bail!("this is {what}; use Parquet, ORC, TEXTFILE, CSV, TSV or JSON Lines, plain, gzip or zstd");
        }
        file.format = match head.as_slice() {
            [b'P', b'A', b'R', b'1', ..] => Format::Parquet,
            // A header may start with these letters too.
            [b'O', b'R', b'C', rest @ ..] if rest.contains(&0) => Format::Orc,
            _ => match head_of(file.text()?)?.trim_ascii().first() {
                None if head.len() < HEAD_BYTES => Format::Empty,
                Some(b'{') => Format::JsonLines,
                _ => Format::Delimited,
            },
        };
        // The columnar readers need to seek.
        if !file.has_lines() && head != head_of(fs::File::open(&file.path)?)? {
            return Self::spooled(file.decompressed()?);
        }
        Ok(file)
    }

    /// Copies a stream to a temporary file, since a source is read twice.
    pub fn spooled(mut input: impl Read) -> Result<Self> {
        let mut copy = NamedTempFile::new().context("cannot create a temporary file")?;
        io::copy(&mut input, &mut copy).context("cannot copy the input to a temporary file")?;
        let file = Self::at(copy.path().to_owned())?;
        Ok(Self { _copy: file._copy.or(Some(copy.into_temp_path())), ..file })
    }

    fn has_lines(&self) -> bool {
        !matches!(self.format, Format::Parquet | Format::Orc)
    }

    pub fn open<'a>(&self, hints: Hints<'a>, partitions: &[(String, Option<String>)]) -> Result<Reader<'a>> {
        let chunks = match self.format {
            Format::Parquet => return columnar::parquet(fs::File::open(&self.path)?, hints),
            Format::Orc => return columnar::orc(fs::File::open(&self.path)?, hints),
            Format::Empty => Box::new(std::iter::empty()),
            Format::JsonLines => json_lines::read(self.text()?, hints),
            Format::Delimited => delimited::read(self.text()?, hints, partitions)?,
        };
        Ok(Reader { declared: None, chunks })
    }

    fn decompressed(&self) -> Result<Box<dyn Read>> {
        let file = fs::File::open(&self.path)?;
        Ok(match head_of(fs::File::open(&self.path)?)?.as_slice() {
            [0x1f, 0x8b, ..] => Box::new(flate2::read::MultiGzDecoder::new(file)),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Box::new(zstd::Decoder::new(file)?),
            _ => Box::new(file),
        })
    }

    fn text(&self) -> Result<impl Read + use<>> {
        Ok(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(self.decompressed()?))
    }
}

const HEAD_BYTES: usize = 4096;

fn head_of(input: impl Read) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    input.take(HEAD_BYTES as u64).read_to_end(&mut head)?;
    Ok(head)
}
