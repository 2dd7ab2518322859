//! A roll-up's constraints, which refuse the INSERT of a sketch that could not merge with the others of its column.
//!
//! They use no function of ours, so that a table takes rows with none installed.

use presto_sketches::{Parameters, Precision};

use super::{Column, Header, Kind, Role, Storage};
use crate::clickhouse::{identifier, literal, official};
use crate::sketch_facts::{Parameter, required_form};

#[derive(Clone)]
pub struct Constraint {
    pub name: String,
    condition: String,
}

impl Constraint {
    /// `None` where the column's type sees to it. `key_limit` is the least K of its sketches.
    pub fn of(column: &Column, parameters: Parameters, key_limit: usize) -> Option<Self> {
        let Role::Sketch { kind, storage, has_own_fold: false, .. } = column.role else { return None };
        let (name, fits) = (identifier(&column.name), sketch_fits(kind, parameters, key_limit));
        let (fits, items) = match storage {
            Storage::Bytes => return None,
            Storage::Simple => (fits, format!("[ifNull({name}, '')]")),
            Storage::State => (fits, format!("[finalizeAggregation({name})]")),
            Storage::Collected(_) => (fits, format!("finalizeAggregation({name})")),
            Storage::Exact if column.state_type()?.layouts().count() == 1 => return None,
            Storage::Exact => (state_fits(parameters.precision()?), format!("[CAST({name}, 'String')]")),
        };
        let advice = match parameters.precision() {
            Some(precision) if kind == Kind::Hll => {
                format!(": give them the max_standard_error {}", precision.max_standard_error())
            }
            _ if key_limit > 0 => format!(" that keep at least {key_limit} keys"),
            _ => String::new(),
        };
        let wanted = format!("{}s of {parameters}{advice}", kind.name());
        let message = literal(&format!("Column {} takes only {wanted}", column.name));
        Some(Self {
            name: Self::name_for(&column.name),
            condition: format!("NOT throwIf(NOT arrayAll(_b -> {fits}, {items}), {message})"),
        })
    }

    /// A day that has another writer's rows would stop `sync`, so its tables refuse them.
    pub fn only_loaded_rows(is_roll_up: bool) -> Self {
        let is_unmarked = if is_roll_up { "has(_load.1, 0)" } else { "_load = 0" };
        let message =
            "'presto-sketch sync keeps this table equal to its source. Write other rows to a second table'";
        Self {
            name: "_presto_only_loaded".to_owned(),
            condition: format!("NOT throwIf({is_unmarked}, {message})"),
        }
    }

    pub fn name_for(column: &str) -> String {
        format!("_presto_fits_{column}")
    }

    /// What follows `CONSTRAINT`.
    pub fn definition(&self) -> String {
        format!("{} CHECK {}", identifier(&self.name), self.condition)
    }
}

/// Over Presto's bytes `_b`. An empty sketch merges with any precision, but a smaller K would cut the others down.
fn sketch_fits(kind: Kind, parameters: Parameters, least_keys: usize) -> String {
    let Header { is_filled, form, number, key_limit } = Header::of(kind, "_b");
    let mut is_alike = format!("{number} = {}", Parameter::of(parameters).value);
    is_alike.extend(required_form(parameters).map(|wanted| format!(" AND ({form}) = {wanted}")));
    format!("empty(_b) OR {key_limit} >= {least_keys} AND ({is_alike} OR NOT ({is_filled}))")
}

/// Over the bytes `_b` of a state of K = 12, which uses only the registers from 2^p up to 2^(p + 1).
fn state_fits(precision: Precision) -> String {
    let (bits, span) = (precision.bits(), precision.buckets() / 4 * 3);
    let others = format!("substring(_b, 2, {span}) || substring(_b, {}, {})", 2 + 2 * span, 3072 - 2 * span);
    format!(
        "if(startsWith(_b, '\\x03'), match({others}, '^\\\\x00*$'), arrayAll(_key -> bitShiftRight(_key % 4096, {bits}) = 1, {}))",
        official::keys("_b")
    )
}
