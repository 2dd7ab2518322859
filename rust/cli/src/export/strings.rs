//! What the Strings of a column hold: sketches, other bytes or text. Their type does not say.

use anyhow::{Result, ensure};
use presto_sketches::SketchView;

use super::states::State;
use crate::clickhouse::table::{Table, TableColumn, TableName};
use crate::clickhouse::types::{ColumnType, Shape};
use crate::clickhouse::{Client, identifier, literal};
use crate::config::Export;
use crate::plan::{LoadColumn, names_a_kind};

#[derive(Clone, Copy)]
pub enum Holds {
    Sketches,
    States(State),
    Bytes,
    /// Text, or no String at all.
    Other,
}

pub struct Strings<'a> {
    pub client: &'a Client,
    pub config: &'a Export,
    pub name: &'a TableName,
    pub table: &'a Table,
}

impl Strings<'_> {
    /// For each of the `leaves` of a column's type. A leaf holds sketches if its first value is one.
    pub fn of(&self, column: &TableColumn, own: &ColumnType) -> Result<Vec<Holds>> {
        let Export { sketches, texts, partition_by, .. } = self.config;
        let is_text = texts.contains(&column.name) || partition_by.contains(&column.name);
        let is_named = !is_text && (sketches.contains(&column.name) || names_a_kind(&column.comment));
        let (leaves, mut all) = (own.leaves(), Vec::new());
        let candidates = leaves.iter().filter(|(path, leaf)| path.is_some() && leaf.is_string()).count();
        let has_states = leaves.iter().any(|(_, leaf)| State::of(leaf).is_some());
        ensure!(
            candidates > 0 || has_states || !sketches.contains(&column.name),
            "its {} cannot hold sketches",
            own.name
        );
        for ((path, leaf), value) in leaves.into_iter().zip(values_of(identifier(&column.name), own)) {
            if let Some(state) = State::of(leaf) {
                all.push(Holds::States(state));
                continue;
            }
            let first = |condition: &str| {
                let sql = format!(
                    "WITH {value} AS _value SELECT hex(_value) FROM {} WHERE {condition} LIMIT 1",
                    self.name
                );
                anyhow::Ok(self.client.value::<String>(&sql)?.map(hex::decode).transpose()?)
            };
            let holds_sketches = || match is_named && candidates == 1 && !has_states {
                true => Ok(true),
                false => match first("_value != ''")? {
                    Some(bytes) => Ok(SketchView::parse(&bytes).is_ok()),
                    None if is_named || self.is_imported_text(column) => Ok(is_named),
                    None => {
                        ensure!(
                            !leaf.nullable || first("isNotNull(_value)")?.is_some(),
                            "it holds only NULLs, which do not show whether it is for sketches; name it with --hll if it \
                             is, and with --text if not"
                        );
                        Ok(false)
                    }
                },
            };
            all.push(match leaf.is_string() {
                true if path.is_some() && !is_text && holds_sketches()? => Holds::Sketches,
                true if first("NOT isValidUTF8(_value)")?.is_some() => Holds::Bytes,
                _ => Holds::Other,
            });
        }
        Ok(all)
    }

    /// A table that the importer made says which of its columns hold sketches. Those end at the hidden column.
    fn is_imported_text(&self, column: &TableColumn) -> bool {
        let Some(end) = self.table.columns.iter().position(|it| LoadColumn::of(it).is_some()) else {
            return false;
        };
        let made = &self.table.columns[..end];
        let is_sketch =
            |it: &TableColumn| names_a_kind(&it.comment) || it.type_name.starts_with("AggregateFunction(");
        made.iter().any(is_sketch) && made.iter().any(|it| it.name == column.name)
    }
}

/// For each leaf, SQL that gives its values one to a row.
fn values_of(value: String, of: &ColumnType) -> Vec<String> {
    match &of.shape {
        Shape::Scalar(_) | Shape::Other => vec![value],
        Shape::Array(element) => values_of(format!("arrayJoin({value})"), element),
        Shape::Map(pair) => {
            let part = |(function, of)| values_of(format!("arrayJoin({function}({value}))"), of);
            ["mapKeys", "mapValues"].into_iter().zip(pair.iter()).flat_map(part).collect()
        }
        Shape::Tuple(fields) => fields
            .iter()
            .flat_map(|(name, of)| values_of(format!("tupleElement({value}, {})", literal(name)), of))
            .collect(),
    }
}
