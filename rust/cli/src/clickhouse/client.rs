//! ClickHouse's HTTP interface.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::blocking::Response;
use serde::de::DeserializeOwned;
use url::Url;

use super::profile::{self, Profile};
use super::reply::{self, Reply, Stream, is_signed};
use super::session::{self, Miss, Session};
use super::types::Abilities;
use crate::retry::{Cause, GaveUp, Retry, Transient};
use crate::{config, http};

/// Proxies refuse long addresses, so a longer statement goes before its data.
const MAX_SQL_IN_URL: usize = 2000;
/// The server's default `max_query_size`, nearly.
const MAX_PLAIN_SQL: usize = 250_000;
/// How many requests in a row may miss a session before it counts as lost. After twice as many, so does its server.
const MAX_MISSES: usize = 100;
const FOR_ROWS: [(&str, &str); 2] =
    [("output_format_json_quote_64bit_integers", "0"), ("use_query_cache", "0")];
/// A load balancer cuts a connection that is silent, by default after a minute.
const PROGRESS: [(&str, &str); 2] =
    [("send_progress_in_http_headers", "1"), ("http_headers_progress_interval_ms", "20000")];

#[derive(Clone)]
pub struct Client {
    http: reqwest::blocking::Client,
    url: Url,
    authorization: Option<String>,
    /// ClickHouse Cloud can send all the requests that share this to one replica.
    replica_tag: String,
    /// Whether a request is the last on its connection.
    is_closing: bool,
    pub retry: Retry,
    /// Whether ClickHouse's own headers reach us, so that a reply without them is somebody else's.
    is_signed: bool,
    query_id: Option<String>,
    /// If it is there, a statement may take as long as it needs.
    long_settings: Option<Vec<(&'static str, &'static str)>>,
    profile: Arc<Profile>,
    session: Option<Arc<Session>>,
    /// If it is there, a request's data is a form with this boundary.
    boundary: Option<String>,
}

/// Which of our functions a server has.
#[derive(Clone, Default)]
pub struct Functions {
    /// The native ones.
    pub is_patched: bool,
    /// The unions of bytes, natively or through the helper.
    pub has_unions: bool,
    /// Their names, with and without `By`. It may lack some kinds.
    pub unions: BTreeSet<String>,
    /// Those of SQL alone.
    pub has_states: bool,
    /// What its own functions and types can do.
    pub abilities: Abilities,
}

/// A statement, and the data that it reads.
#[derive(Default)]
pub struct Request<'a> {
    pub sql: &'a str,
    pub settings: Vec<(&'a str, &'a str)>,
    pub data: Option<&'a [u8]>,
}

impl Client {
    /// Fails at once if nothing listens there, since a wrong address does not pass.
    pub fn connect(server: &config::Server) -> Result<Self> {
        let authorization = (server.user.is_some() || server.password.is_some()).then(|| {
            let user = server.user.as_deref().unwrap_or("default");
            http::basic_authorization(user, server.password.as_deref().unwrap_or_default())
        });
        let url = http::address(&server.url, "--url", "CLICKHOUSE_PASSWORD")?;
        let mut client = Self {
            http: http::client(server.ca_file.as_deref(), url.scheme() == "https")?,
            url,
            authorization,
            replica_tag: format!("presto-sketch-{:016x}", fastrand::u64(..)),
            is_closing: false,
            retry: Retry(server.retries),
            is_signed: false,
            query_id: None,
            long_settings: None,
            profile: Arc::default(),
            session: None,
            boundary: None,
        };
        let (sql, origin) = (format!("{} FORMAT JSONCompact", profile::QUERY), client.origin());
        let (is_signed, mut rows) = client.retry.run(|| {
            let reply = client.post(&Request { sql: &sql, ..Request::default() }, &[]).map_err(|error| {
                // A service that is waking may hold a connection, and then drop it.
                if http::is_refused(&error) {
                    anyhow!(GaveUp(http::unreachable(&origin, &error)))
                } else {
                    http::failure(&origin, &error, Cause::Unavailable)
                }
            })?;
            reply.rows(&origin).map(|rows| (reply.is_signed, rows))
        })?;
        let (settings,) =
            rows.pop().context("the server gave no settings; does this user's profile set an offset?")?;
        (client.is_signed, client.profile) = (is_signed, Profile::new(settings).into());
        client.check_settings_arrive()?;
        Ok(client)
    }

    /// Settings keep answers whole and inserts atomic, and a proxy may drop them with no error.
    fn check_settings_arrive(&self) -> Result<()> {
        let (name, value) = ("log_comment", self.replica_tag.as_str());
        // A read-only user sends no settings.
        if !self.profile.is_free(name) {
            return Ok(());
        }
        let sql = format!("SELECT getSetting('{name}') FORMAT JSONCompact");
        let request = Request { sql: &sql, settings: vec![(name, value)], data: None };
        let arrived: Vec<(String,)> = self.retry.run(|| self.send(&request)?.rows(&self.origin()))?;
        ensure!(
            arrived == [(value.to_owned(),)],
            "{} drops the settings in a request's URL, as chproxy does, and rows could be lost without them; give \
             --url the address of ClickHouse itself, or of a proxy that passes the URL on",
            self.origin()
        );
        Ok(())
    }

    /// A client whose statements all run on one server: the one that answers now.
    pub fn on_one_server(&self) -> Result<Self> {
        let mut timeout = session::LONGEST_TIMEOUT;
        let (server, id) = self.retry.run(|| {
            self.open_session(timeout).or_else(|error| {
                timeout = session::allowed_timeout(&error).ok_or(error)?;
                self.open_session(timeout)
            })
        })?;
        let session = Session::new(server, timeout);
        session.set_id(Some(id));
        Ok(Self { session: Some(session.into()), ..self.clone() })
    }

    /// A client of the same server for another thread, since a session runs one statement at a time.
    pub fn for_another_thread(&self) -> Self {
        let session = self.session.as_ref().map(|it| Session::new(it.server.clone(), it.timeout).into());
        Self { session, ..self.clone() }
    }

    /// Of settings that help but are not needed, those that the server has and the user's profile leaves free.
    pub fn if_allowed<'a>(&self, settings: &[(&'a str, &'a str)]) -> Vec<(&'a str, &'a str)> {
        settings.iter().copied().filter(|(name, _)| self.profile.is_free(name)).collect()
    }

    pub fn has_setting(&self, name: &str) -> bool {
        self.profile.value(name).is_some()
    }

    /// Fails if the profile may end an answer early with no error, other than by the settings that the caller detects.
    pub fn check_whole_answers(&self, detected: &[&str]) -> Result<()> {
        match self.profile.cutting().find(|name| !detected.contains(name)) {
            None => Ok(()),
            Some(name) => bail!(
                "this user's profile holds {name} at {}, so the server may leave rows out with no error; use a profile \
                 that leaves it at its default, or lets it be changed",
                self.profile.value(name).unwrap_or_default()
            ),
        }
    }

    pub fn with_query_id(&self, query_id: String) -> Self {
        Self { query_id: Some(query_id), ..self.clone() }
    }

    /// For statements that work through a whole source or table.
    pub fn for_long_statements(&self, settings: &[(&'static str, &'static str)]) -> Self {
        Self { long_settings: Some(settings.to_vec()), ..self.clone() }
    }

    /// One try at a result of any size, in the format that `sql` names. `read` must take all of it.
    pub fn stream<T>(&self, sql: &str, read: impl FnOnce(&mut dyn Read) -> Result<T>) -> Result<T> {
        self.stream_reply(&Request { sql, ..Request::default() }, read)
    }

    /// As `stream`, for a query of the table `_sent`. See `rows_from`.
    pub fn stream_from<T>(
        &self,
        sql: &str,
        structure: &str,
        stream: &[u8],
        read: impl FnOnce(&mut dyn Read) -> Result<T>,
    ) -> Result<T> {
        let (client, form, settings) = self.sending(structure, stream);
        client.stream_reply(&Request { sql, settings, data: Some(&form) }, read)
    }

    fn stream_reply<T>(
        &self,
        request: &Request<'_>,
        read: impl FnOnce(&mut dyn Read) -> Result<T>,
    ) -> Result<T> {
        let origin = self.origin();
        let response = self.in_session(|client, parameters| {
            let response = client.start(request, parameters, false);
            let response = response.map_err(|error| http::failure(&origin, &error, Cause::Broken))?;
            if response.status() == 200 && is_signed(&response) == self.is_signed {
                return Ok(Ok(response));
            }
            Ok(Err(Stream::new(response).into_reply()))
        })?;
        let outcome = Stream::new(response.map_err(|reply| reply.failure(&origin))?).read_with(&origin, read);
        self.session.iter().for_each(|session| session.mark_used());
        outcome
    }

    /// For a statement that is safe to repeat, and has no result.
    pub fn execute(&self, sql: &str) -> Result<()> {
        self.retry.run(|| self.execute_once(&Request { sql, ..Request::default() }))
    }

    pub fn execute_once(&self, request: &Request<'_>) -> Result<()> {
        // By default, DDL on a cluster waits three minutes for a stopped replica, and then fails.
        let mode = "distributed_ddl_output_mode";
        let is_default = self.profile.is_free(mode) && self.profile.value(mode) == Some("throw");
        let settings =
            request.settings.iter().copied().chain(is_default.then_some((mode, "throw_only_active")));
        self.send(&Request { settings: settings.collect(), ..*request })?.nothing(&self.origin())
    }

    /// One try. Returns how many rows the server says it wrote, if its headers reach us.
    pub fn insert(&self, request: &Request<'_>) -> Result<Option<u64>> {
        let reply = self.send(request)?;
        reply.nothing(&self.origin()).map(|()| reply.written_rows)
    }

    /// Each row is read from a JSON array, so a tuple suits `T`.
    pub fn rows<T: DeserializeOwned>(&self, sql: &str) -> Result<Vec<T>> {
        self.retry.run(|| self.rows_once(sql))
    }

    pub fn rows_once<T: DeserializeOwned>(&self, sql: &str) -> Result<Vec<T>> {
        let sql = format!("{sql}\nFORMAT JSONCompact");
        self.send(&Request { sql: &sql, settings: FOR_ROWS.to_vec(), data: None })?.rows(&self.origin())
    }

    /// As `rows`, for a query of the table `_sent`, which is an Arrow stream. Unlike `format()`, that needs no grant.
    pub fn rows_from<T: DeserializeOwned>(
        &self,
        sql: &str,
        structure: &str,
        stream: &[u8],
    ) -> Result<Vec<T>> {
        let (sql, (client, form, mut settings)) =
            (format!("{sql}\nFORMAT JSONCompact"), self.sending(structure, stream));
        settings.extend(FOR_ROWS);
        self.retry.run(|| {
            client
                .send(&Request { sql: &sql, settings: settings.clone(), data: Some(&form) })?
                .rows(&self.origin())
        })
    }

    /// A client, a form and the settings that make an Arrow stream the table `_sent`.
    fn sending<'a>(&self, structure: &'a str, stream: &[u8]) -> (Self, Vec<u8>, Vec<(&'a str, &'a str)>) {
        let boundary = format!("{:032x}", fastrand::u128(..));
        let head = format!(
            "--{boundary}\r\nContent-Disposition: form-data; name=\"_sent\"; filename=\"_sent\"\r\n\r\n"
        );
        let form = [head.as_bytes(), stream, format!("\r\n--{boundary}--\r\n").as_bytes()].concat();
        let settings = vec![("_sent_format", "ArrowStream"), ("_sent_structure", structure)];
        (Self { boundary: Some(boundary), ..self.clone() }, form, settings)
    }

    /// The one value of the first row.
    pub fn value<T: DeserializeOwned>(&self, sql: &str) -> Result<Option<T>> {
        Ok(self.rows::<(T,)>(sql)?.into_iter().next().map(|(value,)| value))
    }

    pub fn has_function(&self, name: &str) -> Result<bool> {
        let sql = format!("SELECT 1 FROM system.functions WHERE name = {}", super::literal(name));
        Ok(self.value::<u8>(&sql)?.is_some())
    }

    pub fn functions(&self) -> Result<Functions> {
        // On an official server our names are SQL functions, which are never aggregates.
        let sql = "SELECT name, is_aggregate FROM system.functions WHERE match(name, '^presto.*(Union|UnionBy|UniqMerge)$')";
        let found: BTreeMap<String, u8> = self.rows(sql)?.into_iter().collect();
        let union = found.get("prestoHLLUnion");
        Ok(Functions {
            is_patched: union == Some(&1),
            has_unions: union.is_some(),
            has_states: found.contains_key("prestoHLLUniqMerge"),
            unions: found.into_keys().filter(|name| name.contains("Union")).collect(),
            abilities: self.abilities()?,
        })
    }

    fn abilities(&self) -> Result<Abilities> {
        let tests = [Abilities::HAS_ALL_DATES, Abilities::HAS_ALL_TIMES, Abilities::SKIPS_NAN].join(", ");
        let [has_all_dates, has_all_times, skips_nan] =
            self.rows::<[u8; 3]>(&format!("SELECT {tests}"))?.pop().unwrap_or_default().map(|it| it == 1);
        Ok(Abilities { has_all_dates, has_all_times, skips_nan })
    }

    pub fn has_keeper(&self) -> Result<bool> {
        Ok(self
            .value::<u8>("EXISTS system.zookeeper")
            .context("cannot tell whether the server has Keeper")?
            == Some(1))
    }

    /// Whether a database's DDL reaches all its replicas by itself, so that it takes no ON CLUSTER.
    pub fn is_replicated_database(&self, name: &str) -> Result<bool> {
        let sql = format!("SELECT engine FROM system.databases WHERE name = {}", super::literal(name));
        Ok(matches!(self.value::<String>(&sql)?.as_deref(), Some("Replicated" | "Shared")))
    }

    /// Whether a Distributed table sends a row to every replica of its shard, and so relies on deduplication.
    pub fn writes_to_each_replica(&self, cluster: &str) -> Result<bool> {
        let is_it = format!("cluster = {}", super::with_macros(cluster));
        let sql = format!(
            "SELECT 1 FROM system.clusters WHERE {is_it} AND replica_num > 1 AND NOT internal_replication"
        );
        Ok(self.value::<u8>(&sql)?.is_some())
    }

    /// Returns the UUID of the server that took it, and its id.
    fn open_session(&self, timeout: u64) -> Result<(String, String)> {
        let (id, timeout) = (format!("presto-sketch-{:016x}", fastrand::u64(..)), timeout.to_string());
        let request =
            Request { sql: "SELECT toString(serverUUID()) FORMAT JSONCompact", ..Request::default() };
        let plain = Self { query_id: None, boundary: None, ..self.clone() };
        let reply = plain.send_with(&request, &[("session_id", &id), ("session_timeout", &timeout)])?;
        let (server,) = reply.rows(&self.origin())?.pop().context("the server gave no UUID")?;
        Ok((server, id))
    }

    fn send(&self, request: &Request<'_>) -> Result<Reply> {
        let (Ok(reply) | Err(reply)) = self.in_session(|client, parameters| {
            let reply = client.send_with(request, parameters)?;
            Ok(if reply.status == 200 { Ok(reply) } else { Err(reply) })
        })?;
        Ok(reply)
    }

    /// Repeats `attempt` until it reaches the session, if there is one. It gives the reply of a request that was refused.
    fn in_session<T>(
        &self,
        attempt: impl Fn(&Self, &[(&str, &str)]) -> Result<Result<T, Reply>>,
    ) -> Result<Result<T, Reply>> {
        let Some(session) = &self.session else { return attempt(self, &[]) };
        let (mut client, timeout) = (self.clone(), session.timeout.to_string());
        for misses in 0..2 * MAX_MISSES {
            let is_elsewhere = if let Some(id) = session.id() {
                let parameters =
                    [("session_id", &*id), ("session_check", "1"), ("session_timeout", &timeout)];
                let outcome = attempt(&client, &parameters)?;
                let Some(miss) = outcome.as_ref().err().and_then(|reply| Miss::of(&reply.text)) else {
                    session.mark_used();
                    return Ok(outcome);
                };
                if misses == MAX_MISSES {
                    session.set_id(None);
                }
                miss == Miss::NotFound
            } else {
                let (server, id) = client.open_session(session.timeout)?;
                session.set_id((server == session.server).then_some(id));
                server != session.server
            };
            // A balancer of TCP connections ties each one to a server. So the next try closes this connection, and the
            // one after that opens another, which is kept if it leads to the session.
            client.is_closing = is_elsewhere && !client.is_closing;
        }
        let message = format!("{} no longer leads to the server that this run began with", self.origin());
        Err(Transient(Cause::Moved, message).into())
    }

    fn send_with(&self, request: &Request<'_>, parameters: &[(&str, &str)]) -> Result<Reply> {
        let reply = self.post(request, parameters);
        let reply = reply.map_err(|error| http::failure(&self.origin(), &error, Cause::Broken))?;
        if reply.status == 200 && self.is_signed && !reply.is_signed {
            return Err(Transient(Cause::Broken, reply::foreign(&self.origin(), &reply.text)).into());
        }
        Ok(reply)
    }

    fn post(&self, request: &Request<'_>, parameters: &[(&str, &str)]) -> reqwest::Result<Reply> {
        let response = self.start(request, parameters, true)?;
        let summary = response.headers().get_all("X-ClickHouse-Summary").iter().next_back();
        let written_rows = summary.map(|summary| reply::written_rows(summary.as_bytes()));
        let (status, is_signed) = (response.status().as_u16(), is_signed(&response));
        Ok(Reply {
            status,
            is_signed,
            text: String::from_utf8_lossy(&response.bytes()?).into_owned(),
            written_rows,
        })
    }

    fn start(
        &self,
        request: &Request<'_>,
        parameters: &[(&str, &str)],
        is_buffered: bool,
    ) -> reqwest::Result<Response> {
        let Request { sql, settings, data } = request;
        let mut post = self.http.post(self.url.clone()).header("X-ClickHouse-Replica-Tag", &self.replica_tag);
        if self.long_settings.is_none() {
            post = post.timeout(http::PATIENCE);
        }
        let mut all = vec![("wait_end_of_query", if is_buffered { "1" } else { "0" })];
        all.extend(self.profile.for_whole_answers().chain(self.if_allowed(&PROGRESS)));
        // A read-only user may not set even the value that a setting has.
        let is_needed = |(name, value): &&(&str, &str)| {
            self.profile.is_free(name) || self.profile.value(name) != Some(value)
        };
        all.extend(self.long_settings.iter().flatten().chain(settings).filter(is_needed).chain(parameters));
        post = post.query(&all);
        if sql.len() > MAX_PLAIN_SQL {
            post = post.query(&[("max_query_size", sql.len() + 1000)]);
        }
        let form = self.boundary.as_ref().map(|boundary| format!("multipart/form-data; boundary={boundary}"));
        for (name, value) in [
            ("Authorization", &self.authorization),
            ("X-ClickHouse-Query-Id", &self.query_id),
            ("Content-Type", &form),
            ("Connection", &self.is_closing.then(|| "close".to_owned())),
        ] {
            if let Some(value) = value {
                post = post.header(name, value);
            }
        }
        match *data {
            None => post.body((*sql).to_owned()),
            Some(data) if sql.len() <= MAX_SQL_IN_URL || form.is_some() => {
                post.query(&[("query", sql)]).body(data.to_vec())
            }
            Some(data) => post.body([sql.as_bytes(), b"\n", data].concat()),
        }
        .send()
    }

    fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }
}
