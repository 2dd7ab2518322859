//! Names that have several spellings: those of columns, which match in any letter case, and that of UTC.

pub fn same_name(a: &str, b: &str) -> bool {
    a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
}

/// The same for any two names that `same_name` holds equal.
pub fn name_key(name: &str) -> String {
    name.chars().flat_map(char::to_lowercase).collect()
}

pub fn is_utc(zone: &str) -> bool {
    ["UTC", "UCT", "GMT", "GMT0", "GMT+0", "GMT-0", "Greenwich", "Universal", "Zulu", "Z"]
        .contains(&zone.trim_start_matches("Etc/"))
}
