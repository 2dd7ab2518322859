//! One flag for each kind of sketch.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, Error, FromArgMatches};
use presto_sketch::config::flag;
use presto_sketches::Kind;

/// Clap keeps its names for the life of the program.
pub fn flags() -> impl Iterator<Item = (Kind, &'static str)> {
    Kind::ALL.iter().map(|&kind| (kind, &*flag(kind).leak()))
}

/// Takes a kind by the name of its flag.
pub fn parser() -> impl TypedValueParser<Value = Kind> {
    let find = |word: String| {
        flags().find(|it| it.1.eq_ignore_ascii_case(&word)).map(|it| it.0).ok_or("no such kind")
    };
    PossibleValuesParser::new(flags().map(|it| it.1)).try_map(find)
}

pub struct SketchColumns(pub Vec<(Kind, String)>);

impl Args for SketchColumns {
    fn augment_args(command: Command) -> Command {
        let argument = |(kind, name): (Kind, &'static str)| {
            let more = ", alone or in arrays, maps or structs. COLUMN.FIELD names one field of a struct";
            let help =
                format!("The columns of {}s{}", kind.name(), if kind == Kind::ALL[0] { more } else { "" });
            Arg::new(name).long(name).value_name("A,B,…").action(ArgAction::Append).help(help)
        };
        command.args(flags().map(argument))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for SketchColumns {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        let columns = |(kind, name)| {
            matches.get_many::<String>(name).into_iter().flatten().map(move |it| (kind, it.clone()))
        };
        Ok(Self(flags().flat_map(columns).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        Self::from_arg_matches(matches).map(|new| *self = new)
    }
}
