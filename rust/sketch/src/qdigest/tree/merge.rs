//! Merging a digest into a tree. It visits only the nodes that the input reaches or that are due, and compresses each as
//! it leaves it.

use super::{NEVER, NONE, Node, Tree};
use crate::Result;
use crate::digest::check_total;
use crate::qdigest::view::{self, Record, common_level, covers, side};
use crate::qdigest::{NO_WEIGHT, QDigestView};

/// A digest that is being merged in.
struct Input<'a> {
    /// Those that are left. Read backwards, a subtree is its root, its right subtree and its left one.
    records: &'a [Record],
    /// Our nodes that it has passed on its way down, and that wait for their child.
    path: [u32; 256],
    depth: u8,
}

/// A subtree after a merge.
#[derive(Clone, Copy)]
struct Merged {
    root: u32,
    /// For its parent: the root's own, if the root only gained weight or stayed a bare fork, and else 0.
    due: u32,
}

impl Tree {
    pub fn absorb(&mut self, other: QDigestView<'_>) -> Result<()> {
        if self.root == NONE {
            // The engines do not compress a first input.
            if !other.is_empty() {
                *self = Self::load(other);
            }
            return Ok(());
        }
        check_total(self.head.weight + other.head.weight).and(self.check_count(other.len()))?;
        self.head.weight += other.head.weight;
        (self.head.min, self.head.max) =
            (self.head.min.min(other.head.min), self.head.max.max(other.head.max));
        let Some(theirs) = other.records.last().map(view::Node::read) else {
            self.compress();
            return Ok(());
        };
        let ours = self.nodes[self.root as usize];
        self.set_bound(ours.level.max(theirs.level).max(common_level(ours.value, theirs.value)));
        self.root =
            self.merge(self.root, &mut Input { records: other.records, path: [NONE; 256], depth: 0 }).root;
        self.drop_empty_root();
        Ok(())
    }

    /// Merges in the input's next subtree, and compresses.
    #[inline(always)]
    fn merge(&mut self, index: u32, input: &mut Input<'_>) -> Merged {
        if let Some((last, rest)) = input.records.split_last() {
            let (ours, theirs) = (self.node(index), view::Node::read(last));
            // Digests of few different values mostly meet at their leaves.
            if (ours.level | last[0] == 0) & (ours.value == theirs.value) & (ours.weight >= NO_WEIGHT) {
                (ours.weight, input.records) = (ours.weight + theirs.weight, rest);
                return Merged { root: index, due: NEVER };
            }
        }
        self.merge_below(index, input)
    }

    /// Goes down through our nodes that are above the subtree, merges there, and comes back up.
    fn merge_below(&mut self, mut index: u32, input: &mut Input<'_>) -> Merged {
        let theirs = view::Node::read(&input.records[input.records.len() - 1]);
        let (start, mut depth) = (input.depth, input.depth);
        loop {
            let ours = self.node(index);
            if (ours.level <= theirs.level) | !covers(ours.value, ours.level, theirs.value) {
                break;
            }
            (input.path[usize::from(depth)], depth) = (index, depth + 1);
            index = ours.children[side(theirs.value, ours.level)];
        }
        input.depth = depth;
        let mut merged = self.merge_at(index, theirs, input);
        while depth > start {
            depth -= 1;
            let (parent, due_by) = (input.path[usize::from(depth)], self.due_by);
            let node = self.node(parent);
            let (side, weight) = (side(theirs.value, node.level), node.weight);
            (node.children[side], node.due) = (merged.root, node.due.min(merged.due));
            if node.due <= due_by {
                let other = node.children[1 - side];
                self.settle(other);
                self.fold(parent);
            }
            merged = self.merged(parent, weight);
        }
        input.depth = start;
        merged
    }

    /// Our node is missing, or beside theirs, or no higher.
    #[inline(always)]
    fn merge_at(&mut self, mut index: u32, theirs: view::Node, input: &mut Input<'_>) -> Merged {
        let Node { value, level, mut weight, mut children, mut due } = *self.node(index);
        if index == NONE {
            return Merged { root: self.copy(&mut input.records), due: 0 };
        } else if (level > theirs.level) | !covers(theirs.value, theirs.level, value) {
            self.settle(index);
            let copy = self.copy(&mut input.records);
            let root = self.join(index, copy);
            self.fold(root);
            return Merged { root, due: 0 };
        }
        let is_new = level < theirs.level;
        if is_new {
            (weight, children, due) = (0.0, [NONE; 2], 0);
            children[side(value, theirs.level)] = index;
            index = self.add(Node { level: theirs.level, ..Node::leaf(theirs.value, 0.0) });
        }
        input.records = &input.records[..input.records.len() - 1];
        for side in [1, 0] {
            if theirs.has_child[side] {
                let merged = self.merge(children[side], input);
                (children[side], due) = (merged.root, due.min(merged.due));
            } else {
                self.settle(children[side]);
            }
        }
        let node = self.node(index);
        (node.weight, node.children, node.due) = (weight + theirs.weight, children, due);
        if due <= self.due_by {
            self.fold(index);
        }
        if is_new { Merged { root: index, due: 0 } } else { self.merged(index, weight) }
    }

    #[inline(always)]
    fn merged(&mut self, root: u32, weight_before: f64) -> Merged {
        let node = self.node(root);
        Merged { root, due: node.due * u32::from((weight_before >= NO_WEIGHT) | node.is_bare_fork()) }
    }

    /// As [`merge`](Self::merge), into no subtree.
    fn copy(&mut self, records: &mut &[Record]) -> u32 {
        let Some(view::Node { value, weight, level, has_child }) =
            records.split_off_last().map(view::Node::read)
        else {
            return NONE;
        };
        let [right, left] = [1, 0].map(|side| if has_child[side] { self.copy(records) } else { NONE });
        let index = self.add(Node { value, weight, children: [left, right], due: NEVER, level });
        if has_child != [false; 2] {
            self.fold(index);
        }
        index
    }
}
