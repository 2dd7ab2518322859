//! The `By` aggregates, whose rows the helper unites block by block, so that ClickHouse holds only partial results.
//!
//! A row has a head, which is a hash of its key in 8 bytes, and the aggregate's name and options with commas between them.
//! Putting an input into an array would cost more than uniting it, so it stands in the place of the operation. A sketch
//! has its head as the one parameter. A value and its weight, 8 bytes each, have it in front. A row with no
//! bytes, or whose head is NULL, is skipped.
//!
//! The answer on a key's first row is a tag and the partial result, and that on its other rows a tag alone. A row's tag
//! is a hash of its input, and a first row's is minus the sum of the others'. So the tags of a group add up to 0 just if
//! its partial results hold its own inputs and no others, whatever the key was. parts.sql checks that.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use xxhash_rust::xxh3::xxh3_64;

use crate::functions::{ENTRIES, Sql};
use crate::operations::{Accumulator, Aggregate};
use crate::protocol::{self, Call, Parameters};

const VALUE_BYTES: usize = 16;

/// The rows of one block so far.
#[derive(Default)]
pub struct Partials {
    /// The aggregate's name, once a row has told it.
    pub function: Option<&'static str>,
    /// That and its options, as each row has them.
    text: Vec<u8>,
    aggregate: Option<(Aggregate, Parameters)>,
    /// In the order of their first rows.
    partials: Vec<Partial>,
    places: HashMap<u64, usize>,
    /// Rows often come in the order of their keys.
    last: Option<(u64, usize)>,
    tags: Vec<u64>,
}

struct Partial {
    first_row: usize,
    accumulator: Box<dyn Accumulator>,
}

impl Partials {
    pub fn rows(&self) -> usize {
        self.tags.len()
    }

    pub fn add(&mut self, call: &Call<'_>) -> Result<()> {
        let (row, bytes) = (self.tags.len(), &call.operation[..]);
        self.tags.push(0);
        let (head, input) = match call.parameters.0.first() {
            _ if bytes.is_empty() || call.saw_null => return Ok(()),
            Some(head) => (&head[..], bytes),
            None => bytes.split_at(bytes.len().saturating_sub(VALUE_BYTES)),
        };
        let (&key, text) = head.split_first_chunk().context("a row has no key")?;
        let (aggregate, options) = match &self.aggregate {
            Some(known) => known,
            None => {
                let (function, aggregate, options) = parse(text)?;
                (self.function, self.text) = (Some(function), text.to_vec());
                self.aggregate.insert((aggregate, options))
            }
        };
        ensure!(text == self.text, "its options must be constants");

        let key = u64::from_le_bytes(key);
        let place = match self.last {
            Some((last, place)) if last == key => place,
            _ => *self.places.entry(key).or_insert(self.partials.len()),
        };
        self.last = Some((key, place));
        match self.partials.get(place) {
            None => self.partials.push(Partial { first_row: row, accumulator: aggregate.start(options)? }),
            Some(&Partial { first_row, .. }) => {
                self.tags[row] = xxh3_64(input);
                self.tags[first_row] = self.tags[first_row].wrapping_sub(self.tags[row]);
            }
        }
        self.partials[place].accumulator.add(input)
    }

    /// Each row's answer, in RowBinary. Nothing is sent until all are known, since a partial result can still fail.
    pub fn finish(self, answers: &mut Vec<u8>) -> Result<()> {
        let (mut partials, mut answer) = (self.partials.into_iter().peekable(), Vec::new());
        for (row, tag) in self.tags.into_iter().enumerate() {
            match partials.next_if(|it| it.first_row == row) {
                None => protocol::write_string(&tag.to_le_bytes(), answers)?,
                Some(partial) => {
                    answer.splice(.., tag.to_le_bytes());
                    partial.accumulator.finish(&mut answer)?;
                    protocol::write_string(&answer, answers)?;
                }
            }
        }
        Ok(())
    }
}

fn parse(text: &[u8]) -> Result<(&'static str, Aggregate, Parameters)> {
    let mut words = text.split(|&byte| byte == b',');
    let name = words.next().unwrap_or_default();
    match ENTRIES.iter().find(|it| it.name.as_bytes() == name).map(|it| (it.name.as_str(), it.sql)) {
        Some((name, Sql::ByKey(_, aggregate))) => {
            Ok((name, aggregate, Parameters(words.map(Vec::from).collect())))
        }
        _ => bail!("the helper has no aggregate {:.80}", String::from_utf8_lossy(name)),
    }
}
