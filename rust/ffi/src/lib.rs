//! The C ABI of `presto-sketches`. Its conventions are at the top of `include/presto_sketches.h`.
#![allow(unsafe_code, reason = "this crate is the boundary with C")]
#![allow(non_camel_case_types, reason = "the names are C's")]
#![allow(clippy::missing_safety_doc, reason = "every function has the one contract stated in the header")]

#[cfg(feature = "host-allocator")]
pub mod allocator;
pub mod batch;
pub mod buffer;
pub mod column;
mod exports;
pub mod functions;
pub mod hll;
pub mod khll;
mod pointer;
pub mod qdigest;
pub mod remedy;
pub mod set_digest;
mod state;
pub mod status;
pub mod tdigest;
pub mod types;
pub mod version;
