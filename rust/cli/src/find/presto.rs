//! The client protocol of Presto and Trino: POST a statement, then follow `nextUri` page by page.

use std::cell::Cell;
use std::io::{self, Read};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use reqwest::blocking::{Client, Request};
use reqwest::header::HeaderMap;
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use url::Url;

use crate::config::{Query, Usage};
use crate::http;
use crate::retry::{Cause, GaveUp, Retry, Transient};

const MAX_PAGE_BYTES: u64 = 1 << 30;
const MAX_REDIRECTS: usize = 5;
const DEFAULT_USER: &str = "presto-sketch";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Page {
    next_uri: Option<String>,
    pub columns: Option<Vec<Column>>,
    /// Each row is a JSON array.
    pub data: Option<Vec<Box<RawValue>>>,
    error: Option<Failure>,
    stats: Option<Stats>,
    /// Proves that this is a query's page, and not just any JSON object.
    #[serde(rename = "id")]
    _id: String,
}

#[derive(Deserialize)]
pub struct Column {
    pub name: String,
    #[serde(rename = "type")]
    pub type_name: String,
}

#[derive(Deserialize)]
struct Failure {
    message: Option<String>,
    #[serde(rename = "errorType")]
    error_type: Option<String>,
}

#[derive(Deserialize)]
struct Stats {
    state: Option<String>,
}

struct Response {
    status: StatusCode,
    headers: HeaderMap,
    body: Vec<u8>,
}

pub struct Coordinator<'a> {
    client: Client,
    url: Url,
    query: &'a Query,
    user: Option<&'a str>,
    /// How the headers' names start. A Trino that also answers to Presto's refuses to be sent both.
    family: Cell<&'static str>,
    authorization: Option<String>,
    retry: Retry,
}

impl<'a> Coordinator<'a> {
    pub fn new(query: &'a Query, retry: Retry) -> Result<Self> {
        let url = http::address(&query.url, "--presto-url", "PRESTO_PASSWORD")?;
        // A token names its user, and to claim another would be impersonation.
        let user = query.user.as_deref().or(query.token.is_none().then_some(DEFAULT_USER));
        let authorization = match &query.token {
            Some(token) => Some(format!("Bearer {token}")),
            None => query
                .password
                .as_ref()
                .map(|password| http::basic_authorization(user.unwrap_or_default(), password)),
        };
        if authorization.is_some() && url.scheme() != "https" {
            bail!(Usage("a Presto password or token needs a --presto-url with https://".to_owned()));
        }
        // A gateway may send us on from http to https.
        let client = http::client(query.ca_file.as_deref(), true);
        let client = client
            .or_else(|error| if url.scheme() == "http" { http::client(None, false) } else { Err(error) })?;
        Ok(Self { client, url, query, user, family: Cell::new("Trino"), authorization, retry })
    }

    /// Runs a query to its end, and cancels it if `consume` fails.
    pub fn run(&self, sql: &str, mut consume: impl FnMut(Page) -> Result<()>) -> Result<()> {
        let statement = format!("{}/v1/statement", self.url.as_str().trim_end_matches('/'));
        let mut page = self.page(Method::POST, &statement, sql.trim().trim_end_matches(';'))?;
        loop {
            if let Some(failure) = page.error {
                let message = format!("the query failed: {}", failure.message.unwrap_or_default());
                ensure!(failure.error_type.as_deref() != Some("USER_ERROR"), message);
                bail!(GaveUp(message));
            }
            if let Some(state @ ("FAILED" | "CANCELED")) =
                page.stats.as_ref().and_then(|it| it.state.as_deref())
            {
                bail!(GaveUp(format!(
                    "the query failed: its state is {state}, and the server gave no reason"
                )));
            }
            let Some(next) = page.next_uri.take() else { return consume(page) };
            page = consume(page).and_then(|()| self.page(Method::GET, &next, "")).inspect_err(|_| {
                // The server also drops a query that nobody asks about, so a failure here does not matter.
                let _ = self.send(&Method::DELETE, &next, "");
            })?;
        }
    }

    /// Asking for one page again is safe, and so is starting again a query that the server did not take.
    fn page(&self, method: Method, uri: &str, body: &str) -> Result<Page> {
        self.retry.run(|| {
            let (url, response) = self.send(&method, uri, body)?;
            let (origin, status) = (url.origin().ascii_serialization(), response.status);
            if status == 200 && !response.body.is_empty() {
                return serde_json::from_slice(&response.body)
                    .with_context(|| format!("{origin} does not answer as Presto or Trino does"));
            }
            let text = String::from_utf8_lossy(&response.body);
            let message = format!("{origin} answered {status}: {}", text.trim().chars().take(300).collect::<String>());
            let asked = header(&response, "Retry-After").and_then(|value| value.parse().ok());
            let wants_prestos = text.contains("User must be set") || text.contains("X-Presto-User");
            match status.as_u16() {
                200 | 429 | 502..=504 => bail!(Transient(Cause::Busy(asked.map(Duration::from_secs)), message)),
                400 | 401 if wants_prestos && self.user.is_none() => bail!("{message}\nName one with --presto-user."),
                400 | 401 if wants_prestos && self.family.replace("Presto") == "Trino" => self.page(method.clone(), uri, body),
                401 if self.authorization.is_some() && !self.is_trusted(&url) => {
                    bail!("the server sent us on to {origin}, which is not given the credentials; use that as --presto-url")
                }
                _ => bail!(message),
            }
        })
    }

    /// Follows a gateway to the coordinator that it has chosen, and returns who answered.
    fn send(&self, method: &Method, uri: &str, body: &str) -> Result<(Url, Response)> {
        let mut url = Url::parse(uri)?;
        for _ in 0..=MAX_REDIRECTS {
            let answer = self.client.execute(self.request(method, &url, body)?).map_err(io::Error::other);
            let answer = answer.and_then(|answer| {
                let (status, headers, mut body) = (answer.status(), answer.headers().clone(), Vec::new());
                answer.take(MAX_PAGE_BYTES).read_to_end(&mut body).map(|_| Response { status, headers, body })
            });
            let origin = url.origin().ascii_serialization();
            let response = match answer {
                Err(error) if method == Method::GET => {
                    return Err(http::failure(&origin, &error, Cause::Broken));
                }
                // The server may have taken the statement, so it is not sent again.
                Err(error) => match http::failure(&origin, &error, Cause::Broken).downcast() {
                    Ok(Transient(_, message)) => bail!(GaveUp(message)),
                    Err(error) => return Err(error),
                },
                Ok(response) => response,
            };
            ensure!(response.body.len() < MAX_PAGE_BYTES as usize, "{origin} sent a page of over 1 GiB");
            match header(&response, "Location").filter(|_| matches!(response.status.as_u16(), 307 | 308)) {
                Some(location) => url = url.join(location)?,
                None => return Ok((url, response)),
            }
        }
        bail!("the server sent us on more than {MAX_REDIRECTS} times")
    }

    fn is_trusted(&self, url: &Url) -> bool {
        url.scheme() == "https" && url.host() == self.url.host()
    }

    fn request(&self, method: &Method, url: &Url, body: &str) -> Result<Request> {
        ensure!(
            self.authorization.is_none() || url.scheme() == "https",
            "the server sent us on to {}, which is not encrypted",
            url.origin().ascii_serialization()
        );
        let mut request = self.client.request(method.clone(), url.clone()).timeout(http::PATIENCE);
        let family = self.family.get();
        for (name, value) in [
            ("User", self.user),
            ("Source", Some("presto-sketch")),
            ("Catalog", self.query.catalog.as_deref()),
            ("Schema", self.query.schema.as_deref()),
            // Without this Trino rounds timestamps to milliseconds.
            ("Client-Capabilities", Some("PARAMETRIC_DATETIME")),
        ] {
            if let Some(value) = value {
                request = request.header(format!("X-{family}-{name}"), value);
            }
        }
        if let Some(authorization) = self.authorization.as_ref().filter(|_| self.is_trusted(url)) {
            request = request.header("Authorization", authorization);
        }
        request
            .body(body.to_owned())
            .build()
            .ok()
            .context("the user, token, catalog or schema has a character that HTTP cannot carry")
    }
}

/// Runs a statement with a small result, with the address and the credentials of `engine`. Each row is read from a JSON
/// array, so a tuple suits `T`.
pub fn rows<T: DeserializeOwned>(engine: &Query, sql: &str, retry: Retry) -> Result<Vec<T>> {
    let mut rows = Vec::new();
    Coordinator::new(engine, retry)?.run(sql, |page| {
        for row in page.data.iter().flatten() {
            rows.push(serde_json::from_str(row.get())?);
        }
        Ok(())
    })?;
    Ok(rows)
}

fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers.get(name)?.to_str().ok()
}
