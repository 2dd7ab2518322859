//! The AVX2 and AVX-512 back ends.

/// Defines `is_supported` and the portable loops, compiled for the given CPU features.
macro_rules! backend {
    ($($feature:tt),*) => {
        pub fn is_supported() -> bool {
            $(is_x86_feature_detected!($feature))&&*
        }
        backend!(@loops #[target_feature($(enable = $feature),*)]
            merge_registers(registers: &mut [u8], other: &[u8]);
            merge_entries(registers: &mut [u8], entries: &[[u8; 4]]);
            insert_hashes(registers: &mut [u8], hashes: &[u64]);
            entries_are_valid(entries: &[[u8; 4]]) -> bool;
            pack_deltas(registers: &[u8], deltas: &mut [u8], baseline: u8);
            range(registers: &[u8]) -> (u8, u8);
            zeros_and_sum(registers: &[u8]) -> (usize, f64);
            hash_words(words: &mut [u64]);
            hash_distinct_words(words: &mut [u64]);
        );
    };
    (@loops #[$features:meta] $($name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {$(
        #[$features]
        pub fn $name($($argument: $type),*) $(-> $result)? {
            portable::$name($($argument),*)
        }
    )*};
}

pub mod avx2 {
    use std::arch::x86_64::*;

    use crate::kernel::{READ_AHEAD, portable, prefetch};

    backend!("avx2", "bmi2", "lzcnt");

    #[target_feature(enable = "avx2")]
    pub fn merge_deltas(registers: &mut [u8], deltas: &[u8], baseline: u8) {
        let (register_groups, register_tail) = registers.as_chunks_mut::<64>();
        let (delta_groups, delta_tail) = deltas.as_chunks::<32>();
        let (base, nibble) = (_mm256_set1_epi8(baseline as i8), _mm256_set1_epi8(15));
        for (registers, deltas) in register_groups.iter_mut().zip(delta_groups) {
            prefetch(deltas.as_ptr().wrapping_add(READ_AHEAD));
            // SAFETY: the array is 32 bytes long, and this load needs no alignment.
            let packed = unsafe { _mm256_loadu_si256(deltas.as_ptr().cast()) };
            // Interleaving works within each half of a vector, so the middle quarters change places first.
            let packed = _mm256_permute4x64_epi64::<0b11_01_10_00>(packed);
            let even = _mm256_and_si256(_mm256_srli_epi16::<4>(packed), nibble);
            let odd = _mm256_and_si256(packed, nibble);
            let halves = [_mm256_unpacklo_epi8(even, odd), _mm256_unpackhi_epi8(even, odd)];
            for (registers, deltas) in registers.as_chunks_mut::<32>().0.iter_mut().zip(halves) {
                let (place, values) = (registers.as_mut_ptr().cast(), _mm256_add_epi8(deltas, base));
                // SAFETY: the array is 32 bytes long, and neither access needs alignment.
                unsafe { _mm256_storeu_si256(place, _mm256_max_epu8(_mm256_loadu_si256(place), values)) };
            }
        }
        portable::merge_deltas(register_tail, delta_tail, baseline);
    }
}

pub mod avx512 {
    use std::arch::x86_64::*;

    use crate::kernel::{READ_AHEAD, portable, prefetch};

    backend!("avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl", "bmi2", "lzcnt");

    /// Widens each delta byte `hl` to the 16-bit lane `00hl`. Then `(lane >> 4 | lane << 8) & 0f0f` is `0l0h`, which
    /// in memory is the two buckets in order.
    #[target_feature(enable = "avx512f", enable = "avx512bw")]
    pub fn merge_deltas(registers: &mut [u8], deltas: &[u8], baseline: u8) {
        let (register_groups, register_tail) = registers.as_chunks_mut::<64>();
        let (delta_groups, delta_tail) = deltas.as_chunks::<32>();
        let (base, nibble) = (_mm512_set1_epi8(baseline as i8), _mm512_set1_epi8(15));
        for (registers, deltas) in register_groups.iter_mut().zip(delta_groups) {
            prefetch(deltas.as_ptr().wrapping_add(READ_AHEAD));
            // SAFETY: the arrays are 32 and 64 bytes long, and these loads need no alignment.
            let (packed, current) = unsafe {
                (_mm256_loadu_si256(deltas.as_ptr().cast()), _mm512_loadu_si512(registers.as_ptr().cast()))
            };
            let lanes = _mm512_cvtepu8_epi16(packed);
            let spread = _mm512_or_si512(_mm512_srli_epi16::<4>(lanes), _mm512_slli_epi16::<8>(lanes));
            let values = _mm512_add_epi8(_mm512_and_si512(spread, nibble), base);
            // SAFETY: the array is 64 bytes long, and this store needs no alignment.
            unsafe { _mm512_storeu_si512(registers.as_mut_ptr().cast(), _mm512_max_epu8(current, values)) };
        }
        portable::merge_deltas(register_tail, delta_tail, baseline);
    }
}
