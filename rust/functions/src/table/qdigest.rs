//! The functions of q-digests.

use presto_sketches::{Error, QDigest, QDigestView, QType, QValue, Result};

use crate::answer::{Bytes, Output, Type};
use crate::argument::{Argument, Takes, Types};
use crate::block::{Column, Input, Number, Sketches, Unchecked, sketch_input};
use crate::function::{Function, scalar};

sketch_input!(QDigestView);

impl Input<'_> for QType {
    const TAKES: Takes = Takes::new(Types::STRING, "'bigint', 'double' or 'real'");

    fn read(column: &Column<'_>, row: usize) -> Result<Self> {
        String::from_utf8_lossy(column.string(row)).parse()
    }
}

impl Output for QValue {
    const TYPE: Type = Type::Chosen { is_array: false };

    fn write(self, out: &mut Vec<u8>) {
        #[deny(clippy::wildcard_enum_match_arm, reason = "a new type needs an arm")]
        match self {
            Self::Bigint(value) => value.write(out),
            Self::Double(value) => value.write(out),
            Self::Real(value) => out.extend(value.to_le_bytes()),
            _ => unreachable!("every type has an arm"),
        }
    }
}

impl Output for Vec<QValue> {
    const TYPE: Type = Type::Chosen { is_array: true };

    fn write(self, out: &mut Vec<u8>) {
        self.into_iter().for_each(|value| value.write(out));
    }
}

fn value_of(x: Number, value_type: QType) -> Result<QValue> {
    match (x, value_type) {
        (Number::Integer(x), QType::Bigint) => QValue::bigint(x),
        (Number::Float(x), QType::Bigint) if x.fract() == 0.0 => QValue::bigint(x as i128),
        (Number::Float(x), QType::Bigint) => Err(Error::bad_argument(format_args!("{x} is not a bigint"))),
        _ => Ok(value_type.nearest(x.to_f64())),
    }
}

const X: Takes = Takes::new(
    Types::OF_QDIGEST,
    "an integer, a Float64 or a Float32, for a digest of bigint, double or real",
);

pub const FUNCTIONS: &[Function] = &[
    Function {
        name: "prestoQDigest",
        presto: "qdigest_agg(x[, w[, e]])",
        parameters: &[Argument::new("accuracy", Takes::new(Types::FLOAT64, "a Float64, such as 0.01"))],
        arguments: &[Argument::new("x", X), Argument::optional("weight", Takes::INTEGER)],
        description: "A q-digest of integers, Float64 or Float32. A weight is an integer, and the default accuracy \
             is 0.01.",
        example: (
            "SELECT prestoQDigestQuantile(prestoQDigest(number), 0.5, 'bigint') FROM numbers(1, 5)",
            "3",
        ),
        ..Function::BUILD
    },
    Function {
        name: "prestoQDigestUnion",
        presto: "merge(qdigest)",
        description: "The union of q-digests of one type. Their weights add up.",
        example: (
            "SELECT prestoQDigestQuantile(prestoQDigestUnion(d), 0.5, 'bigint') FROM (SELECT prestoQDigest(number) \
             AS d FROM numbers(1, 5) GROUP BY number % 2)",
            "3",
        ),
        ..Function::UNION
    },
    Function {
        name: "prestoQDigestUnionOf",
        description: "The union of an array of q-digests.",
        example: (
            "SELECT prestoQDigestQuantile(prestoQDigestUnionOf([prestoQDigest(number), prestoQDigest(number + 5)]), \
             1, 'bigint') FROM numbers(1, 5)",
            "10",
        ),
        ..scalar!(|digests: Sketches| -> Bytes { Bytes(digests.unite::<QDigest>()?) })
    },
    Function {
        name: "prestoQDigestQuantile",
        presto: "value_at_quantile(d, q)",
        description: "The value at a quantile from 0 to 1.",
        example: (
            "SELECT prestoQDigestQuantile(prestoQDigest(number), 0.5, 'bigint') FROM numbers(1, 5)",
            "3",
        ),
        ..scalar!(|digest: QDigestView, q: f64, value_type: QType| -> QValue {
            digest.quantile(q, value_type)?
        })
    },
    Function {
        name: "prestoQDigestQuantiles",
        presto: "values_at_quantiles(d, array)",
        description: "The values at several quantiles, in any order.",
        example: (
            "SELECT prestoQDigestQuantiles(prestoQDigest(number), [0, 0.5, 1], 'bigint') FROM numbers(1, 5)",
            "[1,3,5]",
        ),
        ..scalar!(|digest: QDigestView, qs: Vec<f64>, value_type: QType| -> Vec<QValue> {
            digest.quantiles(&qs, value_type)?
        })
    },
    Function {
        name: "prestoQDigestRank",
        presto: "quantile_at_value(d, x)",
        description: "The share of the weight that is below x, or NULL outside the digest's range.",
        example: ("SELECT prestoQDigestRank(prestoQDigest(number), 3, 'bigint') FROM numbers(1, 5)", "0.4"),
        ..scalar!(|digest: QDigestView, x: Number, value_type: QType| -> Option<f64> {
            digest.rank(value_of(x, value_type)?)?
        })
    },
    Function {
        name: "prestoQDigestScale",
        presto: "scale_qdigest(d, factor)",
        description: "The q-digest with every weight multiplied.",
        example: (
            "SELECT prestoQDigestScale(prestoQDigest(number), 2) = prestoQDigest(number, 2) FROM numbers(1, 5)",
            "1",
        ),
        ..scalar!(|digest: QDigestView, factor: f64| -> Bytes { Bytes(digest.scaled(factor)?) })
    },
    Function {
        name: "prestoQDigestCheck",
        description: "What is wrong with bytes that should be a q-digest, or ''.",
        example: (
            "SELECT prestoQDigestCheck(unhex('09'))",
            "malformed q-digest: unknown version 9 at offset 0",
        ),
        ..scalar!(|bytes: Unchecked| -> String { bytes.check::<QDigest>() })
    },
];
