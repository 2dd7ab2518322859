//! Imports Presto's sketches into ClickHouse. `presto-sketch` is a thin command over this library.
//!
//! An import runs one way through five stages, and none uses a later one:
//!
//! | Stage | Makes |
//! | --- | --- |
//! | `find` | sources, from paths or a live query |
//! | `read` | chunks of Arrow columns, from any format |
//! | `convert` | checked rows in the types that `plan` chose |
//! | `batch` | batches of rows, cut from the files in the same way each time |
//! | `load` | a table that equals its source, by the rules of the crate `presto-sketch-loader` |
//!
//! Where ClickHouse reads the source itself, `remote` makes its queries, in the place of `convert` and `batch`.

mod advice;
mod batch;
mod cell;
mod clickhouse;
pub mod config;
mod convert;
mod destination;
mod export;
mod find;
mod http;
mod import;
mod init;
pub mod install;
mod ledger;
mod load;
mod migrate;
mod names;
mod nested;
pub mod offline;
mod opened;
mod plan;
mod progress;
mod read;
mod remote;
mod retry;
mod secrets;
mod sketch_facts;
mod summary;
mod sync;
#[cfg(test)]
mod testing;
mod verify;
mod warnings;

pub use advice::flag_with_value;
pub use convert::finish_writing;
pub use export::{Exported, export};
pub use find::presto_sql::quote_table_name;
pub use import::{import, verify};
pub use init::init;
pub use migrate::migrate;
pub use summary::Summary;
pub use sync::{Outcome, Standing, Verdict, status, sync};
pub use verify::Report;
