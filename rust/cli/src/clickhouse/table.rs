//! A table's name, and what the server says about it.

use std::fmt;

use anyhow::{Context, Result, ensure};

use super::types::split_type;
use super::{Client, identifier, literal};

#[derive(Clone)]
pub struct TableName {
    pub database: String,
    pub table: String,
}

impl TableName {
    /// `a.b` is table `b` of database `a` if there is such a database and `--database` is not given.
    pub fn resolve(client: &Client, database: Option<&str>, table: &str) -> Result<Self> {
        let exists =
            |name| client.value::<u8>(&format!("EXISTS DATABASE {}", identifier(name))).map(|n| n == Some(1));
        let (database, table) = match (database, table.split_once('.')) {
            (Some(database), _) => {
                ensure!(exists(database)?, "there is no database {database}");
                (database.to_owned(), table)
            }
            (None, Some((database, table))) if !database.is_empty() && exists(database)? => {
                (database.to_owned(), table)
            }
            (None, _) => (client.value("SELECT currentDatabase()")?.context("no current database")?, table),
        };
        Ok(Self { database, table: table.to_owned() })
    }
}

/// As SQL.
impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", identifier(&self.database), identifier(&self.table))
    }
}

pub struct Table {
    pub engine: String,
    /// The engine with its arguments, keys and settings.
    pub definition: String,
    /// The columns that an INSERT can name.
    pub columns: Vec<TableColumn>,
    /// The materialized views that read from it.
    pub views: Vec<String>,
    /// Of a Distributed table, the table behind it on this server.
    pub shard: Option<(TableName, Box<Table>)>,
}

pub struct TableColumn {
    pub name: String,
    pub type_name: String,
    pub has_default: bool,
    pub in_sorting_key: bool,
}

impl Table {
    pub fn describe(client: &Client, name: &TableName) -> Result<Option<Self>> {
        let Some(mut table) = Self::describe_alone(client, name)? else { return Ok(None) };
        if table.engine == "Distributed" {
            let database = Some(table.argument(1)).filter(|it| !it.is_empty()).unwrap_or(&name.database);
            let name = TableName { database: database.to_owned(), table: table.argument(2).to_owned() };
            table.shard = Self::describe_alone(client, &name)?.map(|shard| (name, Box::new(shard)));
        }
        Ok(Some(table))
    }

    /// The table that holds the rows, as far as this server knows.
    pub fn storage(&self) -> &Self {
        self.shard.as_ref().map_or(self, |(_, shard)| shard)
    }

    /// An argument of the engine, without its quotes.
    pub fn argument(&self, index: usize) -> &str {
        split_type(&self.definition).1.get(index).unwrap_or(&"").trim_matches('\'')
    }

    fn describe_alone(client: &Client, name: &TableName) -> Result<Option<Self>> {
        let (database, table) = (literal(&name.database), literal(&name.table));
        let sql = format!(
            "SELECT engine, engine_full, dependencies_table FROM system.tables \
             WHERE database = {database} AND name = {table}"
        );
        let Some((engine, definition, views)) = client.rows(&sql)?.pop() else { return Ok(None) };
        let sql = format!(
            "SELECT name, type, default_kind, is_in_sorting_key FROM system.columns WHERE database = {database} \
             AND table = {table} AND default_kind NOT IN ('MATERIALIZED', 'ALIAS') ORDER BY position"
        );
        let column = |(name, type_name, default, in_key): (String, String, String, u8)| TableColumn {
            name,
            type_name,
            has_default: !default.is_empty(),
            in_sorting_key: in_key != 0,
        };
        let columns = client.rows(&sql)?.into_iter().map(column).collect();
        Ok(Some(Self { engine, definition, columns, views, shard: None }))
    }
}
