//! The table functions with which ClickHouse reads a store.

use anyhow::{Context, Result};

use crate::clickhouse::{Client, literal};
use crate::find::bucket::{self, Bucket};
use crate::find::lake::{Format, Iceberg, Lake};
use crate::secrets;
use crate::warnings::Warnings;

/// Whether the server is to give a column that a file lacks. Before 26.11 it would be NULL, and not the partition's value.
pub fn may_lack_columns(client: &Client, lake: Option<&Lake>) -> Result<bool> {
    let is_migrated = matches!(lake, Some(Lake { format: Format::Iceberg(table), .. }) if table.is_migrated);
    Ok(is_migrated && is_at_least(client, [26, 11])?)
}

pub fn is_at_least(client: &Client, version: [u32; 2]) -> Result<bool> {
    let sql =
        format!("SELECT arrayMap(it -> toUInt32OrZero(it), splitByChar('.', version())) >= {version:?}");
    Ok(client.value::<u8>(&sql)? == Some(1))
}

/// A client whose readings change no value and trust no cache.
pub fn reading(client: &Client, may_lack_columns: bool) -> Client {
    client.for_long_statements(&[
        ("date_time_overflow_behavior", "throw"),
        ("delta_lake_enable_engine_predicate", "0"),
        ("input_format_null_as_default", "0"),
        ("input_format_parquet_allow_missing_columns", if may_lack_columns { "1" } else { "0" }),
        ("optimize_count_from_files", "0"),
        ("optimize_trivial_count_query", "0"),
        ("parallel_distributed_insert_select", "0"),
        ("skip_unavailable_shards", "0"),
        ("use_hive_partitioning", "0"),
    ])
}

/// How the server is to reach a store.
pub struct Access<'a> {
    /// The arguments that give a key or a role. With none, the server uses its own, if it may.
    key: Vec<String>,
    /// Whose servers share the reading.
    pub cluster: Option<&'a str>,
}

impl Access<'_> {
    pub fn new(client: &Client, role: Option<&str>, warnings: &Warnings) -> Self {
        if let Some(role) = role {
            return Self {
                key: vec![format!("extra_credentials(role_arn = {})", literal(role))],
                cluster: None,
            };
        }
        let mut key: Vec<String> = secrets::aws_key().iter().map(|part| literal(part)).collect();
        // The unused subquery is never run, and the server shows this statement as it would log it.
        let probe = "WITH unused AS (SELECT 1 FROM s3('s3://none/none', 'id', 'secret', 'a token', 'Parquet', 'a String')) \
            SELECT query FROM system.processes WHERE query_id = queryID()";
        let hides_tokens =
            || client.value::<String>(probe).is_ok_and(|it| it.is_some_and(|it| !it.contains("a token")));
        if std::env::var("AWS_SKIP_SIGNATURE").is_ok_and(|it| it == "true") {
            key = vec!["NOSIGN".to_owned()];
        } else if key.len() > 2 && !hides_tokens() {
            warnings.add(
                "this server might log AWS_SESSION_TOKEN, so it gets no key, and must use its own or --role-arn".to_owned(),
            );
            key.clear();
        }
        Self { key, cluster: None }
    }

    fn call(&self, name: &str, url: &str, rest: &[String]) -> String {
        let first: Vec<String> = self.cluster.into_iter().chain([url]).map(literal).collect();
        let suffix = if self.cluster.is_some() { "Cluster" } else { "" };
        format!("{name}{suffix}({})", [&first, &self.key, rest].concat().join(", "))
    }
}

/// It reads at least these keys, and must be narrowed to them by `_path`.
pub fn of_parquet(bucket: &Bucket, keys: &[&str], structure: &str, access: &Access<'_>) -> String {
    // Other characters may mean something in a pattern or a URL.
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/_-=.".contains(&byte);
    let is_shared = |&(at, byte): &(usize, u8)| {
        is_plain(byte) && keys.iter().all(|it| it.as_bytes().get(at) == Some(&byte))
    };
    let prefix = &keys[0][..keys[0].bytes().enumerate().take_while(is_shared).count()];
    access.call("s3", &format!("{}/{prefix}**", bucket.url), &[literal("Parquet"), literal(structure)])
}

pub fn of_lake(lake: &Lake, access: &Access<'_>) -> Result<String> {
    let (name, rest) = match &lake.format {
        Format::Iceberg(Iceberg { metadata, .. }) => {
            ("iceberg", vec![format!("SETTINGS iceberg_metadata_file_path = {}", literal(metadata))])
        }
        Format::Delta => ("deltaLake", Vec::new()),
    };
    let Some(bucket) = &lake.bucket else {
        return Ok(format!(
            "{name}Local({})",
            [vec![literal(&format!("{}/", lake.origin))], rest].concat().join(", ")
        ));
    };
    let (_, key) = bucket::split(lake.origin.as_ref()).context("not an s3:// address")?;
    let mut url = url::Url::parse(&bucket.url)?;
    url.path_segments_mut()
        .ok()
        .context("not a URL")?
        .extend(key.split('/').filter(|it| !it.is_empty()))
        .push("");
    let name = if name == "iceberg" { "icebergS3" } else { name };
    Ok(access.call(name, url.as_str(), &rest))
}
