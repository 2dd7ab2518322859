//! How Presto turns a value into the 64 bits that a sketch sees.
//!
//! A sketch takes the first half of MurmurHash3 x64 128, and `approx_distinct` takes XXH64, both with seed 0.
//! `approx_set` and `khyperloglog_agg` first convert a value to bigint, double or varchar. `make_set_digest` and
//! `approx_distinct` hash it as the engine [holds](held) it.

use crate::kernel::{Kernel, Source, WordHash};
use crate::murmur3::{self, word};
use crate::xxh64;

/// Values as Presto 0.284 holds them: most as a word, and the rest as bytes. An integer is itself, a date its days and
/// a decimal of up to 18 digits its unscaled value.
pub mod held {
    /// The most digits after the second that either engine keeps in a word.
    pub const MAX_TIMESTAMP_SCALE: u8 = 6;

    /// A `real`. Only `approx_distinct` first [makes all NaNs one](canonical).
    #[inline]
    pub fn real(value: f32) -> u64 {
        value.to_bits() as i32 as u64
    }

    /// Java has one NaN, but two zeros.
    #[inline]
    pub fn canonical(value: f32) -> f32 {
        if value.is_nan() { f32::from_bits(0x7fc0_0000) } else { value }
    }

    /// A `timestamp` with `scale` digits after the second. Presto's has three and counts milliseconds. A finer one can
    /// only be Trino's, which counts microseconds.
    #[inline]
    pub fn timestamp(ticks: i64, scale: u8) -> u64 {
        let unit = if scale <= 3 { 3 } else { MAX_TIMESTAMP_SCALE };
        ticks.wrapping_mul(10i64.pow(unit.saturating_sub(scale).into())) as u64
    }

    /// A decimal of over 18 digits: its magnitude, with the sign in the top bit.
    #[inline]
    pub fn long_decimal(unscaled: i128) -> [u8; 16] {
        (unscaled.unsigned_abs() | u128::from(unscaled < 0) << 127).to_le_bytes()
    }
}

/// The hash that `approx_distinct` takes of a [`held`] word, or of a [`double_word`].
#[inline(always)]
pub fn distinct_word(word: u64) -> u64 {
    xxh64::finish_word(xxh64::start_word(word))
}

/// The hash that `approx_distinct` takes of a `varchar`, a `varbinary` or [`held`] bytes.
#[inline]
pub fn distinct_bytes(bytes: &[u8]) -> u64 {
    xxhash_rust::xxh64::xxh64(bytes, 0)
}

/// The hash of a `bigint`. Narrower integers are widened first.
#[inline]
pub fn bigint(value: i64) -> u64 {
    word(value as u64)
}

/// The hash of a `double`. Reals and decimals are converted first.
#[inline]
pub fn double(value: f64) -> u64 {
    word(double_word(value))
}

/// The hash of a `varchar`.
#[inline]
pub fn varchar(bytes: &[u8]) -> u64 {
    murmur3::bytes(bytes)
}

/// Sets `hashes[i]` to the hash of the `varchar` from `data[offsets[i]]` up to `data[offsets[i + 1]]`.
#[inline]
pub fn varchars(data: &[u8], offsets: &[u64], hashes: &mut [u64]) {
    match hashes {
        [only] => *only = varchar(&data[offsets[0] as usize..offsets[1] as usize]),
        _ => Kernel::best().hash_strings(data, offsets, hashes),
    }
}

/// The hash of a `varchar` given as the second argument of `khyperloglog_agg`, which is hashed twice.
#[inline]
pub fn khll_varchar(bytes: &[u8]) -> u64 {
    word(distinct_bytes(bytes))
}

/// The eight bytes that stand for a double: Java has one NaN, but two zeros.
#[inline]
pub fn double_word(value: f64) -> u64 {
    if value.is_nan() { 0x7ff8_0000_0000_0000 } else { value.to_bits() }
}

/// Replaces each word by its hash, or with a source by the hash of the word there, several at a time.
#[inline]
#[doc(hidden)]
pub fn words(hash: WordHash, source: Source<'_>, words: &mut [u64]) {
    let [only] = words else { return Kernel::best().hash_words(hash, source, words) };
    let value = source.map_or(*only, |source| u64::from_le_bytes(source[0]));
    *only = if hash == WordHash::Murmur3 { word(value) } else { distinct_word(value) };
}

/// Presto's cast to double of a decimal with up to 18 digits, which rounds twice.
#[inline]
pub fn short_decimal_to_double(unscaled: i64, scale: u8) -> f64 {
    unscaled as f64 / 10u128.saturating_pow(scale.into()) as f64
}

/// Presto's cast to double of a wider decimal, which rounds once. `unscaled` is two's complement, with the
/// least significant word first.
pub fn long_decimal_to_double<const WORDS: usize>(mut unscaled: [u64; WORDS], scale: u8) -> f64 {
    const GROUP: u128 = 10u128.pow(19);
    let negative = unscaled.last().is_some_and(|top| top >> 63 == 1);
    if negative {
        let mut carry = true;
        for word in &mut unscaled {
            (*word, carry) = (!*word).overflowing_add(carry.into());
        }
    }
    let magnitude =
        if WORDS > 0 && unscaled[0] < 1 << 53 && unscaled[1..].iter().all(|&w| w == 0) && scale <= 22 {
            // Both operands are exact, so the division is the only rounding.
            short_decimal_to_double(unscaled[0] as i64, scale)
        } else {
            let mut text = format!("e-{scale}");
            while unscaled.iter().any(|&word| word != 0) {
                let remainder = unscaled.iter_mut().rev().fold(0, |remainder, word| {
                    let part = remainder << 64 | u128::from(*word);
                    *word = (part / GROUP) as u64;
                    part % GROUP
                });
                text = format!("{remainder:019}{text}");
            }
            format!("0{text}").parse().expect("digits and an exponent are a number")
        };
    if negative { -magnitude } else { magnitude }
}
