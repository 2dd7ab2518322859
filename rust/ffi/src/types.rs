//! The types of a host's values, and which of them each of Presto's functions hashes.

use presto_sketches::hash::held;
use presto_sketches_functions::argument::Types;

use psk_type::*;

/// How a column's values are laid out.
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
    /// One byte.
    PSK_BOOL = 16,
    /// Unsigned days since 1970.
    PSK_DATE16 = 17,
    /// Signed days since 1970.
    PSK_DATE32 = 18,
    /// Unsigned seconds since 1970.
    PSK_TIMESTAMP32 = 19,
    /// Signed ticks since 1970. With a scale up to 3 it is Presto's timestamp, and from 4 to 6 Trino's.
    PSK_TIMESTAMP64 = 20,
    /// The high 64 bits, then the low.
    PSK_UUID = 21,
}

/// Each type and the width of its values, by number.
const TYPES: [(psk_type, usize); 22] = [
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
    (PSK_BOOL, 1),
    (PSK_DATE16, 2),
    (PSK_DATE32, 4),
    (PSK_TIMESTAMP32, 4),
    (PSK_TIMESTAMP64, 8),
    (PSK_UUID, 16),
];

impl psk_type {
    #[inline(always)]
    pub(crate) fn with_width(number: u32) -> Option<(Self, usize)> {
        TYPES.get(number as usize).copied()
    }

    /// As the table of functions knows it.
    #[inline(always)]
    pub(crate) fn family(self, scale: u8) -> Types {
        match self {
            PSK_STRING => Types::STRING,
            PSK_INT8 | PSK_INT16 | PSK_INT32 | PSK_INT64 => Types::INTEGER,
            PSK_UINT8 | PSK_UINT16 | PSK_UINT32 | PSK_UINT64 => Types::INTEGER,
            PSK_BFLOAT16 => Types::BFLOAT16,
            PSK_FLOAT32 => Types::FLOAT32,
            PSK_FLOAT64 => Types::FLOAT64,
            PSK_DECIMAL32 | PSK_DECIMAL64 | PSK_DECIMAL128 => Types::DECIMAL,
            PSK_DECIMAL256 => Types::DECIMAL256,
            PSK_BOOL => Types::BOOL,
            PSK_TIMESTAMP64 if scale > held::MAX_TIMESTAMP_SCALE => Types::NONE,
            PSK_DATE16 | PSK_DATE32 | PSK_TIMESTAMP32 | PSK_TIMESTAMP64 => Types::TIME,
            PSK_UUID => Types::UUID,
        }
    }
}

/// Which of Presto's functions hashes a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hashing {
    /// Also the x of `khyperloglog_agg`. Integers hash as bigint, floats and decimals as double, strings as varchar.
    ApproxSet,
    /// Each type hashes as its equal in Presto.
    ApproxDistinct,
    /// The same, but for doubles and booleans, which Presto refuses.
    MakeSetDigest,
}

impl Hashing {
    #[inline(always)]
    pub(crate) fn takes(self, value_type: psk_type, scale: u8) -> bool {
        value_type.family(scale).meets(match self {
            Self::ApproxSet => Types::OF_APPROX_SET,
            Self::ApproxDistinct => Types::OF_APPROX_DISTINCT,
            Self::MakeSetDigest => Types::OF_MAKE_SET_DIGEST,
        })
    }
}
