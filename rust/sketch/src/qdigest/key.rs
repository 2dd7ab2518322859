//! A q-digest holds each value as a 64-bit key that sorts as the value does. Its bytes do not say of which type.

use std::fmt;
use std::str::FromStr;

use crate::hash::{double_word, held};
use crate::{Error, Result};

/// The `T` of Presto's `qdigest(T)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
#[non_exhaustive]
pub enum QType {
    Bigint,
    Double,
    Real,
}

/// A value of one of those.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "the names say it")]
#[non_exhaustive]
pub enum QValue {
    Bigint(i64),
    Double(f64),
    Real(f32),
}

impl QValue {
    /// Fails for an integer that a bigint cannot hold.
    #[inline]
    pub fn bigint(value: i128) -> Result<Self> {
        let refuse = |_| Error::bad_argument(format_args!("{value} does not fit a bigint"));
        value.try_into().map(Self::Bigint).map_err(refuse)
    }

    #[inline]
    pub(super) fn key(self) -> i64 {
        match self {
            Self::Bigint(value) => value,
            Self::Double(value) => flip(double_word(value) as i64, i64::MAX),
            Self::Real(value) => flip(held::real(held::canonical(value)) as i64, i32::MAX.into()),
        }
    }

    /// A bigint may be rounded.
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Bigint(value) => value as f64,
            Self::Double(value) => value,
            Self::Real(value) => value.into(),
        }
    }
}

/// The bits of a negative float ascend as it descends.
#[inline]
fn flip(bits: i64, all_but_sign: i64) -> i64 {
    bits ^ (bits >> 63 & all_but_sign)
}

impl QType {
    pub(super) fn value(self, key: i64) -> QValue {
        match self {
            Self::Bigint => QValue::Bigint(key),
            Self::Double => QValue::Double(f64::from_bits(flip(key, i64::MAX) as u64)),
            Self::Real => QValue::Real(f32::from_bits(flip(key, i32::MAX.into()) as u32)),
        }
    }

    /// The value of this type that is nearest to a number.
    pub fn nearest(self, number: f64) -> QValue {
        match self {
            Self::Bigint => QValue::Bigint(number.round() as i64),
            Self::Double => QValue::Double(number),
            Self::Real => QValue::Real(number as f32),
        }
    }
}

impl FromStr for QType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let known = [("bigint", Self::Bigint), ("double", Self::Double), ("real", Self::Real)];
        let found = known.into_iter().find(|it| it.0.eq_ignore_ascii_case(name)).map(|it| it.1);
        found.ok_or_else(|| {
            Error::bad_argument(format_args!(
                "the type must be 'bigint', 'double' or 'real', not '{name:.40}'"
            ))
        })
    }
}

impl fmt::Display for QValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bigint(value) => value.fmt(f),
            Self::Double(value) => value.fmt(f),
            Self::Real(value) => value.fmt(f),
        }
    }
}
