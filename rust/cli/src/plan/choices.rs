//! What the user has said of the columns, checked against the source and the server.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use chrono_tz::Tz;

use super::Kind;
use crate::clickhouse::types::{split_name, split_type};
use crate::clickhouse::{Client, literal};
use crate::config::{Mapping, Usage, flag};
use crate::names::{name_key, same_name};
use crate::read::Survey;

#[derive(Default)]
pub struct Choices {
    /// Its sketches are whole columns.
    pub mapping: Mapping,
    /// Its sketches may be `column.field`.
    pub with_fields: Mapping,
    /// Source columns, and their types as the server spells them.
    pub types: Vec<(String, String)>,
    pub time_zone: Option<Tz>,
    pub server_zone: Option<String>,
    /// A lake's rows come through ClickHouse, which does not tell bytes from text.
    pub is_lake: bool,
}

/// How a roll-up makes one value of a key's many.
#[derive(Clone, Copy, PartialEq)]
pub enum Measure {
    Sum,
    Min,
    Max,
}

impl Measure {
    /// The name of both its function and its flag.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sum => "sum",
            Self::Min => "min",
            Self::Max => "max",
        }
    }
}

pub fn is_among(names: &[String], name: &str) -> bool {
    names.iter().any(|it| same_name(it, name))
}

/// Has the server parse each type, so that it is a type and nothing more.
pub fn parse_types(client: &Client, lists: &[String]) -> Result<Vec<(String, String)>> {
    let (mut types, list) = (Vec::<(String, String)>::new(), format!("({})", lists.join(",")));
    let items = split_type(&list).1;
    let squeezed = |text: &str| text.replace(char::is_whitespace, "");
    let wrong = |text: &str| Usage(format!("--types takes a list such as 'a Int32, b String', not {text:?}"));
    ensure!(squeezed(&items.join(",")) == squeezed(&lists.join(",")), wrong(&lists.join(",")));
    for item in items.into_iter().filter(|it| !it.is_empty()) {
        let (name, text) = split_name(item).with_context(|| wrong(item))?;
        let sql = format!("SELECT toTypeName(defaultValueOfTypeName({}))", literal(text));
        let parsed: String = client.value(&sql).with_context(|| wrong(item))?.unwrap_or_default();
        ensure!(
            !types.iter().any(|it| same_name(&it.0, &name)),
            Usage(format!("--types names {name} twice"))
        );
        types.push((name, parsed.lines().map(str::trim).collect::<Vec<_>>().join(" ").replace("( ", "(")));
    }
    Ok(types)
}

impl Choices {
    pub fn type_of(&self, column: &str) -> Option<&str> {
        self.types.iter().find(|it| same_name(&it.0, column)).map(|it| it.1.as_str())
    }

    pub fn measure_of(&self, column: &str) -> Option<Measure> {
        let Mapping { sum, min, max, .. } = &self.mapping;
        let all = [(Measure::Sum, sum), (Measure::Min, min), (Measure::Max, max)];
        all.into_iter().find(|(_, names)| is_among(names, column)).map(|it| it.0)
    }

    /// The paths of the fields of a column that were named one by one.
    pub fn fields_of(&self, column: &str) -> Vec<(String, Kind)> {
        let names = self
            .with_fields
            .sketches()
            .filter(|name| !is_among(&Vec::from_iter(self.mapping.sketches().cloned()), name));
        let field = |name: &String| {
            let (its, path) = name.split_at(name.find('.')?);
            Some((name_key(path), self.with_fields.kind_of(name).filter(|_| same_name(its, column))?))
        };
        names.filter_map(field).collect()
    }

    /// Every name must be a source column, with one use.
    pub fn check_names(&self, order_by: &[String], survey: &Survey) -> Result<()> {
        let Mapping { sketches, key, sum, min, max, skip, .. } = &self.mapping;
        let typed: Vec<String> = self.types.iter().map(|it| it.0.clone()).collect();
        let flags = [
            ("--key", &key[..]),
            ("--sum", sum),
            ("--min", min),
            ("--max", max),
            ("--order-by", order_by),
            ("--skip", skip),
            ("--types", &typed),
        ];
        let mut uses = HashMap::new();
        let others = flags.iter().flat_map(|(flag, names)| names.iter().map(|name| (flag.to_string(), name)));
        for (flag, name) in
            sketches.iter().map(|(kind, name)| (format!("--{}", flag(*kind)), name)).chain(others)
        {
            if let Some(earlier) = uses.insert(name_key(name), flag.clone()).filter(|_| flag != "--types") {
                bail!(Usage(format!("column {name} is named by both {earlier} and {flag}")));
            }
            let names = || survey.columns().map(|column| column.name.as_str()).collect::<Vec<_>>().join(", ");
            ensure!(
                survey.find(name).is_some(),
                "{flag} names {name}, but the source's columns are {}",
                names()
            );
        }
        Ok(())
    }
}
