//! The questions that a t-digest answers, computed as the engine that wrote it computes them.

use super::{Centroid, Engine, TDigestView};
use crate::digest::{COMPARED_SHARES, are_close, check_share};
use crate::{Error, Result};

/// How far a walk over the centroids has come. Trino's answer depends on whether one has begun.
#[derive(Default)]
struct Walk {
    /// A centroid, and the weight up to its middle.
    reached: Option<(usize, f64)>,
}

/// The engines' arithmetic gives NaN at a few exact points, and beside infinite values. The nearer end is right there.
fn or_nearer(value: f64, (a, to_a): (f64, f64), (b, to_b): (f64, f64)) -> f64 {
    match value.is_nan() {
        false => value,
        true if to_a <= to_b => a,
        true => b,
    }
}

impl TDigestView<'_> {
    /// `value_at_quantile`. NaN for a digest of nothing.
    pub fn quantile(&self, share: f64) -> Result<f64> {
        check_share("a quantile", share)?;
        Ok(self.value_at(share, &mut Walk::default()))
    }

    /// `values_at_quantiles`, in any order.
    pub fn quantiles(&self, shares: &[f64]) -> Result<Vec<f64>> {
        shares.iter().try_for_each(|&share| check_share("a quantile", share))?;
        let mut order: Vec<usize> = (0..shares.len()).collect();
        order.sort_by(|&a, &b| shares[a].total_cmp(&shares[b]));
        let (mut values, mut walk) = (vec![0.0; shares.len()], Walk::default());
        order.into_iter().for_each(|index| values[index] = self.value_at(shares[index], &mut walk));
        Ok(values)
    }

    /// Whether two digests whose bytes differ may still be unions of the same inputs, in other orders.
    pub fn agrees_with(&self, other: &TDigestView<'_>) -> bool {
        self.is_empty() && other.is_empty()
            || self.shape() == other.shape() && self.is_close_to(other) && other.is_close_to(self)
    }

    /// Merging keeps the weight, the ends and the mean. It moves a rank by no more than the centroids around it weigh.
    fn is_close_to(&self, other: &TDigestView<'_>) -> bool {
        let sum = |view: &TDigestView<'_>| view.centroids().map(|it| it.mean * it.weight).sum::<f64>();
        let size: f64 = self.centroids().map(|it| it.mean.abs() * it.weight).sum();
        let ((min, max), (its_min, its_max)) = (self.ends(), other.ends());
        let is_end = |a: f64, b: f64| a == b || a.is_finite() && are_close(a, b, a.abs());
        let has_rank = |&share: &f64| {
            let slack = self.share_around(share) + other.share_around(share);
            let [low, high] = [share - slack, share + slack]
                .map(|it| other.value_at(it.clamp(0.0, 1.0), &mut Walk::default()));
            let value = self.value_at(share, &mut Walk::default());
            are_close(value, value.max(low).min(high), value.abs())
        };
        are_close(self.weight(), other.weight(), self.weight())
            && is_end(min, its_min)
            && is_end(max, its_max)
            && are_close(sum(self), sum(other), size)
            && COMPARED_SHARES.iter().all(has_rank)
    }

    /// The share of the weight in the centroid at a quantile, and in its two neighbours.
    fn share_around(&self, share: f64) -> f64 {
        let mut before = 0.0;
        let reached = self.centroids().take_while(|it| {
            before += it.weight;
            before < share * self.weight()
        });
        let first = reached.count().saturating_sub(1);
        self.centroids().skip(first).take(3).map(|it| it.weight).sum::<f64>() / self.weight()
    }

    fn value_at(&self, share: f64, walk: &mut Walk) -> f64 {
        let (first, last) = match self.len() {
            0 => return f64::NAN,
            1 => return self.centroid(0).mean,
            count => (self.centroid(0), self.centroid(count - 1)),
        };
        let ((min, max), total, is_prestos) =
            (self.ends(), self.weight(), self.shape().engine() == Engine::Presto);
        let rank = share * total;
        let tail = |end: f64, next: Centroid, distance: f64| {
            let value = end + (distance - 1.0) / (next.weight / 2.0 - 1.0) * (next.mean - end);
            or_nearer(value, (end, distance - 1.0), (next.mean, next.weight / 2.0 - distance))
        };
        let (top, is_in_top) = (|| tail(max, last, total - rank), total - rank <= last.weight / 2.0);
        let has_top = rank <= total - 1.0 && last.weight > if is_prestos { 1.0 } else { 2.0 };
        if rank < 1.0 {
            return min;
        } else if rank < first.weight / 2.0 {
            return tail(min, first, rank);
        } else if is_prestos || walk.reached.is_none() {
            if has_top && is_in_top {
                return top();
            } else if rank > total - 1.0 || !is_prestos && rank == total - 1.0 {
                return max;
            }
        }

        let (index, at) = walk.reached.get_or_insert((0, first.weight / 2.0));
        while *index + 1 < self.len() {
            let (a, b) = (self.centroid(*index), self.centroid(*index + 1));
            let step = (a.weight + b.weight) / 2.0;
            if *at + step > rank {
                let (past, short) = (rank - *at, *at + step - rank);
                let value = match is_prestos {
                    _ if a.weight == 1.0 && past < 0.5 => a.mean,
                    true => prestos_between(a, b, past, short),
                    false => trinos_between(a, b, past, step),
                };
                return or_nearer(value, (a.mean, past), (b.mean, short));
            }
            (*index, *at) = (*index + 1, *at + step);
        }
        if has_top { top() } else { max }
    }

    /// Presto's `quantile_at_value`: the share of the weight that is below a value. NaN for a digest of nothing.
    pub fn rank(&self, value: f64) -> Result<f64> {
        if value.is_nan() {
            return Err(Error::bad_argument("NaN has no rank"));
        }
        let ((min, max), total) = (self.ends(), self.weight());
        let (first, last) = match self.len() {
            0 => return Ok(f64::NAN),
            _ if value < min => return Ok(0.0),
            _ if value > max => return Ok(1.0),
            1 => return Ok(0.5),
            count => (self.centroid(0), self.centroid(count - 1)),
        };
        let tail = |end: f64, next: Centroid| match 1.0
            + (value - end) / (next.mean - end) * (next.weight / 2.0 - 1.0)
        {
            _ if value == end => 0.5 / total,
            weight if weight.is_nan() => next.weight / 2.0 / total,
            weight => weight / total,
        };
        if value < first.mean {
            return Ok(tail(min, first));
        } else if value > last.mean {
            return Ok(1.0 - tail(max, last));
        }
        let mut at = 0.0;
        for index in 0..self.len() - 1 {
            let (a, b) = (self.centroid(index), self.centroid(index + 1));
            if a.mean == value {
                let run = self.centroids().skip(index).take_while(|it| it.mean == value);
                return Ok((at + run.fold(0.0, |sum, it| sum + it.weight) / 2.0) / total);
            } else if value < b.mean {
                let [left, right] = [a, b].map(|it| if it.weight == 1.0 { 0.5 } else { 0.0 });
                let spread = (a.weight + b.weight) / 2.0 - left - right;
                let below = at + a.weight / 2.0 + left + spread * (value - a.mean) / (b.mean - a.mean);
                let is_a_step = left + right == 1.0 || !below.is_finite();
                return Ok(if is_a_step { at + a.weight } else { below } / total);
            }
            at += a.weight;
        }
        Ok(1.0 - 0.5 / total)
    }

    /// Presto's `trimmed_mean`: the mean of the values between two quantiles. NaN if there are none.
    pub fn trimmed_mean(&self, low: f64, high: f64) -> Result<f64> {
        check_share("low", low).and(check_share("high", high))?;
        if self.is_empty() || low >= high {
            return Ok(f64::NAN);
        } else if (low, high) == (0.0, 1.0) {
            return Ok(self.sum() / self.weight());
        }
        let (low, high) = (low * self.weight(), high * self.weight());
        let (mut at, mut sum, mut count) = (0.0, 0.0, 0.0);
        for Centroid { mean, weight } in self.centroids() {
            let (taken, is_last) = match at + weight {
                end if at < low && low <= end && high <= end => return Ok(mean),
                end if at < low && low <= end => (end - low, false),
                end if at < high && high < end => (high - at, true),
                _ => (if low <= at && at <= high { weight } else { 0.0 }, false),
            };
            if taken > 0.0 {
                (sum, count) = (sum + mean * taken, count + taken);
            }
            if is_last {
                break;
            }
            at += weight;
        }
        Ok(sum / count)
    }
}

/// A centroid of weight 1 is a value that was seen, so it takes no part in the interpolation.
fn prestos_between(a: Centroid, b: Centroid, past: f64, short: f64) -> f64 {
    if b.weight == 1.0 && short <= 0.5 {
        return b.mean;
    }
    let [past, short] =
        [(past, a), (short, b)].map(|(weight, it)| if it.weight == 1.0 { weight - 0.5 } else { weight });
    ((a.mean * short + b.mean * past) / (short + past)).clamp(a.mean, b.mean)
}

fn trinos_between(a: Centroid, b: Centroid, past: f64, step: f64) -> f64 {
    let (past, step) = match (a.weight == 1.0, b.weight == 1.0) {
        (_, true) if past >= a.weight / 2.0 => return b.mean,
        (true, _) => (past - 0.5, b.weight / 2.0),
        (_, true) => (past, a.weight / 2.0),
        _ => (past, step),
    };
    a.mean + past / step * (b.mean - a.mean)
}
