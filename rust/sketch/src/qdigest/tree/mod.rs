//! A q-digest while it takes values or other digests.
//!
//! The engines compress the whole tree after each input. Here that passes over the subtrees that it would not change.
//! The result is the same.

mod merge;

use super::view::{self, Head, common_level, side, value_of};
use super::{Accuracy, MAX_NODES, NO_WEIGHT, QDigestView};
use crate::Result;
use crate::digest::{check_total, check_weight, too_large};

/// The index of a node that weighs nothing and is never due, which stands for a missing one.
const NONE: u32 = 0;
const NEVER: u32 = u32::MAX;

/// Orders weights of any size by their first 21 bits.
#[inline(always)]
fn rank(weight: f64) -> u32 {
    (weight.to_bits() >> 32) as u32
}

#[derive(Clone, Copy, Debug)]
struct Node {
    value: u64,
    weight: f64,
    children: [u32; 2],
    /// No bound changes the subtree unless it is above a weight of this [`rank`]. 0 where that is not known.
    due: u32,
    level: u8,
}

impl Node {
    fn leaf(value: u64, weight: f64) -> Self {
        Self { value, weight, children: [NONE; 2], due: NEVER, level: 0 }
    }

    /// Whether dropping it would change nothing.
    #[inline(always)]
    fn is_bare_fork(&self) -> bool {
        (self.children[0] != NONE) & (self.children[1] != NONE) & (self.weight == 0.0)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Tree {
    head: Head,
    nodes: Vec<Node>,
    /// Unused indexes.
    free: Vec<u32>,
    root: u32,
    /// While compressing: a parent takes its children's weight if together they weigh less. It is whole.
    bound: f64,
    /// The [`rank`] of the largest weight below it.
    due_by: u32,
}

impl Tree {
    pub fn empty(accuracy: Accuracy) -> Self {
        let nodes = vec![Node::leaf(0, 0.0)];
        Self { head: Head::empty(accuracy), nodes, free: Vec::new(), root: NONE, bound: 0.0, due_by: 0 }
    }

    pub fn load(view: QDigestView<'_>) -> Self {
        let (mut tree, mut waiting) = (Self { head: view.head, ..Self::empty(view.accuracy()) }, Vec::new());
        tree.nodes.reserve(view.len());
        for view::Node { value, weight, level, has_child } in view.nodes() {
            let [right, left] =
                [1, 0].map(|side| if has_child[side] { waiting.pop().unwrap_or(NONE) } else { NONE });
            waiting.push(tree.add(Node { value, weight, children: [left, right], due: 0, level }));
        }
        tree.root = waiting.pop().unwrap_or(NONE);
        tree
    }

    #[inline(always)]
    fn node(&mut self, index: u32) -> &mut Node {
        &mut self.nodes[index as usize]
    }

    #[inline(always)]
    fn add(&mut self, node: Node) -> u32 {
        let Some(index) = self.free.pop() else {
            self.nodes.push(node);
            return self.nodes.len() as u32 - 1;
        };
        *self.node(index) = node;
        index
    }

    fn count(&self) -> usize {
        self.nodes.len() - 1 - self.free.len()
    }

    #[inline(always)]
    fn check_count(&self, more: usize) -> Result<()> {
        if self.count() + more <= MAX_NODES {
            return Ok(());
        }
        Err(too_large(format_args!(
            "the q-digest would exceed the limit of {MAX_NODES} nodes; use a larger accuracy"
        )))
    }

    /// The engines' compression factor, for a root at this level.
    fn factor(&self, level: u8) -> i64 {
        ((f64::from(level + 1) / self.head.accuracy.get()) as i32).max(1).into()
    }

    fn set_bound(&mut self, root_level: u8) {
        self.bound = (self.head.weight / self.factor(root_level) as f64).floor();
        self.due_by = rank(self.bound.next_down().max(0.0));
    }

    pub fn insert(&mut self, key: i64, weight: f64) -> Result<()> {
        let (value, before) = (value_of(key), self.head.weight);
        check_weight(weight).and(check_total(before + weight)).and(self.check_count(2))?;
        let (mut parent, mut its_side, mut current) = (NONE, 0, self.root);
        let subtree = loop {
            let node = self.node(current);
            if current == NONE || common_level(value, node.value) > node.level {
                let leaf = self.add(Node::leaf(value, weight));
                break if current == NONE { leaf } else { self.join(current, leaf) };
            } else if node.level == 0 {
                node.weight += weight;
                break current;
            }
            node.due = 0;
            (parent, its_side) = (current, side(value, node.level));
            current = node.children[its_side];
        };
        *if parent == NONE { &mut self.root } else { &mut self.node(parent).children[its_side] } = subtree;
        (self.head.min, self.head.max) = (self.head.min.min(key), self.head.max.max(key));
        self.head.weight += weight;
        let factor = self.factor(self.nodes[self.root as usize].level);
        if before as i64 / factor != self.head.weight as i64 / factor {
            self.compress();
        }
        Ok(())
    }

    /// A parent for two disjoint subtrees.
    fn join(&mut self, first: u32, second: u32) -> u32 {
        let value = self.node(first).value;
        let level = common_level(value, self.node(second).value);
        let children = if side(value, level) == 0 { [first, second] } else { [second, first] };
        self.add(Node { value, weight: 0.0, children, due: 0, level })
    }

    fn compress(&mut self) {
        self.set_bound(self.nodes[self.root as usize].level);
        self.settle(self.root);
        self.drop_empty_root();
    }

    fn drop_empty_root(&mut self) {
        if self.root != NONE && self.node(self.root).weight < NO_WEIGHT {
            self.root = self.drop_node(self.root);
        }
    }

    /// Compresses a subtree.
    #[inline(always)]
    fn settle(&mut self, index: u32) {
        if self.node(index).due <= self.due_by {
            self.settle_due(index);
        }
    }

    fn settle_due(&mut self, index: u32) {
        let [left, right] = self.node(index).children;
        self.settle(left);
        self.settle(right);
        self.fold(index);
    }

    /// Compresses one node, whose subtrees are done.
    #[inline(always)]
    fn fold(&mut self, index: u32) {
        let Node { mut weight, mut children, .. } = *self.node(index);
        let weights = children.map(|child| self.node(child).weight);
        let is_light = weight + weights[0] + weights[1] < self.bound;
        for side in 0..2 {
            if (children[side] != NONE) & (is_light | (weights[side] < NO_WEIGHT)) {
                children[side] = self.drop_node(children[side]);
                weight += weights[side];
            }
        }
        let due = self.due_of(weight, children);
        let node = self.node(index);
        (node.weight, node.children, node.due) = (weight, children, due);
    }

    /// Returns what takes its place. One with two children stays, and loses its weight.
    #[inline(always)]
    fn drop_node(&mut self, index: u32) -> u32 {
        let [left, right] = self.node(index).children;
        if (left == NONE) | (right == NONE) {
            self.free.push(index);
            return left | right;
        }
        let due = self.due_of(0.0, [left, right]);
        let node = self.node(index);
        (node.weight, node.due) = (0.0, due);
        index
    }

    #[inline(always)]
    fn due_of(&self, weight: f64, children: [u32; 2]) -> u32 {
        let [left, right] = children.map(|child| &self.nodes[child as usize]);
        let when_light = rank(weight + left.weight + right.weight);
        let due = |index: u32, child: &Node| {
            let stays = (index == NONE) | child.is_bare_fork();
            let own = (when_light * u32::from(child.weight >= NO_WEIGHT)) | (NEVER * u32::from(stays));
            own.min(child.due)
        };
        due(children[0], left).min(due(children[1], right))
    }

    pub fn scaled(mut self, factor: f64) -> Result<Self> {
        self.head.weight *= factor;
        check_total(self.head.weight)?;
        self.nodes[1..].iter_mut().for_each(|node| (node.weight, node.due) = (node.weight * factor, 0));
        self.compress();
        Ok(self)
    }

    pub fn write(mut self, out: &mut Vec<u8>) -> Result<()> {
        self.compress();
        self.check_count(0)?;
        self.head.write(self.count(), out);
        self.write_subtree(self.root, out);
        Ok(())
    }

    fn write_subtree(&self, index: u32, out: &mut Vec<u8>) {
        if index != NONE {
            let Node { value, weight, children, level, .. } = self.nodes[index as usize];
            children.into_iter().for_each(|child| self.write_subtree(child, out));
            view::Node { value, weight, level, has_child: children.map(|child| child != NONE) }.write(out);
        }
    }
}
