//! What the helper does for a row. Each operation reads its call and appends the answer's bytes.

pub mod builds;
pub mod hll_state;
pub mod hll_union;
pub mod scalar;

use anyhow::Result;
use presto_sketches::{Kind, MergeRules, Origin, Precision, Union};

use crate::protocol::{Call, Parameters};

/// The helper's release, which also shows that it runs.
pub fn version(_: &mut Call<'_>, out: &mut Vec<u8>) -> Result<()> {
    out.extend_from_slice(env!("CARGO_PKG_VERSION").as_bytes());
    Ok(())
}

/// An aggregate that ClickHouse has no state for, so that its rows come here.
#[derive(Clone, Copy)]
pub enum Aggregate {
    /// Of sketches. That of HyperLogLogs takes `max_standard_error` as its parameter.
    Union(Kind, Origin),
    /// Of values. It reads its parameters, and starts.
    Build(fn(&Parameters) -> Result<Box<dyn Accumulator>>),
}

/// The rows of one group so far.
pub trait Accumulator {
    fn add(&mut self, row: &[u8]) -> Result<()>;
    /// Appends Presto's bytes.
    fn finish(&self, out: &mut Vec<u8>) -> Result<()>;
}

impl Aggregate {
    pub fn start(self, parameters: &Parameters) -> Result<Box<dyn Accumulator>> {
        Ok(match self {
            Self::Union(Kind::Hll, Origin::Row(rules)) => {
                let rules = MergeRules { fold_to: chosen_precision(parameters)?, ..rules };
                Box::new((Kind::Hll.union(), Origin::Row(rules)))
            }
            Self::Union(kind, origin) => Box::new((kind.union(), origin)),
            Self::Build(start) => start(parameters)?,
        })
    }

    /// The call's sketches are all the rows.
    pub fn run(self, call: &mut Call<'_>, out: &mut Vec<u8>) -> Result<()> {
        let mut accumulator = self.start(&call.parameters)?;
        while let Some(row) = call.next_sketch()? {
            accumulator.add(row)?;
        }
        accumulator.finish(out)
    }
}

impl Accumulator for (Box<dyn Union>, Origin) {
    fn add(&mut self, row: &[u8]) -> Result<()> {
        Ok(self.0.add(row, self.1)?)
    }

    fn finish(&self, out: &mut Vec<u8>) -> Result<()> {
        Ok(self.0.finish(out)?)
    }
}

/// The precision for the `max_standard_error` in the first parameter, if there is one.
fn chosen_precision(parameters: &Parameters) -> Result<Option<Precision>> {
    Ok(parameters.parsed(0)?.map(Precision::from_max_standard_error).transpose()?)
}

/// A number from reinterpretAsString, which leaves out trailing zero bytes.
fn padded<const N: usize>(bytes: &[u8]) -> [u8; N] {
    let filled = || std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0));
    bytes.first_chunk().copied().unwrap_or_else(filled)
}
