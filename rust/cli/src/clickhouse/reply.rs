//! What a reply means. A status of 200 proves nothing: a proxy may have sent it, or an exception may follow it.

use std::fmt;
use std::io::{self, Read};

use anyhow::{Result, bail, ensure};
use bstr::ByteSlice;
use reqwest::blocking::Response;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::retry::{Cause, Transient};
use crate::secrets;

const TRANSIENT: [(u32, Cause); 19] = [
    (32, Cause::Broken),       // ATTEMPT_TO_READ_AFTER_EOF
    (202, Cause::Unavailable), // TOO_MANY_SIMULTANEOUS_QUERIES
    (203, Cause::Unavailable), // NO_FREE_CONNECTION
    (209, Cause::Broken),      // SOCKET_TIMEOUT
    (210, Cause::Broken),      // NETWORK_ERROR
    (216, Cause::Busy(None)),  // QUERY_WITH_SAME_ID_IS_ALREADY_RUNNING
    (225, Cause::Broken),      // NO_ZOOKEEPER
    (236, Cause::Broken),      // ABORTED
    (242, Cause::Broken),      // TABLE_IS_READ_ONLY
    (252, Cause::Unavailable), // TOO_MANY_PARTS
    (279, Cause::Broken),      // ALL_CONNECTION_TRIES_FAILED
    (285, Cause::Broken),      // TOO_FEW_LIVE_REPLICAS
    (319, Cause::Broken),      // UNKNOWN_STATUS_OF_INSERT
    (439, Cause::Unavailable), // CANNOT_SCHEDULE_TASK
    (499, Cause::Broken),      // S3_ERROR
    (519, Cause::Broken),      // NO_REMOTE_SHARD_AVAILABLE
    (745, Cause::Unavailable), // SERVER_OVERLOADED
    (999, Cause::Broken),      // KEEPER_EXCEPTION
    (1000, Cause::Broken),     // POCO_EXCEPTION
];
/// READONLY and ACCESS_DENIED.
const FORBIDDEN: [u32; 2] = [164, 497];
const OWN_CREDENTIALS: &str = "s3_allow_server_credentials_in_user_queries";

pub struct Reply {
    pub status: u16,
    /// Whether it has a header of ClickHouse's.
    pub is_signed: bool,
    pub text: String,
    pub written_rows: Option<u64>,
}

/// An exception of the server's that will not pass.
#[derive(Debug)]
pub struct Refusal {
    code: u32,
    message: String,
}

impl Refusal {
    /// TIMEOUT_EXCEEDED and MEMORY_LIMIT_EXCEEDED, which a quieter hour may spare the same statement.
    pub fn is_overload(error: &anyhow::Error) -> bool {
        error.downcast_ref::<Self>().is_some_and(|refusal| [159, 241].contains(&refusal.code))
    }

    pub fn is_access_denied(error: &anyhow::Error) -> bool {
        error.downcast_ref::<Self>().is_some_and(|refusal| FORBIDDEN.contains(&refusal.code))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Refusal {}

/// JSONCompact. Only a whole result parses.
#[derive(Deserialize)]
struct Document<T> {
    data: Vec<T>,
    exception: Option<String>,
}

#[derive(Deserialize)]
struct Exception {
    exception: String,
}

impl Reply {
    /// For a statement with no result. DDL on a cluster has one all the same: a line for each server.
    pub fn nothing(&self, origin: &str) -> Result<()> {
        let is_status = |line: &str| self.is_signed && line.contains('\t') && !line.contains("Exception");
        let is_done = self.status == 200 && self.text.trim().lines().all(is_status);
        if is_done { Ok(()) } else { Err(self.failure(origin)) }
    }

    pub fn rows<T: DeserializeOwned>(&self, origin: &str) -> Result<Vec<T>> {
        match serde_json::from_str(&self.text) {
            Ok(Document { data, exception: None }) if self.status == 200 => Ok(data),
            _ => Err(self.failure(origin)),
        }
    }

    pub fn failure(&self, origin: &str) -> anyhow::Error {
        let text = serde_json::from_str(&self.text).map_or(self.text.clone(), |it: Exception| it.exception);
        let text = secrets::hide(&text);
        let Some((start, code)) = text.match_indices("Code: ").find_map(|(at, mark)| {
            let (code, rest) = text[at + mark.len()..].split_once('.')?;
            Some((at, code.parse().ok().filter(|_| rest.contains("Exception"))?))
        }) else {
            let message = format!("{origin} answered {}: {}", self.status, start_of(&text, 300));
            return match self.status {
                200 => anyhow::Error::msg(foreign(origin, &text)),
                408 | 429 | 502..=504 => Transient(Cause::Unavailable, message).into(),
                _ => anyhow::Error::msg(message),
            };
        };
        let message = format!("{origin} answered {}: {}", self.status, start_of(&text[start..], 2000));
        if message.contains("the server's own credentials") || message.contains(OWN_CREDENTIALS) {
            return anyhow::anyhow!(
                "{message}\nFrom 26.7 a server does not lend its own role to a query. Name a role for it to assume with \
                 --role-arn, set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or have {OWN_CREDENTIALS} set for this user"
            );
        }
        match TRANSIENT.iter().find(|(passing, _)| *passing == code) {
            Some(&(_, cause)) => Transient(cause, message).into(),
            None => Refusal { code, message }.into(),
        }
    }
}

/// Holds any exception's text.
const TAIL_BYTES: usize = 32 << 10;
/// What the server puts before an exception that follows some data. The data may hold these bytes too.
const MARKER: &str = "__exception__\r\n";

/// A long reply. Its last bytes are kept, since an exception would be there.
pub struct Stream {
    response: Response,
    tail: Vec<u8>,
    has_failed: bool,
}

impl Stream {
    pub fn new(response: Response) -> Self {
        Self { response, tail: Vec::new(), has_failed: false }
    }

    /// For one that has no data.
    pub fn into_reply(mut self) -> Reply {
        self.skip_some();
        self.reply_from(0)
    }

    /// `read` must take all of the data.
    pub fn read_with<T>(mut self, origin: &str, read: impl FnOnce(&mut dyn Read) -> Result<T>) -> Result<T> {
        let outcome = read(&mut self);
        let skipped = self.skip_some();
        let tag = self.response.headers().get("X-ClickHouse-Exception-Tag");
        let start = exception_start(&self.tail, tag.map(|it| it.as_bytes()));
        // An exception is the better reason for whatever else went wrong.
        if let Some(start) = start.filter(|_| skipped < TAIL_BYTES as u64) {
            return Err(self.reply_from(start).failure(origin));
        }
        if self.has_failed {
            let cause = outcome.err().map_or(String::new(), |error| format!(": {error:#}"));
            bail!(Transient(Cause::Broken, format!("{origin} broke off its answer{cause}")));
        }
        let value = outcome?;
        ensure!(skipped == 0, "{origin} sent more after the end of its answer");
        Ok(value)
    }

    /// Reads on to the end, if that is near. Returns the number of bytes.
    fn skip_some(&mut self) -> u64 {
        io::copy(&mut self.by_ref().take(TAIL_BYTES as u64), &mut io::sink()).unwrap_or(0)
    }

    fn reply_from(&self, start: usize) -> Reply {
        Reply {
            status: self.response.status().as_u16(),
            is_signed: is_signed(&self.response),
            text: String::from_utf8_lossy(&self.tail[start..]).into_owned(),
            written_rows: None,
        }
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.response.read(buffer).inspect_err(|_| self.has_failed = true)?;
        if self.tail.len() > 2 * TAIL_BYTES {
            self.tail.drain(..self.tail.len() - TAIL_BYTES);
        }
        self.tail.extend(&buffer[count.saturating_sub(TAIL_BYTES)..count]);
        Ok(count)
    }
}

/// Where the exception starts, if one ends a reply.
///
/// Newer servers put a random `tag` after the marker. Older ones end an exception with their version and a line break,
/// which is not how Arrow, Parquet or our records end.
fn exception_start(tail: &[u8], tag: Option<&[u8]>) -> Option<usize> {
    match tag {
        Some(tag) => tail.find([MARKER.as_bytes(), tag].concat()),
        None => {
            let last_line = tail.strip_suffix(b"\n")?.trim_ascii_end().lines().next_back()?;
            let is_ending = last_line.ends_with(b")") && last_line.contains_str("(version ");
            tail.rfind(format!("{MARKER}Code: ")).filter(|_| is_ending)
        }
    }
}

pub fn is_signed(response: &Response) -> bool {
    response.headers().keys().any(|name| name.as_str().starts_with("x-clickhouse-"))
}

/// From the header `X-ClickHouse-Summary`.
pub fn written_rows(summary: &[u8]) -> u64 {
    let summary: serde_json::Value = serde_json::from_slice(summary).unwrap_or_default();
    summary["written_rows"].as_str().and_then(|rows| rows.parse().ok()).unwrap_or(0)
}

pub fn foreign(origin: &str, text: &str) -> String {
    format!("{origin} does not answer as ClickHouse's HTTP port does: {:?}", start_of(text, 200))
}

fn start_of(text: &str, characters: usize) -> String {
    text.trim().chars().take(characters).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reply(status: u16, text: &str) -> Reply {
        Reply { status, is_signed: true, text: text.to_owned(), written_rows: None }
    }

    fn cause(error: &anyhow::Error) -> Option<Cause> {
        error.downcast_ref::<Transient>().map(|passing| passing.0)
    }

    #[test]
    fn a_status_of_200_is_not_enough() {
        let exception = "Code: 241. DB::Exception: Memory limit exceeded";
        for (text, said) in [
            ("<html>Please sign in</html>".to_owned(), "does not answer as ClickHouse"),
            (r#"{"data": [[1], "#.to_owned(), "does not answer as ClickHouse"),
            (format!("\r\n__exception__\r\nabcdef\r\n{exception}"), exception),
            (format!(r#"{{"data": [[1]], "exception": "{exception}"}}"#), exception),
        ] {
            assert!(reply(200, &text).nothing("it").unwrap_err().to_string().contains(said), "{text}");
            assert!(reply(200, &text).rows::<(u8,)>("it").unwrap_err().to_string().contains(said), "{text}");
        }
        assert!(reply(200, "").rows::<(u8,)>("it").is_err());
        assert_eq!(reply(200, r#"{"data": [[1]], "rows": 1}"#).rows::<(u8,)>("it").unwrap(), [(1,)]);
    }

    #[test]
    fn data_is_not_an_exception() {
        let exception = "__exception__\r\nCode: 395. DB::Exception: late. (version 25.8.2.1)\n";
        let (data, tagged) = (format!("{exception}\0\0"), "__exception__\r\nabc\r\nCode: 395.");
        assert_eq!(exception_start(data.as_bytes(), None), None);
        assert_eq!(exception_start(format!("{data}{exception}").as_bytes(), None), Some(data.len()));
        assert_eq!(exception_start(exception.as_bytes(), Some(b"abc")), None);
        assert_eq!(exception_start(format!("{data}{tagged}").as_bytes(), Some(b"abc")), Some(data.len()));
    }

    #[test]
    fn what_passes() {
        let failure = |status, text: &str| reply(status, text).nothing("it").unwrap_err();
        assert_eq!(
            cause(&failure(500, "Code: 999. Coordination::Exception: Session expired")),
            Some(Cause::Broken)
        );
        assert_eq!(cause(&failure(503, "upstream is starting")), Some(Cause::Unavailable));
        assert_eq!(cause(&failure(503, "Code: 60. DB::Exception: no such table")), None);
        assert_eq!(cause(&failure(401, "")), None);
        assert!(Refusal::is_access_denied(&failure(
            500,
            "Code: 497. DB::Exception: me: Not enough privileges"
        )));
    }
}
