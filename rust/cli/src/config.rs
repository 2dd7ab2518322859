//! What to do, as plain values.

use std::fmt;
use std::path::PathBuf;

pub use presto_sketch_loader::policy::Policy;
pub use presto_sketch_loader::range::DayRange;
use presto_sketches::{Kind, Precision};
use presto_sketches_functions::table::short_name;
use serde::Serialize;

use crate::names::same_name;

/// The name of the flag for columns of this kind, and of the kind in JSON.
pub fn flag(kind: Kind) -> String {
    short_name(kind).to_lowercase()
}

/// One import.
#[derive(Clone, Default)]
pub struct Import {
    /// Where the rows are.
    pub input: Input,
    /// How to read them.
    pub reading: Reading,
    /// What becomes of each column.
    pub mapping: Mapping,
    /// The table, and its shape if it is missing.
    pub table: Table,
    /// The server that has it.
    pub server: Server,
    /// What to do where the source differs from what was loaded.
    pub policy: Policy,
    /// Let ClickHouse read the files itself.
    pub on_server: bool,
    /// The role that ClickHouse is to assume when it reads S3.
    pub role_arn: Option<String>,
    /// Take an Iceberg table's newest metadata file, though only its catalog knows whether that was committed.
    pub newest_metadata: bool,
    /// Load a folder though a job has left its `_temporary` folder there.
    pub ignore_temporary: bool,
    /// A JSON Lines file for bad rows. Without it the first one is an error.
    pub rejects: Option<PathBuf>,
    /// For the commands that messages advise: the arguments of `import`, without those of `policy`.
    pub arguments: Arguments,
}

/// What makes the same import on a command line.
#[derive(Clone, Default)]
pub struct Arguments {
    /// The paths.
    pub sources: Vec<String>,
    /// Every flag but `--table`, with its value.
    pub flags: Vec<String>,
}

/// One comparison of a table with its source.
#[derive(Default)]
pub struct Verify {
    /// The import whose result is checked.
    pub import: Import,
    /// Only the days that the source holds.
    pub source_days: bool,
}

/// Where rows are.
#[derive(Clone)]
pub enum Input {
    /// Files and folders, on disk or at `s3://`, or `-` for standard input.
    Paths(Vec<PathBuf>),
    /// A live query.
    Query(Query),
}

impl Default for Input {
    fn default() -> Self {
        Self::Paths(Vec::new())
    }
}

/// A query for Presto or Trino.
#[derive(Clone, Default)]
pub struct Query {
    /// Its text.
    pub sql: String,
    /// The coordinator's address.
    pub url: String,
    /// Who runs it, if not the token's user or `presto-sketch`.
    pub user: Option<String>,
    /// For names that have none.
    pub catalog: Option<String>,
    /// Likewise.
    pub schema: Option<String>,
    /// The user's password, if there is no token.
    pub password: Option<String>,
    /// A bearer token.
    pub token: Option<String>,
    /// PEM certificates to trust, instead of the system's.
    pub ca_file: Option<PathBuf>,
}

/// What a file does not say about itself.
#[derive(Clone, Default)]
pub struct Reading {
    /// The fields of a file with no header.
    pub columns: Vec<String>,
    /// How dates are spelled, such as `%d/%m/%Y`.
    pub date_format: Option<String>,
    /// A point or a comma. The other may then stand between thousands.
    pub decimal_mark: Option<char>,
    /// The zone of times that name none.
    pub time_zone: Option<chrono_tz::Tz>,
    /// The name of its encoding, if not UTF-8 and if it has no byte order mark.
    pub encoding: Option<String>,
    /// How its writer escapes, where the text does not show that.
    pub escape: Option<Escape>,
    /// How delimited text spells NULL, outside quotes.
    pub null: Option<String>,
}

/// How delimited text holds a value that has a quote, a separator or a line break. Ledgers keep a hash of its JSON.
#[derive(Clone, Copy, PartialEq, Serialize)]
pub enum Escape {
    /// It does not: quotes and backslashes are plain characters, as in Hive's files.
    Nothing,
    /// As `\t`, `\n`, `\\` and the like, with no quoting, as in the TSV of Presto's and Trino's clients.
    Tsv,
    /// In quotes, with this character before each quote within them.
    #[serde(untagged)]
    Quote(u8),
}

/// What becomes of each source column. Names match in any letter case.
#[derive(Clone, Default)]
pub struct Mapping {
    /// The columns of sketches, each with its kind. A name may be a list with commas.
    pub sketches: Vec<(Kind, String)>,
    /// Columns to leave out.
    pub skip: Vec<String>,
    /// If not empty, roll up: keep only these, the sketches and the measures.
    pub key: Vec<String>,
    /// Measures that a roll-up adds.
    pub sum: Vec<String>,
    /// Measures of which it keeps the least.
    pub min: Vec<String>,
    /// Measures of which it keeps the greatest.
    pub max: Vec<String>,
    /// The precision that finer HyperLogLogs are folded to.
    pub fold: Option<Precision>,
    /// Whether a NULL array, map or struct may become an empty one. ClickHouse has no NULL for them.
    pub null_as_empty: bool,
}

impl Mapping {
    /// The columns of every kind of sketch.
    pub(crate) fn sketches(&self) -> impl Iterator<Item = &String> {
        self.sketches.iter().map(|(_, name)| name)
    }

    pub(crate) fn kind_of(&self, column: &str) -> Option<Kind> {
        self.sketches.iter().find(|(_, name)| same_name(name, column)).map(|&(kind, _)| kind)
    }

    /// `a,b` names two sketch columns, unless there is one of that very name.
    pub(crate) fn with_lists_split(&self, is_a_column: impl Fn(&String) -> bool) -> Self {
        let split = |name: &String| match name.contains(',') && !is_a_column(name) {
            true => name.split(',').map(String::from).collect(),
            false => vec![name.clone()],
        };
        let sketches =
            self.sketches.iter().flat_map(|(kind, name)| split(name).into_iter().map(|it| (*kind, it)));
        Self { sketches: sketches.collect(), ..self.clone() }
    }

    /// `a.b` names a field of the column `a`, unless there is a column of that very name. Returns the mapping with such
    /// a column in the place of its fields, under the kind of the first.
    pub(crate) fn with_whole_columns(&self, is_a_column: impl Fn(&String) -> bool) -> Self {
        let mut seen = std::collections::HashSet::new();
        let mut whole = |name: &String| match name.split_once('.').map(|(column, _)| column.to_owned()) {
            Some(column) if !is_a_column(name) && is_a_column(&column) => {
                seen.insert(column.to_lowercase()).then_some(column)
            }
            _ => Some(name.clone()),
        };
        let sketches = self.sketches.iter().filter_map(|(kind, name)| Some((*kind, whole(name)?)));
        Self { sketches: sketches.collect(), ..self.clone() }
    }
}

/// The table to fill. Its keys and its cluster matter only if it is missing.
#[derive(Clone, Default)]
pub struct Table {
    /// Its name, or `database.name`.
    pub name: String,
    /// Its database, if not the user's default.
    pub database: Option<String>,
    /// The sorting key, if not the day's columns.
    pub order_by: Vec<String>,
    /// The partition key, as ClickHouse's SQL.
    pub partition_by: Option<String>,
    /// Make it a Distributed table over replicated ones on this cluster.
    pub cluster: Option<String>,
    /// Source columns and their ClickHouse types. An item is a list such as `a Int32, b String`.
    pub types: Vec<String>,
}

/// How to reach ClickHouse.
#[derive(Clone, Default)]
pub struct Server {
    /// Its HTTP address.
    pub url: String,
    /// The user, if not the default one.
    pub user: Option<String>,
    /// The user's password.
    pub password: Option<String>,
    /// PEM certificates to trust, instead of the system's.
    pub ca_file: Option<PathBuf>,
    /// How many times to try again after a failure that may pass. `None` also waits for a server to wake.
    pub retries: Option<u32>,
}

/// The tables of a `presto-sketch.toml`, and which days to fetch.
#[derive(Default)]
pub struct Sync {
    /// All of the file's. They share one server.
    pub tables: Vec<SyncedTable>,
    /// If not empty, the names of those to take.
    pub only: Vec<String>,
    /// Fetch the settled days too.
    pub is_all: bool,
    /// Fetch only these, and leave the settled date where it is.
    pub days: Option<DayRange>,
    /// Write nothing.
    pub is_dry_run: bool,
}

/// One `[[table]]`.
pub struct SyncedTable {
    /// Of the whole source. Its arguments lack `--query`, which differs for each window.
    pub import: Import,
    /// The source column that has a row's date. With none, the table is one day.
    pub day: Option<String>,
    /// How many days may still change.
    pub last: u32,
    /// How many days before today its newest day may be.
    pub fresh: Option<u32>,
}

/// One schema to describe.
pub struct Init {
    /// The coordinator, with no statement.
    pub engine: Query,
    /// The schema's catalog.
    pub catalog: String,
    /// Its name.
    pub schema: String,
    /// The server that is to have the tables.
    pub server: Server,
    /// Their database there, if not the user's default.
    pub database: Option<String>,
    /// Further keys for the file.
    pub settings: Vec<Setting>,
}

/// A key of `[clickhouse]` or `[presto]`.
pub struct Setting {
    /// Which of the two.
    pub section: &'static str,
    /// Its name.
    pub key: &'static str,
    /// Its text.
    pub value: String,
}

/// One export.
#[derive(Default)]
pub struct Export {
    /// The table's name, or `database.name`.
    pub table: String,
    /// Its database, if not the user's default.
    pub database: Option<String>,
    /// An empty or missing folder, on disk or at `s3://`.
    pub to: PathBuf,
    /// The columns that become Hive's `name=value` folders.
    pub partition_by: Vec<String>,
    /// String columns to take for sketches, whatever their first value is.
    pub sketches: Vec<String>,
    /// String columns that hold no sketches, whatever their first value is.
    pub texts: Vec<String>,
    /// Columns to leave out.
    pub skip: Vec<String>,
    /// Only these days.
    pub days: Option<DayRange>,
    /// The server that has the table.
    pub server: Server,
}

/// One table to move to the present state types.
#[derive(Default)]
pub struct Migration {
    /// The table's name, or `database.name`.
    pub table: String,
    /// Its database, if not the user's default.
    pub database: Option<String>,
    /// Columns that hold our states, though their comment does not say so.
    pub hll: Vec<String>,
    /// The server that has the table.
    pub server: Server,
}

/// Sketches to look at with no server.
#[derive(Default)]
pub struct Sketches {
    /// Sketches in base64 or hex, files of them, or `-` for standard input.
    pub inputs: Vec<PathBuf>,
    /// Read this column of exported files instead.
    pub column: Option<String>,
    /// The fields of a file with no header.
    pub columns: Vec<String>,
}

/// An error in the configuration itself, as opposed to the data or a server.
#[derive(Debug)]
pub struct Usage(pub String);

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}
