//! What holds for t-digests and q-digests of any values, however they are grouped and merged.

mod common;

use common::digests::{SHARES, accumulated, rank_error};
use fastrand::Rng;
use presto_sketches::{
    Accuracy, Engine, Kind, MergeRules, QDigest, QDigestView, QType, QValue, Sketch, SketchView, TDigest,
    TDigestShape, TDigestView,
};

const SHAPES: [TDigestShape; 2] = [TDigestShape::PRESTO, TDigestShape::TRINO];

fn tdigest(values: &[f64], shape: TDigestShape) -> TDigest {
    let mut digest = TDigest::default();
    digest.insert_all(values, shape).unwrap();
    digest
}

fn qdigest(values: &[f64], accuracy: Accuracy) -> QDigest {
    let mut digest = QDigest::default();
    values.iter().for_each(|&value| digest.insert(QValue::Double(value), 1.0, accuracy).unwrap());
    digest
}

/// As threads' partial results are joined.
fn joined<S: Sketch>(parts: impl Iterator<Item = S>) -> Vec<u8> {
    let mut union = S::default();
    parts.for_each(|part| union.merge(&part, MergeRules::BUILD).unwrap());
    union.to_bytes().unwrap()
}

/// As a roll-up is: the union is stored after each day.
fn daily<S: Sketch>(days: impl Iterator<Item = S>) -> Vec<u8> {
    days.fold(Vec::new(), |stored, day| {
        joined([&stored, &day.to_bytes().unwrap()].into_iter().map(|bytes| S::from_bytes(bytes).unwrap()))
    })
}

/// Uniform, skewed, and rising from day to day.
fn distributions(rng: &mut Rng, count: usize) -> [Vec<f64>; 3] {
    [0, 1, 2].map(|kind| {
        let value = |row: usize| {
            [rng.f64(), 1.0 / (1e-6 + rng.f64()), row as f64 / count as f64 + 0.1 * rng.f64()][kind]
        };
        (0..count).map(value).collect()
    })
}

/// docs/functions.md gives what this prints with `--nocapture`.
#[test]
fn rank_errors_of_parallel_plans_and_of_a_year() {
    let mut worst = [[0.0f64; 3]; 3];
    for values in (0..3).flat_map(|seed| distributions(&mut Rng::with_seed(seed), 365 * 1000)) {
        let truth = accumulated(values.iter().map(|&value| (value, 1.0)).collect());
        let plans = [values.len(), values.len() / 16 + 1, 1000].map(|size| values.chunks(size));
        for (plan, parts) in plans.into_iter().enumerate() {
            for (kind, shape) in SHAPES.into_iter().enumerate() {
                let digests = parts.clone().map(|part| tdigest(part, shape));
                let bytes = if plan == 2 { daily(digests) } else { joined(digests) };
                let view = TDigestView::parse(&bytes).unwrap();
                assert_eq!((view.weight(), view.ends()), (365e3, (truth[0].0, truth[truth.len() - 1].0)));
                worst[kind][plan] =
                    worst[kind][plan].max(rank_error(&truth, &SHARES, &view.quantiles(&SHARES).unwrap()));
            }
            let digests = parts.map(|part| qdigest(part, Accuracy::DEFAULT));
            let bytes = if plan == 2 { daily(digests) } else { joined(digests) };
            let view = QDigestView::parse(&bytes).unwrap();
            let answers: Vec<f64> =
                view.quantiles(&SHARES, QType::Double).unwrap().into_iter().map(QValue::to_f64).collect();
            assert_eq!(view.weight(), 365e3);
            worst[2][plan] = worst[2][plan].max(rank_error(&truth, &SHARES, &answers));
        }
    }
    for (name, [stream, parallel, year]) in ["Presto's", "Trino's", "q-digest"].iter().zip(worst) {
        println!("{name}: one stream {stream:.4}, 16 threads {parallel:.4}, a year {year:.4}");
    }
    assert!(worst[..2].as_flattened().iter().all(|&it| it < 0.03) && worst[2].iter().all(|&it| it < 0.01));
}

fn awkward(rng: &mut Rng) -> f64 {
    match rng.u8(..8) {
        0 => [0.0, -0.0, f64::MAX, f64::MIN, 5e-324, f64::INFINITY, f64::NEG_INFINITY][rng.usize(..7)],
        1 => f64::from_bits(rng.u64(..0x7ff << 52)),
        2..5 => rng.i32(-3..3).into(),
        _ => 1.7e9 + rng.f64(),
    }
}

#[test]
fn awkward_values_give_valid_digests_with_ordered_answers() {
    let mut rng = Rng::with_seed(5);
    for round in 0..300 {
        let (shape, mut t, mut q) = (SHAPES[round % 2], TDigest::default(), QDigest::default());
        let (mut total, accuracy) = (0.0, Accuracy::new([0.9, 0.1, 1e-9][round % 3]).unwrap());
        for _ in 0..rng.usize(1..5) {
            let (mut t_part, mut q_part) = (TDigest::default(), QDigest::default());
            for _ in 0..rng.usize(1..1500) {
                let (value, weight) =
                    (awkward(&mut rng), (1u64 << (rng.u32(..30) * u32::from(rng.u8(..) == 0))) as f64);
                let value =
                    if shape.engine() == Engine::Trino { value.clamp(f64::MIN, f64::MAX) } else { value };
                t_part.insert(value, weight, shape).unwrap();
                q_part.insert(QValue::Double(value), weight, accuracy).unwrap();
                total += weight;
            }
            t.merge_bytes(&t_part.to_bytes().unwrap(), MergeRules::UNION).unwrap();
            q.merge(&q_part, MergeRules::UNION).unwrap();
        }
        let (t, q) = (t.to_bytes().unwrap(), q.to_bytes().unwrap());
        let (Ok(SketchView::TDigest(t)), Ok(SketchView::QDigest(q))) =
            (SketchView::parse(&t), SketchView::parse(&q))
        else {
            panic!("round {round} wrote bytes that do not open");
        };
        assert_eq!((t.weight(), q.weight()), (total, total));
        assert!(q.quantiles(&SHARES, QType::Double).unwrap().into_iter().map(QValue::to_f64).is_sorted());
        assert!(t.quantiles(&SHARES).unwrap().iter().all(|it| !it.is_nan()));
        assert!((0..20).all(|_| (0.0..=1.0).contains(&t.rank(awkward(&mut rng)).unwrap())), "{round}");
    }
}

#[test]
fn a_batch_gives_what_its_rows_give() {
    let mut rng = Rng::with_seed(6);
    for shape in SHAPES.repeat(20) {
        let values: Vec<f64> =
            (0..rng.usize(1..5000)).map(|_| awkward(&mut rng).clamp(-1e200, 1e200)).collect();
        let (mut by_row, mut by_batch) = (TDigest::default(), TDigest::default());
        values.iter().for_each(|&value| by_row.insert(value, 1.0, shape).unwrap());
        values.chunks(rng.usize(1..2000)).for_each(|batch| by_batch.insert_all(batch, shape).unwrap());
        assert!(by_row.to_bytes() == by_batch.to_bytes());
    }
}

#[test]
fn a_merge_that_fails_changes_nothing() {
    let values: Vec<f64> = (0..5000).map(f64::from).collect();
    let [prestos, trinos] = SHAPES.map(|shape| tdigest(&values, shape).to_bytes().unwrap());
    let heavy = TDigestView::parse(&trinos).unwrap().scaled(1.5e296).unwrap();
    for (first, second) in [(&prestos, &trinos), (&trinos, &prestos), (&heavy, &heavy)] {
        let mut digest = TDigest::from_bytes(first).unwrap();
        assert!(
            digest.merge_bytes(second, MergeRules::UNION).is_err() && digest.to_bytes().unwrap() == *first
        );
    }
}

#[test]
fn weights_too_small_to_merge_stop_at_the_limit() {
    let values: Vec<f64> = (0..5000).map(f64::from).collect();
    for shape in SHAPES {
        let tiny =
            TDigestView::parse(&tdigest(&values, shape).to_bytes().unwrap()).unwrap().scaled(1e-30).unwrap();
        let mut union = TDigest::default();
        let error = (0..1000).find_map(|_| union.merge_bytes(&tiny, MergeRules::UNION).err()).unwrap();
        assert!(error.to_string().contains("limit of 16384 centroids"), "{error}");
    }
}

#[test]
fn every_kind_is_named_when_it_is_given_as_another() {
    let (mut set_digest, hash) = (presto_sketches::SetDigest::new(), 7);
    set_digest.insert(hash);
    let samples = [
        (Kind::Hll, common::build(&[hash], presto_sketches::Precision::DEFAULT).to_bytes()),
        (Kind::Khll, common::build_khll([(hash, hash)], Default::default()).to_bytes().unwrap()),
        (Kind::SetDigest, set_digest.to_bytes().unwrap()),
        (Kind::TDigest, tdigest(&[1.0], SHAPES[0]).to_bytes().unwrap()),
        (Kind::TDigest, tdigest(&[1.0], SHAPES[1]).to_bytes().unwrap()),
        (Kind::QDigest, qdigest(&[1.0], Accuracy::DEFAULT).to_bytes().unwrap()),
    ];
    for (own, bytes) in samples {
        for other in Kind::ALL.iter().filter(|&&other| other != own) {
            let message = other.parse(&bytes).unwrap_err().to_string();
            assert!(
                message.starts_with(&format!("not a {} but a {}", other.name(), own.name())),
                "{message}"
            );
        }
        let cut = SketchView::parse(&bytes[..bytes.len() - 1]).unwrap_err().to_string();
        assert!(cut.starts_with(&format!("malformed {}", own.name())), "{cut}");
    }
}

/// What `presto-sketch verify` relies on.
#[test]
fn unions_agree_in_any_order_and_not_with_other_values() {
    fn check<S: Sketch>(rng: &mut Rng, values: &[f64], digest: impl Fn(&[f64]) -> S) {
        let size = values.len() / rng.usize(1..60) + 1;
        let mut parts: Vec<S> =
            values.chunks(size).map(|it| S::from_bytes(&digest(it).to_bytes().unwrap()).unwrap()).collect();
        let one = joined(parts.iter().cloned());
        rng.shuffle(&mut parts);
        let agrees = |other: Vec<u8>| match [&one, &other].map(|bytes| SketchView::parse(bytes).unwrap()) {
            [SketchView::TDigest(a), SketchView::TDigest(b)] => a.agrees_with(&b),
            [SketchView::QDigest(a), SketchView::QDigest(b)] => a.agrees_with(&b),
            _ => panic!("not two digests of one kind"),
        };
        assert!(agrees(daily(parts.iter().cloned())), "{} of {} values", S::NAME, values.len());
        assert!(!agrees(joined(parts.iter().chain(&parts[..1]).cloned())));
        // The same weight and ends, with every other value moved to the top.
        let [min, max] = [f64::min, f64::max].map(|pick| values.iter().copied().reduce(pick).unwrap());
        let moved = (0..values.len()).map(|row| if row == 0 { min } else { max });
        assert!(values.len() < 100 || !agrees(digest(&Vec::from_iter(moved)).to_bytes().unwrap()));
    }
    for seed in 0..150 {
        let mut rng = Rng::with_seed(seed);
        let count = *rng.choice(&[3, 40, 700, 20_000]).unwrap();
        let kinds = rng.u32(2..12);
        let repeats = Vec::from_iter((0..count).map(|_| f64::from(rng.u32(..kinds))));
        for values in distributions(&mut rng, count).into_iter().chain([repeats]) {
            SHAPES.into_iter().for_each(|shape| check(&mut rng, &values, |part| tdigest(part, shape)));
            check(&mut rng, &values, |part| qdigest(part, Accuracy::DEFAULT));
        }
    }
}
