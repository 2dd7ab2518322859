//! A server's materialized views.

use anyhow::Result;

use super::table::TableName;
use super::{Client, literal};

/// The database and the table after TO in a view's definition, each perhaps in backquotes.
const TARGET: &str = r"^CREATE MATERIALIZED VIEW (?:`(?:[^`\\]|\\.)*`|[^ `])+ TO (\w+|`(?:[^`\\]|\\.)*`)\.(\w+|`(?:[^`\\]|\\.)*`)";

#[derive(Clone)]
pub struct View {
    pub name: TableName,
    pub query: String,
    /// Itself, if its table is an inner one.
    pub target: TableName,
}

/// Each with the tables that it reads.
pub fn all_views(client: &Client) -> Result<Vec<(View, Vec<TableName>)>> {
    let sql = format!(
        r"SELECT database, name, as_select,
            arrayMap(it -> replaceRegexpAll(it, {}, '\\1'), extractGroups(create_table_query, {})), sources
        FROM system.tables LEFT JOIN (
            SELECT reader.1 AS to_database, reader.2 AS to_name, groupArray((database, name)) AS sources
            FROM system.tables ARRAY JOIN arrayZip(dependencies_database, dependencies_table) AS reader GROUP BY ALL
        ) AS read ON (database, name) = (to_database, to_name) WHERE engine = 'MaterializedView'",
        literal(r"^`|`$|\\(.)"),
        literal(TARGET)
    );
    let view = |(database, table, query, target, sources): (_, _, _, Vec<String>, _)| {
        let name = TableName { database, table };
        let target = <[_; 2]>::try_from(target)
            .map_or(name.clone(), |[database, table]| TableName { database, table });
        (View { name, query, target }, sources)
    };
    Ok(client.rows(&sql)?.into_iter().map(view).collect())
}
