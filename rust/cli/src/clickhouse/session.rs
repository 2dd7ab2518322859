//! Keeps a client's statements on one server, even behind a load balancer.
//!
//! A server refuses, without running it, a statement that names an HTTP session that the server does not have.

use std::sync::{Mutex, PoisonError};

/// SESSION_NOT_FOUND and SESSION_IS_LOCKED.
const REFUSALS: [&str; 2] = ["Code: 372.", "Code: 373."];

pub struct Session {
    /// The server's UUID.
    pub server: String,
    /// `None` until a session has been opened there.
    id: Mutex<Option<String>>,
}

impl Session {
    pub fn new(server: String, id: Option<String>) -> Self {
        Self { server, id: id.into() }
    }

    pub fn id(&self) -> Option<String> {
        self.id.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn set_id(&self, id: Option<String>) {
        *self.id.lock().unwrap_or_else(PoisonError::into_inner) = id;
    }

    /// Whether a reply says that the statement reached no free session, and so did not run.
    pub fn is_refusal(text: &str) -> bool {
        let first = text.find("Code: ").map_or("", |at| &text[at..]);
        REFUSALS.iter().any(|code| first.starts_with(code))
    }
}
