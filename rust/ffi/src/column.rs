//! A host's column, read in place.

use std::ops::Range;

use libc::c_void;
use presto_sketches::hash::{self, held};
use presto_sketches::kernel::{WordHash, read_ahead};
use presto_sketches_functions::argument::Types;
use presto_sketches_functions::block::Number;

use crate::pointer::{optional_slice, shared, slice};
use crate::status::{Failure, Outcome};
use crate::types::Hashing::{self, *};
pub use crate::types::psk_type;
use crate::types::psk_type::*;

/// A column of values or of sketches, starting at row 0.
#[repr(C)]
pub struct psk_column {
    /// A `psk_type`.
    pub value_type: u32,
    /// For decimals and `PSK_TIMESTAMP64`, the number of digits after the point.
    pub scale: u8,
    /// The values back to back, little-endian.
    pub data: *const c_void,
    /// For strings: row `i` is `data[offsets[i]]` up to `data[offsets[i + 1]]`.
    pub offsets: *const u64,
    /// Optional. A row whose byte here is not zero is NULL, and is skipped.
    pub nulls: *const u8,
}

pub(crate) struct Column<'a> {
    value_type: psk_type,
    hashing: Hashing,
    scale: u8,
    pub data: &'a [u8],
    pub offsets: &'a [u64],
    pub nulls: Option<&'a [u8]>,
}

impl<'a> Column<'a> {
    /// `column` must have at least `rows` rows.
    #[inline(always)]
    pub unsafe fn new(column: *const psk_column, rows: usize) -> Outcome<Self> {
        // SAFETY: the header's contract for the pointer, and that of `psk_column` for each length.
        unsafe {
            let column = shared(column)?;
            let (value_type, width) =
                psk_type::with_width(column.value_type).ok_or(Failure::BadArgument("unknown column type"))?;
            let offsets = if value_type == PSK_STRING { slice(column.offsets, rows + 1)? } else { &[] };
            let data = slice(column.data.cast(), offsets.last().map_or(rows * width, |&end| end as usize))?;
            Ok(Self {
                value_type,
                hashing: ApproxSet,
                scale: column.scale,
                data,
                offsets,
                nulls: optional_slice(column.nulls, rows),
            })
        }
    }

    #[inline(always)]
    pub fn of_sketches(self) -> Outcome<Self> {
        if self.value_type == PSK_STRING {
            Ok(self)
        } else {
            Err(Failure::BadArgument("sketches must be strings"))
        }
    }

    #[inline(always)]
    pub fn hashed_as(self, hashing: Hashing) -> Outcome<Self> {
        if hashing.takes(self.value_type, self.scale) {
            Ok(Self { hashing, ..self })
        } else {
            Err(Failure::BadArgument("Presto has no such hash for this column type"))
        }
    }

    #[inline(always)]
    pub fn of_khll_values(self) -> Outcome<Self> {
        let hashable = self.value_type == PSK_STRING || self.family() == Types::INTEGER;
        if hashable { Ok(self) } else { Err(Failure::BadArgument("y must be an integer or a string")) }
    }

    #[inline(always)]
    pub fn family(&self) -> Types {
        self.value_type.family(self.scale)
    }

    /// A row of a column of [`Types::NUMBER`]. A decimal becomes a double, as in Presto.
    #[inline(always)]
    pub fn number(&self, row: usize) -> Number {
        let short = |unscaled| Number::Float(hash::short_decimal_to_double(unscaled, self.scale));
        Number::Integer(match self.value_type {
            PSK_FLOAT64 => return Number::Float(f64::from_le_bytes(self.value(row))),
            PSK_FLOAT32 => return Number::Float(f32::from_le_bytes(self.value(row)).into()),
            PSK_BFLOAT16 => {
                return Number::Float(
                    f32::from_bits(u32::from(u16::from_le_bytes(self.value(row))) << 16).into(),
                );
            }
            PSK_DECIMAL32 => return short(i32::from_le_bytes(self.value(row)).into()),
            PSK_DECIMAL64 => return short(i64::from_le_bytes(self.value(row))),
            PSK_DECIMAL128 => {
                return Number::Float(f64::from_bits(self.long_decimal::<2>(&self.value::<16>(row))));
            }
            PSK_DECIMAL256 => {
                return Number::Float(f64::from_bits(self.long_decimal::<4>(&self.value::<32>(row))));
            }
            PSK_INT8 => i8::from_le_bytes(self.value(row)).into(),
            PSK_INT16 => i16::from_le_bytes(self.value(row)).into(),
            PSK_INT32 => i32::from_le_bytes(self.value(row)).into(),
            PSK_INT64 => i64::from_le_bytes(self.value(row)).into(),
            PSK_UINT16 => u16::from_le_bytes(self.value(row)).into(),
            PSK_UINT32 => u32::from_le_bytes(self.value(row)).into(),
            PSK_UINT64 => u64::from_le_bytes(self.value(row)).into(),
            _ => u8::from_le_bytes(self.value(row)).into(),
        })
    }

    /// As [`number`](Self::number), as doubles.
    pub fn doubles(&self, rows: Range<usize>) -> Vec<f64> {
        match self.value_type {
            PSK_FLOAT64 => {
                self.data.as_chunks().0[rows].iter().map(|&value| f64::from_le_bytes(value)).collect()
            }
            _ => rows.map(|row| self.number(row).to_f64()).collect(),
        }
    }

    #[inline(always)]
    fn value<const WIDTH: usize>(&self, row: usize) -> [u8; WIDTH] {
        self.data.as_chunks().0[row]
    }

    #[inline(always)]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.is_some_and(|nulls| nulls[row] != 0)
    }

    #[inline(always)]
    fn string(&self, row: usize) -> &'a [u8] {
        &self.data[self.offsets[row] as usize..self.offsets[row + 1] as usize]
    }

    /// No bytes for NULL.
    #[inline(always)]
    pub fn sketch(&self, row: usize) -> &'a [u8] {
        if self.is_null(row) { &[] } else { self.string(row) }
    }

    /// The hash of a row given as the second argument of `khyperloglog_agg`.
    pub fn khll_value_hash(&self, row: usize) -> u64 {
        if self.value_type == PSK_STRING {
            return hash::khll_varchar(self.string(row));
        }
        let mut hashes = [0];
        self.hash(row, &mut hashes);
        hashes[0]
    }

    /// Fills `hashes` for the rows from `first` on, NULL or not: testing each would cost more than hashing it.
    pub fn hash(&self, first: usize, hashes: &mut [u64]) {
        // Numbers go a few cache lines at a time, so that fetching the next overlaps with hashing these.
        let step = if self.value_type == PSK_STRING { hashes.len().max(1) } else { 256 };
        for (first, hashes) in (first..).step_by(step).zip(hashes.chunks_mut(step)) {
            match self.hashing {
                ApproxDistinct => self.hash_with(first, hashes, hash::distinct_bytes, WordHash::Xxh64),
                _ => self.hash_with(first, hashes, hash::varchar, WordHash::Murmur3),
            }
        }
    }

    #[inline(always)]
    fn hash_with(
        &self,
        first: usize,
        hashes: &mut [u64],
        of_bytes: impl Fn(&[u8]) -> u64,
        of_words: WordHash,
    ) {
        let short = |unscaled| hash::double_word(hash::short_decimal_to_double(unscaled, self.scale));
        let converts = self.hashing == ApproxSet;
        match self.value_type {
            PSK_BFLOAT16 => {
                self.widen(first, hashes, |[low, high]| {
                    hash::double_word(f32::from_le_bytes([0, 0, low, high]).into())
                });
            }
            PSK_FLOAT32 if converts => {
                self.widen(first, hashes, |v| hash::double_word(f32::from_le_bytes(v).into()))
            }
            PSK_DECIMAL32 if converts => self.widen(first, hashes, |v| short(i32::from_le_bytes(v).into())),
            PSK_DECIMAL64 if converts => self.widen(first, hashes, |v| short(i64::from_le_bytes(v))),
            PSK_DECIMAL128 if converts => self.widen(first, hashes, |v: [u8; 16]| self.long_decimal::<2>(&v)),
            PSK_DECIMAL256 => self.widen(first, hashes, |v: [u8; 32]| self.long_decimal::<4>(&v)),

            PSK_STRING if self.hashing != ApproxDistinct => {
                return hash::varchars(self.data, &self.offsets[first..], hashes);
            }
            PSK_STRING => {
                return (first..).zip(hashes).for_each(|(row, hash)| *hash = of_bytes(self.string(row)));
            }
            PSK_UUID => return self.widen(first, hashes, |v: [u8; 16]| of_bytes(&v)),
            PSK_DECIMAL128 => {
                return self.widen(first, hashes, |v| of_bytes(&held::long_decimal(i128::from_le_bytes(v))));
            }
            PSK_INT8 => self.widen(first, hashes, |v| i8::from_le_bytes(v) as u64),
            PSK_INT16 => self.widen(first, hashes, |v| i16::from_le_bytes(v) as u64),
            PSK_INT32 | PSK_DATE32 | PSK_DECIMAL32 => {
                self.widen(first, hashes, |v| i32::from_le_bytes(v) as u64)
            }
            PSK_UINT8 => self.widen(first, hashes, |v| u8::from_le_bytes(v).into()),
            PSK_UINT16 | PSK_DATE16 => self.widen(first, hashes, |v| u16::from_le_bytes(v).into()),
            PSK_UINT32 => self.widen(first, hashes, |v| u32::from_le_bytes(v).into()),
            PSK_INT64 | PSK_UINT64 | PSK_DECIMAL64 => {
                return hash::words(of_words, Some(&self.data.as_chunks().0[first..]), hashes);
            }
            // Presto counts booleans exactly. So does any sketch: these two hashes never share a bucket.
            PSK_BOOL => self.widen(first, hashes, |[v]| u64::from(v != 0)),
            PSK_FLOAT32 if self.hashing == ApproxDistinct => {
                self.widen(first, hashes, |v| held::real(held::canonical(f32::from_le_bytes(v))));
            }
            PSK_FLOAT32 => self.widen(first, hashes, |v| held::real(f32::from_le_bytes(v))),
            PSK_FLOAT64 => self.widen(first, hashes, |v| hash::double_word(f64::from_le_bytes(v))),
            PSK_TIMESTAMP32 => {
                self.widen(first, hashes, |v| held::timestamp(u32::from_le_bytes(v).into(), 0))
            }
            PSK_TIMESTAMP64 => {
                self.widen(first, hashes, |v| held::timestamp(i64::from_le_bytes(v), self.scale))
            }
        }
        hash::words(of_words, None, hashes);
    }

    #[inline(always)]
    fn widen<const WIDTH: usize>(
        &self,
        first: usize,
        words: &mut [u64],
        to_word: impl Fn([u8; WIDTH]) -> u64,
    ) {
        let values = &self.data.as_chunks().0[first..first + words.len()];
        // The next values arrive while these are hashed.
        values.as_flattened().iter().step_by(64).for_each(|line| read_ahead(line));
        words.iter_mut().zip(values).for_each(|(word, &value)| *word = to_word(value));
    }

    fn long_decimal<const WORDS: usize>(&self, bytes: &[u8]) -> u64 {
        let words: [u64; WORDS] = std::array::from_fn(|index| u64::from_le_bytes(bytes.as_chunks().0[index]));
        hash::double_word(hash::long_decimal_to_double(words, self.scale))
    }
}
