//! The translator's table of our functions is made from the table of functions. scripts/generate writes it.

use presto_sketches::Kind;
use presto_sketches_functions::answer::Type;
use presto_sketches_functions::argument::{Argument, Types};
use presto_sketches_functions::{Body, Function, table};

const MODULE: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../../python/presto_sketch_sql/table/our_functions.py");
const HEAD: &str = r#""""Our functions that Presto has too. scripts/generate writes this file from rust/functions."""

from typing import NamedTuple


class Function(NamedTuple):
    name: str
    presto: str
    kind: str
    is_aggregate: bool
    has_keyed_form: bool
    # What each argument takes, and how many of them are not optional.
    arguments: list[str]
    needed: int
    # How many of ClickHouse's parameters Presto takes, as its last arguments.
    parameters: int
    result: str


# fmt: off
FUNCTIONS = [
"#;

fn word(argument: &Argument) -> &'static str {
    let takes = argument.takes;
    match (takes.is_sketch, takes.is_array, takes.types) {
        (true, true, _) => "sketches",
        (true, false, _) => "sketch",
        (false, true, _) => "numbers",
        (_, _, Types::INTEGER) => "integer",
        (_, _, Types::NUMBER) => "number",
        (_, _, Types::STRING) if argument.name == "sketch" => "sketch",
        (_, _, Types::STRING) => "type",
        _ => "value",
    }
}

fn result(function: &Function) -> String {
    match function.result() {
        Type::Sketch => "sketch".to_owned(),
        Type::Number(name) => name.to_owned(),
        Type::Map(value) => format!("Map({value})"),
        other => other.name(),
    }
}

/// None for a cast, and for a name that stands for the functions of several kinds.
fn row(kind: Kind, function: &Function) -> Option<String> {
    let (presto, written) = function.presto.split_once('(')?;
    if presto == "CAST" || presto == function.name {
        return None;
    }
    let arguments: Vec<&str> = function.arguments.iter().map(word).collect();
    let needed = function.arguments.iter().filter(|it| !it.is_optional).count();
    let parameters =
        written.split(',').count().saturating_sub(arguments.len()).min(function.parameters.len());
    let [is_aggregate, has_keyed_form] =
        [!matches!(function.body, Body::Scalar(..)), function.has_keyed_form(kind)]
            .map(|holds| if holds { "True" } else { "False" });
    let (name, kind, result) = (function.name, table::short_name(kind), result(function));
    Some(format!(
        "    Function({name:?}, {presto:?}, {kind:?}, {is_aggregate}, {has_keyed_form},\n             \
         {arguments:?}, {needed}, {parameters}, {result:?}),\n"
    ))
}

#[test]
fn the_translators_table_is_current() {
    let rows: String = table::all().filter_map(|(kind, function)| row(kind, function)).collect();
    expect_test::expect_file![MODULE].assert_eq(&format!("{HEAD}{rows}]\n"));
}
