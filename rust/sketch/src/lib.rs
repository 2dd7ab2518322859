#![doc = include_str!("../README.md")]

mod any;
mod cursor;
mod diagnose;
mod digest;
mod error;
mod format;
pub mod hash;
mod hll;
mod khll;
mod kind;
mod minhash;
mod murmur3;
mod precision;
mod qdigest;
mod set_digest;
mod share;
mod tdigest;
mod xxh64;

// What is hidden serves the other crates of this repository, and may change in any release.
#[doc(hidden)]
pub mod kernel;
#[doc(hidden)]
pub use hll::bias_table;

pub use any::{Kind, Origin, SketchView, Union};
pub use error::{Error, ErrorKind, Remedy, Result};
pub use hll::{Hll, HllView, Overlap};
pub use khll::{Khll, KhllShape, KhllView};
pub use kind::{MergeRules, Parameters, Sketch};
pub use minhash::MinHashView;
pub use precision::{Precision, SwitchPoint};
pub use qdigest::{Accuracy, QDigest, QDigestView, QType, QValue};
pub use set_digest::{SetDigest, SetDigestView};
pub use tdigest::{Engine, TDigest, TDigestShape, TDigestView};
