//! What the server says of a table's past: its parts' block numbers, its mutations, and whether it is the same table.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::destination::{Destination, Place, SAME_REPLICAS};
use super::history::Blocks;
use super::replica;
use crate::clickhouse::table::Table;
use crate::clickhouse::types::split_type;
use crate::clickhouse::{Client, literal};

pub struct Census {
    pub parts: Parts,
    /// By shard, something that changes when the table is dropped and made again.
    pub identities: BTreeMap<u32, String>,
    /// With its shard, and a name that is unique there. `None` for one that leaves every row as it is.
    pub mutations: Vec<(u32, String, Option<Mutation>)>,
}

/// The places that have rows.
pub type Parts = HashMap<Place, Partition>;

pub struct Partition {
    pub id: String,
    pub blocks: Blocks,
    /// With those that `DELETE FROM` has masked.
    pub rows: u64,
    has_masked_rows: bool,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Mutation {
    /// SQL that is true for the rows that it touched.
    pub condition: String,
    /// False for an UPDATE.
    pub deletes: bool,
}

impl Census {
    pub fn take(client: &Client, destination: &Destination<'_>) -> Result<Self> {
        let (storage, is_it) = (destination.table.storage(), destination.storage.is_it());
        catch_up(client, destination)?;
        let identity = replica::identity(storage, &destination.storage);
        let identities = destination.on_shards(client, &identity)?.into_iter().collect();
        // Parts come first, so that a DELETE that has emptied them is always among the mutations.
        let parts = parts(client, destination)?;
        let sql = format!("SELECT mutation_id, command FROM system.mutations WHERE {is_it}");
        let mutations = destination.on_shards::<(u32, String, String)>(client, &sql)?;
        let mutation = |(shard, id, command): (u32, String, String)| {
            let name = format!("{id} {:x}", xxhash_rust::xxh3::xxh3_64(command.as_bytes()));
            (shard, name, Mutation::parse(&command))
        };
        Ok(Self { parts, identities, mutations: mutations.into_iter().map(mutation).collect() })
    }

    /// The places whose every row `DELETE FROM` has masked. A merge will remove their parts.
    pub fn hollow_places(&self, client: &Client, destination: &Destination<'_>) -> Result<HashSet<&Place>> {
        let masked: Vec<_> = self.parts.iter().filter(|(_, partition)| partition.has_masked_rows).collect();
        if masked.is_empty() {
            return Ok(HashSet::new());
        }
        let filled: Vec<(u32, String)> = client.rows(&format!(
            "SELECT DISTINCT {}, _partition_id FROM {} WHERE _partition_id IN ({}) SETTINGS {SAME_REPLICAS}",
            if destination.shards.is_some() { "_shard_num" } else { "1" },
            destination.address,
            masked.iter().map(|(_, partition)| literal(&partition.id)).collect::<Vec<_>>().join(", ")
        ))?;
        let filled: HashSet<_> = filled.into_iter().collect();
        let hollow = masked
            .into_iter()
            .filter(|(place, partition)| !filled.contains(&(place.shard, partition.id.clone())));
        Ok(hollow.map(|(place, _)| place).collect())
    }
}

pub fn parts(client: &Client, destination: &Destination<'_>) -> Result<Parts> {
    let sql = format!(
        "SELECT any({}) AS place, partition_id, min(min_block_number) AS first, max(max_block_number) AS last, \
         sum(rows) AS total, max(has_lightweight_delete) AS is_masked \
         FROM system.parts WHERE {} AND active AND rows > 0 GROUP BY partition_id",
        destination.partition_of_part(),
        destination.storage.is_it()
    );
    let partition = |(shard, partition, id, first, last, rows, is_masked): (_, _, _, _, _, _, u8)| {
        let blocks = Blocks { first, last };
        (Place { shard, partition }, Partition { id, blocks, rows, has_masked_rows: is_masked != 0 })
    };
    Ok(destination.on_shards(client, &sql)?.into_iter().map(partition).collect())
}

/// Waits until the replicas that we ask have all that the others were given.
pub fn catch_up(client: &Client, destination: &Destination<'_>) -> Result<()> {
    let (table, name) = (destination.table.storage(), &destination.storage);
    replica::wait(client, table, name, |sql| Ok(destination.on_shards::<(u32, String)>(client, sql)?.len()))
}

impl Mutation {
    fn parse(command: &str) -> Option<Self> {
        let command = command.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).unwrap_or(command);
        let deletes = command.starts_with("DELETE ") || command.starts_with("UPDATE _row_exists = 0 ");
        let (_, condition) =
            command.split_once(" WHERE ").filter(|_| deletes || command.starts_with("UPDATE "))?;
        Some(Self { condition: condition.to_owned(), deletes })
    }

    /// A table's TTL rules that delete rows.
    pub fn of_expiry(table: &Table) -> Vec<Self> {
        let Some((_, rules)) = table.split_definition().1.split_once(" TTL ") else { return Vec::new() };
        let rules = format!("({})", rules.rsplit_once(" SETTINGS ").map_or(rules, |(rules, _)| rules));
        let keeps =
            |rule: &&str| [" TO DISK ", " TO VOLUME ", " RECOMPRESS "].iter().any(|it| rule.contains(it));
        let expiry = |rule: &str| {
            let (time, condition) = rule.split_once(" WHERE ").unwrap_or((rule, "1"));
            let time = time.split(" GROUP BY ").next().unwrap_or(time);
            Self {
                condition: format!("({time}) <= now() AND ({condition})"),
                deletes: !rule.contains(" GROUP BY "),
            }
        };
        let mut is_grouping = false;
        // What follows GROUP BY has commas of its own.
        let rules = split_type(&rules)
            .1
            .into_iter()
            .take_while(|rule| !std::mem::replace(&mut is_grouping, rule.contains(" GROUP BY ")));
        rules.filter(|rule| !keeps(rule)).map(expiry).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mutation(condition: &str, deletes: bool) -> Mutation {
        Mutation { condition: condition.to_owned(), deletes }
    }

    #[test]
    fn commands() {
        assert_eq!(Mutation::parse("(DELETE WHERE p = 1)"), Some(mutation("p = 1", true)));
        assert_eq!(
            Mutation::parse("(UPDATE _row_exists = 0 IN PARTITION 2 WHERE (a) AND (b))"),
            Some(mutation("(a) AND (b)", true))
        );
        assert_eq!(Mutation::parse("UPDATE a = 1 WHERE b IN (1, 2)"), Some(mutation("b IN (1, 2)", false)));
        assert_eq!(Mutation::parse("(DROP COLUMN a)"), None);
    }

    #[test]
    fn expiry() {
        let clauses =
            "ORDER BY d TTL d + f(1, 2) WHERE c, d TO VOLUME 'cold', e GROUP BY a, b SETTINGS x = 1, y = 2";
        let table = Table {
            engine: "MergeTree".into(),
            definition: format!("MergeTree {clauses}"),
            ..Table::default()
        };
        let expected =
            [mutation("(d + f(1, 2)) <= now() AND (c)", true), mutation("(e) <= now() AND (1)", false)];
        assert_eq!(Mutation::of_expiry(&table), expected);
    }
}
