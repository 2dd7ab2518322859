//! `presto-sketch merge`.

use anyhow::{Result, bail, ensure};
use presto_sketches::{ErrorKind, Hll, Khll, MergeRules, Precision, SetDigest, SketchView, SwitchPoint};

use super::input;
use crate::config::Sketches;

/// The union as Presto's `merge` gives it, with finer HyperLogLogs folded to `fold`.
pub fn merge(sketches: &Sketches, fold: Option<Precision>) -> Result<Vec<u8>> {
    let (mut kind, mut hll, mut khll, mut digest) = (None, Hll::new(), Khll::new(), SetDigest::new());
    let rules = MergeRules { fold_to: fold, ..MergeRules::UNION };
    input::for_each(sketches, |sketch, _, _| {
        let first = *kind.get_or_insert(sketch.kind());
        ensure!(first == sketch.kind(), "a {first} and a {} cannot be merged", sketch.kind());
        match sketch {
            SketchView::Hll(view) => match hll.merge_view(view, rules) {
                Err(error) if error.kind() == ErrorKind::PrecisionMismatch => {
                    let ours = fold.or(hll.view().map(|ours| ours.precision())).unwrap_or(view.precision());
                    let lower = ours.min(view.precision()).bits();
                    bail!("cannot merge {} into {ours}; use --fold {lower}", view.precision());
                }
                other => other?,
            },
            _ if fold.is_some() => bail!("a {first} cannot be folded"),
            SketchView::Khll(view) => khll.merge_view(view, SwitchPoint::Merge)?,
            SketchView::SetDigest(view) => digest.merge_view(view, SwitchPoint::Merge)?,
        }
        Ok(())
    })?;
    ensure!(kind.is_some(), "the input holds no sketch");
    // The other two are no sketch, and so no bytes.
    Ok([hll.to_bytes(), khll.to_bytes()?, digest.to_bytes()].concat())
}
