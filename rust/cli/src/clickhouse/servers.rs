//! One server, or every replica of a cluster.

use anyhow::Result;
use serde::de::DeserializeOwned;

use super::{Client, literal};

pub struct Servers<'a> {
    pub client: &'a Client,
    pub cluster: Option<&'a str>,
}

impl<'a> Servers<'a> {
    pub fn only(client: &'a Client) -> Self {
        Self { client, cluster: None }
    }

    /// The rows of a query, run on each server.
    pub fn rows<T: DeserializeOwned>(&self, sql: &str) -> Result<Vec<T>> {
        let Some(cluster) = self.cluster.map(literal) else { return self.client.rows(sql) };
        self.client.rows(&format!(
            "SELECT * FROM clusterAllReplicas({cluster}, view({sql})) SETTINGS skip_unavailable_shards = 0"
        ))
    }

    /// What makes DDL reach each server.
    pub fn on_cluster(&self) -> String {
        self.cluster.map(|name| format!(" ON CLUSTER {}", literal(name))).unwrap_or_default()
    }
}

/// A cluster may be named by a macro, such as `{cluster}`.
pub fn with_macros(name: &str) -> String {
    let part =
        |(index, part)| if index % 2 == 1 { format!("getMacro({})", literal(part)) } else { literal(part) };
    format!("concat('', {})", name.split(['{', '}']).enumerate().map(part).collect::<Vec<_>>().join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clusters() {
        assert_eq!(with_macros("it's_{cluster}"), r"concat('', 'it\'s_', getMacro('cluster'), '')");
    }
}
