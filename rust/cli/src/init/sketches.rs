//! Names the kind of each column of bytes, by validating some of its values.

use anyhow::Result;
use base64::Engine;
use presto_sketches::Kind;

use super::SourceTable;
use crate::cell::BASE64;
use crate::clickhouse::types::split_type;
use crate::find::presto_sql::{identifier, split_field};

const SAMPLES: usize = 20;

pub enum Sampled {
    Of(Kind),
    NoValue,
    NoSketch,
    Mixed,
}

/// A place in a column that holds bytes.
struct Leaf {
    /// As `--hll` names it.
    name: String,
    /// SQL for an array of its values in one row.
    values: String,
}

pub fn sample(table: &SourceTable<'_>) -> Result<Vec<(String, Sampled)>> {
    let leaves =
        table.columns.iter().flat_map(|(name, type_name)| leaves(name, &identifier(name), type_name, 0));
    let sample = |Leaf { name, values }| {
        let sql = format!(
            "SELECT _sample FROM {} CROSS JOIN UNNEST({values}) AS _samples (_sample) WHERE length(_sample) > 0 \
             LIMIT {SAMPLES}",
            table.name
        );
        let values: Vec<(String,)> = table.rows(&sql)?;
        let values = values.iter().map(|(text,)| BASE64.decode(text)).collect::<Result<Vec<_>, _>>()?;
        Ok((name, kind_of(&values)))
    };
    leaves.map(sample).collect()
}

fn kind_of(values: &[Vec<u8>]) -> Sampled {
    let is_of = |kind: Kind, bytes: &Vec<u8>| kind.parse(bytes).is_ok();
    let fitting: Vec<Kind> =
        Kind::ALL.iter().copied().filter(|&kind| values.iter().all(|it| is_of(kind, it))).collect();
    match fitting[..] {
        _ if values.is_empty() => Sampled::NoValue,
        [kind] => Sampled::Of(kind),
        _ if values.iter().any(|bytes| Kind::ALL.iter().any(|&kind| is_of(kind, bytes))) => Sampled::Mixed,
        _ => Sampled::NoSketch,
    }
}

/// `value` is SQL for a value of this type. `depth` keeps the names of nested lambdas' arguments apart.
fn leaves(name: &str, value: &str, type_name: &str, depth: usize) -> Vec<Leaf> {
    let within = |items: String, item_type: &str| {
        let item = format!("_item{depth}");
        let flattened = |leaf: Leaf| Leaf {
            values: format!("flatten(transform({items}, {item} -> {}))", leaf.values),
            ..leaf
        };
        leaves(name, &item, item_type, depth + 1).into_iter().map(flattened).collect()
    };
    let (family, arguments) = split_type(type_name);
    match (family.to_ascii_lowercase().as_str(), &arguments[..]) {
        ("array", [item]) => within(value.to_owned(), item),
        ("map", [_, item]) => within(format!("map_values({value})"), item),
        ("row", fields) => {
            let of_field = |(field, type_name): (String, &str)| {
                leaves(
                    &format!("{name}.{field}"),
                    &format!("{value}.{}", identifier(&field)),
                    type_name,
                    depth,
                )
            };
            fields.iter().filter_map(|text| split_field(text)).flat_map(of_field).collect()
        }
        (
            "varbinary" | "hyperloglog" | "p4hyperloglog" | "khyperloglog" | "setdigest" | "tdigest"
            | "qdigest",
            _,
        ) => {
            vec![Leaf { name: name.to_owned(), values: format!("ARRAY[CAST({value} AS varbinary)]") }]
        }
        _ => Vec::new(),
    }
}
