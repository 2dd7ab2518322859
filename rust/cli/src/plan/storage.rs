//! The ways in which a column holds sketches, and the names that go with each kind.

use presto_sketches::{Kind, Precision};
use presto_sketches_functions::table::short_name;
use presto_sketches_official::collection::Collection;
use presto_sketches_official::state::Layout;

use crate::clickhouse::official;

/// How the names of its SQL functions start.
pub fn prefix(kind: Kind) -> String {
    format!("presto{}", short_name(kind))
}

/// That of a column of its bytes, by which `export` knows one that has no value yet. It is stored data.
fn comment(kind: Kind) -> String {
    format!("Presto {}s.", kind.name())
}

pub fn names_a_kind(text: &str) -> bool {
    Kind::ALL.iter().any(|&kind| text.starts_with(&comment(kind)))
}

/// The type of a column of its unions, at the default precision.
pub fn state_type(kind: Kind, is_patched: bool) -> String {
    match Collection::of(kind) {
        _ if is_patched => format!("AggregateFunction({}Union, String)", prefix(kind)),
        None => Layout::stored(Precision::DEFAULT).state_type().to_string(),
        Some(collection) => collection.type_name(),
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Storage {
    /// A String of Presto's bytes.
    Bytes,
    /// The same in a SimpleAggregateFunction of the native union.
    Simple,
    /// An aggregate state of the native functions.
    State,
    /// A HyperLogLog in the exact `uniqCombined64` state of an official server.
    Exact,
    /// A sketch of another kind among the others of its key, on an official server.
    Collected(Collection),
}

impl Storage {
    /// For a new column whose type does not show that it holds sketches.
    pub fn comment(self, kind: Kind) -> Option<String> {
        match self {
            Self::Simple | Self::State => None,
            Self::Bytes => Some(comment(kind)),
            Self::Exact => Some(official::HLL_COMMENT.to_owned()),
            Self::Collected(collection) => Some(format!(
                "{collection:?}s of Presto {}s. Unite them with {}UnionMerge.",
                kind.name(),
                prefix(kind)
            )),
        }
    }
}
