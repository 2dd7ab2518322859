//! What an import wants its user to know.

use std::sync::{Mutex, PoisonError};

use indexmap::IndexSet;

/// A warning about each of thousands of files would bury the others.
const MAX_OF_A_KIND: usize = 10;

/// Prints each warning once, when it arises, and keeps it for the summary.
#[derive(Default)]
pub struct Warnings {
    said: Mutex<IndexSet<(&'static str, String)>>,
    /// What each printed one starts with.
    prefix: String,
}

impl Warnings {
    /// For one of several tables.
    pub fn about(table: &str) -> Self {
        Self { prefix: format!("{table}: "), ..Self::default() }
    }

    pub fn add(&self, text: String) {
        self.keep("", text);
    }

    /// For a warning that may come for each source. `kind` is a plural, such as "changed files".
    pub fn add_one_of(&self, kind: &'static str, text: String) {
        let said = self.said.lock().unwrap_or_else(PoisonError::into_inner);
        let count = said.iter().filter(|(its, _)| *its == kind).count();
        let is_new = !said.contains(&(kind, text.clone()));
        drop(said);
        let is_too_many = is_new && count >= MAX_OF_A_KIND;
        self.keep(kind, if is_too_many { format!("there are more {kind}") } else { text });
    }

    fn keep(&self, kind: &'static str, text: String) {
        if self.said.lock().unwrap_or_else(PoisonError::into_inner).insert((kind, text.clone())) {
            eprintln!("warning: {}{text}", self.prefix);
        }
    }

    pub fn into_list(self) -> Vec<String> {
        self.said
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner)
            .into_iter()
            .map(|(_, text)| text)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_is_said_once_and_a_flood_is_cut() {
        let warnings = Warnings::default();
        for number in 0..100 {
            warnings.add("the same".to_owned());
            warnings.add_one_of("changed files", format!("file {}", number / 2));
        }
        let list = warnings.into_list();
        assert_eq!((list.len(), list[11].as_str()), (12, "there are more changed files"));
    }
}
