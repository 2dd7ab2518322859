//! Lets SQL about a table's rows run on rows that are not stored yet.

use std::collections::BTreeSet;

use super::Plan;
use crate::clickhouse::table::Table;
use crate::clickhouse::{identifier, literal, mentions};

impl Plan {
    /// The indexes of the columns that an expression needs, and a WITH clause for those that the table would fill in.
    pub fn inputs(&self, table: Option<&Table>, expression: &str) -> (Vec<usize>, String) {
        let (mut columns, mut defaults, mut texts) = (BTreeSet::new(), Vec::new(), vec![expression]);
        let mut unfilled: Vec<_> = table.into_iter().flat_map(|table| &table.storage().columns).collect();
        let filled: BTreeSet<&String> = self.columns.iter().map(|column| &column.name).collect();
        unfilled.retain(|column| !filled.contains(&column.name));
        while let Some(text) = texts.pop() {
            columns
                .extend((0..self.columns.len()).filter(|&index| mentions(text, &self.columns[index].name)));
            for column in unfilled.extract_if(.., |column| mentions(text, &column.name)) {
                let (name, type_name) = (identifier(&column.name), literal(&column.type_name));
                defaults.push(match column.default.as_str() {
                    "" => format!("defaultValueOfTypeName({type_name}) AS {name}"),
                    default => format!("CAST({default}, {type_name}) AS {name}"),
                });
                texts.push(&column.default);
            }
        }
        let with = if defaults.is_empty() { String::new() } else { format!("WITH {}", defaults.join(", ")) };
        (columns.into_iter().collect(), with)
    }
}
