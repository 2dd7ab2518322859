//! Names and text in the SQL of Presto and Trino.

/// A name, quoted so that it stays one whatever it holds.
pub fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// For people: a name that is quoted only if it must be.
pub fn bare_if_plain(name: &str) -> String {
    if is_plain(name) { name.to_owned() } else { identifier(name) }
}

pub fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// Quotes each part of a name such as `hive.stats."daily users"`. `None` if it is no such name.
pub fn quote_table_name(text: &str) -> Option<String> {
    let mut parts = Vec::new();
    let mut rest = text.trim();
    loop {
        let (part, after) = split_name(rest, '.')?;
        parts.push(identifier(&part));
        if after.is_empty() {
            return (parts.len() <= 3).then(|| parts.join("."));
        }
        rest = after.strip_prefix('.')?;
    }
}

/// The name and the type of a field of a `row(…)`. `None` for a field with no name.
pub fn split_field(text: &str) -> Option<(String, &str)> {
    let (name, rest) = split_name(text, ' ')?;
    Some((name, rest.strip_prefix(' ').filter(|type_name| !type_name.starts_with("with "))?))
}

fn is_plain(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-$@".contains(c))
}

/// The name at the start of some text, and what follows it. A name with no quotes ends at `end`.
fn split_name(text: &str, end: char) -> Option<(String, &str)> {
    let Some(mut rest) = text.strip_prefix('"') else {
        let (name, rest) = text.split_at(text.find(end).unwrap_or(text.len()));
        return is_plain(name).then(|| (name.to_owned(), rest));
    };
    let mut name = String::new();
    loop {
        let (part, after) = rest.split_once('"')?;
        name += part;
        let Some(after) = after.strip_prefix('"') else { return Some((name, after)) };
        name.push('"');
        rest = after;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tables_name_stays_a_name() {
        assert_eq!(quote_table_name(r#"hive."a.""b".t"#).unwrap(), r#""hive"."a.""b"."t""#);
        for text in ["t; DROP TABLE u", "a..b", r#"a."b"#, "t WHERE false", "a.b.c.d", ""] {
            assert_eq!(quote_table_name(text), None, "{text}");
        }
    }

    #[test]
    fn fields_of_a_row() {
        assert_eq!(split_field(r#""a b" array(bigint)"#), Some(("a b".to_owned(), "array(bigint)")));
        assert_eq!(split_field("timestamp with time zone").or(split_field("map(a, b)")), None);
    }
}
