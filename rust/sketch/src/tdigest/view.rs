//! A t-digest in either engine's bytes. A field is an f64 unless it says otherwise.
//!
//! - Presto: `u8 1, u8 0, min, max, sum, compression, weight, i32 count, count × weight, count × mean`
//! - Presto's version 0: the same, but for a first byte of 0 and no `sum`
//! - Trino: `u8 0, min, max, compression, weight, i32 count, count × mean, count × weight`

use super::{COMPRESSIONS, Centroid, Engine, MAX_CENTROIDS, TDigest, TDigestShape};
use crate::cursor::{Cursor, unexpected};
use crate::digest::{MAX_WEIGHT, check_factor, too_large};
use crate::{Error, Result, Sketch};

/// All but the centroids.
#[derive(Clone, Copy, Debug)]
pub(super) struct Head {
    pub shape: TDigestShape,
    pub min: f64,
    pub max: f64,
    /// Of the values. Only Presto stores it.
    pub sum: f64,
    pub weight: f64,
}

impl Head {
    pub fn empty(shape: TDigestShape) -> Self {
        Self { shape, min: f64::INFINITY, max: f64::NEG_INFINITY, sum: 0.0, weight: 0.0 }
    }

    /// As in Java, -0 is below 0.
    #[inline(always)]
    pub fn widen(&mut self, min: f64, max: f64) {
        if min <= self.min && min.total_cmp(&self.min).is_lt() {
            self.min = min;
        }
        if max >= self.max && max.total_cmp(&self.max).is_gt() {
            self.max = max;
        }
    }
}

/// A valid t-digest, borrowed from an engine's bytes. The default is an empty one of Presto's.
#[derive(Clone, Copy, Debug)]
pub struct TDigestView<'a> {
    pub(super) head: Head,
    means: &'a [[u8; 8]],
    weights: &'a [[u8; 8]],
    /// A NaN among this many first means stands for minus infinity, and any other for infinity. See `infinite_tails`.
    low_tail: usize,
}

fn has_compression_at(bytes: &[u8], offset: usize) -> bool {
    let field = bytes.get(offset..).and_then(|rest| rest.first_chunk());
    field.is_some_and(|&field| COMPRESSIONS.contains(&f64::from_le_bytes(field)))
}

pub(super) fn resembles(bytes: &[u8]) -> bool {
    match bytes {
        [1, 0, ..] => has_compression_at(bytes, 26),
        [0, ..] => has_compression_at(bytes, 17) || has_compression_at(bytes, 18),
        _ => false,
    }
}

/// Trino's layout and Presto's version 0 start alike. The length tells them apart, if it is right for either.
fn is_trinos(bytes: &[u8]) -> bool {
    match (bytes, bytes.len() % 16) {
        ([0, 0, ..], 6) => !has_compression_at(bytes, 18),
        ([0, 0, ..], remainder) => remainder == 5 || has_compression_at(bytes, 17),
        _ => bytes.first() == Some(&0),
    }
}

impl<'a> TDigestView<'a> {
    /// Validates the bytes, without copying them.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        TDigest::parse(bytes)
    }

    pub(super) fn read(bytes: &'a [u8]) -> Result<Self> {
        let mut cursor = Cursor::new(bytes);
        let version = cursor.u8("the version")?;
        if version > 1 {
            return Err(Error::malformed(0, format_args!("unknown version {version}")));
        }
        let engine = if is_trinos(bytes) { Engine::Trino } else { Engine::Presto };
        if engine == Engine::Presto && cursor.u8("the type")? != 0 {
            return Err(Error::malformed(1, format_args!("unknown type {}", bytes[1])));
        }
        let ends_at = cursor.offset();
        let min = f64::from_bits(cursor.i64("the minimum")? as u64);
        let max = f64::from_bits(cursor.i64("the maximum")? as u64);
        let sum = if version == 1 { f64::from_bits(cursor.i64("the sum")? as u64) } else { 0.0 };
        let compression =
            cursor.f64("the compression", "between 10 and 1000", |it| COMPRESSIONS.contains(&it))?;
        let weight_at = cursor.offset();
        let weight =
            cursor.f64("the total weight", "between 0 and 1e300", |it| (0.0..=MAX_WEIGHT).contains(&it))?;
        let count = cursor.count("the centroid count")?;
        if count > MAX_CENTROIDS {
            let cause = format_args!("{count} centroids are over the limit of {MAX_CENTROIDS}");
            return Err(Error::malformed(weight_at + 8, cause));
        }
        let start = cursor.offset();
        let (first, second) = cursor.items(2 * count, "the centroids")?.split_at(count);
        cursor.finish()?;

        let (first, second) = ((first, start), (second, start + 8 * count));
        let ((means, means_at), (weights, weights_at)) =
            if engine == Engine::Trino { (first, second) } else { (second, first) };
        let low_tail = match check_ends(min, max, ends_at).and_then(|()| check_means(means, means_at)) {
            Ok(()) => 0,
            Err(error) if engine == Engine::Presto && !(min.is_finite() && max.is_finite()) => {
                infinite_tails(means, min, max).ok_or_else(|| error.within(0, SPOILED))?
            }
            Err(error) => return Err(error),
        };
        let total = total_of(weights, weights_at)?;
        // Adding in another order changes the last digits.
        if (total - weight).abs() > 1e-6 * weight {
            return Err(unexpected(
                weight_at,
                "the total weight",
                &format!("the centroids' {total:?}"),
                weight,
            ));
        }
        let head = Head { shape: TDigestShape::of(engine, compression), min, max, sum, weight };
        Ok(Self { head, means, weights, low_tail })
    }

    /// Its layout and compression.
    pub fn shape(&self) -> TDigestShape {
        self.head.shape
    }

    /// The number of centroids.
    pub fn len(&self) -> usize {
        self.means.len()
    }

    /// Whether it has no values.
    pub fn is_empty(&self) -> bool {
        self.means.is_empty()
    }

    /// The total weight, which is the number of rows unless they had weights.
    pub fn weight(&self) -> f64 {
        self.head.weight
    }

    /// The least and the greatest value.
    pub fn ends(&self) -> (f64, f64) {
        (self.head.min, self.head.max)
    }

    #[inline(always)]
    pub(super) fn centroid(&self, index: usize) -> Centroid {
        Centroid {
            mean: mean_of(self.means[index], index < self.low_tail),
            weight: f64::from_le_bytes(self.weights[index]),
        }
    }

    #[inline(always)]
    pub(super) fn centroids(&self) -> impl ExactSizeIterator<Item = Centroid> + Clone + use<'a> {
        let low_tail = self.low_tail;
        (self.means.iter().zip(self.weights).enumerate()).map(move |(index, (&mean, &weight))| Centroid {
            mean: mean_of(mean, index < low_tail),
            weight: f64::from_le_bytes(weight),
        })
    }

    /// Presto's `scale_tdigest`: the bytes with every weight multiplied. So is the sum, which 0.284 forgets.
    pub fn scaled(&self, factor: f64) -> Result<Vec<u8>> {
        check_factor(factor)?;
        let (head, mut bytes) = (
            Head { weight: self.head.weight * factor, sum: self.head.sum * factor, ..self.head },
            Vec::new(),
        );
        write(&head, self.centroids().map(|it| Centroid { weight: it.weight * factor, ..it }), &mut bytes)?;
        Ok(bytes)
    }

    /// The same centroids in the layout of `engine`.
    pub fn converted(&self, engine: Engine) -> Result<Vec<u8>> {
        let (shape, mut bytes) = (TDigestShape { engine, ..self.head.shape }, Vec::new());
        write(&Head { shape, sum: self.sum(), ..self.head }, self.centroids(), &mut bytes)?;
        Ok(bytes)
    }

    /// Of the values.
    pub(super) fn sum(&self) -> f64 {
        if self.head.shape.engine == Engine::Presto { self.head.sum } else { sum_of(self.centroids()) }
    }
}

impl Default for TDigestView<'_> {
    fn default() -> Self {
        Self { head: Head::empty(TDigestShape::PRESTO), means: &[], weights: &[], low_tail: 0 }
    }
}

pub(super) fn sum_of(centroids: impl Iterator<Item = Centroid>) -> f64 {
    centroids.fold(0.0, |sum, it| sum + it.mean * it.weight)
}

const SPOILED: &str = "Presto lost the order of its centroids when it averaged infinite values (build it again from \
    the rows where is_finite(x))";

#[inline(always)]
fn mean_of(stored: [u8; 8], is_low: bool) -> f64 {
    match f64::from_le_bytes(stored) {
        mean if !mean.is_nan() => mean,
        _ if is_low => f64::NEG_INFINITY,
        _ => f64::INFINITY,
    }
}

/// Where Presto 0.284 averages an infinity with another value, it may get NaN. Beside the infinite means at either end,
/// a NaN is one more of them. Anywhere else it has upset Presto's sort, and the digest's answers are wrong.
///
/// Returns how many means are at the low end, if every NaN is at an end and the others ascend.
#[cold]
fn infinite_tails(means: &[[u8; 8]], min: f64, max: f64) -> Option<usize> {
    let means: Vec<f64> = means.iter().map(|&mean| f64::from_le_bytes(mean)).collect();
    let is_in = |tail: f64| move |mean: &&f64| mean.is_nan() || **mean == tail;
    let has_low = min == f64::NEG_INFINITY && means.first() == Some(&min);
    let has_high = max == f64::INFINITY && means.last() == Some(&max);
    let low = if has_low { means.iter().take_while(is_in(min)).count() } else { 0 };
    let high = if has_high { means.iter().rev().take_while(is_in(max)).count() } else { 0 };
    let between = means.get(low..means.len() - high)?;
    (min <= max && between.iter().all(|mean| mean.is_finite()) && between.is_sorted()).then_some(low)
}

fn check_ends(min: f64, max: f64, offset: usize) -> Result<()> {
    match (min.is_nan(), max.is_nan()) {
        (true, _) => Err(unexpected(offset, "the minimum", "a number", min)),
        (_, true) => Err(unexpected(offset + 8, "the maximum", "a number", max)),
        _ => Ok(()),
    }
}

fn check_means(means: &[[u8; 8]], offset: usize) -> Result<()> {
    let values = || means.iter().map(|&mean| f64::from_le_bytes(mean));
    // With no early exit this is vectorised.
    let ascends = values().zip(values().skip(1)).fold(true, |holds, (a, b)| holds & (a <= b));
    if ascends && values().next().is_none_or(|first| !first.is_nan()) {
        return Ok(());
    }
    let before = std::iter::once(f64::NEG_INFINITY).chain(values());
    let index = before.zip(values()).take_while(|(a, b)| a <= b).count();
    Err(unexpected(
        offset + 8 * index,
        "a mean",
        "at least the one before it",
        f64::from_le_bytes(means[index]),
    ))
}

fn total_of(weights: &[[u8; 8]], offset: usize) -> Result<f64> {
    let values = || weights.iter().map(|&weight| f64::from_le_bytes(weight));
    if values().fold(true, |holds, weight| holds & (weight > 0.0)) {
        return Ok(values().fold(0.0, |total, weight| total + weight));
    }
    let index = values().take_while(|&weight| weight > 0.0).count();
    Err(unexpected(offset + 8 * index, "a weight", "above 0", f64::from_le_bytes(weights[index])))
}

/// Appends the engine's bytes, or fails if they could not be read again.
pub(super) fn write(
    head: &Head,
    centroids: impl ExactSizeIterator<Item = Centroid> + Clone,
    out: &mut Vec<u8>,
) -> Result<()> {
    let (start, is_prestos) = (out.len(), head.shape.engine == Engine::Presto);
    out.reserve(46 + 16 * centroids.len());
    out.extend_from_slice(if is_prestos { &[1, 0] } else { &[0] });
    // The sign of a computed NaN depends on the CPU. This one is x86's.
    let sum = if head.sum.is_nan() { f64::from_bits(0xfff8 << 48) } else { head.sum };
    let fields = [head.min, head.max].into_iter().chain(is_prestos.then_some(sum));
    fields.chain([head.shape.compression(), head.weight]).for_each(|field| out.extend(field.to_le_bytes()));
    out.extend((centroids.len() as u32).to_le_bytes());
    for is_weights in [is_prestos, !is_prestos] {
        out.extend(
            centroids.clone().flat_map(|it| if is_weights { it.weight } else { it.mean }.to_le_bytes()),
        );
    }
    let checked = TDigestView::read(&out[start..]).map(drop);
    checked.map_err(|error| {
        out.truncate(start);
        too_large(format_args!("the result would be no valid t-digest: {error}"))
    })
}
