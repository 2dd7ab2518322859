//! Stops as people and programs read them, each with the commands that would clear it.

use std::collections::BTreeSet;
use std::fmt;

use presto_sketch_loader::stop::{self, Cause, Remedy, StoppedDay};
use presto_sketch_loader::words::first_few;
use serde::{Deserialize, Serialize};

use crate::config::Import;

#[derive(Clone, Deserialize, Serialize)]
pub struct Stop {
    /// A ledger keeps a stop for `status`, and a later release may have other causes.
    #[serde(skip_deserializing)]
    causes: BTreeSet<Cause>,
    message: String,
    /// Empty if it is about the whole run.
    days: Vec<StoppedDay>,
    /// Any one of them clears it.
    remedies: Vec<Advice>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Advice {
    purpose: String,
    /// Statements to run first.
    sql: Vec<String>,
    command: String,
}

impl Stop {
    pub fn new(config: &Import, stop::Stop { causes, days, remedies }: stop::Stop) -> Self {
        let message = causes.iter().map(Cause::to_string).collect::<Vec<_>>().join("\n");
        Self { causes, message, days, remedies: remedies.iter().map(|it| Advice::new(config, it)).collect() }
    }

    /// Whether the run did its own work all the same.
    pub fn is_leftover(&self) -> bool {
        self.causes.iter().all(Cause::is_leftover)
    }
}

impl Advice {
    pub fn new(config: &Import, remedy: &Remedy) -> Self {
        let given = config.policy.flags();
        let added = remedy.policy.flags().into_iter().filter(|flag| !given.contains(flag));
        let added: Vec<String> = added.map(|flag| flag[0].clone()).collect();
        // `sync` takes none of those flags.
        let purpose = match added.is_empty() || config.policy.unattended.is_some() {
            true => remedy.purpose.clone(),
            false => format!("{}, add {}", remedy.purpose, added.join(" ")),
        };
        Self { purpose, sql: remedy.sql.clone(), command: command(config, remedy) }
    }
}

/// The import that a remedy stands for, quoted for a shell.
pub fn command(config: &Import, remedy: &Remedy) -> String {
    let arguments = &config.arguments;
    let table = format!("{}{}", config.table.name, if remedy.is_into_new_table { "_new" } else { "" });
    let mut words = vec!["presto-sketch".to_owned(), "import".to_owned()];
    words.extend(arguments.sources.iter().cloned());
    words.extend(remedy.paths.iter().filter(|path| !arguments.sources.contains(path)).cloned());
    words.extend(flag_with_value("--table", &table));
    words.extend(arguments.flags.iter().cloned());
    for flag in remedy.policy.flags() {
        match &flag[..] {
            [name, value] => words.extend(flag_with_value(name, value)),
            _ => words.extend(flag),
        }
    }
    // Only a NUL cannot be quoted, and no argument has one.
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}

/// A value that starts with a dash would pass for a flag.
pub fn flag_with_value(name: &str, value: &str) -> Vec<String> {
    if value.starts_with('-') {
        vec![format!("{name}={value}")]
    } else {
        vec![name.to_owned(), value.to_owned()]
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.message)?;
        if !self.days.is_empty() {
            writeln!(f, "  {}", first_few(&self.days, "\n  "))?;
        }
        self.remedies.iter().try_for_each(|advice| write!(f, "{advice}"))
    }
}

impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}:", self.purpose)?;
        self.sql.iter().try_for_each(|sql| writeln!(f, "  {sql};"))?;
        writeln!(f, "  {}", self.command)
    }
}
