//! A sparse entry: the top 26 bits of a hash (the prefix), then six bits counting the zeros after them (the run).

/// Kept little-endian, as Presto stores it, so that live and serialized entries are one type.
pub type Entry = [u8; 4];

pub const PREFIX_BITS: u32 = 26;
const RUN_BITS: u32 = 32 - PREFIX_BITS;
pub const MAX_RUN: u32 = 64 - PREFIX_BITS;

#[inline(always)]
pub fn from_hash(hash: u64) -> Entry {
    let run = (hash << PREFIX_BITS).leading_zeros().min(MAX_RUN);
    (((hash >> MAX_RUN) as u32) << RUN_BITS | run).to_le_bytes()
}

#[inline(always)]
pub fn prefix(entry: Entry) -> u32 {
    u32::from_le_bytes(entry) >> RUN_BITS
}

#[inline(always)]
pub fn run(entry: Entry) -> u32 {
    u32::from_le_bytes(entry) & ((1 << RUN_BITS) - 1)
}

/// The one with the larger prefix or, for one prefix, the longer run.
#[inline(always)]
pub fn max(a: Entry, b: Entry) -> Entry {
    u32::from_le_bytes(a).max(u32::from_le_bytes(b)).to_le_bytes()
}

/// The bucket and register that inserting the entry's hash would have given.
#[inline(always)]
pub fn register(entry: Entry, precision: u32) -> (usize, u8) {
    let word = u32::from_le_bytes(entry);
    let (zeros, spare_bits) = ((word << precision).leading_zeros(), PREFIX_BITS - precision);
    let zeros = if zeros < spare_bits { zeros } else { spare_bits + run(entry) };
    ((word >> (32 - precision)) as usize, zeros as u8 + 1)
}
