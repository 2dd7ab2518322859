//! The ledger's own table. Its format is stored data: every later release must read it.

use anyhow::{Context, Result, bail};
use presto_sketch_loader::ledger::{Edits, Header, Ledger, Row};
use serde::de::DeserializeOwned;

use super::reader::OUTCOME;
use crate::clickhouse::table::{Table, TableName};
use crate::clickhouse::{Client, Request, literal};
use crate::destination::{Destination, replica};
use crate::retry::{Cause, Transient};

pub const PREFIX: &str = "_presto_ledger_";
/// Of the rows with one kind and name, the one with the last step counts. Empty facts delete it. Only ledger format 1
/// fills `shard`, `partition` and `source`, but all replicas of a ledger must have the same columns.
const COLUMNS: &str = "kind LowCardinality(String), name String, shard UInt32, partition String, source String, \
    facts String, step UInt64, written DateTime DEFAULT now()";
const CLAUSES: &str = "ORDER BY (kind, name, shard, partition) TTL written + INTERVAL 1 DAY WHERE kind = 'run' \
    COMMENT 'What presto-sketch has loaded, so that it loads nothing twice. Back it up with its table.'";

#[derive(Clone)]
pub struct Store {
    pub client: Client,
    pub name: TableName,
    table: Table,
}

pub struct Overview {
    pub last_step: u64,
    pub has_format_1_records: bool,
}

impl Store {
    pub fn find(client: &Client, name: TableName) -> Result<Option<Self>> {
        Ok(Table::describe(client, &name)?.map(|table| Self { client: client.clone(), name, table }))
    }

    pub fn name_beside(table: &TableName) -> TableName {
        table.sibling(format!("{PREFIX}{}", table.table))
    }

    /// A server joins a replicated ledger when a run first writes through it. Until then it must not pass for one
    /// whose table was never loaded, so without `may_create` that is an error.
    pub fn open(destination: &Destination, may_create: bool) -> Result<Option<Self>> {
        let Destination { client, table, shards, .. } = destination;
        let name = Self::name_beside(&destination.name);
        if shards.is_some() && client.is_replicated_database(&name.database)? {
            check_first_shard(client, &name.database)?;
        }
        if let Some(found) = Self::find(client, name.clone())? {
            return Ok(Some(found));
        }
        // It is replicated wherever the table can be reached through another server.
        let engine = if !(table.engine.keeper_path().is_some() || shards.is_some() && client.has_keeper()?) {
            "ReplacingMergeTree(step)".to_owned()
        } else if client.is_replicated_database(&name.database)? {
            "ReplicatedReplacingMergeTree(step)".to_owned()
        } else {
            let (path, replica) = place_in_keeper(destination, &name)?;
            // A table that was renamed has the same path, and so its ledger of before.
            let sql = format!("SELECT database, table FROM system.replicas WHERE zookeeper_path = {path}");
            if let Some(old) = client.rows(&sql)?.pop() {
                return Self::find(client, old);
            }
            if !may_create {
                check_no_other_server_has(client, &name, &path)?;
            }
            format!("ReplicatedReplacingMergeTree({path}, {replica}, step)")
        };
        if !may_create {
            return Ok(None);
        }
        let ddl = format!("CREATE TABLE IF NOT EXISTS {name} ({COLUMNS}) ENGINE = {engine} {CLAUSES}");
        client.execute(&ddl).with_context(|| format!("cannot create the ledger {name}"))?;
        Self::find(client, name)?.context("the new ledger is gone").map(Some)
    }

    pub fn catch_up(&self) -> Result<()> {
        replica::wait(&self.client, &self.table, &self.name, |sql| {
            Ok(self.client.rows::<(String,)>(sql)?.len())
        })
    }

    pub fn overview(&self) -> Result<Overview> {
        let sql = format!(
            "SELECT max(step), countIf(kind = 'piece') FROM {} WHERE kind NOT IN ('run', '{OUTCOME}')",
            self.name
        );
        let (last_step, pieces): (u64, u64) = self.client.rows(&sql)?.pop().unwrap_or_default();
        Ok(Overview { last_step, has_format_1_records: pieces > 0 })
    }

    /// `owner` is a table's identity. It is the name of that table's header, and starts the names of its other records.
    pub fn ledger(&self, owner: &str) -> Result<Ledger> {
        self.records(owner, "'table', 'file', 'day', 'load'")
    }

    /// Of format 2, it lacks what only the files' records tell.
    pub fn header(&self, owner: &str) -> Result<Option<Header>> {
        Ok(self.records(owner, "'table'")?.header)
    }

    fn records(&self, owner: &str, kinds: &str) -> Result<Ledger> {
        let sql = format!(
            "SELECT kind, substring(name, {}), facts FROM {} FINAL \
             WHERE kind IN ({kinds}) AND startsWith(name, {}) AND facts != ''",
            owner.len() + 2,
            self.name,
            literal(owner)
        );
        let rows: Vec<Row> = self
            .client
            .rows(&sql)?
            .into_iter()
            .map(|(kind, name, facts)| Row { kind, name, facts })
            .collect();
        Ledger::from_rows(&rows).with_context(|| format!("cannot read the ledger {}", self.name))
    }

    pub fn save(&self, owner: &str, edits: &Edits, step: u64) -> Result<()> {
        let stored = |Row { kind, name, facts }| {
            let name = if kind == "table" { owner.to_owned() } else { format!("{owner} {name}") };
            Row { kind, name, facts }
        };
        self.write(&edits.rows()?.into_iter().map(stored).collect::<Vec<_>>(), step)
    }

    /// Each record's name and facts.
    pub fn read<T: DeserializeOwned>(&self, kind: &str, condition: &str) -> Result<Vec<(String, T)>> {
        let sql = format!(
            "SELECT name, facts FROM {} FINAL WHERE kind = '{kind}' AND facts != '' AND ({condition})",
            self.name
        );
        let parse = |(name, facts): (String, String)| Ok((name, serde_json::from_str(&facts)?));
        let records: serde_json::Result<_> = self.client.rows(&sql)?.into_iter().map(parse).collect();
        records.with_context(|| format!("{} has a malformed {kind} row", self.name))
    }

    /// Writes all the rows, or none. Tries once, since only its caller knows whether it may still write.
    pub fn write(&self, records: &[Row], step: u64) -> Result<()> {
        let columns = |Row { kind, name, facts }: &Row| serde_json::to_string(&(kind, name, facts, step));
        let lines = records.iter().map(columns).collect::<Result<Vec<_>, _>>()?.join("\n");
        let sql = format!("INSERT INTO {} (kind, name, facts, step) FORMAT JSONCompactEachRow", self.name);
        let mut settings = self.client.if_allowed(&[("input_format_parallel_parsing", "0")]);
        settings.push(("async_insert", "0"));
        self.client.insert(&Request { sql: &sql, settings, data: Some(lines.as_bytes()) }).map(drop)
    }
}

/// Each shard of such a database would have a ledger and a lock of its own. A load balancer may give the next try
/// another server.
fn check_first_shard(client: &Client, database: &str) -> Result<()> {
    let sql =
        format!("SELECT shard_num FROM system.clusters WHERE cluster = {} AND is_local", literal(database));
    if client.value::<u32>(&sql)?.is_some_and(|shard| shard > 1) {
        let message = format!(
            "the ledger of the Replicated database {database} is on its first shard; \
             give --url a server of that shard"
        );
        bail!(Transient(Cause::Moved, message));
    }
    Ok(())
}

fn check_no_other_server_has(client: &Client, ledger: &TableName, path: &str) -> Result<()> {
    let sql = format!("SELECT name FROM system.zookeeper WHERE path = {path} AND name = 'replicas'");
    if client.value::<String>(&sql)?.is_some() {
        let message = format!(
            "this server has no copy of the ledger {ledger} yet, and only a run that writes makes one; \
             give --url a server that has loaded the table"
        );
        bail!(Transient(Cause::Moved, message));
    }
    Ok(())
}

/// The ledger's path and this replica's name, as SQL.
fn place_in_keeper(destination: &Destination, ledger: &TableName) -> Result<(String, String)> {
    let Destination { client, name, table, .. } = destination;
    let place = match table.engine.keeper_path().is_some() {
        true => "zookeeper_path || '_presto_ledger', replica_name FROM system.replicas",
        // A table that was created ON CLUSTER has the same UUID on every server.
        false => "'/presto_sketch/ledgers/' || toString(uuid), toString(serverUUID()) FROM system.tables",
    };
    let sql = format!("SELECT {place} WHERE {}", name.is_it());
    let (path, replica): (String, String) = client.rows(&sql)?.pop().context("the table is gone")?;
    let path = path_elsewhere(destination, ledger, &path)?.unwrap_or(path);
    Ok((literal(&path), literal(&replica)))
}

/// Where another server keeps this table's ledger. A restore gives the table a new UUID, and with it a `new_path`,
/// while the restored ledger keeps its old one.
fn path_elsewhere(destination: &Destination, ledger: &TableName, new_path: &str) -> Result<Option<String>> {
    let Destination { client, name, table, shards, .. } = destination;
    let query = |cluster: &str, has_the_table: &str| {
        format!(
            "SELECT path FROM clusterAllReplicas({}, view(SELECT anyIf(zookeeper_path, {}) AS path FROM system.replicas \
             WHERE {} HAVING path != '' AND {has_the_table})) ORDER BY path LIMIT 1 SETTINGS skip_unavailable_shards = 1",
            literal(cluster),
            ledger.is_it(),
            name.is_its_database()
        )
    };
    if let Some(shards) = shards {
        return client.value(&query(&shards.cluster, "1"));
    }
    if !table.engine.keeper_path().is_some_and(|path| path.contains("{uuid}")) {
        return Ok(None);
    }
    // Only ON CLUSTER makes such a table, but nothing says which cluster it was. Some may not let this user in.
    let is_a_replica = format!("countIf(zookeeper_path || '_presto_ledger' = {}) > 0", literal(new_path));
    let clusters: Vec<(String,)> =
        client.rows("SELECT DISTINCT cluster FROM system.clusters WHERE is_local")?;
    let ask =
        |(cluster,): &(String,)| client.rows_once::<(String,)>(&query(cluster, &is_a_replica)).ok()?.pop();
    Ok(clusters.iter().find_map(ask).map(|(path,)| path))
}
