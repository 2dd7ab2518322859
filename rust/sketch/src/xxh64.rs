//! XXH64 with seed 0 of exactly eight bytes, in a shape that vectorises. The `xxhash-rust` crate hashes all else, and
//! is the reference in the tests.

const PRIMES: [u64; 5] = [
    0x9e37_79b1_85eb_ca87,
    0xc2b2_ae3d_27d4_eb4f,
    0x1656_67b1_9e37_79f9,
    0x85eb_ca77_c2b2_ae63,
    0x27d4_eb2f_1656_67c5,
];

#[inline(always)]
pub fn start_word(word: u64) -> u64 {
    word.wrapping_mul(PRIMES[1]).rotate_left(31).wrapping_mul(PRIMES[0])
}

#[inline(always)]
pub fn finish_word(started: u64) -> u64 {
    let mut h = ((PRIMES[4] + 8) ^ started).rotate_left(27).wrapping_mul(PRIMES[0]).wrapping_add(PRIMES[3]);
    h = (h ^ h >> 33).wrapping_mul(PRIMES[1]);
    h = (h ^ h >> 29).wrapping_mul(PRIMES[2]);
    h ^ h >> 32
}
