//! A host's column, read in place.

use std::ops::Range;

use libc::c_void;
use presto_sketches::hash;
use presto_sketches::kernel::{READ_AHEAD, prefetch};

use crate::pointer::{optional_slice, shared, slice};
use crate::status::{Failure, Outcome};

/// How a column's values are laid out. Integers hash as Presto's bigint, floats and decimals as its double,
/// and strings as its varchar.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub enum psk_type {
    PSK_STRING = 0,
    PSK_INT8 = 1,
    PSK_INT16 = 2,
    PSK_INT32 = 3,
    PSK_INT64 = 4,
    PSK_UINT8 = 5,
    PSK_UINT16 = 6,
    PSK_UINT32 = 7,
    PSK_UINT64 = 8,
    PSK_BFLOAT16 = 9,
    PSK_FLOAT32 = 10,
    PSK_FLOAT64 = 11,
    PSK_DECIMAL32 = 12,
    PSK_DECIMAL64 = 13,
    PSK_DECIMAL128 = 14,
    PSK_DECIMAL256 = 15,
}

use psk_type::*;

/// Each type and the width of its values, by number.
const TYPES: [(psk_type, usize); 16] = [
    (PSK_STRING, 0),
    (PSK_INT8, 1),
    (PSK_INT16, 2),
    (PSK_INT32, 4),
    (PSK_INT64, 8),
    (PSK_UINT8, 1),
    (PSK_UINT16, 2),
    (PSK_UINT32, 4),
    (PSK_UINT64, 8),
    (PSK_BFLOAT16, 2),
    (PSK_FLOAT32, 4),
    (PSK_FLOAT64, 8),
    (PSK_DECIMAL32, 4),
    (PSK_DECIMAL64, 8),
    (PSK_DECIMAL128, 16),
    (PSK_DECIMAL256, 32),
];

/// A column of values or of sketches, starting at row 0.
#[repr(C)]
pub struct psk_column {
    /// A `psk_type`.
    pub value_type: u32,
    /// For decimals, the number of digits after the point.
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
    scale: u8,
    data: &'a [u8],
    offsets: &'a [u64],
    pub nulls: Option<&'a [u8]>,
}

impl<'a> Column<'a> {
    /// `column` must have at least `rows` rows.
    #[inline(always)]
    pub unsafe fn new(column: *const psk_column, rows: usize) -> Outcome<Self> {
        // SAFETY: the header's contract for the pointer, and that of `psk_column` for each length.
        unsafe {
            let column = shared(column)?;
            let &(value_type, width) =
                TYPES.get(column.value_type as usize).ok_or(Failure::BadArgument("unknown column type"))?;
            let offsets = if value_type == PSK_STRING { slice(column.offsets, rows + 1)? } else { &[] };
            let data = slice(column.data.cast(), offsets.last().map_or(rows * width, |&end| end as usize))?;
            Ok(Self {
                value_type,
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
    pub fn of_khll_values(self) -> Outcome<Self> {
        let hashable = self.value_type as u32 <= PSK_UINT64 as u32;
        if hashable { Ok(self) } else { Err(Failure::BadArgument("y must be an integer or a string")) }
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

    /// The sketches of an array's elements.
    pub fn sketches(&self, rows: Range<usize>) -> impl Iterator<Item = &'a [u8]> {
        rows.map(|row| self.sketch(row))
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
        let short = |unscaled| hash::double_word(hash::short_decimal_to_double(unscaled, self.scale));
        match self.value_type {
            PSK_STRING => {
                return (first..).zip(hashes).for_each(|(row, hash)| *hash = hash::varchar(self.string(row)));
            }
            PSK_INT8 => self.widen(first, hashes, |v| i8::from_le_bytes(v) as u64),
            PSK_INT16 => self.widen(first, hashes, |v| i16::from_le_bytes(v) as u64),
            PSK_INT32 => self.widen(first, hashes, |v| i32::from_le_bytes(v) as u64),
            PSK_UINT8 => self.widen(first, hashes, |v| u8::from_le_bytes(v).into()),
            PSK_UINT16 => self.widen(first, hashes, |v| u16::from_le_bytes(v).into()),
            PSK_UINT32 => self.widen(first, hashes, |v| u32::from_le_bytes(v).into()),
            PSK_INT64 | PSK_UINT64 => self.widen(first, hashes, u64::from_le_bytes),
            PSK_BFLOAT16 => {
                self.widen(first, hashes, |[low, high]| {
                    hash::double_word(f32::from_le_bytes([0, 0, low, high]).into())
                });
            }
            PSK_FLOAT32 => self.widen(first, hashes, |v| hash::double_word(f32::from_le_bytes(v).into())),
            PSK_FLOAT64 => self.widen(first, hashes, |v| hash::double_word(f64::from_le_bytes(v))),
            PSK_DECIMAL32 => self.widen(first, hashes, |v| short(i32::from_le_bytes(v).into())),
            PSK_DECIMAL64 => self.widen(first, hashes, |v| short(i64::from_le_bytes(v))),
            PSK_DECIMAL128 => self.widen(first, hashes, |v: [u8; 16]| self.long_decimal::<2>(&v)),
            PSK_DECIMAL256 => self.widen(first, hashes, |v: [u8; 32]| self.long_decimal::<4>(&v)),
        }
        hash::words_in_place(hashes);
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
        let next = values.as_ptr().cast::<u8>().wrapping_add(READ_AHEAD);
        (0..size_of_val(values)).step_by(64).for_each(|offset| prefetch(next.wrapping_add(offset)));
        words.iter_mut().zip(values).for_each(|(word, &value)| *word = to_word(value));
    }

    fn long_decimal<const WORDS: usize>(&self, bytes: &[u8]) -> u64 {
        let words: [u64; WORDS] = std::array::from_fn(|index| u64::from_le_bytes(bytes.as_chunks().0[index]));
        hash::double_word(hash::long_decimal_to_double(words, self.scale))
    }
}
