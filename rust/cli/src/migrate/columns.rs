//! Which columns hold an earlier release's states, and how a state is converted.

use anyhow::{Result, ensure};
use indexmap::IndexMap;
use presto_sketches::Precision;
use presto_sketches_official::state::{Layout, StateType};

use crate::clickhouse::official::{self, DENSE_ONLY_TYPE};
use crate::clickhouse::table::TableColumn;
use crate::clickhouse::{Servers, identifier};
use crate::config::Migration;
use crate::destination::Destination;

/// Followed by the column's name.
pub const NEW_COLUMN: &str = "_presto_migrated_";

pub struct Move {
    pub name: String,
    /// The old column of the table that has the parts, unless it is gone already.
    pub from: Option<TableColumn>,
    pub to: StateType,
}

impl Move {
    pub fn prove(&self, servers: &Servers<'_>) -> Result<()> {
        self.to.layouts().last().map_or(Ok(()), |layout| official::prove_hll_layout(servers, layout))
    }
}

/// What an earlier release's type becomes.
pub fn new_type(type_name: &str) -> Option<StateType> {
    if type_name == DENSE_ONLY_TYPE {
        return Some(Layout::stored(Precision::DEFAULT).state_type());
    }
    StateType::parse(type_name).filter(|it| !it.is_wrapped).map(|it| StateType { is_wrapped: true, ..it })
}

/// SQL for a state of an earlier release's type, in the present one.
pub fn converted(state: &str, type_name: &str) -> String {
    match StateType::parse(type_name) {
        Some(bare) => format!("prestoHLL_wrapped(CAST({state}, 'String'), {})", bare.bits),
        None => format!("prestoHLLFromUnpatched({state})"),
    }
}

pub fn has_our_comment(column: &TableColumn) -> bool {
    column.comment.starts_with("Presto HyperLogLog")
}

/// Fails at a state that is not ours.
pub fn count_sketches(table: &Destination, column: &str) -> Result<u64> {
    let (column, storage) = (identifier(column), &table.storage);
    let sql = format!(
        "SELECT count(prestoHLLUniqCardinality({column})) FROM {storage} SETTINGS max_block_size = 256"
    );
    Ok(table.on_shards::<(u32, u64)>(&sql)?.iter().map(|it| it.1).sum())
}

/// ClickHouse's own states have the old types too. Ours are known by the importer's comment, by `--hll`, or by bits that
/// only our keys leave zero. A dense-only state has no such bits.
pub fn choose(config: &Migration, table: &Destination) -> Result<Vec<Move>> {
    let (name, stored) = (&table.name, table.table.storage());
    let (mut chosen, mut unknown) = (IndexMap::new(), IndexMap::new());
    for column in &stored.columns {
        if let Some(own) = column.name.strip_prefix(NEW_COLUMN) {
            chosen.extend(StateType::parse(&column.type_name).map(|to| (own, to)));
        }
    }
    for column in table.table.columns.iter().chain(&stored.columns) {
        let (own, Some(to)) = (column.name.as_str(), new_type(&column.type_name)) else { continue };
        let shows_it = || {
            let is_telling = column.type_name != DENSE_ONLY_TYPE && config.hll.is_empty();
            is_telling && count_sketches(table, own).is_ok_and(|count| count > 0)
        };
        if chosen.contains_key(own)
            || has_our_comment(column)
            || config.hll.contains(&column.name)
            || shows_it()
        {
            chosen.insert(own, to);
        } else {
            unknown.insert(own, to);
        }
    }
    for wanted in &config.hll {
        let is_known = chosen.contains_key(wanted.as_str()) || table.table.column(wanted).is_some();
        ensure!(is_known, "{name} has no column {wanted}");
    }
    let unknown: Vec<&str> = unknown.into_keys().filter(|it| !chosen.contains_key(it)).collect();
    ensure!(
        unknown.is_empty() || !config.hll.is_empty(),
        "nothing shows that these columns of {name} hold Presto's sketches, and not states that ClickHouse hashed: {}. \
         Name those that do with --hll",
        unknown.join(", ")
    );
    let of = |(name, to): (&str, StateType)| {
        let from = stored.column(name).filter(|it| new_type(&it.type_name).is_some()).cloned();
        Move { name: name.to_owned(), from, to }
    };
    Ok(chosen.into_iter().map(of).collect())
}
