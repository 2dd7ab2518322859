//! SetDigest entry points.

use presto_sketches::{MergeRules, SetDigest, Sketch};
use presto_sketches_functions::Function;

use crate::batch::psk_batch;
use crate::column::psk_column;
use crate::exports::{Options, export, state};
use crate::state::insert_batch;
use crate::status::Outcome;
use crate::types::Hashing;

/// How a SetDigest is merged. All zeros give Presto's `merge_set_digest`. A digest that is added twice shows.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct psk_set_digest_options {
    /// Merges join partial builds, so the HyperLogLog turns dense where inserting does.
    pub building: bool,
}

impl Options for psk_set_digest_options {
    type Sketch = SetDigest;

    fn of(function: &Function, _: &[f64]) -> Outcome<Self> {
        Ok(Self { building: function.is_building() })
    }

    fn rules(self) -> Outcome<MergeRules> {
        Ok(MergeRules::of(self.building))
    }
}

state!(set_digest: SetDigest, at most 11_534_336 bytes);

export! {
    /// Hashes each row of a column as Presto's `make_set_digest` does, and inserts it.
    fn psk_set_digest_insert_batch(batch: *const psk_batch, values: *const psk_column) {
        let insert = |state: &mut psk_set_digest, hash| state.0.insert(hash);
        let insert_all = |state: &mut psk_set_digest, hashes: &[u64]| state.0.insert_all(hashes);
        insert_batch(batch, (values, Hashing::MakeSetDigest), |_, _| {}, insert, insert_all)
    }
}
