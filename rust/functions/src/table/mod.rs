//! Every function, under its kind.

mod hll;
mod khll;
mod qdigest;
mod set_digest;
mod tdigest;

use presto_sketches::Kind;

use crate::Function;

/// The functions of one kind, in the reference's order.
pub fn of_kind(kind: Kind) -> &'static [Function] {
    about(kind).1
}

/// A kind as the names of its functions have it: "HLL".
pub fn short_name(kind: Kind) -> &'static str {
    about(kind).0
}

#[deny(clippy::wildcard_enum_match_arm, reason = "a new kind needs an arm")]
fn about(kind: Kind) -> (&'static str, &'static [Function]) {
    match kind {
        Kind::Hll => ("HLL", hll::FUNCTIONS),
        Kind::Khll => ("KHLL", khll::FUNCTIONS),
        Kind::SetDigest => ("SetDigest", set_digest::FUNCTIONS),
        Kind::TDigest => ("TDigest", tdigest::FUNCTIONS),
        Kind::QDigest => ("QDigest", qdigest::FUNCTIONS),
        _ => unreachable!("every kind has an arm"),
    }
}

/// Those of all kinds.
pub fn all() -> impl Iterator<Item = (Kind, &'static Function)> {
    Kind::ALL.iter().flat_map(|&kind| of_kind(kind).iter().map(move |function| (kind, function)))
}
