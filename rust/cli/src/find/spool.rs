//! A live query's rows, kept on disk and given back in the order of their hashes.
//!
//! A query gives its rows in another order each time. In this order a second run cuts the same slices as the first.

use std::fs::File;
use std::io::{BufReader, BufWriter, Read, Seek, SeekFrom, Write};

use anyhow::{Context, Result};
use byteorder::{LittleEndian, ReadBytesExt, WriteBytesExt};
use indicatif::ProgressBar;
use xxhash_rust::xxh3::xxh3_128;

pub use super::presto::Column;
use super::presto::Coordinator;
use crate::config::Query;
use crate::retry::Retry;

/// Only one file's index is in memory at a time.
const FILES: usize = 128;

pub struct Spool {
    pub columns: Vec<Column>,
    pub rows: u64,
    /// Of the columns and the rows, in any order.
    pub digest: u128,
    /// Records of `u128 hash, u64 row number, u64 length, JSON`, by the top bits of the hash.
    files: Vec<File>,
}

impl Spool {
    pub(super) fn fetch(query: &Query, retry: Retry, progress: &ProgressBar) -> Result<Self> {
        let coordinator = Coordinator::new(query, retry)?;
        let files = (0..FILES).map(|_| tempfile::tempfile().map(BufWriter::new));
        let mut files = files.collect::<Result<Vec<_>, _>>().context("cannot create a temporary file")?;
        let (mut columns, mut rows, mut digest) = (Vec::<Column>::new(), 0, 0u128);
        coordinator.run(&query.sql, |page| {
            columns = page.columns.unwrap_or(std::mem::take(&mut columns));
            for row in page.data.iter().flatten().map(|row| row.get().as_bytes()) {
                let hash = xxh3_128(row);
                let file = &mut files[(hash >> (128 - FILES.ilog2())) as usize];
                (rows, digest) = (rows + 1, digest.wrapping_add(hash));
                file.write_u128::<LittleEndian>(hash)?;
                file.write_u64::<LittleEndian>(rows)?;
                file.write_u64::<LittleEndian>(row.len() as u64)?;
                file.write_all(row).context("cannot write to a temporary file")?;
            }
            progress.set_position(rows);
            Ok(())
        })?;
        let files = files.into_iter().map(BufWriter::into_inner).collect::<Result<_, _>>()?;
        let header: String = columns.iter().map(|it| format!("{} {}\n", it.name, it.type_name)).collect();
        Ok(Self { digest: digest ^ xxh3_128(header.as_bytes()), columns, rows, files })
    }

    /// Each call puts the next row into its argument as a JSON array, and returns the row's number in the query.
    pub fn reader(&self) -> impl FnMut(&mut Vec<u8>) -> Result<Option<u64>> {
        let (mut files, mut current, mut index) = (self.files.iter(), &self.files[0], Vec::new());
        move |json| loop {
            if let Some(Record { number, offset, length, .. }) = index.pop() {
                json.resize(length as usize, 0);
                current.seek(SeekFrom::Start(offset))?;
                current.read_exact(json)?;
                return Ok(Some(number));
            }
            let Some(file) = files.next() else { return Ok(None) };
            (current, index) = (file, index_of(file)?);
        }
    }
}

struct Record {
    hash: u128,
    number: u64,
    offset: u64,
    length: u64,
}

fn index_of(mut file: &File) -> Result<Vec<Record>> {
    let (mut index, mut offset, end) = (Vec::new(), 0, file.metadata()?.len());
    file.rewind()?;
    let mut input = BufReader::new(file);
    while offset < end {
        let hash = input.read_u128::<LittleEndian>()?;
        let (number, length) = (input.read_u64::<LittleEndian>()?, input.read_u64::<LittleEndian>()?);
        index.push(Record { hash, number, offset: offset + 32, length });
        input.seek_relative(length as i64)?;
        offset += 32 + length;
    }
    index.sort_unstable_by_key(|record| record.hash);
    Ok(index)
}
