//! Unions of q-digests beside the engines' algorithm in its plain form, which compresses every node after each input.

use fastrand::Rng;
use presto_sketches::{Accuracy, MergeRules, QDigest, QDigestView, QValue, Sketch};

const HEADER_BYTES: usize = 45;

type Tree = Option<Box<Node>>;

struct Node {
    value: u64,
    weight: f64,
    level: u32,
    children: [Tree; 2],
}

fn weight_of(tree: &Tree) -> f64 {
    tree.as_ref().map_or(0.0, |node| node.weight)
}

/// With the total weight.
fn load(bytes: &[u8]) -> (Tree, f64) {
    let (mut waiting, mut total) = (Vec::new(), 0.0);
    for record in bytes[HEADER_BYTES..].chunks(17) {
        let word = |at: usize| u64::from_le_bytes(record[at..at + 8].try_into().unwrap());
        let [right, left] = [2, 1].map(|bit| if record[0] & bit != 0 { waiting.pop() } else { None });
        let (weight, level) = (f64::from_bits(word(1)), (record[0] >> 2) + u8::from(record[0] & 3 != 0));
        total += weight;
        waiting.push(Box::new(Node { value: word(9), weight, level: level.into(), children: [left, right] }));
    }
    (waiting.pop(), total)
}

fn write(tree: &Tree, out: &mut Vec<u8>) {
    let Some(node) = tree else { return };
    node.children.iter().for_each(|child| write(child, out));
    let [left, right] = node.children.each_ref().map(|child| u8::from(child.is_some()));
    out.push((node.level.saturating_sub(1) as u8) << 2 | right << 1 | left);
    out.extend([node.weight.to_bits(), node.value].into_iter().flat_map(u64::to_le_bytes));
}

fn merge(ours: Tree, theirs: Tree) -> Tree {
    let (mut a, mut b) = match (ours, theirs) {
        (Some(a), Some(b)) => (a, b),
        (a, b) => return a.or(b),
    };
    let side = |value: u64, level: u32| (value >> (level - 1) & 1) as usize;
    let common = 64 - (a.value ^ b.value).leading_zeros();
    if common > a.level.max(b.level) {
        let (value, mut children) = (a.value, [Some(a), Some(b)]);
        children.rotate_left(side(value, common));
        return Some(Box::new(Node { value, weight: 0.0, level: common, children }));
    } else if a.level < b.level {
        let child = &mut b.children[side(a.value, b.level)];
        *child = merge(Some(a), child.take());
        return Some(b);
    } else if a.level > b.level {
        let child = &mut a.children[side(b.value, a.level)];
        *child = merge(child.take(), Some(b));
    } else {
        a.weight += b.weight;
        a.children = [0, 1].map(|side| merge(a.children[side].take(), b.children[side].take()));
    }
    Some(a)
}

fn drop_node(tree: &mut Tree) {
    let Some(node) = tree else { return };
    match &mut node.children {
        [Some(_), Some(_)] => node.weight = 0.0,
        [left, right] => *tree = left.take().or(right.take()),
    }
}

fn fold(node: &mut Node, bound: f64) {
    node.children.iter_mut().flatten().for_each(|child| fold(child, bound));
    let is_light = node.weight + weight_of(&node.children[0]) + weight_of(&node.children[1]) < bound;
    for child in node.children.iter_mut().filter(|child| is_light || weight_of(child) < 1e-5) {
        node.weight += weight_of(child);
        drop_node(child);
    }
}

fn compress(tree: &mut Tree, total: f64, accuracy: f64) {
    let Some(root) = tree else { return };
    fold(root, (total / (f64::from(root.level + 1) / accuracy).floor()).floor());
    if root.weight < 1e-5 {
        drop_node(tree);
    }
}

fn digest(rng: &mut Rng, span: i64, heaviest: f64, accuracy: f64) -> Vec<u8> {
    let mut digest = QDigest::default();
    for _ in 0..=rng.usize(..200) >> rng.usize(..6) {
        let value = QValue::Bigint(rng.i64(-span..=span) >> rng.usize(..4));
        digest.insert(value, heaviest.powf(rng.f64()).floor(), Accuracy::new(accuracy).unwrap()).unwrap();
    }
    let bytes = digest.to_bytes().unwrap();
    match rng.choice([1.0, 1.0, 1.0, 1.0, 0.37, 1e-5]).unwrap() {
        1.0 => bytes,
        factor => QDigestView::parse(&bytes).unwrap().scaled(factor).unwrap(),
    }
}

#[test]
fn a_union_has_the_nodes_of_the_plain_algorithm() {
    let mut rng = Rng::with_seed(5);
    for case in 0..400 {
        let span = rng.choice([3, 40, 1000, 1 << 40, i64::MAX]).unwrap();
        let heaviest = rng.choice([1.0, 1.0, 9.0, 1e6, 1e15, 1e40]).unwrap();
        let accuracy = rng.choice([0.9, 0.3, 0.05, 0.01]).unwrap();
        let (mut union, mut model, mut total) = (QDigest::default(), None, 0.0);
        for _ in 0..rng.usize(1..60) {
            let bytes = digest(&mut rng, span, heaviest, accuracy);
            union.merge_bytes(&bytes, MergeRules::UNION).unwrap();
            let (input, weight) = load(&bytes);
            if model.is_none() {
                (model, total) = (input, weight);
            } else {
                (model, total) = (merge(model, input), total + weight);
                compress(&mut model, total, accuracy);
            }
        }
        compress(&mut model, total, accuracy);
        let mut expected = Vec::new();
        write(&model, &mut expected);
        assert!(union.to_bytes().unwrap()[HEADER_BYTES..] == expected, "case {case}");
    }
}
