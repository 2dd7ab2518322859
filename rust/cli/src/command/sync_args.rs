//! The command lines of `init`, `sync` and `status`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use presto_sketch::config::{self, Setting};

use crate::args::{Credentials, Server, day_range};
use crate::sync_file;

#[derive(Args)]
pub struct Init {
    /// The address of the Presto or Trino coordinator
    #[arg(long, alias = "trino-url", value_name = "URL")]
    pub presto_url: String,
    /// The schema's catalog
    #[arg(long, value_name = "NAME")]
    pub catalog: String,
    /// The schema whose tables are to be moved
    #[arg(long, value_name = "NAME")]
    pub schema: String,
    #[command(flatten)]
    pub credentials: Credentials,
    #[command(flatten, next_help_heading = "ClickHouse")]
    pub server: Server,
    /// The database for the tables, if not the user's default
    #[arg(long)]
    pub database: Option<String>,
}

#[derive(Args)]
pub struct Tables {
    /// The file that lists the tables
    #[arg(default_value = "presto-sketch.toml")]
    pub file: PathBuf,
    /// Only these tables
    #[arg(long, value_name = "A,B,…", value_delimiter = ',')]
    pub table: Vec<String>,
    /// Print a line of JSON for each table
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Sync {
    #[command(flatten)]
    pub tables: Tables,
    /// Fetch every day, and not only those that may still change
    #[arg(long)]
    pub all: bool,
    /// Fetch only these days, such as 2024-03-01..2024-03-31
    #[arg(long, value_name = "FROM..TO", conflicts_with = "all")]
    pub days: Option<String>,
    /// Fetch and validate the rows, and print the steps, but write nothing
    #[arg(long)]
    pub dry_run: bool,
}

impl Init {
    pub fn into_config(self) -> Result<config::Init> {
        let Self { presto_url, catalog, schema, credentials, server, database } = self;
        let files = [
            ("clickhouse", "password-file", &server.password_file),
            ("clickhouse", "ca-file", &server.ca_file),
            ("presto", "password-file", &credentials.presto_password_file),
            ("presto", "token-file", &credentials.presto_token_file),
            ("presto", "ca-file", &credentials.presto_ca_file),
        ];
        let mut settings = Vec::new();
        for (section, key, path) in files {
            if let Some(path) = path {
                settings.push(Setting {
                    section,
                    key,
                    value: std::path::absolute(path)?.display().to_string(),
                });
            }
        }
        let engine = credentials.into_config(presto_url)?;
        Ok(config::Init { engine, catalog, schema, server: server.into_config()?, database, settings })
    }
}

impl Tables {
    pub fn into_config(self) -> Result<config::Sync> {
        Ok(config::Sync { tables: sync_file::read(&self.file)?, only: self.table, ..config::Sync::default() })
    }
}

impl Sync {
    pub fn into_config(self) -> Result<config::Sync> {
        let Self { tables, all, days, dry_run } = self;
        Ok(config::Sync {
            is_all: all,
            days: day_range(days.as_slice())?,
            is_dry_run: dry_run,
            ..tables.into_config()?
        })
    }
}
