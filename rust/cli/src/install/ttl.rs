//! 25.8 loads its tables before its functions, so a table whose TTL calls one of ours does not load after a restart.

use std::collections::BTreeSet;

use presto_sketches_official::sql;

use crate::clickhouse::{Servers, identifier, mentions};

/// Names each such table while it can still be altered.
pub fn warn(servers: &Servers<'_>, functions: &[&str]) {
    let query = "SELECT database, name, engine_full FROM system.tables WHERE engine_full LIKE '% TTL %'";
    let tables: BTreeSet<(String, String, String)> = match servers.rows(query) {
        Ok(tables) => tables.into_iter().collect(),
        Err(error) => {
            return eprintln!("warning: cannot check that no table's TTL calls these functions: {error:#}");
        }
    };
    for (database, table, engine) in tables {
        let Some((_, ttl)) = engine.split_once(" TTL ") else { continue };
        if let Some(function) = functions.iter().chain(&[sql::HELPER]).find(|name| mentions(ttl, name)) {
            eprintln!(
                "warning: a TTL calls {function}, so ClickHouse 25.8 cannot load its table after a restart. Before \
                 the next one, run: ALTER TABLE {}.{} REMOVE TTL",
                identifier(&database),
                identifier(&table)
            );
        }
    }
}
