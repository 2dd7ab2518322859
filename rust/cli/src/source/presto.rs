//! The client protocol of Presto and Trino: POST a statement, then follow `nextUri` page by page.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::value::RawValue;
use ureq::http::{Method, Request};
use url::Url;

use crate::{args, http};

/// How long a server or its gateway may say that it is busy, as in the engines' own clients.
const BUSY_LIMIT: Duration = Duration::from_secs(120);
const BUSY_WAIT: Duration = Duration::from_millis(100);
const MAX_PAGE_BYTES: u64 = 1 << 30;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Page {
    next_uri: Option<String>,
    pub columns: Option<Vec<Column>>,
    /// Each row is a JSON array.
    pub data: Option<Vec<Box<RawValue>>>,
    error: Option<Failure>,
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
}

pub struct Coordinator {
    agent: ureq::Agent,
    url: Url,
    user: String,
    authorization: Option<String>,
    retries: u32,
}

impl Coordinator {
    pub fn new(options: &args::Presto, retries: u32) -> Result<Self> {
        let url = options.presto_url.as_deref().unwrap_or_default();
        let url = http::address(url, "--presto-url", "PRESTO_PASSWORD")?;
        let password = http::secret(options.presto_password_file.as_deref(), "PRESTO_PASSWORD")?;
        let token = http::secret(options.presto_token_file.as_deref(), "PRESTO_TOKEN")?;
        let authorization = match token.filter(|_| options.presto_password_file.is_none()) {
            Some(token) => Some(format!("Bearer {token}")),
            None => password.map(|password| http::basic_authorization(&options.presto_user, &password)),
        };
        if authorization.is_some() && url.scheme() != "https" {
            bail!(args::Usage("a Presto password or token needs a --presto-url with https://".to_owned()));
        }
        let agent = http::agent(options.presto_ca_file.as_deref())?;
        Ok(Self { agent, url, user: options.presto_user.clone(), authorization, retries })
    }

    /// Runs a query to its end, and cancels it if `consume` fails.
    pub fn run(&self, sql: &str, mut consume: impl FnMut(Page) -> Result<()>) -> Result<()> {
        let statement = format!("{}/v1/statement", self.url.as_str().trim_end_matches('/'));
        let mut page = self.page(Method::POST, &statement, sql.trim().trim_end_matches(';'))?;
        loop {
            if let Some(failure) = page.error {
                bail!("the query failed: {}", failure.message.unwrap_or_default());
            }
            let Some(next) = page.next_uri.take() else { return consume(page) };
            page = consume(page).and_then(|()| self.page(Method::GET, &next, "")).inspect_err(|_| {
                // The server also drops a query that nobody asks about, so a failure here does not matter.
                let _ = self.request(Method::DELETE, &next, "").map(|request| self.agent.run(request));
            })?;
        }
    }

    /// Asking for one page again is safe, and so is starting again a query whose first page never arrived.
    fn page(&self, method: Method, uri: &str, body: &str) -> Result<Page> {
        let (start, mut failures) = (Instant::now(), 0);
        let origin = self.url.origin().ascii_serialization();
        loop {
            let answer = self.agent.run(self.request(method.clone(), uri, body)?).and_then(|mut response| {
                let bytes = response.body_mut().with_config().limit(MAX_PAGE_BYTES).read_to_vec()?;
                Ok((response, bytes))
            });
            let (response, bytes) = match answer {
                Err(error)
                    if http::is_transient(&error) && method == Method::GET && failures < self.retries =>
                {
                    sleep(http::backoff(failures));
                    failures += 1;
                    continue;
                }
                other => other.with_context(|| format!("cannot reach {origin}"))?,
            };
            let asked =
                response.headers().get("Retry-After").and_then(|value| value.to_str().ok()?.parse().ok());
            match response.status().as_u16() {
                200 if !bytes.is_empty() => {
                    return serde_json::from_slice(&bytes)
                        .with_context(|| format!("{origin} does not answer as Presto or Trino does"));
                }
                200 | 429 | 502..=504 if start.elapsed() < BUSY_LIMIT => {
                    sleep(asked.map_or(BUSY_WAIT, Duration::from_secs).min(BUSY_LIMIT));
                }
                _ => {
                    let text: String = String::from_utf8_lossy(&bytes).trim().chars().take(300).collect();
                    bail!("{origin} answered {}: {text}", response.status());
                }
            }
        }
    }

    fn request<'a>(&self, method: Method, uri: &str, body: &'a str) -> Result<Request<&'a str>> {
        let mut request = Request::builder().method(method).uri(uri);
        // Each engine ignores the other's headers.
        for engine in ["Presto", "Trino"] {
            request = request.header(format!("X-{engine}-User"), &self.user);
            request = request.header(format!("X-{engine}-Source"), "presto-sketch");
        }
        // Without this Trino rounds timestamps to milliseconds.
        request = request.header("X-Trino-Client-Capabilities", "PARAMETRIC_DATETIME");
        if let Some(authorization) = &self.authorization {
            let target = Url::parse(uri)?.origin();
            if target != self.url.origin() {
                bail!(
                    "the server sent us on to {}, which is not given the credentials; use that as --presto-url",
                    target.ascii_serialization()
                );
            }
            request = request.header("Authorization", authorization);
        }
        request.body(body).context("the Presto user or token has a character that HTTP cannot carry")
    }
}
