//! What an import counts, reports and constrains in a sketch. `plan::Header` reads the same in SQL.
#![deny(clippy::wildcard_enum_match_arm, reason = "a new kind needs an arm in each match")]

use presto_sketches::{Engine, Kind, Parameters, SketchView, TDigestShape};

#[derive(Clone, Copy)]
pub struct SketchFacts {
    /// An index into the kind's `forms`.
    pub form: usize,
    /// `None` for a sketch of nothing, which merges with any.
    pub parameters: Option<Parameters>,
    /// How many keys it keeps, if it is of a kind that keeps any. The smallest wins a union.
    pub key_limit: Option<usize>,
}

impl SketchFacts {
    pub fn of(view: SketchView<'_>) -> Self {
        let (form, key_limit) = match view {
            SketchView::Hll(view) => (usize::from(!view.is_sparse()), None),
            SketchView::Khll(view) => (usize::from(!view.is_exact()), Some(view.shape().k())),
            SketchView::SetDigest(view) => (usize::from(!view.is_exact()), Some(view.limit())),
            SketchView::TDigest(view) => (tdigest_form(view.shape()), None),
            SketchView::QDigest(view) => (usize::from(view.is_empty()), None),
            _ => unreachable!("every kind has an arm"),
        };
        Self { form, parameters: view.parameters(), key_limit }
    }
}

/// The two forms that a summary counts.
pub fn forms(kind: Kind) -> [&'static str; 2] {
    match kind {
        Kind::Hll => ["sparse", "dense"],
        Kind::Khll | Kind::SetDigest => ["exact", "sampled"],
        Kind::TDigest => ["Presto's", "Trino's"],
        Kind::QDigest => ["filled", "empty"],
        _ => unreachable!("every kind has an arm"),
    }
}

/// The form that goes with these parameters, if only one does.
pub fn required_form(parameters: Parameters) -> Option<usize> {
    if let Parameters::Compression(shape) = parameters { Some(tdigest_form(shape)) } else { None }
}

fn tdigest_form(shape: TDigestShape) -> usize {
    usize::from(shape.engine() == Engine::Trino)
}

/// The number in a sketch's parameters.
pub struct Parameter {
    pub name: &'static str,
    pub plural: &'static str,
    pub value: f64,
}

impl Parameter {
    pub fn of(parameters: Parameters) -> Self {
        let (name, plural, value) = match parameters {
            Parameters::Precision(precision) => ("precision", "precisions", precision.bits().into()),
            Parameters::Compression(shape) => ("compression", "compressions", shape.compression()),
            Parameters::Accuracy(accuracy) => ("accuracy", "accuracies", accuracy.get()),
            _ => unreachable!("every kind has an arm"),
        };
        Self { name, plural, value }
    }
}
