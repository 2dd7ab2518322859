//! Presto's sketches on an official ClickHouse, which takes no aggregate function of ours.
//!
//! Three of its own parts stand in. A `uniqCombined64` [`state`] merges, SQL macros hash rows and bear our names, and
//! an executable UDF, the [`helper`], does the rest. The helper's dispatch and the macros in [`sql`] both come
//! from the table of functions.

pub mod collection;
pub mod files;
mod functions;
pub mod helper;
mod keyed;
mod operations;
mod pipes;
mod protocol;
pub mod sql;
pub mod state;
