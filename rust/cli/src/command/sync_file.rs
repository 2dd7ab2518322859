//! Reads `presto-sketch.toml`. Each table's entry becomes the arguments of an import, so both take the same flags.

use std::collections::HashSet;
use std::fs;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, bail};
use clap::{Args, Command, FromArgMatches};
use indexmap::IndexMap;
use presto_sketch::config::{SyncedTable, Usage};
use presto_sketch::{flag_with_value, quote_table_name};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::args::Import;
use crate::arguments;

/// Each key, and the flag of `import` that it stands for.
const CLICKHOUSE: [(&str, &str); 6] = [
    ("url", "url"),
    ("user", "user"),
    ("database", "database"),
    ("password-file", "password-file"),
    ("ca-file", "ca-file"),
    ("retries", "retries"),
];
const PRESTO: [(&str, &str); 7] = [
    ("url", "presto-url"),
    ("user", "presto-user"),
    ("catalog", "catalog"),
    ("schema", "schema"),
    ("password-file", "presto-password-file"),
    ("token-file", "presto-token-file"),
    ("ca-file", "presto-ca-file"),
];
/// `sync` sets these itself, or leaves them to a person.
const NOT_FOR_A_TABLE: [&str; 10] =
    ["table", "replace", "replace-by", "delete", "days", "force", "append", "dry-run", "json", "help"];
const DEFAULT_LAST: u32 = 7;

/// By flag. A switch has no values.
type Flags = IndexMap<String, Vec<String>>;

struct File<'a> {
    path: &'a Path,
    text: &'a str,
    import: Command,
}

pub fn read(path: &Path) -> Result<Vec<SyncedTable>> {
    let text = fs::read_to_string(path);
    let text =
        text.map_err(|error| Usage(format!("cannot read {}: {error}. `init` prints one", path.display())))?;
    let text = text.strip_prefix('\u{feff}').unwrap_or(&text);
    let mut import = Import::augment_args(Command::new("import")).no_binary_name(true);
    import.build();
    let file = File { path, text, import };
    // The parser's own message would repeat the line, which may hold a password.
    let document = DeTable::parse(text)
        .map_err(|error| file.error(error.span().unwrap_or_default(), error.message()))?;

    let mut server = Flags::new();
    let mut engine = Flags::new();
    let mut entries: &[Spanned<DeValue<'_>>] = &[];
    for (key, value) in document.get_ref() {
        match (key.get_ref().as_ref(), value.get_ref()) {
            ("clickhouse", DeValue::Table(section)) => server = file.section(section, &CLICKHOUSE)?,
            ("presto", DeValue::Table(section)) => engine = file.section(section, &PRESTO)?,
            ("table", DeValue::Array(tables)) => entries = tables,
            (name, _) => {
                bail!(
                    file.error(
                        key.span(),
                        &format!("{name} is not one of [clickhouse], [presto] and [[table]]")
                    )
                )
            }
        }
    }
    if entries.is_empty() {
        bail!(Usage(format!("{} has no [[table]]", path.display())));
    }
    let mut names = HashSet::new();
    let mut tables = Vec::new();
    for entry in entries {
        let table = file.table(entry, &server, &engine)?;
        if !names.insert((table.import.table.database.clone(), table.import.table.name.clone())) {
            bail!(
                file.error(
                    entry.span(),
                    &format!("an earlier table is also named {}", table.import.table.name)
                )
            );
        }
        tables.push(table);
    }
    Ok(tables)
}

impl File<'_> {
    fn error(&self, span: Range<usize>, message: &str) -> Usage {
        let line = self.text[..span.start].matches('\n').count() + 1;
        Usage(format!("{}, line {line}: {message}", self.path.display()))
    }

    fn unknown_key(&self, span: Range<usize>, key: &str) -> Usage {
        match key {
            "password" | "token" => self.error(
                span,
                &format!("a {key} does not go in this file; put it in the environment, or name a file with {key}-file"),
            ),
            _ => self.error(span, &format!("there is no key {key} here")),
        }
    }

    /// One value or a list of them, each as text. A scheduler may start anywhere, so a path is taken from the file's
    /// folder.
    fn values(&self, key: &str, value: &Spanned<DeValue<'_>>) -> Result<Vec<String>> {
        let is_path = key.ends_with("-file") || ["source", "rejects"].contains(&key);
        let text = |item: &Spanned<DeValue<'_>>| match item.get_ref() {
            DeValue::String(text) if is_path && !text.contains("://") => {
                let folder = std::path::absolute(self.path)?.with_file_name("");
                Ok(folder.join(text.as_ref()).display().to_string())
            }
            DeValue::String(text) => Ok(text.to_string()),
            DeValue::Integer(number) if number.radix() == 10 => Ok(number.as_str().to_owned()),
            _ => bail!(
                self.error(item.span(), &format!("{key} takes text, a whole number, or a list of those"))
            ),
        };
        match value.get_ref() {
            DeValue::Array(items) => items.iter().map(text).collect(),
            _ => Ok(vec![text(value)?]),
        }
    }

    fn section(&self, section: &DeTable<'_>, known: &[(&str, &str)]) -> Result<Flags> {
        let mut flags = Flags::new();
        for (key, value) in section {
            let name = key.get_ref().replace('_', "-");
            let (_, flag) =
                known.iter().find(|it| it.0 == name).ok_or_else(|| self.unknown_key(key.span(), &name))?;
            flags.insert(flag.to_string(), self.values(&name, value)?);
        }
        Ok(flags)
    }

    fn table(&self, entry: &Spanned<DeValue<'_>>, server: &Flags, engine: &Flags) -> Result<SyncedTable> {
        let wrong = |message: &str| self.error(entry.span(), message);
        let DeValue::Table(keys) = entry.get_ref() else { bail!(wrong("write each table as [[table]]")) };
        let mut own = Flags::new();
        let mut words = Vec::new();
        let mut flags = server.clone();
        for (key, value) in keys {
            let name = key.get_ref().replace('_', "-");
            if ["name", "from", "query", "source", "day", "last", "fresh"].contains(&name.as_str()) {
                own.insert(name.clone(), self.values(&name, value)?);
                continue;
            }
            let is_of_section = CLICKHOUSE.iter().chain(&PRESTO).any(|it| it.1 == name);
            let is_allowed = !NOT_FOR_A_TABLE.contains(&name.as_str())
                && (!is_of_section || ["database", "catalog", "schema"].contains(&name.as_str()));
            let argument = self.import.get_arguments().find(|it| is_allowed && it.get_long() == Some(&name));
            let argument = argument.ok_or_else(|| self.unknown_key(key.span(), &name))?;
            match (argument.get_action().takes_values(), value.get_ref()) {
                (true, _) => _ = flags.insert(name.clone(), self.values(&name, value)?),
                (false, DeValue::Boolean(is_set)) => words.extend(is_set.then(|| format!("--{name}"))),
                (false, _) => bail!(self.error(value.span(), &format!("{name} takes true or false"))),
            }
        }

        let one = |key: &str| match own.get(key).map(Vec::as_slice) {
            None => Ok(None),
            Some([value]) => Ok(Some(value.clone())),
            Some(_) => Err(wrong(&format!("{key} takes one value"))),
        };
        let days = |key: &str| {
            let number =
                one(key)?.map(|text| text.parse::<u32>().ok().filter(|it| *it > 0 || key == "fresh"));
            number.map(|it| it.ok_or_else(|| wrong(&format!("{key} takes a number of days")))).transpose()
        };
        let (day, last, fresh) = (one("day")?, days("last")?, days("fresh")?);
        let sql = match (one("from")?, one("query")?, own.get("source")) {
            (Some(name), None, None) => {
                let name = quote_table_name(&name)
                    .ok_or_else(|| wrong("from takes a name such as hive.stats.daily"))?;
                Some(format!("SELECT * FROM {name}"))
            }
            (None, Some(sql), None) => Some(sql),
            (None, None, Some(_)) if last.is_none() => None,
            (None, None, Some(_)) => {
                bail!(wrong("a folder or a lake is always taken whole, so it has no `last`"))
            }
            _ => bail!(wrong("a table needs one of `from`, `query` and `source`")),
        };
        if day.is_none() && (last.is_some() || fresh.is_some()) {
            bail!(wrong("`last` and `fresh` need a `day`"));
        }
        words.extend(flag_with_value(
            "--table",
            &one("name")?.ok_or_else(|| wrong("the table has no `name`"))?,
        ));
        if let Some(sql) = &sql {
            if !engine.contains_key("presto-url") {
                bail!(wrong("`from` and `query` need a url under [presto]"));
            }
            for (flag, values) in engine {
                flags.entry(flag.clone()).or_insert_with(|| values.clone());
            }
            words.extend(flag_with_value("--query", sql));
        }
        for (flag, values) in &flags {
            words.extend(values.iter().flat_map(|value| flag_with_value(&format!("--{flag}"), value)));
        }
        words.extend(own.get("source").into_iter().flatten().cloned());

        let matches = self.import.clone().try_get_matches_from(words).map_err(|error| {
            let text = error.to_string();
            wrong(
                &text
                    .split("\n\n")
                    .next()
                    .unwrap_or_default()
                    .trim_start_matches("error: ")
                    .replace("\n ", ""),
            )
        })?;
        let arguments = arguments::of_import(&matches, &["query"]);
        let import =
            Import::from_arg_matches(&matches)?.into_config(arguments).context(wrong("in this table"))?;
        Ok(SyncedTable { import, day, last: last.unwrap_or(DEFAULT_LAST), fresh })
    }
}
