//! The hidden column in which each row says which load wrote it. Its name and types are stored data.

use crate::clickhouse::engine::{Family, Ttl};
use crate::clickhouse::table::{Table, TableColumn};

/// The rows of other writers have the load 0.
#[derive(Clone, Copy, PartialEq)]
pub enum LoadColumn {
    /// The load's id.
    Id,
    /// For a roll-up: how many source rows each load has given to the row. Merges keep this.
    Counts,
}

impl LoadColumn {
    pub const NAME: &str = "_load";

    /// `None` for any other column.
    pub fn of(column: &TableColumn) -> Option<Self> {
        let is_it = |it: &Self| {
            column.name == Self::NAME && !column.is_writable && column.type_name == it.type_name()
        };
        [Self::Id, Self::Counts].into_iter().find(is_it)
    }

    /// `None` for a table whose merges would lose the column's values, or fail on them.
    pub fn for_table(table: &Table) -> Option<Self> {
        match table.engine.family {
            _ if table.engine.ttl == Ttl::GroupsRows => None,
            Family::MergeTree => Some(Self::Id),
            Family::Aggregating | Family::Summing { names_columns: false } => Some(Self::Counts),
            _ => None,
        }
    }

    pub fn definition(self) -> String {
        let (default, loads) = if self == Self::Id { ("0", "load") } else { ("([0], [1])", "loads") };
        let (name, type_name) = (Self::NAME, self.type_name());
        format!(
            "`{name}` {type_name} MATERIALIZED {default} COMMENT 'Which {loads} of presto-sketch wrote the row'"
        )
    }

    fn type_name(self) -> &'static str {
        match self {
            Self::Id => "UInt64",
            Self::Counts => "SimpleAggregateFunction(sumMap, Tuple(Array(UInt64), Array(UInt64)))",
        }
    }
}
