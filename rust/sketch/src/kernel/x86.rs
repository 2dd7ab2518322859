//! The AVX2 and AVX-512 back ends.

use std::arch::x86_64::*;

backend! {
    Avx2(__m256i), is_x86_feature_detected, ["avx2", "bmi1", "bmi2", "lzcnt"];

    fn splat_byte(byte: u8) -> __m256i { _mm256_set1_epi8(byte as i8) }
    fn add_bytes(a: __m256i, b: __m256i) -> __m256i { _mm256_add_epi8(a, b) }
    fn max_bytes(a: __m256i, b: __m256i) -> __m256i { _mm256_max_epu8(a, b) }
    fn min_words(a: __m256i, b: __m256i) -> __m256i { _mm256_min_epu32(a, b) }
    fn max_words(a: __m256i, b: __m256i) -> __m256i { _mm256_max_epu32(a, b) }

    fn nibbles(pairs: __m256i) -> [__m256i; 2] {
        // Interleaving works within each 16 bytes, so the quarters change places first.
        let (pairs, mask) = (_mm256_permute4x64_epi64::<0b11_01_10_00>(pairs), _mm256_set1_epi8(15));
        let (high, low) = (_mm256_and_si256(_mm256_srli_epi16::<4>(pairs), mask), _mm256_and_si256(pairs, mask));
        [_mm256_unpacklo_epi8(high, low), _mm256_unpackhi_epi8(high, low)]
    }

    fn exchange_words(words: __m256i, flip: usize) -> __m256i {
        let indexes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
        _mm256_permutevar8x32_epi32(words, _mm256_xor_si256(indexes, _mm256_set1_epi32(flip as i32)))
    }

    fn select_words(bit: usize, clear: __m256i, set: __m256i) -> __m256i {
        let (indexes, bit) = (_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), _mm256_set1_epi32(bit as i32));
        _mm256_blendv_epi8(clear, set, _mm256_cmpeq_epi32(_mm256_and_si256(indexes, bit), bit))
    }
}

backend! {
    Avx512(__m512i), is_x86_feature_detected,
    ["avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl", "bmi1", "bmi2", "lzcnt"];

    fn splat_byte(byte: u8) -> __m512i { _mm512_set1_epi8(byte as i8) }
    fn add_bytes(a: __m512i, b: __m512i) -> __m512i { _mm512_add_epi8(a, b) }
    fn max_bytes(a: __m512i, b: __m512i) -> __m512i { _mm512_max_epu8(a, b) }
    fn min_words(a: __m512i, b: __m512i) -> __m512i { _mm512_min_epu32(a, b) }
    fn max_words(a: __m512i, b: __m512i) -> __m512i { _mm512_max_epu32(a, b) }

    fn nibbles(pairs: __m512i) -> [__m512i; 2] {
        // As with AVX2.
        let pairs = _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 4, 1, 5, 2, 6, 3, 7), pairs);
        let mask = _mm512_set1_epi8(15);
        let (high, low) = (_mm512_and_si512(_mm512_srli_epi16::<4>(pairs), mask), _mm512_and_si512(pairs, mask));
        [_mm512_unpacklo_epi8(high, low), _mm512_unpackhi_epi8(high, low)]
    }

    fn exchange_words(words: __m512i, flip: usize) -> __m512i {
        let indexes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
        _mm512_permutexvar_epi32(_mm512_xor_si512(indexes, _mm512_set1_epi32(flip as i32)), words)
    }

    fn select_words(bit: usize, clear: __m512i, set: __m512i) -> __m512i {
        let indexes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
        _mm512_mask_blend_epi32(_mm512_test_epi32_mask(indexes, _mm512_set1_epi32(bit as i32)), clear, set)
    }
}
