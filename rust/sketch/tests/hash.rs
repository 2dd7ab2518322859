//! Our Murmur3 against the `murmur3` crate, and decimals against the standard library's parser.

use fastrand::Rng;
use presto_sketches::hash;

fn reference(mut bytes: &[u8]) -> u64 {
    murmur3::murmur3_x64_128(&mut bytes, 0).unwrap() as u64
}

#[test]
fn strings_of_every_length() {
    let mut rng = Rng::with_seed(2);
    for length in (0..200).cycle().take(4000) {
        let bytes: Vec<u8> = (0..length).map(|_| rng.u8(..)).collect();
        assert_eq!(hash::varchar(&bytes), reference(&bytes), "{bytes:?}");
    }
}

#[test]
fn numbers() {
    for value in [0, 1, -1, i64::MIN, i64::MAX] {
        assert_eq!(hash::bigint(value), reference(&value.to_le_bytes()));
    }
    assert_eq!(hash::double(-f64::NAN), reference(&0x7ff8_0000_0000_0000_u64.to_le_bytes()));
    assert_ne!(hash::double(-0.0), hash::double(0.0));
}

#[test]
fn long_decimals_round_once() {
    let mut rng = Rng::with_seed(3);
    for _ in 0..20_000 {
        let (unscaled, scale) = (rng.i128(..) >> rng.u32(..128), rng.u8(..39));
        let expected: f64 = format!("{unscaled}e-{scale}").parse().unwrap();
        let (low, high, sign) = (unscaled as u64, (unscaled >> 64) as u64, (unscaled >> 127) as u64);
        assert_eq!(hash::long_decimal_to_double([low, high], scale).to_bits(), expected.to_bits());
        assert_eq!(
            hash::long_decimal_to_double([low, high, sign, sign], scale).to_bits(),
            expected.to_bits()
        );
    }
    assert_eq!(hash::long_decimal_to_double([0, 0, 0, 1], 0), 2f64.powi(192));
}
