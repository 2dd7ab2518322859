//! An ORC file as its decoder is shown it: the data as it is, with metadata that has been checked and written afresh.
//!
//! The decoder follows a cycle of types until the stack ends. It also gives up on statistics and time zones that other
//! writers put there, and on bytes in a column of strings.

use std::collections::HashMap;
use std::io::{self, Read};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use orc_rust::compression::{Compression, Decompressor};
use orc_rust::proto::{self, CompressionKind, PostScript, StripeFooter, column_encoding, r#type::Kind};
use orc_rust::reader::ChunkReader;
use orc_rust::reader::metadata::read_metadata;
use prost::Message;

use super::{Hints, Partitions, columnar, limits};
use crate::find::{Blob, BlobReader};
use crate::names::is_utc;

const MAX_DEPTH: usize = 32;
/// Metadata that is cut here does not decode.
const MAX_METADATA: u64 = 256 << 20;
/// What the three bytes before a compressed chunk can say.
const MAX_CHUNK: usize = (1 << 23) - 1;
/// For a stripe with no statistics: the size of a large KHyperLogLog.
const UNKNOWN_ROW_BYTES: u64 = 256 << 10;
/// The decoder asks for this much of the end at once.
const TAIL_BYTES: usize = 16 << 10;

/// All that is needed of the footer.
#[derive(Message)]
struct Footer {
    #[prost(message, repeated, tag = "3")]
    stripes: Vec<proto::StripeInformation>,
    #[prost(message, repeated, tag = "4")]
    types: Vec<proto::Type>,
    #[prost(enumeration = "proto::CalendarKind", optional, tag = "11")]
    calendar: Option<i32>,
}

#[derive(Clone)]
pub struct Checked {
    pub names: Vec<String>,
    /// Its writers', other than UTC.
    pub zones: Vec<chrono_tz::Tz>,
    pub has_older_calendar: bool,
    pub rows: u64,
    /// In the stripe with the largest rows.
    pub row_bytes: u64,
    file: Blob,
    /// By offset.
    stripe_footers: Arc<HashMap<u64, Bytes>>,
    /// It follows the file's own.
    tail: Blob,
}

impl Checked {
    pub fn new(file: Blob, hints: Hints<'_>, partitions: &Partitions) -> Result<Self> {
        // One request, for an object.
        file.bytes(file.len.saturating_sub(TAIL_BYTES as u64), 1)?;
        let mut end = file.len;
        let mut before = |len: u64| {
            end = end.checked_sub(len).context("the file is cut short or damaged")?;
            anyhow::Ok(file.bytes(end, len)?)
        };
        let script_len = before(1)?[0];
        let script =
            PostScript::decode(before(script_len.into())?).context("the file is cut short or damaged")?;
        ensure!(script.compression_block_size() <= 1 << 24, "the file is damaged");
        let codec = Codec::of(&script)?;
        let mut footer: Footer = codec.decode(before(script.footer_length())?)?;
        ensure!(
            subtree_end(&footer.types, 0, 0) == Some(footer.types.len()),
            "the file is damaged: its types are no tree"
        );
        let statistics =
            codec.decode::<proto::Metadata>(before(script.metadata_length())?).unwrap_or_default();

        let names =
            columnar::names(footer.types[0].field_names.iter().map(String::as_str), hints, partitions)?;
        ensure!(names.len() == footer.types[0].subtypes.len(), "the file is damaged: its columns lack names");
        let numbers_of = |index: usize| {
            let first = footer.types[0].subtypes[index] as usize;
            first..subtree_end(&footer.types, first, 0).unwrap_or(first)
        };
        let wanted = columnar::wanted(&names, hints);
        let with_times =
            wanted.iter().find(|&&it| numbers_of(it).any(|it| footer.types[it].kind() == Kind::Timestamp));
        let decoded: Vec<usize> = wanted.iter().flat_map(|&index| numbers_of(index)).collect();
        let is_old_decimal = |it: &proto::Type| it.kind() == Kind::Decimal && it.precision() == 0;
        if let Some(&index) =
            wanted.iter().find(|&&it| footer.types[numbers_of(it)].iter().any(is_old_decimal))
        {
            bail!(
                "column {}: it is a decimal of Hive 0.11, which states no precision; import with --query, or leave \
                 it out with --skip",
                names[index]
            );
        }
        let (mut stripe_footers, mut encodings, mut zones) = (HashMap::new(), Vec::new(), Vec::new());
        for stripe in &footer.stripes {
            let start =
                stripe.offset().saturating_add(stripe.index_length()).saturating_add(stripe.data_length());
            let mut its: StripeFooter = codec.decode(file.bytes(start, stripe.footer_length())?)?;
            if let Some(zone) = its.writer_timezone.take_if(|zone| zone.parse::<chrono_tz::Tz>().is_err()) {
                // A fixed offset cancels out.
                let is_fixed =
                    zone.is_empty() || zone.trim_start_matches(char::is_alphabetic).starts_with(['+', '-']);
                if let Some(&index) = with_times.filter(|_| !is_fixed) {
                    bail!(
                        "column {}: its times are in the unknown zone {zone}; export it as Parquet",
                        names[index]
                    );
                }
            }
            let zone = its.writer_timezone.as_deref().filter(|it| !is_utc(it)).and_then(|it| it.parse().ok());
            zones.extend(zone.filter(|it| !zones.contains(it)));
            stripe_footers.insert(start, codec.encode(&its).into());
            encodings.push(its.columns);
        }

        let root = &mut footer.types[0];
        root.field_names.clone_from(&names);
        let sketches = root.subtypes.iter().zip(&root.field_names).filter(|(_, name)| hints.is_sketch(name));
        for column in sketches.map(|(&column, _)| column as usize).collect::<Vec<_>>() {
            let is_direct = |all: &Vec<proto::ColumnEncoding>| {
                use column_encoding::Kind::{Direct, DirectV2};
                all.get(column).is_some_and(|it| matches!(it.kind(), Direct | DirectV2))
            };
            if footer.types[column].kind() == Kind::String && encodings.iter().all(is_direct) {
                footer.types[column].set_kind(Kind::Binary);
            }
        }

        let rows =
            footer.stripes.iter().fold(0, |rows: u64, stripe| rows.saturating_add(stripe.number_of_rows()));
        let stripes = footer.stripes.iter().enumerate();
        let row_bytes =
            stripes.map(|(index, it)| row_bytes(it, statistics.stripe_stats.get(index), &decoded));
        let row_bytes = row_bytes.max().unwrap_or(0);
        limits::check_row(row_bytes)?;
        let has_older_calendar = footer.calendar() == proto::CalendarKind::JulianGregorian;
        let (stripe_footers, tail) = (stripe_footers.into(), codec.tail(&footer));
        Ok(Self { names, zones, has_older_calendar, rows, row_bytes, file, stripe_footers, tail })
    }
}

/// Types are numbered in preorder, so a type's children are the numbers that come next.
fn subtree_end(types: &[proto::Type], index: usize, depth: usize) -> Option<usize> {
    let children = &types.get(index).filter(|_| depth < MAX_DEPTH)?.subtypes;
    children.iter().try_fold(index + 1, |next, &child| {
        if child as usize == next { subtree_end(types, next, depth + 1) } else { None }
    })
}

fn row_bytes(
    stripe: &proto::StripeInformation,
    statistics: Option<&proto::StripeStatistics>,
    columns: &[usize],
) -> u64 {
    let bytes = |column: &proto::ColumnStatistics| {
        let strings = column.string_statistics.as_ref().map(|it| it.sum());
        let sum = strings.or(column.binary_statistics.as_ref().map(|it| it.sum()));
        sum.map_or(column.number_of_values().saturating_mul(limits::ITEM_BYTES), i64::unsigned_abs)
    };
    let total = statistics.and_then(|all| {
        columns.iter().filter_map(|&it| all.col_stats.get(it)).map(bytes).reduce(u64::saturating_add)
    });
    total.map_or(UNKNOWN_ROW_BYTES, |total| total / stripe.number_of_rows().max(1))
}

struct Codec {
    script: PostScript,
    compression: Option<Compression>,
}

impl Codec {
    /// The library makes a `Compression` only from a file, so it is shown one of no columns.
    fn of(script: &PostScript) -> Result<Self> {
        ensure!(
            CompressionKind::try_from(script.compression.unwrap_or(0)).is_ok(),
            "its codec is unknown; use zstd or zlib"
        );
        let mut codec = Self { script: script.clone(), compression: None };
        let types = vec![proto::Type { kind: Some(Kind::Struct.into()), ..Default::default() }];
        let tail = codec.tail(&Footer { types, ..Footer::default() });
        let file = Bytes::new().into();
        let mut empty = Checked {
            names: Vec::new(),
            zones: Vec::new(),
            has_older_calendar: false,
            rows: 0,
            row_bytes: 0,
            file,
            stripe_footers: Arc::default(),
            tail,
        };
        codec.compression = read_metadata(&mut empty)?.compression();
        Ok(codec)
    }

    fn decode<T: Message + Default>(&self, bytes: Bytes) -> Result<T> {
        let mut plain = Vec::new();
        Decompressor::new(bytes, self.compression, Vec::new()).take(MAX_METADATA).read_to_end(&mut plain)?;
        T::decode(&plain[..]).context("the file is damaged")
    }

    /// As chunks that say that they are not compressed.
    fn encode(&self, message: &impl Message) -> Vec<u8> {
        let plain = message.encode_to_vec();
        if self.script.compression() == CompressionKind::None {
            return plain;
        }
        plain.chunks(MAX_CHUNK).flat_map(|it| [&(it.len() * 2 + 1).to_le_bytes()[..3], it].concat()).collect()
    }

    fn tail(&self, footer: &Footer) -> Blob {
        let footer = self.encode(footer);
        let script = PostScript {
            footer_length: Some(footer.len() as u64),
            metadata_length: Some(0),
            ..self.script.clone()
        };
        let script = script.encode_to_vec();
        Bytes::from([&[0; TAIL_BYTES][..], &footer, &script, &[script.len() as u8]].concat()).into()
    }
}

impl ChunkReader for Checked {
    type T = BlobReader;

    fn len(&self) -> u64 {
        self.file.len + self.tail.len
    }

    fn get_read(&self, start: u64) -> io::Result<BlobReader> {
        Ok(start.checked_sub(self.file.len).map_or(self.file.reader(start), |start| self.tail.reader(start)))
    }

    fn get_bytes(&self, start: u64, len: u64) -> io::Result<Bytes> {
        match (start.checked_sub(self.file.len), self.stripe_footers.get(&start)) {
            (Some(start), _) => self.tail.bytes(start, len),
            (_, Some(footer)) if len > 0 => Ok(footer.clone()),
            _ => self.file.bytes(start, len),
        }
    }
}
