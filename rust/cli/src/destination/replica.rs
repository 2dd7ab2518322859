//! What Keeper says of a replica: whether it has all that the others were given.

use anyhow::{Result, bail};

use crate::clickhouse::Client;
use crate::clickhouse::engine::Replication;
use crate::clickhouse::table::{Table, TableName};
use crate::retry::{Cause, Transient};

/// Waits until the replica has every row that was written before the call. `count` runs a query wherever the table
/// is, and counts the rows.
///
/// `SYSTEM SYNC REPLICA` would need a grant. The counters of `system.replicas` are read at different moments, and so
/// miss an entry on its way from the shared log into the replica's queue. In Keeper that move is one transaction, so
/// an entry that is not in the log's unread end, and after that not in the queue, is done.
pub fn wait(
    client: &Client,
    table: &Table,
    name: &TableName,
    count: impl Fn(&str) -> Result<usize>,
) -> Result<()> {
    let keeper_path = match &table.engine.replication {
        Replication::None => return Ok(()),
        Replication::Shared => return client.execute(&format!("SYSTEM SYNC REPLICA {name} LIGHTWEIGHT")),
        Replication::Keeper { path, .. } => path,
    };
    let is_cut_off =
        format!("SELECT replica_name FROM system.replicas WHERE {} AND is_readonly", name.is_it());
    let has_unread_log = format!(
        "SELECT max(name) AS entry FROM {} HAVING maxIf(toUInt64OrZero(substring(name, 5)) + 1, name LIKE 'log-%') \
         > maxIf(toUInt64OrZero(value), name = 'log_pointer')",
        children(
            keeper_path,
            name,
            "arrayJoin([zookeeper_path || '/log', replica_path])",
            "name LIKE 'log%'"
        )
    );
    let has_queued_rows = format!(
        "SELECT name FROM {} LIMIT 1",
        children(keeper_path, name, "replica_path || '/queue'", r"NOT match(value, '\n(merge|mutate)\n')")
    );
    client.retry.run(|| {
        for sql in [&is_cut_off, &has_unread_log, &has_queued_rows] {
            if count(sql)? > 0 {
                let message = format!("this replica of {name} is behind the others, or has lost Keeper");
                bail!(Transient(Cause::Busy(None), message));
            }
        }
        Ok(())
    })
}

/// What follows FROM, for some of Keeper's nodes under `path`, which is an expression over `system.replicas`.
fn children(keeper_path: &str, name: &TableName, path: &str, condition: &str) -> String {
    let replica = format!("FROM system.replicas WHERE {}", name.is_it());
    let nodes = format!("system.zookeeper WHERE path IN (SELECT {path} {replica}) AND {condition}");
    if keeper_path.starts_with('/') {
        return nodes;
    }
    // The table may be in an auxiliary Keeper. 25.8 takes this condition only as the last.
    format!("{nodes} AND zookeeperName = (SELECT any(zookeeper_name) {replica})")
}
