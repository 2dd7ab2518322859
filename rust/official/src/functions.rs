//! How each entry of the table of functions becomes SQL functions and operations of the helper.

use std::sync::LazyLock;

use anyhow::Result;
use presto_sketches::{Kind, MergeRules, Origin};
use presto_sketches_functions::argument::Argument;
use presto_sketches_functions::{Body, Function, table};

use crate::collection::Collection;
use crate::operations::Aggregate::{Build, Union};
use crate::operations::{self, Aggregate, builds, hll_state, hll_union};
use crate::protocol::Call;

pub type Run = fn(&mut Call<'_>, &mut Vec<u8>) -> Result<()>;

/// What the helper does for a row.
#[derive(Clone, Copy)]
pub enum Operation {
    Scalar(&'static Function),
    /// Of the row's sketches.
    Aggregate(Aggregate),
    Other(Run),
}

/// A SQL function. A macro takes no combinator, so an aggregate's `-State` and `-Merge` forms are entries too.
pub struct Entry {
    pub name: String,
    pub kind: Kind,
    pub function: &'static Function,
    pub arguments: Vec<&'static str>,
    /// The native function's optional arguments and parameters. A macro has neither, so the name with `With` appended
    /// takes them, after the others. Without them a weight is 1, and a parameter `''`.
    pub options: Vec<&'static Argument>,
    pub sql: Sql,
    pub operation: Operation,
}

#[derive(Clone, Copy)]
pub enum Sql {
    /// The helper answers each row.
    Scalar,
    /// A macro of parts.sql, which takes the operation's name, the arguments and the options.
    Part(&'static str),
    /// The same, as a state.
    StateOf(&'static str, Collection),
    Merge(Collection),
    /// That macro with `By` appended. It also takes the bare name, for the aggregate that unites each block.
    ByKey(&'static str, Aggregate),
    /// sql/official.sql defines it.
    Alone,
}

/// For each aggregate of values, its macro in parts.sql and the operation that it ends in.
const BUILDS: &[(&str, &str, Operation)] = &[
    ("prestoHLL", "prestoHLL_ofValues", Operation::Other(hll_state::build)),
    ("prestoApproxDistinct", "prestoHLL_countOfValues", Operation::Other(hll_state::approx_distinct)),
    ("prestoKHLL", "prestoHLL_khllOfValues", Operation::Aggregate(Build(builds::khll))),
    ("prestoSetDigest", "prestoHLL_setDigestOfValues", Operation::Aggregate(Build(builds::set_digest))),
    ("prestoTDigest", "prestoHLL_tDigestOfValues", Operation::Aggregate(Build(builds::prestos_tdigest))),
    ("trinoTDigest", "prestoHLL_trinosOfValues", Operation::Aggregate(Build(builds::trinos_tdigest))),
    ("prestoQDigest", "prestoHLL_qDigestOfValues", Operation::Aggregate(Build(builds::qdigest))),
];

pub static ENTRIES: LazyLock<Vec<Entry>> =
    LazyLock::new(|| table::all().flat_map(|(kind, function)| entries_of(kind, function)).collect());

fn entries_of(kind: Kind, function: &'static Function) -> Vec<Entry> {
    let entry = |suffix: &str, sql, operation| {
        let (optional, needed): (Vec<&Argument>, Vec<&Argument>) =
            function.arguments.iter().partition(|it| it.is_optional);
        let (arguments, options) = match (suffix, sql) {
            (_, Sql::Merge(_)) => (vec!["state"], Vec::new()),
            ("Merge", _) => (vec!["state"], function.parameters.iter().collect()),
            (_, Sql::ByKey(..)) => {
                (vec![needed[0].name, "key"], optional.into_iter().chain(function.parameters).collect())
            }
            _ => (
                needed.iter().map(|it| it.name).collect(),
                optional.into_iter().chain(function.parameters).collect(),
            ),
        };
        Entry {
            name: format!("{}{suffix}", function.name),
            kind,
            function,
            arguments,
            options,
            sql,
            operation,
        }
    };
    let part = |suffix, part, run| entry(suffix, Sql::Part(part), Operation::Other(run));
    let of_rows = Union(kind, Origin::Row(MergeRules::UNION));
    let (own, operation) = match (function.body, Collection::of(kind)) {
        (Body::Scalar(..), _) => {
            // An array goes through one buffer, however long it is.
            let unites = matches!(function.arguments, [only] if only.takes.is_array && only.takes.is_sketch);
            let union = Operation::Aggregate(Union(kind, Origin::Element));
            let operation = if unites { union } else { Operation::Scalar(function) };
            return vec![entry("", Sql::Scalar, operation)];
        }
        (Body::Union, None) => {
            return vec![
                part("", "prestoHLL_ofSketches", hll_union::union),
                part("State", "prestoHLL_stateOfSketches", hll_union::union_state),
                part("Merge", "prestoHLL_ofStates", hll_state::merge_unions),
                entry("By", Sql::ByKey("prestoHLL_ofSketches", of_rows), Operation::Other(hll_union::union)),
            ];
        }
        (Body::Union, _) => ("prestoHLL_ofAllSketches", Operation::Aggregate(of_rows)),
        (Body::Build | Body::Count, _) => {
            let &(_, part, operation) =
                BUILDS.iter().find(|it| it.0 == function.name).expect("BUILDS has every build");
            (part, operation)
        }
    };
    let plain = entry("", Sql::Part(own), operation);
    let of_states = Operation::Aggregate(Union(kind, Origin::State(MergeRules::of(function.is_building()))));
    let keyed = match operation {
        Operation::Aggregate(it) if function.has_keyed_form(kind) => {
            Some(entry("By", Sql::ByKey(own, it), of_states))
        }
        _ => None,
    };
    match (function.body, Collection::of(kind)) {
        (Body::Count, _) => vec![plain],
        (_, None) => {
            vec![
                plain,
                entry("State", Sql::Alone, operation),
                part("Merge", "prestoHLL_ofStates", hll_state::merge_builds),
            ]
        }
        (_, Some(collection)) => {
            let state = entry("State", Sql::StateOf(own, collection), operation);
            [plain, state, entry("Merge", Sql::Merge(collection), of_states)]
                .into_iter()
                .chain(keyed)
                .collect()
        }
    }
}

/// An operation, and the function that its errors name.
pub fn operation(name: &[u8]) -> Option<(&'static str, Operation)> {
    match name {
        b"version" => Some(("version", Operation::Other(operations::version))),
        b"spread" => Some(("prestoHLLUnion", Operation::Other(hll_union::spread))),
        b"count" => Some(("prestoHLLUniqCardinality", Operation::Other(hll_state::count))),
        b"prestoKHLLBounded" => Some(("prestoKHLLBounded", Operation::Other(builds::bounded_khll))),
        _ => ENTRIES.iter().find(|it| it.name.as_bytes() == name).map(|it| (it.name.as_str(), it.operation)),
    }
}

impl Entry {
    /// Presto's name for it, which may be its own.
    pub fn alias(&self) -> Option<&'static str> {
        self.function.alias.filter(|_| self.name == self.function.name)
    }
}
