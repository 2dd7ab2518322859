//! T-digests against the answers of real Presto and Trino.

mod common;

use common::digests::{SHARES, accumulated, number, numbers, rank_error, sha, union};
use common::golden::{Case, recorded};
use presto_sketches::{Engine, Sketch, TDigest, TDigestShape, TDigestView};

const TRIMS: [(f64, f64); 8] =
    [(0.0, 1.0), (0.0, 0.5), (0.1, 0.9), (0.25, 0.75), (0.5, 1.0), (0.5, 0.501), (0.0, 0.001), (0.6, 0.4)];

fn is_trinos(case: &Case) -> bool {
    case.id.contains("/trino/")
}

fn build(case: &Case) -> presto_sketches::Result<Vec<u8>> {
    let prestos = case.json["parameter"].as_f64().map_or(Ok(TDigestShape::PRESTO), TDigestShape::presto)?;
    let (shape, mut digest) =
        (if is_trinos(case) { TDigestShape::TRINO } else { prestos }, TDigest::default());
    case.rows().iter().try_for_each(|(value, weight)| digest.insert(number(value), *weight, shape))?;
    digest.to_bytes()
}

fn truth(case: &Case) -> Vec<(f64, f64)> {
    accumulated(case.rows().iter().map(|(value, weight)| (number(value), *weight)).collect())
}

#[test]
fn scalars_are_the_engines_to_the_bit() {
    let (all, mut compared, mut accidents) = (recorded("tdigest"), 0, 0);
    for case in
        all.iter().filter(|case| !case.is("malformed") && !case.answer("values_at_quantiles").is_null())
    {
        let bytes = case.queried(&all);
        let view = TDigestView::parse(&bytes).expect(&case.id);
        let (shares, probes) = (numbers(&case.json["quantiles"]), numbers(&case.json["probes"]));
        let answers: [(&str, Vec<f64>); 4] = [
            ("values_at_quantiles", view.quantiles(&shares).unwrap()),
            ("value_at_quantile", shares.iter().map(|&it| view.quantile(it).unwrap()).collect()),
            ("quantile_at_value", probes.iter().map(|&it| view.rank(it).unwrap()).collect()),
            (
                "trimmed_mean",
                TRIMS.iter().map(|&(low, high)| view.trimmed_mean(low, high).unwrap()).collect(),
            ),
        ];
        for (name, ours) in answers.into_iter().filter(|it| !case.answer(it.0).is_null()) {
            for (index, (ours, theirs)) in
                ours.into_iter().zip(numbers(case.answer_or_same(name))).enumerate()
            {
                let is_accident = theirs.is_nan() && !ours.is_nan() && !view.is_empty();
                let is_same = ours.to_bits() == theirs.to_bits() || ours.is_nan() && theirs.is_nan();
                assert!(is_same || is_accident, "{} {name} {index}: {ours} for {theirs}", case.id);
                assert!(!ours.is_nan() || view.is_empty() || name == "trimmed_mean", "{} {name}", case.id);
                (compared, accidents) = (compared + 1, accidents + usize::from(is_accident));
            }
        }
        if let Some(scaled) = case.answer("scaled_sha").as_str() {
            let mut ours = view.scaled(number(&case.json["scale"])).unwrap();
            // Presto 0.284 leaves the sum unscaled.
            if bytes[0] == 1 {
                ours[18..26].copy_from_slice(&bytes[18..26]);
            }
            assert_eq!(sha(&ours), scaled, "{}", case.id);
        }
        if let Some(alone) = case.answer("merged_alone_sha").as_str() {
            assert_eq!(sha(&union::<TDigest>([&bytes]).unwrap()), alone, "{}", case.id);
        }
    }
    assert!(compared > 7500 && (1..40).contains(&accidents), "{compared} {accidents}");
}

#[test]
fn builds_are_the_engines_bytes_where_it_is_deterministic() {
    let mut equal = 0;
    for case in recorded("tdigest").iter().filter(|case| case.is("build")) {
        if case.failed("digest") {
            // SQL refuses these for their types.
            let is_mistyped = case.json["errors"]["digest"]["message"].as_str().unwrap().starts_with("line ");
            assert!(is_mistyped || build(case).is_err(), "{}", case.id);
            continue;
        }
        let (ours, theirs, truth) = (build(case).unwrap(), case.sketch("digest"), truth(case));
        if is_trinos(case) || truth.windows(2).all(|pair| pair[0].0 != pair[1].0) {
            assert!(ours == theirs, "{}", case.id);
            equal += 1;
            continue;
        }
        let [ours, theirs] = [&ours, &theirs].map(|it| TDigestView::parse(it).unwrap());
        assert_eq!((ours.weight(), ours.ends()), (theirs.weight(), theirs.ends()), "{}", case.id);
        let [ours, theirs] =
            [ours, theirs].map(|it| rank_error(&truth, &SHARES, &it.quantiles(&SHARES).unwrap()));
        let spread = case.answer("spread")["rank_spread"].as_f64().unwrap_or(0.0).max(0.003);
        assert!(ours <= theirs + spread, "{}: {ours} for {theirs}", case.id);
    }
    assert!(equal > 80, "{equal}");
}

#[test]
fn trinos_merges_are_its_bytes_in_every_order() {
    let (all, mut runs) = (recorded("tdigest"), 0);
    for case in all.iter().filter(|case| case.is("merge") && is_trinos(case)) {
        let inputs = case.digest_inputs(&all);
        for (run, order) in case.orders().iter().enumerate() {
            let ours = union::<TDigest>(order.iter().map(|&index| &inputs[index])).unwrap();
            assert!(run > 0 || ours == case.sketch("digest"), "{}", case.id);
            assert!(run == 0 || sha(&ours) == case.answer("runs")[run]["sha"], "{} {run}", case.id);
            runs += 1;
        }
    }
    assert!(runs > 70, "{runs}");
}

#[test]
fn prestos_merges_keep_the_weight_and_the_ends_and_err_no_more_than_it() {
    let (all, mut measured) = (recorded("tdigest"), 0);
    for case in all.iter().filter(|case| case.is("merge") && !is_trinos(case)) {
        let inputs = case.digest_inputs(&all);
        if case.id.ends_with("/compressions") {
            assert!(union::<TDigest>(&inputs).unwrap_err().to_string().contains("the same compression"));
            continue;
        }
        let views: Vec<_> = inputs.iter().filter_map(|it| TDigestView::parse(it).ok()).collect();
        let ends = views.iter().map(TDigestView::ends).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let (truth, spread) = (case.json.get("input").map(|_| truth(case)), case.answer("spread"));
        for order in case.orders().into_iter().filter(|_| ends.is_some()) {
            let bytes = union::<TDigest>(order.iter().map(|&index| &inputs[index])).unwrap();
            let ours = TDigestView::parse(&bytes).unwrap();
            let weight: f64 = views.iter().map(TDigestView::weight).sum();
            assert_eq!(
                (Some(ours.ends()), ours.weight(), ours.shape().engine()),
                (ends, weight, Engine::Presto)
            );
            if let Some(truth) = &truth {
                let error = rank_error(truth, &SHARES, &ours.quantiles(&SHARES).unwrap());
                let [worst, gap] = ["rank_error", "rank_spread"].map(|name| number(&spread[name]));
                println!("{}: {error:.4}, and Presto up to {worst:.4} with a spread of {gap:.4}", case.id);
                assert!(error <= worst + gap + 1e-9, "{}: {error} for {worst} and {gap}", case.id);
                measured += 1;
            }
        }
    }
    assert!(measured > 70, "{measured}");
}

#[test]
fn scaling_keeps_the_mean() {
    let mut digest = TDigest::default();
    digest.insert_all(&[27.0, 28.0, 29.0, 30.0], TDigestShape::PRESTO).unwrap();
    let scaled = TDigestView::parse(&digest.to_bytes().unwrap()).unwrap().scaled(4.0).unwrap();
    assert_eq!(TDigestView::parse(&scaled).unwrap().trimmed_mean(0.0, 1.0).unwrap(), 28.5);
}

#[test]
fn nan_means_from_infinite_values_are_read_at_the_ends_and_explained_elsewhere() {
    let (mut read, mut refused) = (0, 0);
    for case in recorded("infinities") {
        let bytes = case.sketch("digest");
        if case.json["has_nan_within"] == true {
            assert!(
                TDigestView::parse(&bytes).unwrap_err().to_string().contains("infinite values"),
                "{}",
                case.id
            );
            refused += 1;
            continue;
        }
        let (view, shares) = (TDigestView::parse(&bytes).expect(&case.id), numbers(&case.json["quantiles"]));
        let ours = view.quantiles(&shares).unwrap();
        assert!(ours.is_sorted(), "{}", case.id);
        for (ours, theirs) in ours.into_iter().zip(numbers(case.answer("values_at_quantiles"))) {
            assert!(ours == theirs || theirs.is_nan(), "{}: {ours} for {theirs}", case.id);
        }
        let twice = union::<TDigest>([&bytes, &bytes]).unwrap();
        let twice = TDigestView::parse(&twice).unwrap();
        assert_eq!((twice.weight(), twice.ends()), (2.0 * view.weight(), view.ends()), "{}", case.id);
        assert!((twice.rank(view.quantile(0.5).unwrap()).unwrap() - 0.5).abs() < 0.02, "{}", case.id);
        read += 1;
    }
    assert!(read > 5 && refused > 5, "{read} {refused}");
}

#[test]
fn malformed_bytes_get_their_verdicts() {
    let all = recorded("tdigest");
    for case in all.iter().filter(|case| case.is("malformed")) {
        let verdict = TDigest::from_bytes(&case.queried(&all)).err().map(|error| error.to_string());
        assert_eq!(verdict.unwrap_or_default(), case.verdict(), "{}", case.id);
    }
}
