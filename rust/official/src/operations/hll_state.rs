//! From the `uniqCombined64` states that ClickHouse has merged to Presto's bytes.

use anyhow::{Context, Result, ensure};
use presto_sketches::{Hll, MergeRules, Precision, Sketch};

use super::{chosen_precision, padded};
use crate::protocol::Call;
use crate::state::{self, Layout, StateType};

/// Finishes `prestoHLL`. The parameter is `max_standard_error`, and the sketch is a roomy state.
pub fn build(call: &mut Call<'_>, out: &mut Vec<u8>) -> Result<()> {
    built(call, Precision::DEFAULT).map(|sketch| sketch.write(out))
}

/// Finishes `prestoApproxDistinct`, from the same as [`build`].
pub fn approx_distinct(call: &mut Call<'_>, out: &mut Vec<u8>) -> Result<()> {
    built(call, Precision::APPROX_DISTINCT).map(|sketch| out.extend(sketch.cardinality().to_le_bytes()))
}

fn built(call: &mut Call<'_>, default: Precision) -> Result<Hll> {
    let layout = Layout::roomy(chosen_precision(&call.parameters)?.unwrap_or(default));
    finish(&layout.read(&state::without_key_zero(call.sketch()?)?)?, MergeRules::BUILD)
}

/// `prestoHLLUniqCardinality`. The parameter is the name of the state's type.
pub fn count(call: &mut Call<'_>, out: &mut Vec<u8>) -> Result<()> {
    let type_name: String = call.parameters.parsed(0)?.context("the type is missing")?;
    let sketch = match StateType::within(&type_name) {
        Some(state_type) => state_type.read(call.sketch()?)?.1,
        None => state::read_dense_only(call.sketch()?)?,
    };
    out.extend(
        finish(&sketch, MergeRules::BUILD)?.view().into_iter().flat_map(|it| it.cardinality().to_le_bytes()),
    );
    Ok(())
}

pub fn merge_builds(call: &mut Call<'_>, out: &mut Vec<u8>) -> Result<()> {
    merge(call, MergeRules::BUILD, out)
}

pub fn merge_unions(call: &mut Call<'_>, out: &mut Vec<u8>) -> Result<()> {
    merge(call, MergeRules::UNION, out)
}

/// The parameters are `max_standard_error`, the type of the states, and their union. Its list ends just before Presto's
/// sparse form does, so the sketches are the states' keys over again, if all were lists and their union is about that long.
fn merge(call: &mut Call<'_>, rules: MergeRules, out: &mut Vec<u8>) -> Result<()> {
    let rules = MergeRules { fold_to: chosen_precision(&call.parameters)?, ..rules };
    let type_name: String = call.parameters.parsed(1)?.context("the type is missing")?;
    let state_type = StateType::parse(&type_name).context("the states are of another type")?;
    let (layout, merged) = state_type.read(call.parameters.get(2))?;
    let mut keys = Vec::new();
    while let Some(key) = call.next_sketch()? {
        ensure!(keys.len() < 2 * layout.capacity(), "there are more keys than a sparse sketch could need");
        keys.push(u64::from_le_bytes(padded(key)));
    }
    finish(&if keys.is_empty() { merged } else { layout.read_keys(keys.into_iter())? }, rules)
        .map(|it| it.write(out))
}

/// A sketch as a merge would leave it: folded, and dense if it is past the switch point.
fn finish(sketch: &Hll, rules: MergeRules) -> Result<Hll> {
    let Some(view) = sketch.view() else { return Ok(Hll::new()) };
    let mut result = Hll::empty(view.precision());
    result.merge_view(view, rules)?;
    Ok(result)
}
