//! `presto-sketch install-functions`: creates the best set of SQL functions that the servers allow.

pub mod files;
mod helpers;
mod inventory;
mod ttl;

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use presto_sketches::Precision;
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

/// Creates our functions, or removes them, on the server or its whole cluster, and prints what it did.
pub fn run(server: &Server, cluster: Option<&str>, remove: bool) -> Result<()> {
    let client = Client::connect(server)?;
    let servers = Servers { client: &client, cluster };
    let (with_helper, over_native) = (sql::with_helper(), sql::over_native());
    let names: Vec<&str> = definitions(&[&with_helper]).into_keys().collect();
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
    let mut wanted = match level {
        Level::SqlAlone(_) => definitions(&[sql::SQL_ALONE]),
        Level::Helper => definitions(&[&with_helper]),
        Level::Native => definitions(&[sql::SQL_ALONE, &over_native]),
    };
    if matches!(level, Level::Native) {
        wanted.retain(|name, _| !sql::is_native(name));
        // Left from before the server was patched.
        installed
            .iter()
            .filter(|name| sql::is_native(name))
            .try_for_each(|name| drop_function(&servers, name))?;
    }
    for (name, lambda) in wanted {
        if inventories.iter().any(|it| it.has_built_in(name) || it.theirs.iter().any(|theirs| theirs == name))
        {
            eprintln!("warning: there is another function named {name}, which is left as it is");
            continue;
        }
        let statement = format!("CREATE OR REPLACE FUNCTION {name}{} AS {lambda}", servers.on_cluster());
        client.execute(&statement).with_context(|| format!("cannot create {name}"))?;
    }
    if !matches!(level, Level::Native) {
        ttl::warn(&servers, &names);
    }
    match level {
        Level::SqlAlone(reason) => println!(
            "Installed the functions of SQL alone on {place}: prestoHLLState, prestoHLLUniqMerge and prestoHLLUniqCardinality.\n\
             That is all, because {reason}.\n{NEXT_LEVEL}"
        ),
        Level::Helper => println!("Installed every function on {place}, with the helper."),
        Level::Native => println!(
            "Left the native functions on {place} as they are, and added the SQL functions that they lack, such as \
             prestoHLLUniqCardinality."
        ),
    }
    Ok(())
}

/// By name. A later script's definition wins.
fn definitions<'a>(scripts: &[&'a str]) -> IndexMap<&'a str, &'a str> {
    scripts.iter().copied().flat_map(sql::macros).map(|found| (found.name, found.lambda)).collect()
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
    let probe = format!("SELECT {}", sql::call("materialize('version')", "[]", "[]"));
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
