//! Which functions the servers have, under the names that we use.

use anyhow::{Context, Result, ensure};
use presto_sketches::Kind;
use presto_sketches_functions::table::short_name;
use presto_sketches_official::sql;

use crate::clickhouse::{Servers, literal};

/// One server's.
pub struct Inventory {
    pub address: String,
    /// Built in, or executable.
    pub built_in: Vec<String>,
    /// SQL functions that are ours, or call ours.
    pub ours: Vec<String>,
    /// Other SQL functions, such as a user's own `jaccard_index`.
    pub theirs: Vec<String>,
}

impl Inventory {
    /// Parts of any release are found by their prefix.
    pub fn of(servers: &Servers<'_>, names: &[&str]) -> Result<Vec<Self>> {
        let names: Vec<String> = names.iter().chain([&sql::HELPER]).map(|name| literal(name)).collect();
        let sql = format!(
            "WITH match(create_query, '(presto|trino)({}|ApproxDistinct)') AS is_ours \
             SELECT concat(hostName(), ':', toString(tcpPort())), groupArrayIf(name, empty(create_query)), \
             groupArrayIf(name, is_ours), groupArrayIf(name, notEmpty(create_query) AND NOT is_ours) \
             FROM system.functions WHERE name IN ({}) OR startsWith(name, 'prestoHLL_')",
            Vec::from_iter(Kind::ALL.iter().map(|kind| short_name(*kind))).join("|"),
            names.join(", ")
        );
        let rows = servers.rows(&sql).context("cannot list the functions")?;
        ensure!(!rows.is_empty(), "no server answered");
        Ok(rows
            .into_iter()
            .map(|(address, built_in, ours, theirs)| Self { address, built_in, ours, theirs })
            .collect())
    }

    /// Presto's names are built in under every letter case.
    pub fn has_built_in(&self, name: &str) -> bool {
        self.built_in.iter().any(|it| it.eq_ignore_ascii_case(name))
    }

    /// Fails if the server was patched while it had our SQL functions, which ClickHouse then prefers and will not drop.
    pub fn check_nothing_is_hidden(&self) -> Result<()> {
        let hiding = self.ours.iter().filter(|name| self.has_built_in(name));
        let files: Vec<String> = hiding.map(|name| format!("function_{name}.sql")).collect();
        ensure!(
            files.is_empty(),
            "on {}, SQL functions from before it was patched hide native ones, and ClickHouse cannot drop them. Stop \
             it, delete these from the folder user_defined in its data, and run this command again: {}",
            self.address,
            files.join(" ")
        );
        Ok(())
    }

    /// The addresses of the servers that lack a built-in function.
    pub fn lacking<'a>(all: &'a [Self], name: &str) -> Vec<&'a str> {
        all.iter().filter(|server| !server.has_built_in(name)).map(|server| server.address.as_str()).collect()
    }
}
