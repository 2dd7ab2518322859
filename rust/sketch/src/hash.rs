//! How Presto turns a value into the 64 bits that a sketch sees.
//!
//! All of it ends in the first half of MurmurHash3 x64 128 with seed 0. The `murmur3` crate reads through
//! `io::Read`, which is too slow per row, so it serves as the reference in the tests instead.

use byteorder::{ByteOrder, LittleEndian};

use crate::kernel::Kernel;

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
    let (blocks, tail) = bytes.as_chunks::<16>();
    let (mut h1, mut h2) = (0u64, 0u64);
    for block in blocks {
        h1 ^= mix_first(LittleEndian::read_u64(block));
        h1 = h1.rotate_left(27).wrapping_add(h2).wrapping_mul(5).wrapping_add(0x52dc_e729);
        h2 ^= mix_second(LittleEndian::read_u64(&block[8..]));
        h2 = h2.rotate_left(31).wrapping_add(h1).wrapping_mul(5).wrapping_add(0x3849_5ab5);
    }
    // Mixing zero changes nothing, so a zero-padded tail needs no branch on its length.
    let tail = match bytes.last_chunk::<16>() {
        Some(&last) => (u128::from_le_bytes(last) >> 8) >> (8 * (15 - tail.len())),
        None => match tail.split_first_chunk::<8>() {
            Some((&low, high)) => u128::from(u64::from_le_bytes(low)) | u128::from(short_word(high)) << 64,
            None => short_word(tail).into(),
        },
    };
    finish(h1 ^ mix_first(tail as u64), h2 ^ mix_second((tail >> 64) as u64), bytes.len() as u64)
}

/// The hash of a `varchar` given as the second argument of `khyperloglog_agg`, which is hashed twice.
#[inline]
pub fn khll_varchar(bytes: &[u8]) -> u64 {
    word(xxhash_rust::xxh64::xxh64(bytes, 0))
}

/// The eight bytes that stand for a double: Java has one NaN, but two zeros.
#[inline]
pub fn double_word(value: f64) -> u64 {
    if value.is_nan() { 0x7ff8_0000_0000_0000 } else { value.to_bits() }
}

/// Replaces each bigint, or [`double_word`], by its hash, several at a time.
#[inline]
pub fn words_in_place(words: &mut [u64]) {
    match words {
        [only] => *only = word(*only),
        _ => Kernel::best().hash_words(words),
    }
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

/// Murmur3 of exactly eight bytes.
#[inline(always)]
pub(crate) fn word(word: u64) -> u64 {
    finish_word(start_word(word))
}

/// The first half of [`word`].
#[inline(always)]
pub(crate) fn start_word(word: u64) -> u64 {
    mix_first(word)
}

/// The second half of [`word`].
#[inline(always)]
pub(crate) fn finish_word(started: u64) -> u64 {
    finish(started, 0, 8)
}

/// Up to seven bytes, zero-padded, by overlapping loads.
#[inline]
fn short_word(bytes: &[u8]) -> u64 {
    let length = bytes.len();
    let byte_at = |index: usize| u64::from(bytes[index]) << (8 * index);
    let four_at = |index: usize| u64::from(LittleEndian::read_u32(&bytes[index..])) << (8 * index);
    match length {
        0 => 0,
        1..4 => byte_at(0) | byte_at(length / 2) | byte_at(length - 1),
        _ => four_at(0) | four_at(length - 4),
    }
}

const C1: u64 = 0x87c3_7b91_1142_53d5;
const C2: u64 = 0x4cf5_ad43_2745_937f;

#[inline(always)]
fn mix_first(word: u64) -> u64 {
    word.wrapping_mul(C1).rotate_left(31).wrapping_mul(C2)
}

#[inline(always)]
fn mix_second(word: u64) -> u64 {
    word.wrapping_mul(C2).rotate_left(33).wrapping_mul(C1)
}

#[inline(always)]
fn finish(h1: u64, h2: u64, length: u64) -> u64 {
    let h1 = (h1 ^ length).wrapping_add(h2 ^ length);
    let h2 = (h2 ^ length).wrapping_add(h1);
    avalanche(h1).wrapping_add(avalanche(h2))
}

#[inline(always)]
fn avalanche(mut h: u64) -> u64 {
    h = (h ^ h >> 33).wrapping_mul(0xff51_afd7_ed55_8ccd);
    h = (h ^ h >> 33).wrapping_mul(0xc4ce_b9fe_1a85_ec53);
    h ^ h >> 33
}
