//! Counts and lists in messages.

/// How many items a message names.
const MOST_NAMED: usize = 20;

/// With commas between thousands.
pub fn number(count: u64) -> String {
    match count {
        0..1000 => count.to_string(),
        _ => format!("{},{:03}", number(count / 1000), count % 1000),
    }
}

/// Such as "1 row" and "2 rows".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(count), if count == 1 { "" } else { "s" })
}

/// The first few, with `separator` between.
pub fn first_few(items: impl IntoIterator<Item = impl ToString>, separator: &str) -> String {
    let mut items = items.into_iter();
    let mut named: Vec<String> = items.by_ref().take(MOST_NAMED).map(|item| item.to_string()).collect();
    let more = items.count();
    if more > 0 {
        named.push(format!("and {} more", number(more as u64)));
    }
    named.join(separator)
}
