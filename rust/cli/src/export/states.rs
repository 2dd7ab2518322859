//! The types of states that an export can read.

use arrow::datatypes::DataType;
use presto_sketches_official::collection::Collection;
use presto_sketches_official::state::StateType;

use crate::clickhouse::types::{ColumnType, split_type};

#[derive(Clone, Copy)]
pub enum State {
    /// A patched server's, which is Presto's bytes.
    Sketch,
    /// Of `prestoApproxDistinct`. Presto has no type for it, only for its count.
    Count,
    /// An official server's HyperLogLog,
    Exact(StateType),
    /// and its list of sketches of another kind.
    Collected,
}

impl State {
    pub fn of(leaf: &ColumnType) -> Option<Self> {
        let (head, arguments) = split_type(&leaf.name);
        let function = arguments.first().filter(|_| head.ends_with("AggregateFunction"))?;
        if function.starts_with("prestoApproxDistinct") {
            Some(Self::Count)
        } else if function.starts_with("presto") || function.starts_with("trino") {
            Some(Self::Sketch)
        } else if Collection::of_type(&leaf.name).is_some() {
            Some(Self::Collected)
        } else {
            StateType::parse(&leaf.name).map(Self::Exact)
        }
    }

    pub fn data_type(self) -> DataType {
        if matches!(self, Self::Count) { DataType::Int64 } else { DataType::Binary }
    }

    /// What the server is asked for.
    pub fn sql(self, leaf: &ColumnType, value: &str) -> String {
        match self {
            Self::Sketch | Self::Count if !leaf.is_string() => format!("finalizeAggregation({value})"),
            Self::Sketch | Self::Count => value.to_owned(),
            Self::Exact(_) | Self::Collected => format!("CAST({value}, 'String')"),
        }
    }
}
