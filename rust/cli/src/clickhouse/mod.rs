//! All that the importer knows of ClickHouse.

mod client;
pub mod engine;
pub mod official;
mod profile;
mod reply;
mod servers;
mod session;
pub mod table;
pub mod types;
pub mod views;

pub use client::{Client, Functions, Request};
pub use reply::Refusal;
pub use servers::{Servers, with_macros};

/// A name, quoted so that it stays one whatever it holds.
pub fn identifier(name: &str) -> String {
    quote(name, '`')
}

/// For a message: a name that is quoted only if it must be.
pub fn bare_if_plain(name: &str) -> String {
    if name.chars().all(|c| c.is_alphanumeric() || c == '_') { name.to_owned() } else { identifier(name) }
}

/// A string literal.
pub fn literal(text: &str) -> String {
    quote(text, '\'')
}

/// Quoted names, with commas between.
pub fn identifiers<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    names.into_iter().map(|name| identifier(name)).collect::<Vec<_>>().join(", ")
}

/// An array of string literals, as `IN` takes it.
pub fn literals(texts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    format!("[{}]", texts.into_iter().map(|text| literal(text.as_ref())).collect::<Vec<_>>().join(", "))
}

/// Whether an expression may use a column or a function of this name.
pub fn mentions(expression: &str, name: &str) -> bool {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let is_alone =
        |(at, _)| !expression[..at].ends_with(is_word) && !expression[at + name.len()..].starts_with(is_word);
    expression.match_indices(name).any(is_alone) || expression.contains(&identifier(name))
}

fn quote(text: &str, mark: char) -> String {
    format!("{mark}{}{mark}", text.replace('\\', "\\\\").replace(mark, &format!("\\{mark}")))
}
