//! `presto-sketch init`: a `presto-sketch.toml` for every table of a schema. What it cannot prove, it leaves as a comment.

mod day;
mod sketches;

use std::fmt::Write;

use anyhow::{Result, ensure};
use indexmap::IndexMap;
use serde::de::DeserializeOwned;

use crate::clickhouse::Functions;
use crate::config::{Init, Query, Usage, flag};
use crate::find::{presto, presto_sql};
use crate::import::connect;
use crate::progress::bar;
use crate::retry::Retry;
use sketches::Sampled;

/// A table of the schema.
struct SourceTable<'a> {
    engine: &'a Query,
    retry: Retry,
    /// As SQL, with its catalog and schema.
    name: String,
    /// Each with its type.
    columns: Vec<(String, String)>,
}

impl SourceTable<'_> {
    fn rows<T: DeserializeOwned>(&self, sql: &str) -> Result<Vec<T>> {
        presto::rows(self.engine, sql, self.retry)
    }
}

/// Returns the file's text.
pub fn init(config: &Init) -> Result<String> {
    let Init { engine, catalog, schema, server, .. } = config;
    let client = connect(server)?;
    let functions = client.functions()?;
    let is_in_schema = format!("table_schema = {}", presto_sql::literal(&schema.to_lowercase()));
    let about = |what: &str| {
        format!("{}.information_schema.{what} WHERE {is_in_schema}", presto_sql::identifier(catalog))
    };
    let kinds: Vec<(String, String)> = presto::rows(
        engine,
        &format!("SELECT table_name, table_type FROM {} ORDER BY 1", about("tables")),
        client.retry,
    )?;
    ensure!(!kinds.is_empty(), Usage(format!("{catalog}.{schema} has no tables that this user may see")));
    let sql = format!(
        "SELECT table_name, column_name, data_type FROM {} ORDER BY ordinal_position",
        about("columns")
    );
    let mut columns = IndexMap::<String, Vec<(String, String)>>::new();
    for (table, column, type_name) in presto::rows(engine, &sql, client.retry)? {
        columns.entry(table).or_default().push((column, type_name));
    }

    let mut text = head(config, &functions)?;
    let progress = bar("Sampling tables", None)?;
    for (name, kind) in &kinds {
        let whole_name = [catalog, schema, name].map(|part| presto_sql::bare_if_plain(part)).join(".");
        if kind != "BASE TABLE" {
            writeln!(
                text,
                "\n# {} is a view. Translate it, or give it an entry of its own.",
                one_line(&whole_name)
            )?;
            continue;
        }
        let table = SourceTable {
            engine,
            retry: client.retry,
            name: [catalog, schema, name].map(|part| presto_sql::identifier(part)).join("."),
            columns: columns.swap_remove(name).unwrap_or_default(),
        };
        writeln!(text, "\n[[table]]\nname = {}\nfrom = {}", quoted(name), quoted(&whole_name))?;
        text += &day::lines(&table)?;
        text += &sketch_lines(&table, &functions)?;
        if table.columns.iter().any(|(_, of)| ["array(", "map(", "row("].iter().any(|it| of.starts_with(it)))
        {
            text += "# A NULL array, map or row stops this table, since ClickHouse has none. To load empty ones:\n\
                     # null-as-empty = true\n";
        }
        progress.tick();
    }
    Ok(text)
}

fn head(
    Init { engine, catalog, schema, server, database, settings }: &Init,
    functions: &Functions,
) -> Result<String> {
    let mut text = format!(
        "# `presto-sketch sync` keeps these tables equal to those of {}. Read each entry before the first run.\n\
         # Passwords come from CLICKHOUSE_PASSWORD and from PRESTO_PASSWORD or PRESTO_TOKEN, and never from this file.\n",
        one_line(&format!("{catalog}.{schema}"))
    );
    if !functions.has_unions {
        text += "#\n# This server has neither our helper nor the native functions. Run `presto-sketch install-functions`, which\n\
                 # says how to add the helper. With SQL alone, only HyperLogLogs can be counted, and only in a roll-up: give\n\
                 # such a table a `key`.\n";
    }
    let clickhouse =
        [("url", Some(&server.url)), ("user", server.user.as_ref()), ("database", database.as_ref())];
    let presto = [
        ("url", Some(&engine.url)),
        ("user", engine.user.as_ref()),
        ("catalog", Some(catalog)),
        ("schema", Some(schema)),
    ];
    for (section, keys) in [("clickhouse", &clickhouse[..]), ("presto", &presto)] {
        writeln!(text, "\n[{section}]")?;
        let files = settings.iter().filter(|it| it.section == section).map(|it| (it.key, Some(&it.value)));
        for (key, value) in keys.iter().copied().chain(files) {
            if let Some(value) = value {
                writeln!(text, "{key} = {}", quoted(value))?;
            }
        }
    }
    Ok(text)
}

fn sketch_lines(table: &SourceTable<'_>, functions: &Functions) -> Result<String> {
    let mut by_flag = IndexMap::<String, Vec<String>>::new();
    let mut comments = String::new();
    let sampled = sketches::sample(table)?;
    for (name, found) in &sampled {
        let remark = match found {
            Sampled::Of(kind) => {
                by_flag.entry(flag(*kind)).or_default().push(name.clone());
                continue;
            }
            Sampled::NoValue => "has no value to tell its kind by",
            Sampled::NoSketch => "holds no sketches",
            Sampled::Mixed => "holds sketches beside other bytes, or of several kinds",
        };
        writeln!(comments, "# {} {remark}, and is copied as bytes.", one_line(name))?;
    }
    let mut text = String::new();
    for (flag, names) in &by_flag {
        writeln!(text, "{flag} = {}", list(names))?;
    }
    if by_flag.contains_key("hll") && !functions.has_unions {
        let is_key =
            |(name, _): &&(String, String)| sampled.iter().all(|it| it.0.split('.').next() != Some(name));
        let key: Vec<String> = table.columns.iter().filter(is_key).map(|(name, _)| name.clone()).collect();
        writeln!(
            text,
            "# For SQL alone. Move the columns that should add up to `sum`.\n# key = {}",
            list(&key)
        )?;
    }
    Ok(text + &comments)
}

/// A TOML string on one line. Each of JSON's is one, once DEL is escaped.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string().replace('\x7f', "\\u007f")
}

fn list(names: &[String]) -> String {
    format!("[{}]", names.iter().map(|name| quoted(name)).collect::<Vec<_>>().join(", "))
}

/// For a comment.
fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}
