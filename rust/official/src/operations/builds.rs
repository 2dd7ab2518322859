//! The aggregates of values that ClickHouse has no state for. Their rows come in the place of sketches, each as two words.

use anyhow::{Context, Result, ensure};
use presto_sketches::{
    Accuracy, Khll, KhllShape, KhllView, QDigest, QValue, SetDigest, Sketch, TDigest, TDigestShape,
};

use super::{Accumulator, Aggregate, padded};
use crate::protocol::{Call, Parameters};

struct Build<S, Insert>(S, Insert);

impl<S: Sketch, Insert: Fn(&mut S, u64, u64) -> presto_sketches::Result<()>> Accumulator
    for Build<S, Insert>
{
    fn add(&mut self, row: &[u8]) -> Result<()> {
        let words = u128::from_le_bytes(padded(row));
        Ok(self.1(&mut self.0, words as u64, (words >> 64) as u64)?)
    }

    fn finish(&self, out: &mut Vec<u8>) -> Result<()> {
        Ok(self.0.write(out)?)
    }
}

fn build<S: Sketch>(
    insert: impl Fn(&mut S, u64, u64) -> presto_sketches::Result<()> + 'static,
) -> Box<dyn Accumulator> {
    Box::new(Build(S::default(), insert))
}

/// The parameters are K and the buckets, and a row is the hashes of x and y.
pub fn khll(parameters: &Parameters) -> Result<Box<dyn Accumulator>> {
    let count = |index| {
        parameters.parsed(index).context("k and buckets must be positive integers, such as 4096 and 256")
    };
    let shape = count(0)?.zip(count(1)?).map(|(k, buckets)| KhllShape::new(k, buckets));
    Ok(khll_of(shape.transpose()?.unwrap_or_default()))
}

/// The parameter says whether rows were left out for their high keys. That changes nothing only if the sketch is full.
pub fn bounded_khll(call: &mut Call<'_>, out: &mut Vec<u8>) -> Result<()> {
    let has_left_out = call.parameters.get(0) == b"1";
    Aggregate::Build(|_| Ok(khll_of(KhllShape::default()))).run(call, out)?;
    ensure!(
        !has_left_out || !out.is_empty() && !KhllView::parse(out)?.is_exact(),
        "distinct_x is larger than the number of different x in a group; give a smaller one, or use prestoKHLL"
    );
    Ok(())
}

fn khll_of(shape: KhllShape) -> Box<dyn Accumulator> {
    build(move |sketch: &mut Khll, x, y| {
        sketch.insert(x, || y, shape);
        Ok(())
    })
}

/// A row is the hash of x.
pub fn set_digest(_: &Parameters) -> Result<Box<dyn Accumulator>> {
    Ok(build(|digest: &mut SetDigest, x, _| {
        digest.insert(x);
        Ok(())
    }))
}

/// The parameter is the compression.
pub fn prestos_tdigest(parameters: &Parameters) -> Result<Box<dyn Accumulator>> {
    Ok(tdigest(parameters.parsed(0)?.map_or(Ok(TDigestShape::PRESTO), TDigestShape::presto)?))
}

pub fn trinos_tdigest(_: &Parameters) -> Result<Box<dyn Accumulator>> {
    Ok(tdigest(TDigestShape::TRINO))
}

/// A row is two doubles: x and its weight.
fn tdigest(shape: TDigestShape) -> Box<dyn Accumulator> {
    build(move |digest: &mut TDigest, x, weight| {
        digest.insert(f64::from_bits(x), f64::from_bits(weight), shape)
    })
}

/// The parameters are the accuracy and the type of x. A row is x as an Int64 or a Float64, and its weight as a Float64.
pub fn qdigest(parameters: &Parameters) -> Result<Box<dyn Accumulator>> {
    let accuracy = parameters.parsed(0)?.map_or(Ok(Accuracy::DEFAULT), Accuracy::new)?;
    let value: fn(u64) -> _ = match parameters.get(1) {
        b"Float64" => |x| Ok(QValue::Double(f64::from_bits(x))),
        b"Float32" => |x| Ok(QValue::Real(f64::from_bits(x) as f32)),
        b"UInt64" => |x| QValue::bigint(x.into()),
        _ => |x| Ok(QValue::Bigint(x as i64)),
    };
    Ok(build(move |digest: &mut QDigest, x, weight| {
        digest.insert(value(x)?, f64::from_bits(weight), accuracy)
    }))
}
