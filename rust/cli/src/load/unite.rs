//! Leaves one sketch for each key in a roll-up on an official server, whose own merges only collect the sketches of every
//! kind but HyperLogLog. Each step keeps the answers as they are, so a run may be cut off anywhere.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use presto_sketch_loader::ids::{RUN_SHIFT, RunId};
use presto_sketches_official::sql;

use super::mutation::Mutation;
use crate::clickhouse::{identifier, literal};
use crate::destination::{Destination, NEEDS_KEEPER};
use crate::plan::{Column, LoadColumn, Plan, Role, Storage, prefix};

/// So that a night's work follows its own rows and not the table's, a partition is rewritten whole only if it has at most
/// this many keys for each new row. A month of equal days does. In a larger one, only the new parts are rewritten.
const MOST_KEYS_PER_ROW: u64 = 32;

/// SQL for the union of the sketches in a collected state, in the rows where `condition` holds. Sorting them makes it
/// the same in any order of arrival. `None` for another column, or with no helper.
pub fn united(column: &Column, plan: &Plan, condition: &str) -> Option<String> {
    let Role::Sketch { kind, storage: Storage::Collected(_), .. } = column.role else { return None };
    let sketches =
        format!("arraySort(if({condition}, finalizeAggregation({}), []))", identifier(&column.name));
    plan.can_unite().then(|| sql::merge_collected(&format!("{}UnionMerge", prefix(kind)), &sketches))
}

/// `check_lock` must pass just before each write.
pub fn unite(
    table: &Destination,
    plan: &Plan,
    runs: &BTreeSet<RunId>,
    check_lock: &dyn Fn() -> Result<()>,
) -> Result<()> {
    if table.column != Some(LoadColumn::Counts) {
        return Ok(());
    }
    let table = Destination { client: table.client.for_long_statements(&[]), ..table.clone() };
    for (id, is_small) in partitions_with_repeats(&table, runs)? {
        check_lock()?;
        if is_small {
            let on_cluster = table.on_cluster()?.context(NEEDS_KEEPER)?;
            let sql =
                format!("OPTIMIZE TABLE {}{on_cluster} PARTITION ID {} FINAL", table.storage, literal(&id));
            table.client.execute(&sql)?;
        }
        let only = if is_small { "1".to_owned() } else { table.is_of_runs(runs) };
        unite_partition(&table, plan, id, &only, check_lock)?;
    }
    Ok(())
}

/// Those in which these runs have written to a key that has other source rows too, and whether each is small enough to
/// rewrite. No sketch is read.
fn partitions_with_repeats(table: &Destination, runs: &BTreeSet<RunId>) -> Result<BTreeMap<String, bool>> {
    let (storage, is_new, key) = (&table.storage, table.is_of_runs(runs), &table.table.storage().sorting_key);
    let new_rows = format!(
        "arraySum((_id, _rows) -> _rows * has({:?}, bitShiftRight(_id, {RUN_SHIFT})), _load.1, _load.2)",
        runs.iter().map(|run| run.0).collect::<Vec<_>>()
    );
    table.catch_up()?;
    let found = table.on_shards::<(u32, String, u8)>(&format!(
        "SELECT _partition, count() <= {MOST_KEYS_PER_ROW} * sum(_new) FROM ( \
            SELECT _partition_id AS _partition, sum({new_rows}) AS _new, sum(arraySum(_load.2)) AS _all FROM {storage} \
            WHERE _partition_id IN (SELECT DISTINCT _partition_id FROM {storage} WHERE {is_new}) \
            GROUP BY _partition, sipHash64(toString(tuple({}))) \
        ) GROUP BY _partition HAVING max(_new > 0 AND _all > 1)",
        key.join(", ")
    ))?;
    Ok(found.into_iter().map(|(_, id, is_small)| (id, is_small == 1)).collect())
}

/// In the rows for which `only` holds.
fn unite_partition(
    table: &Destination,
    plan: &Plan,
    id: String,
    only: &str,
    check_lock: &dyn Fn() -> Result<()>,
) -> Result<()> {
    let collected = |column: &Column| match column.storage()? {
        Storage::Collected(collection) => Some((identifier(&column.name), collection.function())),
        _ => None,
    };
    let has_several =
        plan.stored().filter_map(collected).map(|it| format!("length(finalizeAggregation({})) > 1", it.0));
    let condition = format!("{only} AND ({})", Vec::from_iter(has_several).join(" OR "));

    let (mut lengths, mut changes) = (Vec::new(), Vec::new());
    for ((name, function), union) in
        plan.stored().filter_map(|it| collected(it).zip(united(it, plan, &condition)))
    {
        changes.push(format!(
            "{name} = arrayReduce('{function}State', arrayFilter(_it -> notEmpty(_it), [{union}]))"
        ));
        lengths.push(format!("length({union})"));
    }
    // Killing a mutation that fails takes a grant, so a query goes first.
    table.on_shards::<(u32, u64)>(&format!(
        "SELECT sum({}) FROM {} WHERE _partition_id = {} AND {condition}",
        lengths.join(" + "),
        table.storage,
        literal(&id)
    ))?;
    check_lock()?;
    // Rows that are left have just come from another writer.
    Mutation::new(table, &format!("UPDATE {}", changes.join(", ")), &[id].into(), &condition)?.run().map(drop)
}
