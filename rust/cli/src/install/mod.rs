//! `presto-sketch install-functions`: creates the best set of SQL functions that the servers allow.

pub mod files;
mod helpers;
mod inventory;
mod ttl;

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use presto_sketches::{Kind, Precision};
use presto_sketches_official::collection::Collection;
use presto_sketches_official::sql;
use presto_sketches_official::state::Layout;

use crate::clickhouse::{Client, Servers, identifier, official};
use crate::config::Server;
use inventory::Inventory;

const NEXT_LEVEL: &str = "\
For the other kinds of sketch, unions of plain bytes and every other function, add the helper, and run this command again:
  your own servers   run `presto-sketch helper-files FOLDER --url URL`, and copy its files to each
  ClickHouse Cloud   upload cloud.zip as a native UDF
See docs/deploy.md.";

enum Level {
    /// With why the helper cannot be used.
    SqlAlone(String),
    Helper,
    Native,
}

/// Creates our functions, or removes them, on the server or its whole cluster, and prints what it did. With `kinds`, it
/// leaves only theirs and those of HyperLogLogs, by which the other commands tell what a server has.
pub fn run(server: &Server, cluster: Option<&str>, kinds: &[Kind], remove: bool) -> Result<()> {
    let client = Client::connect(server)?;
    let servers = Servers { client: &client, cluster };
    let with_helper = sql::with_helper();
    let names: Vec<&str> = sql::macros(&with_helper).map(|it| it.name).collect();
    let inventories = Inventory::of(&servers, &names)?;
    inventories.iter().try_for_each(Inventory::check_nothing_is_hidden)?;
    let installed: BTreeSet<&str> = inventories.iter().flat_map(|it| &it.ours).map(String::as_str).collect();
    let place = match servers.cluster {
        Some(name) => {
            check_keeper(&servers)?;
            format!("the {} servers of {name}", inventories.len())
        }
        None => "this server".to_owned(),
    };
    if remove {
        installed.iter().try_for_each(|name| drop_function(&servers, name))?;
        println!(
            "Removed {} functions from {place}. Tables and the helper's files are as they were.",
            installed.len()
        );
        return Ok(());
    }

    let level = level(&servers, &inventories)?;
    prove_layouts(&servers)?;
    let is_wanted = |kind: &Kind| kinds.is_empty() || kinds.contains(kind) || *kind == Kind::Hll;
    let kinds: Vec<Kind> = Kind::ALL.iter().copied().filter(is_wanted).collect();
    let script = match level {
        Level::SqlAlone(_) => sql::SQL_ALONE.to_owned(),
        Level::Helper => sql::only(&kinds, &with_helper),
        Level::Native => sql::only(&kinds, &(sql::SQL_ALONE.to_owned() + &sql::over_native())),
    };
    let mut wanted: IndexMap<&str, &str> = sql::macros(&script).map(|it| (it.name, it.lambda)).collect();
    wanted.retain(|name, _| !matches!(level, Level::Native) || !sql::is_native(name));
    for (&name, lambda) in &wanted {
        if inventories.iter().any(|it| it.has_built_in(name) || it.theirs.iter().any(|theirs| theirs == name))
        {
            eprintln!("warning: there is another function named {name}, which is left as it is");
            continue;
        }
        let statement = format!("CREATE OR REPLACE FUNCTION {name}{} AS {lambda}", servers.on_cluster());
        client.execute(&statement).with_context(|| format!("cannot create {name}"))?;
    }
    // The helper may be missing only for now, and its functions then work again by themselves.
    if !matches!(level, Level::SqlAlone(_)) {
        installed
            .iter()
            .filter(|name| !wanted.contains_key(*name))
            .try_for_each(|name| drop_function(&servers, name))?;
    }
    if !matches!(level, Level::Native) {
        ttl::warn(&servers, &names);
    }
    match level {
        Level::SqlAlone(reason) => println!(
            "Installed the functions of SQL alone on {place}: prestoHLLState, prestoHLLUniqMerge and prestoHLLUniqCardinality.\n\
             That is all, because {reason}.\n{NEXT_LEVEL}"
        ),
        Level::Helper if kinds == Kind::ALL => {
            println!("Installed every function on {place}, with the helper.")
        }
        Level::Helper => {
            let names = Vec::from_iter(kinds.iter().map(|kind| format!("{}s", kind.name()))).join(", ");
            println!(
                "Installed the functions of {names} on {place}, with the helper, and removed our others."
            );
        }
        Level::Native => println!(
            "Left the native functions on {place} as they are, and added the SQL functions that they lack, such as \
             prestoHLLUniqCardinality."
        ),
    }
    Ok(())
}

fn level(servers: &Servers<'_>, inventories: &[Inventory]) -> Result<Level> {
    let unpatched = Inventory::lacking(inventories, "prestoHLLUnion");
    if unpatched.len() < inventories.len() {
        ensure!(
            unpatched.is_empty(),
            "only some of the servers are patched, and their states would not merge; these are not: {}",
            unpatched.join(", ")
        );
        return Ok(Level::Native);
    }
    let lacking = Inventory::lacking(inventories, sql::HELPER);
    if !lacking.is_empty() {
        let place =
            if servers.cluster.is_some() { format!(" on {}", lacking.join(", ")) } else { String::new() };
        return Ok(Level::SqlAlone(format!("the executable UDF {} is missing{place}", sql::HELPER)));
    }
    let probe = format!("SELECT {}", sql::probe());
    Ok(match servers.rows::<(String,)>(&probe) {
        Ok(_) => Level::Helper,
        Err(error) => Level::SqlAlone(format!("the helper does not work: {error:#}")),
    })
}

fn prove_layouts(servers: &Servers<'_>) -> Result<()> {
    Collection::ALL.into_iter().try_for_each(|collection| official::prove_collection(servers, collection))?;
    // The coarser precisions have the K of 10.
    (10..=16)
        .filter_map(Precision::new)
        .try_for_each(|it| official::prove_hll_layout(servers, Layout::stored(it)))
}

fn check_keeper(servers: &Servers<'_>) -> Result<()> {
    ensure!(
        servers.client.has_keeper()?,
        "--cluster needs Keeper or ZooKeeper, as ON CLUSTER does, and this server has none; run the command for each \
         server instead, with its --url"
    );
    Ok(())
}

fn drop_function(servers: &Servers<'_>, name: &str) -> Result<()> {
    let statement = format!("DROP FUNCTION IF EXISTS {}{}", identifier(name), servers.on_cluster());
    servers.client.execute(&statement).with_context(|| format!("cannot remove {name}"))
}
