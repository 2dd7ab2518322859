//! The ledger's own table. Its format is stored data: every later release must read it.

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::destination::{Destination, Place};
use super::history::Step;
use super::replica;
use crate::clickhouse::table::{Table, TableName};
use crate::clickhouse::{Client, Request, literal};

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

/// Of the rows with one kind, name and place, the one with the last step counts.
pub struct Record<T> {
    pub name: String,
    pub place: Place,
    pub source: String,
    pub facts: T,
}

/// Rows that are written together, or not at all.
pub struct Page {
    step: Step,
    lines: Vec<u8>,
}

impl Page {
    pub fn new(step: Step) -> Self {
        Self { step, lines: Vec::new() }
    }

    pub fn add(
        &mut self,
        kind: &str,
        name: &str,
        place: Option<&Place>,
        source: &str,
        facts: &impl Serialize,
    ) -> Result<()> {
        let (shard, partition) = place.map_or((0, ""), |place| (place.shard, &place.partition));
        let row = (kind, name, shard, partition, source, serde_json::to_string(facts)?, self.step);
        serde_json::to_writer(&mut self.lines, &row)?;
        self.lines.push(b'\n');
        Ok(())
    }

    pub fn include(&mut self, other: &Self) {
        self.lines.extend(&other.lines);
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }
}

impl Store {
    pub fn open(client: &Client, destination: &Destination<'_>) -> Result<Self> {
        let name = destination.name.sibling(format!("_presto_ledger_{}", destination.name.table));
        let mut table = Table::describe(client, &name)?;
        if table.is_none() {
            let engine = engine(client, destination, &name)?;
            let ddl = format!("CREATE TABLE IF NOT EXISTS {name} ({COLUMNS}) ENGINE = {engine} {CLAUSES}");
            client.execute(&ddl).with_context(|| format!("cannot create the ledger {name}"))?;
            table = Table::describe(client, &name)?;
        }
        Ok(Self { client: client.clone(), table: table.context("the new ledger is gone")?, name })
    }

    /// Something that changes when the ledger is restored, and its last step.
    pub fn identity_and_step(&self) -> Result<(String, Step)> {
        let identity = replica::identity(&self.table, &self.name);
        let sql = format!("SELECT ({identity}), max(step) FROM {} WHERE kind != 'run'", self.name);
        self.client.rows(&sql)?.pop().context("the ledger is gone")
    }

    pub fn catch_up(&self) -> Result<()> {
        replica::wait(&self.client, &self.table, &self.name, |sql| {
            Ok(self.client.rows::<(String,)>(sql)?.len())
        })
    }

    pub fn read<T: DeserializeOwned>(&self, kind: &str, condition: &str) -> Result<Vec<Record<T>>> {
        let rows = self.client.rows::<(_, _, _, _, String)>(&format!(
            "SELECT name, shard, partition, source, facts FROM {} FINAL WHERE kind = '{kind}' AND ({condition})",
            self.name
        ))?;
        let record = |(name, shard, partition, source, facts): (_, _, _, _, String)| {
            let facts = serde_json::from_str(&facts)
                .with_context(|| format!("{} holds a {kind} that is none", self.name))?;
            Ok(Record { name, place: Place { shard, partition }, source, facts })
        };
        rows.into_iter().map(record).collect()
    }

    /// Tries once, since only its caller knows whether it may still write.
    pub fn write(&self, page: &Page) -> Result<()> {
        let sql = format!(
            "INSERT INTO {} (kind, name, shard, partition, source, facts, step) FORMAT JSONCompactEachRow",
            self.name
        );
        let mut settings = super::insert::ONE_BLOCK.to_vec();
        settings.push(("input_format_parallel_parsing", "0"));
        self.client.execute_once(&Request { sql: &sql, settings, data: Some(&page.lines) })
    }
}

/// Replicated wherever the table can be reached through another server.
fn engine(client: &Client, destination: &Destination<'_>, ledger: &TableName) -> Result<String> {
    let Destination { name, table, shards, .. } = destination;
    let replicated = |arguments: String| format!("ReplicatedReplacingMergeTree({arguments}step)");
    if !(table.is_replicated() || shards.is_some() && client.has_keeper()?) {
        return Ok("ReplacingMergeTree(step)".to_owned());
    }
    let sql = format!("SELECT engine FROM system.databases WHERE name = {}", literal(&name.database));
    if matches!(client.value::<String>(&sql)?.as_deref(), Some("Replicated" | "Shared")) {
        return Ok(replicated(String::new()));
    }
    let sql = if table.is_replicated() {
        format!(
            "SELECT zookeeper_path || '_presto_ledger', replica_name FROM system.replicas WHERE {}",
            name.is_it()
        )
    } else {
        // A table that was created ON CLUSTER has the same UUID on every server.
        format!(
            "SELECT '/presto_sketch/ledgers/' || toString(uuid), toString(serverUUID()) FROM system.tables WHERE {}",
            name.is_it()
        )
    };
    let (path, replica): (String, String) = client.rows(&sql)?.pop().context("the table is gone")?;
    let path = path_elsewhere(client, destination, ledger, &path)?.unwrap_or(path);
    Ok(replicated(format!("{}, {}, ", literal(&path), literal(&replica))))
}

/// Where another server keeps this table's ledger. A restore gives the table a new UUID, and with it a `new_path`,
/// while the restored ledger keeps its old one.
fn path_elsewhere(
    client: &Client,
    Destination { name, table, shards, .. }: &Destination<'_>,
    ledger: &TableName,
    new_path: &str,
) -> Result<Option<String>> {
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
    if !table.definition.contains("{uuid}") {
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
