//! Unites a key's sketches on each side, and compares the two.

use anyhow::Result;
use indicatif::HumanCount;
use presto_sketches::{Kind, MergeRules, Origin, SketchView, Union};

use super::query::{Query, United};
use super::record::Record;
use super::report::contrast;

/// A key's union in each column, or why there is none. Sketches that cannot be united are a difference, not an error.
pub struct Unions(Vec<Result<Box<dyn Union>>>);

impl Unions {
    pub fn new(query: &Query) -> Self {
        Self(query.unions.iter().map(|column| Ok(column.kind.union())).collect())
    }

    pub fn add(&mut self, query: &Query, record: &Record, is_stored: bool) {
        for ((slot, column), sketches) in self.0.iter_mut().zip(&query.unions).zip(&record.sketches) {
            let Ok(union) = slot else { continue };
            let fold_to = column.fold.filter(|_| column.kind == Kind::Hll && !is_stored);
            let origin = Origin::Row(MergeRules { fold_to, ..MergeRules::UNION });
            let outcome =
                sketches.iter().try_for_each(|bytes| match column.state_type.filter(|_| is_stored) {
                    Some(state_type) => anyhow::Ok(union.add(&state_type.read(bytes)?.1.to_bytes(), origin)?),
                    None => Ok(union.add(bytes, origin)?),
                });
            if let Err(error) = outcome {
                *slot = Err(error);
            }
        }
    }

    pub fn finish(self) -> Vec<Result<Vec<u8>>> {
        let bytes = |union: Result<Box<dyn Union>>| {
            let mut bytes = Vec::new();
            union?.finish(&mut bytes)?;
            Ok(bytes)
        };
        self.0.into_iter().map(bytes).collect()
    }
}

pub fn difference(column: &United, source: Result<Vec<u8>>, table: Result<Vec<u8>>) -> Option<String> {
    if source.as_ref().is_ok_and(|source| table.as_ref().is_ok_and(|table| source == table)) {
        return None;
    }
    let views = [&source, &table].map(|bytes| match bytes {
        Ok(bytes) if bytes.is_empty() => Err("no sketch".to_owned()),
        Ok(bytes) => column.kind.parse(bytes).map_err(|error| error.to_string()),
        Err(error) => Err(format!("no union ({error:#})")),
    });
    let agree = match (&views, column.state_type) {
        ([Ok(SketchView::Hll(a)), Ok(SketchView::Hll(b))], Some(state_type)) => state_type.gives_back(*a, *b),
        ([Ok(SketchView::TDigest(a)), Ok(SketchView::TDigest(b))], _) => a.agrees_with(b),
        ([Ok(SketchView::QDigest(a)), Ok(SketchView::QDigest(b))], _) => a.agrees_with(b),
        // The order of the inputs shows in the other kinds only if they hold nothing.
        ([Ok(a), Ok(b)], _) => a.parameters().is_none() && b.parameters().is_none(),
        _ => false,
    };
    let [a, b] = views.map(|view| view.map_or_else(|text| text, |view| describe(&view)));
    (!agree).then(|| {
        if a == b {
            format!("{}: {a} in both, but other bytes", column.name)
        } else {
            contrast(&column.name, &a, &b)
        }
    })
}

#[deny(clippy::wildcard_enum_match_arm, reason = "a new kind needs an arm")]
fn describe(view: &SketchView<'_>) -> String {
    let count = |count: u64| format!("counts {}", HumanCount(count));
    match view {
        SketchView::Hll(it) => count(it.cardinality()),
        SketchView::Khll(it) => count(it.cardinality() as u64),
        SketchView::SetDigest(it) => count(it.cardinality() as u64),
        SketchView::TDigest(it) => format!("weighs {} from {} to {}", it.weight(), it.ends().0, it.ends().1),
        SketchView::QDigest(it) => format!("weighs {}", it.weight()),
        _ => unreachable!("every kind has an arm"),
    }
}
