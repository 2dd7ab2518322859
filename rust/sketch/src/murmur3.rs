//! The first half of MurmurHash3 x64 128 with seed 0.
//!
//! The `murmur3` crate reads through `io::Read`, which is too slow per row, so it serves as the reference in the
//! tests instead.

use byteorder::{ByteOrder, LittleEndian};

use crate::kernel::read_ahead;

/// Murmur3 of any bytes.
#[inline]
pub fn bytes(bytes: &[u8]) -> u64 {
    let (blocks, tail) = bytes.as_chunks::<16>();
    let (h1, h2) = blocks.iter().fold((0, 0), absorb);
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

/// The most [`strings`] in one call.
pub const TOGETHER: usize = 128;

/// Murmur3 of each `data[offsets[i]..offsets[i + 1]]`. A round takes the next 16 bytes of every string, with no branch
/// on its length, so the rounds are vectorised. The few that are longest, or at the end of `data`, are hashed alone.
#[inline(always)]
pub fn strings(data: &[u8], offsets: &[u64], hashes: &mut [u64]) {
    let count = hashes.len().min(TOGETHER);
    let (starts, ends, hashes) = (&offsets[..count], &offsets[1..][..count], &mut hashes[..count]);
    let mut h1 = [0; TOGETHER];
    let mut h2 = [0; TOGETHER];
    let mut blocks = [[0; 16]; TOGETHER];
    starts.iter().step_by(8).for_each(|start| read_ahead(start));
    let (mut done, mut unfinished) = (0, count);
    while let Some(last) = data.len().checked_sub(16)
        && unfinished > count / 8
    {
        for (block, &start) in blocks.iter_mut().zip(starts) {
            let next = &data[((start + done) as usize).min(last)..][..16];
            read_ahead(next.as_ptr());
            block.copy_from_slice(next);
        }
        unfinished = 0;
        for row in 0..count {
            let left = (ends[row] - starts[row]).saturating_sub(done);
            let tail = (
                h1[row] ^ mix_first(first_bytes(&blocks[row], left)),
                h2[row] ^ mix_second(first_bytes(&blocks[row][8..], left.saturating_sub(8))),
            );
            let whole = stir(tail, h2[row]);
            (h1[row], h2[row]) = if left < 16 { tail } else { whole };
            unfinished += usize::from(left > 16);
        }
        done += 16;
    }
    for row in 0..count {
        hashes[row] = finish(h1[row], h2[row], ends[row] - starts[row]);
    }
    let is_near_end = |end: u64| end as usize + 16 > data.len();
    if unfinished > 0 || is_near_end(offsets[count]) {
        for ((&start, &end), hash) in starts.iter().zip(ends).zip(hashes) {
            if end - start > done || is_near_end(end) {
                *hash = bytes(&data[start as usize..end as usize]);
            }
        }
    }
}

/// Up to `count` bytes of a word, zero-padded.
#[inline(always)]
fn first_bytes(word: &[u8], count: u64) -> u64 {
    LittleEndian::read_u64(word) & if count < 8 { !(u64::MAX << (8 * count)) } else { u64::MAX }
}

/// Murmur3 of exactly eight bytes.
#[inline(always)]
pub fn word(word: u64) -> u64 {
    finish_word(start_word(word))
}

/// The first half of [`word`].
#[inline(always)]
pub fn start_word(word: u64) -> u64 {
    mix_first(word)
}

/// The second half of [`word`].
#[inline(always)]
pub fn finish_word(started: u64) -> u64 {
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
fn absorb((h1, h2): (u64, u64), block: &[u8; 16]) -> (u64, u64) {
    stir(
        (h1 ^ mix_first(LittleEndian::read_u64(block)), h2 ^ mix_second(LittleEndian::read_u64(&block[8..]))),
        h2,
    )
}

/// What follows the mixing in of a whole block.
#[inline(always)]
fn stir((h1, h2): (u64, u64), h2_before: u64) -> (u64, u64) {
    let h1 = h1.rotate_left(27).wrapping_add(h2_before).wrapping_mul(5).wrapping_add(0x52dc_e729);
    (h1, h2.rotate_left(31).wrapping_add(h1).wrapping_mul(5).wrapping_add(0x3849_5ab5))
}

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
