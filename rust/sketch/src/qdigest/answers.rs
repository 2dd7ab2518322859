//! The questions that a q-digest answers, computed as the engines compute them.

use super::{NO_WEIGHT, QDigestView, QType, QValue};
use crate::digest::{COMPARED_SHARES, are_close, check_share};
use crate::{Error, Result};

impl QDigestView<'_> {
    /// `value_at_quantile`. As in the engines, a digest of nothing gives the least bigint, or NaN.
    pub fn quantile(&self, share: f64, value_type: QType) -> Result<QValue> {
        check_share("a quantile", share).and(self.check_type(value_type))?;
        let limit = share * self.weight();
        Ok(self.value_of(self.running_weights().position(|sum| sum > limit), value_type))
    }

    /// `values_at_quantiles`, in any order.
    pub fn quantiles(&self, shares: &[f64], value_type: QType) -> Result<Vec<QValue>> {
        self.check_type(value_type)?;
        let sums: Vec<f64> = self.running_weights().collect();
        let value = |&share: &f64| {
            check_share("a quantile", share)?;
            let index = sums.partition_point(|&sum| sum <= share * self.weight());
            Ok(self.value_of(Some(index), value_type))
        };
        shares.iter().map(value).collect()
    }

    /// Whether two digests whose bytes differ may still be unions of the same inputs, in other orders.
    pub fn agrees_with(&self, other: &QDigestView<'_>) -> bool {
        self.is_empty() && other.is_empty() || self.is_close_to(other) && other.is_close_to(self)
    }

    /// Merging keeps the weight and the ends, and each digest's ranks are within its accuracy.
    fn is_close_to(&self, other: &QDigestView<'_>) -> bool {
        let slack = self.accuracy().get() + other.accuracy().get();
        let key_at = |view: &QDigestView<'_>, share: f64| {
            let index = view.running_weights().position(|sum| sum > share * view.weight());
            index
                .map_or(i64::MAX, |index| super::view::Node::read(&view.records[index]).keys().1)
                .min(view.head.max)
        };
        let has_rank = |&share: &f64| {
            let low = if share > slack { key_at(other, share - slack) } else { i64::MIN };
            (low..=key_at(other, share + slack)).contains(&key_at(self, share))
        };
        are_close(self.weight(), other.weight(), self.weight())
            && (self.head.min, self.head.max) == (other.head.min, other.head.max)
            && COMPARED_SHARES.iter().all(has_rank)
    }

    fn running_weights(&self) -> impl Iterator<Item = f64> {
        self.nodes().scan(0.0, |sum, node| {
            *sum += node.weight;
            Some(*sum)
        })
    }

    fn value_of(&self, index: Option<usize>, value_type: QType) -> QValue {
        if self.is_empty() && value_type != QType::Bigint {
            return value_type.nearest(f64::NAN);
        }
        let node = index.and_then(|index| self.records.get(index)).map(super::view::Node::read);
        value_type.value(node.map_or(i64::MAX, |it| it.keys().1).min(self.head.max))
    }

    /// The least and the greatest value, or `None` for a digest of nothing.
    pub fn ends(&self, value_type: QType) -> Result<Option<(QValue, QValue)>> {
        self.check_type(value_type)?;
        Ok((!self.is_empty()).then(|| (value_type.value(self.head.min), value_type.value(self.head.max))))
    }

    /// Only a real's keys can show that the type is wrong.
    fn check_type(&self, value_type: QType) -> Result<()> {
        let fits = |key: i64| i32::try_from(key).is_ok();
        if value_type != QType::Real || self.is_empty() || fits(self.head.min) && fits(self.head.max) {
            return Ok(());
        }
        Err(Error::bad_argument("this q-digest does not hold reals; its type is 'bigint' or 'double'"))
    }

    /// `quantile_at_value`: the share of the weight that is below a value. `None` outside the digest's range.
    pub fn rank(&self, value: QValue) -> Result<Option<f64>> {
        if let QValue::Real(_) = value {
            self.check_type(QType::Real)?;
        }
        let (key, (min, max)) = (value.key(), self.filled_range());
        if self.weight() == 0.0 || key < min || key > max {
            return Ok(None);
        }
        let below =
            self.nodes().take_while(|node| node.keys().1 < key).fold(0.0, |sum, node| sum + node.weight);
        Ok(Some(below / self.weight()))
    }

    /// The ends, narrowed to the first node with any weight in post-order, and to the first in its mirror image.
    fn filled_range(&self) -> (i64, i64) {
        let first = self.nodes().find(|node| node.weight >= NO_WEIGHT).map(|node| node.keys().0);
        let mut of_subtrees: Vec<Option<i64>> = Vec::new();
        for node in self.nodes() {
            let [right, left] =
                [1, 0].map(|side| if node.has_child[side] { of_subtrees.pop().flatten() } else { None });
            of_subtrees.push(right.or(left).or((node.weight >= NO_WEIGHT).then(|| node.keys().1)));
        }
        let last = of_subtrees.pop().flatten();
        (self.head.min.max(first.unwrap_or(i64::MIN)), self.head.max.min(last.unwrap_or(i64::MAX)))
    }
}
