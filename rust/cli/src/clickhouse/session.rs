//! Keeps a client's statements on one server, even behind a load balancer.
//!
//! A server refuses, without running it, a statement that names an HTTP session that the server does not have.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

/// The default of the server's `max_session_timeout`, in seconds.
pub const LONGEST_TIMEOUT: u64 = 3600;

pub struct Session {
    /// The server's UUID.
    pub server: String,
    /// For how many seconds the server keeps it when it is idle.
    pub timeout: u64,
    /// `None` until a session has been opened there.
    open: Mutex<Option<Open>>,
}

struct Open {
    id: String,
    last_used: Instant,
}

impl Session {
    pub fn new(server: String, timeout: u64) -> Self {
        Self { server, timeout, open: None.into() }
    }

    /// `None` also once it may have expired.
    pub fn id(&self) -> Option<String> {
        self.open()
            .as_ref()
            .filter(|it| it.last_used.elapsed().as_secs() < self.timeout)
            .map(|it| it.id.clone())
    }

    pub fn set_id(&self, id: Option<String>) {
        *self.open() = id.map(|id| Open { id, last_used: Instant::now() });
    }

    pub fn mark_used(&self) {
        if let Some(open) = &mut *self.open() {
            open.last_used = Instant::now();
        }
    }

    fn open(&self) -> MutexGuard<'_, Option<Open>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Why a statement reached no free session, and so did not run.
#[derive(PartialEq)]
pub enum Miss {
    NotFound,
    Locked,
}

impl Miss {
    pub fn of(reply: &str) -> Option<Self> {
        match reply.split_once("Code: ")?.1.split_once('.')?.0 {
            "372" => Some(Self::NotFound),
            "373" => Some(Self::Locked),
            _ => None,
        }
    }
}

/// A server refuses a timeout over its limit, and names the limit. Reading the server's settings would need a grant.
pub fn allowed_timeout(error: &anyhow::Error) -> Option<u64> {
    let message = error.to_string();
    let (_, rest) = message.split_once("max_session_timeout: ")?;
    rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok().filter(|&seconds| seconds > 0)
}
