//! A table's name, and what the server says about it.

use std::fmt;

use anyhow::{Context, Result, ensure};

use super::engine::Engine;
use super::types::split_type;
use super::{Client, Refusal, identifier, literal};

#[derive(Clone, PartialEq, serde::Deserialize)]
pub struct TableName {
    /// Empty for the table behind a Distributed one, if each shard has it in its own default database.
    pub database: String,
    pub table: String,
}

impl TableName {
    /// `a.b` is table `b` of database `a` if there is such a database and no other is given.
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

    /// Another table of the same database.
    pub fn sibling(&self, table: String) -> Self {
        Self { database: self.database.clone(), table }
    }

    /// Picks its database's rows from a system table.
    pub fn is_its_database(&self) -> String {
        let name =
            if self.database.is_empty() { "currentDatabase()".to_owned() } else { literal(&self.database) };
        format!("database = {name}")
    }

    /// Picks its rows from a system table.
    pub fn is_it(&self) -> String {
        format!("{} AND table = {}", self.is_its_database(), literal(&self.table))
    }
}

/// As SQL.
impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.database.is_empty() {
            write!(f, "{}.", identifier(&self.database))?;
        }
        f.write_str(&identifier(&self.table))
    }
}

#[derive(Clone, Default)]
pub struct Table {
    pub engine: Engine,
    pub partition_key: Vec<String>,
    pub sorting_key: Vec<String>,
    pub columns: Vec<TableColumn>,
    /// The materialized views that read from it.
    pub views: Vec<String>,
    /// Of a Distributed table, the table behind it.
    pub shard: Option<(TableName, Box<Table>)>,
}

#[derive(Clone, Default)]
pub struct TableColumn {
    pub name: String,
    pub type_name: String,
    /// An expression, or empty.
    pub default: String,
    /// Whether an INSERT can name it.
    pub is_writable: bool,
    /// Whether a SELECT cannot.
    pub is_ephemeral: bool,
    pub comment: String,
}

impl Table {
    pub fn describe(client: &Client, name: &TableName) -> Result<Option<Self>> {
        let Some(mut table) = Self::describe_alone(client, name, str::to_owned)? else { return Ok(None) };
        if let Some(distribution) = table.engine.distribution() {
            let name =
                TableName { database: distribution.database.clone(), table: distribution.table.clone() };
            let cluster = literal(&distribution.cluster);
            let on_a_shard =
                |sql: &str| format!("SELECT * FROM cluster({cluster}, view({sql})) WHERE _shard_num = 1");
            let here = if name.database.is_empty() {
                None
            } else {
                Self::describe_alone(client, &name, str::to_owned)?
            };
            let shard = match here {
                None => Self::describe_alone(client, &name, on_a_shard),
                here => Ok(here),
            };
            let shard =
                shard.or_else(|error| if Refusal::is_access_denied(&error) { Ok(None) } else { Err(error) });
            table.shard = shard?.map(|shard| (name, Box::new(shard)));
        }
        Ok(Some(table))
    }

    /// The table that holds the rows, as far as this server knows.
    pub fn storage(&self) -> &Self {
        self.shard.as_ref().map_or(self, |(_, shard)| shard)
    }

    /// Whether merges combine rows with equal keys.
    pub fn merges_rows(&self) -> bool {
        self.engine.aggregates() || self.engine.drops_rows()
    }

    /// Whether a column is itself a part of the sorting key or the partition key.
    pub fn is_key(&self, column: &str) -> bool {
        self.sorting_key.iter().chain(&self.partition_key).any(|part| is_column(part, column))
    }

    pub fn column(&self, name: &str) -> Option<&TableColumn> {
        self.columns.iter().find(|column| column.name == name)
    }

    pub fn writable_columns(&self) -> impl Iterator<Item = &TableColumn> + Clone {
        self.columns.iter().filter(|column| column.is_writable)
    }

    /// With those of the table behind it.
    pub fn all_views(&self) -> Vec<String> {
        self.views.iter().chain(self.shard.iter().flat_map(|(_, shard)| &shard.views)).cloned().collect()
    }

    fn describe_alone(
        client: &Client,
        name: &TableName,
        place: impl Fn(&str) -> String,
    ) -> Result<Option<Self>> {
        let sql = format!(
            "SELECT engine, engine_full, partition_key, sorting_key, dependencies_table FROM system.tables WHERE {}",
            name.is_it()
        );
        let found = client.rows::<(String, String, String, String, _)>(&place(&sql))?.pop();
        let Some((engine, definition, partition_key, sorting_key, views)) = found else { return Ok(None) };
        let sql = format!(
            "SELECT name, type, default_expression, default_kind, comment FROM system.columns WHERE {} \
             ORDER BY position",
            name.is_it()
        );
        let column = |(name, type_name, default, kind, comment): (String, String, String, String, String)| {
            TableColumn {
                name,
                type_name,
                default,
                is_writable: !matches!(kind.as_str(), "MATERIALIZED" | "ALIAS"),
                is_ephemeral: kind == "EPHEMERAL",
                comment,
            }
        };
        Ok(Some(Self {
            engine: Engine::parse(&engine, &definition),
            partition_key: key_parts(&partition_key),
            sorting_key: key_parts(&sorting_key),
            columns: client.rows(&place(&sql))?.into_iter().map(column).collect(),
            views,
            shard: None,
        }))
    }
}

/// Whether a part of a key tells apart all the values of this column, and no more.
pub fn is_column(part: &str, column: &str) -> bool {
    [column, &identifier(column)].iter().any(|name| part == *name || part == never_null(name))
}

/// How a Nullable column joins the key of a table that was made without `allow_nullable_key`. A server heeds a change
/// of that setting only once it has loaded the table again.
pub fn never_null(column: &str) -> String {
    format!("toString(tuple({column}))")
}

/// The expressions of a key, which the server writes as `a, b`, `(a, b)` or `tuple(a, b)`.
pub fn key_parts(key: &str) -> Vec<String> {
    let list = format!("({key})");
    let parts = split_type(&list).1;
    if let [only] = parts[..]
        && let ("" | "tuple", inner) = split_type(only)
        && only.trim_start_matches("tuple") == format!("({})", inner.join(", "))
    {
        return key_parts(&inner.join(", "));
    }
    parts.into_iter().filter(|part| !part.is_empty()).map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clickhouse::mentions;

    #[test]
    fn keys() {
        assert_eq!(key_parts("(a, f(b, ')'))"), ["a", "f(b, ')')"]);
        assert_eq!(key_parts("a, b"), key_parts("tuple(a, b)"));
        assert_eq!(key_parts("(a + 1) % 2"), ["(a + 1) % 2"]);
        assert!(key_parts("").is_empty() && key_parts("tuple()").is_empty());
    }

    #[test]
    fn names_in_expressions() {
        assert!(mentions("toYYYYMM(dt)", "dt") && mentions(r"f(`a\`b`)", "a`b"));
        assert!(!mentions("toStartOfMonth(s_1)", "s"));
    }
}
