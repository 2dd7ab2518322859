//! An import's arguments as the user gave them, for the commands that messages advise.

use std::collections::BTreeMap;

use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command};
use presto_sketch::config::Arguments;
use presto_sketch::flag_with_value;

use crate::args::{Import, Rules};

/// Without those that say what the run may do, and those with the ids `without`.
pub fn of_import(matches: &ArgMatches, without: &[&str]) -> Arguments {
    let rules = Rules::augment_args(Command::new(""));
    let is_left_out = |id: &str| {
        ["table", "add_columns", "dry_run", "json"].contains(&id)
            || without.contains(&id)
            || rules.get_arguments().any(|it| it.get_id() == id)
    };
    let mut import = Import::augment_args(Command::new(""));
    import.build();
    let mut sources = Vec::new();
    let mut flags = BTreeMap::new();
    for argument in import.get_arguments().filter(|it| it.get_id() != "help") {
        let id = argument.get_id().as_str();
        if is_left_out(id) || matches.value_source(id) != Some(ValueSource::CommandLine) {
            continue;
        }
        let occurrences = matches.get_raw_occurrences(id).into_iter().flatten();
        let mut values =
            occurrences.map(|values| values.map(|it| it.to_string_lossy().into_owned()).collect::<Vec<_>>());
        let Some(name) = argument.get_long().map(|long| format!("--{long}")) else {
            sources.extend(values.flatten());
            continue;
        };
        let words: Vec<String> = match argument.get_action().takes_values() {
            true => values.by_ref().flat_map(|values| flag_with_value(&name, &values.join(","))).collect(),
            false => vec![name],
        };
        flags.insert(matches.index_of(id), words);
    }
    Arguments { sources, flags: flags.into_values().flatten().collect() }
}
