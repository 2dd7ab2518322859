//! A q-digest in the bytes of both engines.
//!
//! `u8 0, f64 accuracy, f64 alpha, i64 landmark, i64 min, i64 max, i32 count`, and then the nodes in post-order, each
//! `u8 flags, f64 weight, u64 value`. Flag bits 0 and 1 say that it has a left and a right child, and the others are its
//! level, less one if it has a child. It covers the values that equal its own but for the low `level` bits.

use super::tree::Tree;
use super::{Accuracy, MAX_NODES, QDigest};
use crate::cursor::{Cursor, unexpected};
use crate::digest::{MAX_WEIGHT, check_factor};
use crate::{Error, Result, Sketch};

const HEADER_BYTES: usize = 45;

pub(super) type Record = [u8; 17];

#[derive(Clone, Copy, Default)]
pub(super) struct Node {
    /// A key with its sign flipped, so that it sorts as an unsigned number.
    pub value: u64,
    pub weight: f64,
    pub level: u8,
    pub has_child: [bool; 2],
}

pub(super) const fn value_of(key: i64) -> u64 {
    (key ^ i64::MIN) as u64
}

/// The level of the lowest node that could cover both.
#[inline(always)]
pub(super) fn common_level(a: u64, b: u64) -> u8 {
    (u64::BITS - (a ^ b).leading_zeros()) as u8
}

/// Whether a node of this value and level covers the other value.
#[inline(always)]
pub(super) fn covers(value: u64, level: u8, other: u64) -> bool {
    (value ^ other).unbounded_shr(level.into()) == 0
}

/// Which child of a node at `level`, which is above 0, would cover a value.
#[inline(always)]
pub(super) fn side(value: u64, level: u8) -> usize {
    (value.wrapping_shr(u32::from(level).wrapping_sub(1)) & 1) as usize
}

impl Node {
    #[inline(always)]
    pub fn read(record: &Record) -> Self {
        let (flags, words) = (record[0], record[1..].as_chunks().0);
        Self {
            value: u64::from_le_bytes(words[1]),
            weight: f64::from_le_bytes(words[0]),
            level: (flags >> 2) + u8::from(flags & 3 != 0),
            has_child: [flags & 1 != 0, flags & 2 != 0],
        }
    }

    /// As in the engines, a node that has lost its children is read again one level lower.
    #[inline(always)]
    pub fn write(&self, out: &mut Vec<u8>) {
        out.push(
            self.level.saturating_sub(1) << 2
                | u8::from(self.has_child[1]) << 1
                | u8::from(self.has_child[0]),
        );
        out.extend(self.weight.to_le_bytes());
        out.extend(self.value.to_le_bytes());
    }

    /// The least and the greatest key that it covers.
    pub fn keys(&self) -> (i64, i64) {
        let low_bits = u64::MAX.checked_shr(64 - u32::from(self.level)).unwrap_or(0);
        ((self.value & !low_bits) as i64 ^ i64::MIN, (self.value | low_bits) as i64 ^ i64::MIN)
    }
}

/// All but the nodes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Head {
    pub accuracy: Accuracy,
    pub min: i64,
    pub max: i64,
    /// It is not stored.
    pub weight: f64,
}

impl Head {
    pub fn empty(accuracy: Accuracy) -> Self {
        Self { accuracy, min: i64::MAX, max: i64::MIN, weight: 0.0 }
    }

    pub fn write(&self, count: usize, out: &mut Vec<u8>) {
        out.reserve(HEADER_BYTES + count * size_of::<Record>());
        out.push(0);
        out.extend([self.accuracy.0 as i64, 0, 0, self.min, self.max].into_iter().flat_map(i64::to_le_bytes));
        out.extend((count as u32).to_le_bytes());
    }
}

/// A valid q-digest, borrowed from an engine's bytes. The default is an empty one.
#[derive(Clone, Copy, Debug)]
pub struct QDigestView<'a> {
    pub(super) head: Head,
    pub(super) records: &'a [Record],
}

impl<'a> QDigestView<'a> {
    /// Validates the bytes, without copying them.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        QDigest::parse(bytes)
    }

    pub(super) fn read(bytes: &'a [u8]) -> Result<Self> {
        let mut cursor = Cursor::new(bytes);
        let version = cursor.u8("the version")?;
        if version != 0 {
            return Err(Error::malformed(0, format_args!("unknown version {version}")));
        }
        let accuracy = Accuracy::new(
            cursor.f64("the accuracy", "above 0 and below 1", |it| Accuracy::new(it).is_ok())?,
        )?;
        cursor.f64("the rate of decay", "0", |it| it.to_bits() == 0)?;
        if cursor.i64("the landmark")? != 0 {
            return Err(Error::malformed(17, "a landmark, which only a decaying digest has"));
        }
        let (min, max) = (cursor.i64("the minimum")?, cursor.i64("the maximum")?);
        let count = cursor.count("the node count")?;
        if count > MAX_NODES {
            return Err(Error::malformed(
                41,
                format_args!("{count} nodes are over the limit of {MAX_NODES}"),
            ));
        }
        let records = cursor.items(count, "the nodes")?;
        cursor.finish()?;
        let weight = check_nodes(records, value_of(min)..=value_of(max))?;
        Ok(Self { head: Head { accuracy, min, max, weight }, records })
    }

    /// The largest error in a rank.
    pub fn accuracy(&self) -> Accuracy {
        self.head.accuracy
    }

    /// The number of nodes.
    pub fn len(&self) -> usize {
        self.records.len()
    }

    /// Whether it has no nodes.
    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    /// The total weight, which is the number of rows unless they had weights.
    pub fn weight(&self) -> f64 {
        self.head.weight
    }

    /// In post-order.
    pub(super) fn nodes(&self) -> impl Iterator<Item = Node> + use<'a> {
        self.records.iter().map(Node::read)
    }

    /// Presto's `scale_qdigest`: the bytes with every weight multiplied.
    pub fn scaled(&self, factor: f64) -> Result<Vec<u8>> {
        check_factor(factor)?;
        let mut bytes = Vec::new();
        Tree::load(*self).scaled(factor)?.write(&mut bytes)?;
        Ok(bytes)
    }
}

impl Default for QDigestView<'_> {
    fn default() -> Self {
        Self { head: Head::empty(Accuracy::DEFAULT), records: &[] }
    }
}

/// Returns the total weight. The shape of a tree cannot be predicted, so the tests are combined with no branch.
fn check_nodes(records: &[Record], values: std::ops::RangeInclusive<u64>) -> Result<f64> {
    // The subtrees that have yet to meet their parent, from index 2 on. A tree of 64 levels leaves at most 65.
    let (mut waiting, mut top, mut total) = ([(0u64, 0u8); 256], 1u8, 0.0);
    for (index, node) in records.iter().map(Node::read).enumerate() {
        let [has_left, has_right] = node.has_child;
        let is_child = |at: u8, its_side: usize| {
            let (value, level) = waiting[usize::from(at)];
            let leading = (value
                ^ (node.value & !(1u64.wrapping_shl(u32::from(node.level).wrapping_sub(1)))))
            .wrapping_shr(u32::from(node.level).wrapping_sub(1));
            (at >= 2) & (level < node.level) & (leading == its_side as u64)
        };
        let left_at = top - u8::from(has_right);
        let fits = (!has_right | is_child(top, 1)) & (!has_left | is_child(left_at, 0)) & (top < 128);
        let is_in_range = (node.value >= *values.start()) & (node.value <= *values.end());
        total += node.weight;
        if !(fits & is_in_range & (node.weight >= 0.0)) {
            return Err(fault(index, &node, is_in_range));
        }
        top = left_at + u8::from(!has_left);
        waiting[usize::from(top)] = (node.value, node.level);
    }
    if top > 2 {
        return Err(Error::malformed(HEADER_BYTES, format_args!("the nodes make {} trees", top - 1)));
    } else if total > MAX_WEIGHT {
        return Err(unexpected(HEADER_BYTES, "the total weight", "at most 1e300", total));
    }
    Ok(total)
}

#[cold]
fn fault(index: usize, node: &Node, is_in_range: bool) -> Error {
    let offset = HEADER_BYTES + index * size_of::<Record>();
    if node.weight.is_nan() || node.weight < 0.0 {
        unexpected(offset + 1, "a weight", "at least 0", node.weight)
    } else if !is_in_range {
        Error::malformed(offset + 9, format_args!("node {index} is outside the minimum and the maximum"))
    } else {
        Error::malformed(offset, format_args!("node {index} does not fit the nodes before it"))
    }
}
