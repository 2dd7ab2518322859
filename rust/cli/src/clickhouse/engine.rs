//! A table's engine, with its arguments and settings. Only this file reads the server's text for them.

use std::collections::BTreeMap;

use super::mentions;
use super::types::split_type;

#[derive(Clone, Default)]
pub struct Engine {
    /// Such as `ReplicatedSummingMergeTree`.
    pub name: String,
    pub family: Family,
    pub replication: Replication,
    pub ttl: Ttl,
    /// As SQL, without its place in Keeper.
    arguments: Vec<String>,
    /// Its keys, TTL and settings, as SQL.
    clauses: String,
    settings: BTreeMap<String, String>,
}

#[derive(Clone, Default, PartialEq)]
pub enum Family {
    MergeTree,
    Aggregating,
    /// With whether it names the columns to sum.
    Summing {
        names_columns: bool,
    },
    Replacing,
    /// Collapsing, Coalescing and Graphite, which keep one value of each column for a key.
    Thinning,
    Distributed(Distribution),
    MaterializedView,
    #[default]
    Other,
}

#[derive(Clone, PartialEq)]
pub struct Distribution {
    pub cluster: String,
    pub database: String,
    pub table: String,
    /// An expression, or empty.
    pub sharding_key: String,
}

#[derive(Clone, Default, PartialEq)]
pub enum Replication {
    #[default]
    None,
    Keeper {
        path: String,
        replica: String,
    },
    /// ClickHouse Cloud's.
    Shared,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Ttl {
    #[default]
    None,
    Deletes,
    GroupsRows,
}

impl Engine {
    /// `definition` is `engine_full` of `system.tables`.
    pub fn parse(name: &str, definition: &str) -> Self {
        // A view has no engine of its own to show.
        let rest = definition.strip_prefix(name).unwrap_or_default();
        let mut arguments = if rest.starts_with('(') { split_type(rest).1 } else { Vec::new() };
        // The server writes them with a comma and a space between.
        let clauses =
            if rest.starts_with('(') { &rest[arguments.join(", ").len() + "()".len()..] } else { rest };
        let text = |index: usize| unquoted(arguments.get(index).copied().unwrap_or_default());

        let (replication, plain_name) = match (name.strip_prefix("Replicated"), name.strip_prefix("Shared")) {
            (Some(plain), _) => (Replication::Keeper { path: text(0), replica: text(1) }, plain),
            (_, Some(plain)) => (Replication::Shared, plain),
            _ => (Replication::None, name),
        };
        let distribution =
            Distribution { cluster: text(0), database: text(1), table: text(2), sharding_key: text(3) };
        if replication != Replication::None {
            arguments.drain(..arguments.len().min(2));
        }
        let family = match plain_name {
            "MergeTree" => Family::MergeTree,
            "AggregatingMergeTree" => Family::Aggregating,
            "SummingMergeTree" => Family::Summing { names_columns: !arguments.is_empty() },
            "ReplacingMergeTree" => Family::Replacing,
            "Distributed" => Family::Distributed(distribution),
            "MaterializedView" => Family::MaterializedView,
            _ if plain_name.ends_with("MergeTree") => Family::Thinning,
            _ => Family::Other,
        };
        let (keys, settings) = clauses.rsplit_once(" SETTINGS ").unwrap_or((clauses, ""));
        let settings = format!("({settings})");
        let settings = split_type(&settings).1.into_iter().filter_map(|setting| setting.split_once(" = "));
        Self {
            name: name.to_owned(),
            family,
            replication,
            ttl: match (mentions(keys, "TTL"), keys.contains(" GROUP BY ")) {
                (false, _) => Ttl::None,
                (true, false) => Ttl::Deletes,
                (true, true) => Ttl::GroupsRows,
            },
            arguments: arguments.into_iter().map(String::from).collect(),
            clauses: clauses.to_owned(),
            settings: settings.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
        }
    }

    pub fn is_merge_tree(&self) -> bool {
        !matches!(self.family, Family::Distributed(_) | Family::MaterializedView | Family::Other)
    }

    /// Whether merges combine rows with equal keys, and unite their states.
    pub fn aggregates(&self) -> bool {
        matches!(self.family, Family::Aggregating | Family::Summing { .. })
    }

    /// Whether merges keep one sketch for each key, and drop the others.
    pub fn drops_rows(&self) -> bool {
        matches!(self.family, Family::Replacing | Family::Thinning)
    }

    pub fn is_replicated(&self) -> bool {
        self.replication != Replication::None
    }

    pub fn keeper_path(&self) -> Option<&str> {
        if let Replication::Keeper { path, .. } = &self.replication { Some(path) } else { None }
    }

    pub fn distribution(&self) -> Option<&Distribution> {
        if let Family::Distributed(distribution) = &self.family { Some(distribution) } else { None }
    }

    pub fn allows_nullable_key(&self) -> bool {
        self.settings.get("allow_nullable_key").is_some_and(|value| value == "1" || value == "true")
    }

    /// Whether it is set to keep a block that equals an earlier one, though it is replicated.
    pub fn keeps_equal_blocks(&self) -> bool {
        self.settings.get("replicated_deduplication_window").is_some_and(|value| value == "0")
    }

    /// Whether it has the window that release 0.1.0 gave its tables.
    pub fn has_our_deduplication_window(&self) -> bool {
        self.settings.get("non_replicated_deduplication_window").is_some_and(|value| value == "1000000")
    }

    /// What follows `ENGINE =` for a table of the same shape. `place` is `None` for one that is not replicated, and
    /// otherwise has its path and replica as SQL, or nothing if its database chooses them.
    pub fn definition_of_copy(&self, place: Option<&[String]>) -> String {
        let plain_name = self.name.trim_start_matches("Replicated").trim_start_matches("Shared");
        let name = if place.is_some() { &self.name } else { plain_name };
        format!(
            "{name}({}){}",
            [place.unwrap_or_default(), &self.arguments].concat().join(", "),
            self.clauses
        )
    }
}

/// The value of a string literal, or any other SQL as it is.
fn unquoted(argument: &str) -> String {
    match argument.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')) {
        Some(text) => text.split("\\\\").map(|part| part.replace("\\'", "'")).collect::<Vec<_>>().join("\\"),
        None => argument.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn engine(name: &str, rest: &str) -> Engine {
        Engine::parse(name, &format!("{name}{rest}"))
    }

    #[test]
    fn a_replicated_engine_and_its_copy() {
        let summing = engine("ReplicatedSummingMergeTree", r"('/it\'s\\', '{replica}', (a, b)) ORDER BY c");
        assert!(summing.family == Family::Summing { names_columns: true });
        assert_eq!(summing.keeper_path(), Some(r"/it's\"));
        assert_eq!(summing.definition_of_copy(None), "SummingMergeTree((a, b)) ORDER BY c");
        assert_eq!(summing.definition_of_copy(Some(&[])), "ReplicatedSummingMergeTree((a, b)) ORDER BY c");
    }

    #[test]
    fn ttls_and_settings() {
        let plain =
            engine("MergeTree", " ORDER BY a SETTINGS allow_nullable_key = 1, storage_policy = 'TTL, x'");
        assert!(
            plain.ttl == Ttl::None && plain.allows_nullable_key() && !plain.has_our_deduplication_window()
        );
        assert!(engine("MergeTree", " ORDER BY a TTL a + toIntervalDay(1)").ttl == Ttl::Deletes);
        assert!(engine("MergeTree", " ORDER BY a TTL a GROUP BY a SETTINGS b = 1").ttl == Ttl::GroupsRows);
        assert!(engine("VersionedCollapsingMergeTree", "(a, b) ORDER BY a").drops_rows());
    }

    #[test]
    fn a_distributed_table() {
        let engine = engine("Distributed", "('{cluster}', 'db', 't', sipHash64(a, b))");
        let Distribution { cluster, table, sharding_key, .. } = engine.distribution().unwrap();
        assert_eq!([cluster, table, sharding_key], ["{cluster}", "t", "sipHash64(a, b)"]);
    }
}
