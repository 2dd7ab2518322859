//! The command line, and the configuration that it stands for.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use clap::{Arg, Args, Parser, ValueEnum};
use presto_sketch::config::{self, DayRange};
use presto_sketches::{Kind, Precision, QType};

use crate::kinds::{self, SketchColumns, flags};
use crate::sync_args;

const READING: &str = "Reading the source";
const ROLL_UPS: &str = "Roll-ups";
const TABLE: &str = "Creating or changing the table";

/// Presto, Trino and Athena sketches for ClickHouse.
///
/// Exit status: 0 on success, 1 for an error in the data or from a server, 2 for wrong usage.
#[derive(Parser)]
#[command(name = "presto-sketch", version)]
pub enum Command {
    /// Print a presto-sketch.toml for every table of a schema in Presto or Trino
    #[command(
        after_help = "Example:\n  presto-sketch init --presto-url http://localhost:8080 --catalog hive \
                            --schema stats > presto-sketch.toml"
    )]
    Init(Box<sync_args::Init>),
    /// Load and verify every table of a presto-sketch.toml. Run it every night
    ///
    /// Exit status: 0 if every table equals its source, 1 for a failure that may pass, 2 for wrong usage, 3 if a person
    /// must decide, and 4 if a source is stale. Of several, it is the lowest above 0.
    Sync(sync_args::Sync),
    /// Say how each table of a presto-sketch.toml stands, and what waits for a person. It only reads
    Status(sync_args::Tables),
    /// Load exported files or a live query into a ClickHouse table
    ///
    /// Every sketch is validated before it is sent. It is safe to run the same command again, after an interruption
    /// or every night: new rows are added once. If a day that was loaded has changed, it stops unless you add --replace.
    #[command(after_help = "Example:\n  presto-sketch import exports/ --url http://localhost:8123 \
                            --table uniques --hll users --khll zip_users")]
    Import(Box<Import>),
    /// Compare a table with its source, day by day. It takes the arguments of import, and writes nothing
    ///
    /// It prints each day that differs, and the commands that repair it. Exit status: 0 if they are equal, and 1 if not.
    #[command(
        after_help = "Example:\n  presto-sketch verify exports/ --table uniques --hll users --days 2024-03-01..",
        mut_args = for_verify
    )]
    Verify(Box<Verify>),
    /// Write a table as Parquet for Presto, Trino and Athena, and print their CREATE TABLE statement
    #[command(
        after_help = "Example:\n  presto-sketch export --table uniques --to s3://lake/uniques --partition-by dt"
    )]
    Export(Export),
    /// Upgrade the type of a table's HyperLogLog states on an official server. The counts do not change
    ///
    /// After an interruption, run the same command again.
    Migrate(Migrate),
    /// Describe sketches: kind, parameters, a count or some quantiles, and a histogram
    Inspect(Inspect),
    /// Print the union of sketches, as Presto's merge gives it
    Merge(Merge),
    /// Create the SQL functions on an official ClickHouse
    ///
    /// With the helper on the server it creates every function, and without it only those for HyperLogLog states. It is
    /// safe to run again.
    InstallFunctions(Install),
    /// Write the helper program, its configuration and functions.sql, to copy to an official ClickHouse
    HelperFiles(HelperFiles),
}

#[derive(Args)]
// Some other server may be on this machine, so none is asked unless it is named.
#[command(mut_arg("url", |url| url.default_value("").hide_default_value(true).help("Ask this server for its processor")))]
pub struct HelperFiles {
    /// Where to write them. A missing folder is created
    pub folder: PathBuf,
    /// The server's processor, as `uname -m` prints it there: x86_64 or aarch64
    #[arg(long, value_name = "NAME", conflicts_with = "url")]
    pub arch: Option<presto_sketch::install::files::Architecture>,
    #[command(flatten)]
    pub server: Server,
}

#[derive(Args)]
pub struct Install {
    /// Install on every server of this cluster, with ON CLUSTER
    #[arg(long, value_name = "NAME")]
    pub cluster: Option<String>,
    /// Keep only the functions of these kinds, besides those of HyperLogLogs [default: all]
    #[arg(long, value_name = "A,B,…", value_delimiter = ',', ignore_case = true, value_parser = kinds::parser(), conflicts_with = "remove")]
    pub kinds: Vec<Kind>,
    /// Drop the functions instead
    #[arg(long)]
    pub remove: bool,
    #[command(flatten, next_help_heading = "ClickHouse")]
    pub server: Server,
}

#[derive(Args)]
pub struct Import {
    /// Files or folders of Parquet, ORC, Hive TEXTFILE, CSV, TSV or JSON Lines, on disk or at s3://; an Athena
    /// manifest; an Iceberg or Delta table; or - for standard input
    #[arg(value_name = "SOURCE", required_unless_present = "query", conflicts_with = "query")]
    pub sources: Vec<PathBuf>,
    /// The table. An import creates a missing one
    #[arg(long)]
    pub table: String,
    /// The table's database, if not the user's default
    #[arg(long)]
    pub database: Option<String>,
    #[command(flatten)]
    pub sketches: SketchColumns,
    /// The column names of a file with no header
    #[arg(long, value_name = "A,B,…", value_delimiter = ',', help_heading = READING)]
    pub columns: Vec<String>,
    /// Source columns to leave out
    #[arg(long, value_name = "A,B,…", value_delimiter = ',', help_heading = READING)]
    pub skip: Vec<String>,
    /// Roll up: group by these columns, and keep the union of each group in an AggregatingMergeTree
    #[arg(long, value_name = "A,B,…", value_delimiter = ',', help_heading = ROLL_UPS)]
    pub key: Vec<String>,
    /// Columns whose sum a roll-up keeps
    #[arg(long, value_name = "A,B,…", value_delimiter = ',', requires = "key", help_heading = ROLL_UPS)]
    pub sum: Vec<String>,
    /// Columns whose minimum a roll-up keeps
    #[arg(long, value_name = "A,B,…", value_delimiter = ',', requires = "key", help_heading = ROLL_UPS)]
    pub min: Vec<String>,
    /// Columns whose maximum a roll-up keeps
    #[arg(long, value_name = "A,B,…", value_delimiter = ',', requires = "key", help_heading = ROLL_UPS)]
    pub max: Vec<String>,
    /// The ClickHouse types of source columns, such as 'version String, price Nullable(Decimal(18, 2))'
    #[arg(long, value_name = "A TYPE, …", help_heading = READING)]
    pub types: Vec<String>,
    /// Add the source's new columns and struct fields to the table
    #[arg(long, help_heading = TABLE)]
    pub add_columns: bool,
    /// The partition key of a new table, such as dt [default: by month, for a stated day or a lake]
    #[arg(long, value_name = "EXPRESSION", help_heading = TABLE)]
    pub partition_by: Option<String>,
    /// Create a Distributed table, over a replicated TABLE_local on each server of this cluster. With
    /// --on-server, every server in the cluster reads a share of the files
    #[arg(long, value_name = "NAME", help_heading = TABLE)]
    pub cluster: Option<String>,
    /// The sorting key of a new MergeTree [default: the day's columns]
    #[arg(long, value_name = "A,B,…", value_delimiter = ',', conflicts_with = "key", help_heading = TABLE)]
    pub order_by: Vec<String>,
    /// The format of dates in text, such as %d/%m/%Y, if day and month cannot be told apart
    #[arg(long, value_name = "FORMAT", help_heading = READING)]
    pub date_format: Option<String>,
    /// The decimal mark of numbers in text, '.' or ','. The other one is then the thousands separator
    #[arg(long, value_name = "MARK", value_parser = decimal_mark, help_heading = READING)]
    pub decimal_mark: Option<char>,
    /// The time zone of timestamps that have none, such as Asia/Seoul or UTC
    #[arg(long, value_name = "ZONE", help_heading = READING)]
    pub time_zone: Option<chrono_tz::Tz>,
    /// The encoding of text, such as windows-1252 [default: UTF-8]
    #[arg(long, value_name = "NAME", help_heading = READING)]
    pub encoding: Option<String>,
    /// How text is escaped: the character before a quote within quotes ('"' for pandas, '\' for Spark), tsv for
    /// the \t and \n of Presto's and Trino's clients, or none for Hive [default: '"' in CSV]
    #[arg(long, value_name = "HOW", value_parser = escape, help_heading = READING)]
    pub escape: Option<config::Escape>,
    /// How CSV or TSV spells NULL outside quotes, such as '\N', NA or '' [default: '\N', which stops a CSV]
    #[arg(long, value_name = "TEXT", help_heading = READING)]
    pub null: Option<String>,
    /// Load a NULL array, map or struct as an empty one, since ClickHouse has no NULL for them
    #[arg(long, help_heading = READING)]
    pub null_as_empty: bool,
    /// Load a folder that has a _temporary folder, which shows a job that is running or has failed
    #[arg(long, help_heading = READING)]
    pub ignore_temporary: bool,
    /// Read an Iceberg table's newest metadata file, though only its catalog knows whether that file was committed
    #[arg(long, help_heading = READING)]
    pub newest_metadata: bool,
    /// Let ClickHouse read Parquet on S3, or an Iceberg or Delta table, and write the rows itself
    #[arg(long, help_heading = READING)]
    pub on_server: bool,
    /// The IAM role that ClickHouse assumes to read a lake, or with --on-server. No AWS key is then sent
    #[arg(long, value_name = "ARN", help_heading = READING)]
    pub role_arn: Option<String>,
    /// Fold finer HyperLogLogs down to this precision (4 to 16)
    #[arg(long, value_name = "PRECISION", value_parser = precision, help_heading = ROLL_UPS)]
    pub fold: Option<Precision>,
    /// Append bad rows to this JSON Lines file, instead of stopping at the first
    #[arg(long, value_name = "FILE", help_heading = READING)]
    pub rejects: Option<PathBuf>,
    /// Validate everything and print the plan, but write nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Print the summary as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten, next_help_heading = "Days that were loaded before")]
    pub rules: Rules,
    #[command(flatten, next_help_heading = "ClickHouse")]
    pub server: Server,
    #[command(flatten, next_help_heading = "Live source")]
    pub presto: Presto,
}

#[derive(Args)]
pub struct Verify {
    /// Check only the days that the source holds
    #[arg(long)]
    pub source_days: bool,
    #[command(flatten)]
    pub import: Import,
}

#[derive(Args)]
pub struct Rules {
    /// Replace each day whose rows differ from the source's. Days that are not in the source are left alone
    #[arg(long)]
    pub replace: bool,
    /// The columns that make a day, or '' if the table is one day [default: as in earlier imports, or the Hive partition
    /// columns]
    #[arg(long, value_name = "A,B,…", value_delimiter = ',')]
    pub replace_by: Option<Vec<String>>,
    /// Take only these days, in which the source is complete: all, or values and ranges such as 2024-03-01..2024-03-31
    /// and dt=2024-03-01..
    #[arg(long, value_name = "DAY,…")]
    pub days: Vec<String>,
    /// Also remove the days that are gone from the folder or lake, or that the source lacks within --days
    #[arg(long, requires = "replace")]
    pub delete: bool,
    /// Within --days, go on even if that loses many rows, brings back deleted ones, removes rows with no load id or
    /// leaves views out of date
    #[arg(long)]
    pub force: bool,
    /// Add the rows of a new file or query to days that have rows already. Also needed for a table that cannot have a
    /// ledger, or whose engine drops rows
    #[arg(long, conflicts_with = "replace")]
    pub append: bool,
}

/// `verify` takes the flags that write, so that both commands can share their arguments, but does not list them.
fn for_verify(argument: Arg) -> Arg {
    match argument.get_id().as_str() {
        "replace" | "delete" | "force" | "append" | "add_columns" | "partition_by" | "order_by"
        | "dry_run" => argument.hide(true),
        "table" => argument.help("The table"),
        "cluster" => {
            argument.help("With --on-server, every server in this cluster reads a share of the files")
        }
        "on_server" => argument.help("Let ClickHouse read Parquet on S3, or an Iceberg or Delta table"),
        "rejects" => {
            argument.help("Count bad rows, instead of stopping at the first. The file is not written")
        }
        "days" => argument.help("Check only these days: values or ranges, such as 2024-03-01..2024-03-31"),
        _ => argument,
    }
}

#[derive(Args)]
pub struct Migrate {
    /// The table or materialized view to convert
    #[arg(long)]
    pub table: String,
    /// The table's database, if not the user's default
    #[arg(long)]
    pub database: Option<String>,
    /// The columns of HyperLogLogs, in a table that the importer did not create
    #[arg(long, value_name = "A,B,…", value_delimiter = ',')]
    pub hll: Vec<String>,
    #[command(flatten, next_help_heading = "ClickHouse")]
    pub server: Server,
}

#[derive(Args)]
pub struct Export {
    /// The table to write out
    #[arg(long)]
    pub table: String,
    /// The table's database, if not the user's default
    #[arg(long)]
    pub database: Option<String>,
    /// An empty or missing folder, on disk or at s3://
    #[arg(long, value_name = "FOLDER")]
    pub to: PathBuf,
    /// The columns that become Hive's name=value folders
    #[arg(long, value_name = "A,B,…", value_delimiter = ',')]
    pub partition_by: Vec<String>,
    /// Only these days: values or ranges of the --partition-by column, or of another, as in dt=2024-03-01..
    #[arg(long, value_name = "DAY,…")]
    pub days: Vec<String>,
    /// String columns that hold sketches, if their first value is not one
    #[arg(long, visible_aliases = flags().skip(1).map(|it| it.1), value_name = "A,B,…", value_delimiter = ',')]
    pub hll: Vec<String>,
    /// String columns that hold text, if all their values are NULL
    #[arg(long, value_name = "A,B,…", value_delimiter = ',')]
    pub text: Vec<String>,
    /// Columns to leave out
    #[arg(long, value_name = "A,B,…", value_delimiter = ',')]
    pub skip: Vec<String>,
    /// Print the summary as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten, next_help_heading = "ClickHouse")]
    pub server: Server,
}

#[derive(Args)]
pub struct Server {
    /// ClickHouse's HTTP address
    #[arg(long, default_value = "http://localhost:8123")]
    pub url: String,
    /// The ClickHouse user
    #[arg(long, env = "CLICKHOUSE_USER")]
    pub user: Option<String>,
    /// A file with the password, instead of CLICKHOUSE_PASSWORD
    #[arg(long, value_name = "FILE")]
    pub password_file: Option<PathBuf>,
    /// PEM certificates to trust, instead of the system's
    #[arg(long, value_name = "FILE")]
    pub ca_file: Option<PathBuf>,
    /// How many times to retry after a temporary failure, waiting 1, 2, 4… seconds [default: 5, and ten
    /// minutes for a server that is waking or overloaded]
    #[arg(long, value_name = "COUNT")]
    pub retries: Option<u32>,
}

#[derive(Args)]
pub struct Presto {
    /// Import the rows of this Presto or Trino query
    #[arg(long, value_name = "SQL", requires = "presto_url")]
    pub query: Option<String>,
    /// The address of the Presto or Trino coordinator
    #[arg(long, alias = "trino-url", value_name = "URL", requires = "query", conflicts_with = "sources")]
    pub presto_url: Option<String>,
    /// The query's catalog
    #[arg(long, value_name = "NAME", requires = "query")]
    pub catalog: Option<String>,
    /// The query's schema
    #[arg(long, value_name = "NAME", requires = "catalog")]
    pub schema: Option<String>,
    #[command(flatten)]
    pub credentials: Credentials,
}

#[derive(Args)]
pub struct Credentials {
    /// The user who runs the query [default: the token's, or presto-sketch]
    #[arg(long, value_name = "USER", env = "PRESTO_USER")]
    pub presto_user: Option<String>,
    /// A file with the password, instead of PRESTO_PASSWORD
    #[arg(long, value_name = "FILE")]
    pub presto_password_file: Option<PathBuf>,
    /// A file with a bearer token, instead of PRESTO_TOKEN
    #[arg(long, value_name = "FILE", conflicts_with = "presto_password_file")]
    pub presto_token_file: Option<PathBuf>,
    /// PEM certificates to trust, instead of the system's
    #[arg(long, value_name = "FILE")]
    pub presto_ca_file: Option<PathBuf>,
}

#[derive(Args)]
pub struct Sketches {
    /// A sketch in base64 or hex, a file with one sketch's bytes or a sketch per line, or - for standard input
    #[arg(value_name = "SKETCH", default_value = "-")]
    pub inputs: Vec<PathBuf>,
    /// Read this column of exported files or folders instead
    #[arg(long)]
    pub column: Option<String>,
    /// The column names of a file with no header
    #[arg(long, value_name = "A,B,…", value_delimiter = ',', requires = "column")]
    pub columns: Vec<String>,
}

#[derive(Args)]
pub struct Inspect {
    #[command(flatten)]
    pub sketches: Sketches,
    /// The type of the values in q-digests, which their bytes do not record: bigint, double or real
    #[arg(long = "type", value_name = "TYPE")]
    pub value_type: Option<QType>,
    /// Print a JSON object per sketch
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Merge {
    #[command(flatten)]
    pub sketches: Sketches,
    /// Fold finer HyperLogLogs down to this precision (4 to 16)
    #[arg(long, value_name = "PRECISION", value_parser = precision)]
    pub fold: Option<Precision>,
    /// How to print the union
    #[arg(long, value_enum, default_value_t = Encoding::Base64)]
    pub encoding: Encoding,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Encoding {
    Base64,
    Hex,
    Bytes,
}

/// `lists` are the values of `--days`.
pub fn day_range(lists: &[String]) -> Result<Option<DayRange>> {
    let range = (!lists.is_empty()).then(|| lists.join(",").parse::<DayRange>());
    Ok(range.transpose().map_err(|error| config::Usage(error.0))?)
}

fn precision(text: &str) -> Result<Precision, &'static str> {
    text.parse().ok().and_then(Precision::new).ok_or("a precision is a number from 4 to 16")
}

fn decimal_mark(text: &str) -> Result<char, &'static str> {
    text.parse().ok().filter(|mark| matches!(mark, '.' | ',')).ok_or("a decimal mark is '.' or ','")
}

fn escape(text: &str) -> Result<config::Escape, &'static str> {
    match text.as_bytes() {
        b"none" | b"" => Ok(config::Escape::Nothing),
        b"tsv" => Ok(config::Escape::Tsv),
        [byte] => Ok(config::Escape::Quote(*byte)),
        _ => Err("an escape is one character, tsv or none"),
    }
}

impl Import {
    pub fn into_config(self, arguments: config::Arguments) -> Result<config::Import> {
        let Self {
            sources,
            table,
            database,
            sketches: SketchColumns(sketches),
            columns,
            skip,
            key,
            sum,
            min,
            max,
            types,
            add_columns,
            rules: Rules { replace, replace_by, days, delete, force, append },
            partition_by,
            cluster,
            order_by,
            date_format,
            decimal_mark,
            time_zone,
            encoding,
            escape,
            null,
            null_as_empty,
            ignore_temporary,
            newest_metadata,
            on_server,
            role_arn,
            fold,
            rejects,
            dry_run,
            json: _,
            server,
            presto,
        } = self;
        let replace_by = replace_by.map(|names| names.into_iter().filter(|name| !name.is_empty()).collect());
        let days = day_range(&days)?;
        Ok(config::Import {
            input: presto.into_config()?.map_or(config::Input::Paths(sources), config::Input::Query),
            reading: config::Reading {
                columns,
                date_format,
                decimal_mark,
                time_zone,
                encoding,
                escape,
                null,
            },
            mapping: config::Mapping { sketches, skip, key, sum, min, max, fold, null_as_empty },
            table: config::Table { name: table, database, order_by, partition_by, cluster, types },
            server: server.into_config()?,
            policy: config::Policy {
                replace,
                replace_by,
                delete,
                force,
                append,
                days,
                add_columns,
                is_dry_run: dry_run,
                unattended: None,
            },
            on_server,
            role_arn,
            newest_metadata,
            ignore_temporary,
            rejects,
            arguments,
        })
    }
}

impl Verify {
    pub fn into_config(self, arguments: config::Arguments) -> Result<config::Verify> {
        Ok(config::Verify { import: self.import.into_config(arguments)?, source_days: self.source_days })
    }
}

impl Export {
    pub fn into_config(self) -> Result<config::Export> {
        let Self { table, database, to, partition_by, days, hll, text, skip, json: _, server } = self;
        Ok(config::Export {
            table,
            database,
            to,
            partition_by,
            days: day_range(&days)?,
            sketches: hll,
            texts: text,
            skip,
            server: server.into_config()?,
        })
    }
}

impl Migrate {
    pub fn into_config(self) -> Result<config::Migration> {
        let Self { table, database, hll, server } = self;
        Ok(config::Migration { table, database, hll, server: server.into_config()? })
    }
}

impl Server {
    pub fn into_config(self) -> Result<config::Server> {
        let Self { url, user, password_file, ca_file, retries } = self;
        let password = secret(password_file.as_deref(), "CLICKHOUSE_PASSWORD")?;
        Ok(config::Server { url, user, password, ca_file, retries })
    }
}

impl Presto {
    fn into_config(self) -> Result<Option<config::Query>> {
        let Some((sql, url)) = self.query.zip(self.presto_url) else { return Ok(None) };
        Ok(Some(config::Query {
            sql,
            catalog: self.catalog,
            schema: self.schema,
            ..self.credentials.into_config(url)?
        }))
    }
}

impl Credentials {
    pub fn into_config(self, url: String) -> Result<config::Query> {
        let password = secret(self.presto_password_file.as_deref(), "PRESTO_PASSWORD")?;
        let token = secret(self.presto_token_file.as_deref(), "PRESTO_TOKEN")?;
        let token = token.filter(|_| self.presto_password_file.is_none());
        let Self { presto_user: user, presto_ca_file: ca_file, .. } = self;
        Ok(config::Query { url, user, password, token, ca_file, ..config::Query::default() })
    }
}

impl Sketches {
    pub fn into_config(self) -> config::Sketches {
        config::Sketches { inputs: self.inputs, column: self.column, columns: self.columns }
    }
}

/// The contents of `file` without its line end, or else the environment variable.
fn secret(file: Option<&Path>, variable: &str) -> Result<Option<String>> {
    let Some(path) = file else { return Ok(env::var(variable).ok().filter(|text| !text.is_empty())) };
    let text = fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(Some(text.trim_end_matches(['\r', '\n']).to_owned()))
}
