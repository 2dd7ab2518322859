//! The NEON back end.

use std::arch::aarch64::*;
use std::arch::is_aarch64_feature_detected;

const INDEXES: [u8; 16] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];

backend! {
    Neon(uint8x16_t), is_aarch64_feature_detected, ["neon"];

    fn splat_byte(byte: u8) -> uint8x16_t { vdupq_n_u8(byte) }
    fn add_bytes(a: uint8x16_t, b: uint8x16_t) -> uint8x16_t { vaddq_u8(a, b) }
    fn max_bytes(a: uint8x16_t, b: uint8x16_t) -> uint8x16_t { vmaxq_u8(a, b) }

    fn min_words(a: uint8x16_t, b: uint8x16_t) -> uint8x16_t {
        vreinterpretq_u8_u32(vminq_u32(vreinterpretq_u32_u8(a), vreinterpretq_u32_u8(b)))
    }

    fn max_words(a: uint8x16_t, b: uint8x16_t) -> uint8x16_t {
        vreinterpretq_u8_u32(vmaxq_u32(vreinterpretq_u32_u8(a), vreinterpretq_u32_u8(b)))
    }

    fn nibbles(pairs: uint8x16_t) -> [uint8x16_t; 2] {
        let (high, low) = (vshrq_n_u8::<4>(pairs), vandq_u8(pairs, vdupq_n_u8(15)));
        [vzip1q_u8(high, low), vzip2q_u8(high, low)]
    }

    fn exchange_words(words: uint8x16_t, flip: usize) -> uint8x16_t {
        vqtbl1q_u8(words, veorq_u8(vld1q_u8(INDEXES.as_ptr()), vdupq_n_u8(4 * flip as u8)))
    }

    fn select_words(bit: usize, clear: uint8x16_t, set: uint8x16_t) -> uint8x16_t {
        vbslq_u8(vtstq_u8(vld1q_u8(INDEXES.as_ptr()), vdupq_n_u8(4 * bit as u8)), set, clear)
    }
}
