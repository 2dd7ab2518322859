//! The SQL functions, as statements for each kind of server.

use std::collections::{HashMap, HashSet};

use presto_sketches::Kind;
use presto_sketches_functions::answer::{CHOICES, Type};
use presto_sketches_functions::argument::{Argument, Takes, Types};
use presto_sketches_functions::table::short_name;

use crate::functions::{ENTRIES, Entry, Sql};
use crate::protocol::{ARGUMENTS, KEYED, NAME, VERSION, WITH_DIGESTS};

/// The functions that need nothing but the right to create them.
pub const SQL_ALONE: &str = include_str!("official.sql");
const PARTS: &str = include_str!("parts.sql");

/// How the names of the macros start that only other macros call.
const PART: &str = "prestoHLL_";

/// The name of the executable UDF.
pub const HELPER: &str = NAME;

/// A SQL function.
pub struct Macro<'a> {
    /// Its name.
    pub name: &'a str,
    /// What follows `AS`.
    pub lambda: &'a str,
}

/// The functions that a script creates, in order.
pub fn macros(script: &str) -> impl Iterator<Item = Macro<'_>> {
    script.split(";\n").filter_map(|statement| {
        let (name, lambda) = statement.split_once(" FUNCTION ")?.1.split_once(" AS ")?;
        Some(Macro { name: name.trim_start_matches("IF NOT EXISTS "), lambda })
    })
}

/// SQL for a union of an array of a state's sketches, which needs none of our SQL functions.
pub fn merge_collected(function: &str, sketches: &str) -> String {
    call(WITH_DIGESTS, &format!("'{function}'"), "[]", sketches)
}

/// SQL that fails unless the server runs a helper that serves [`with_helper`].
pub fn probe() -> String {
    call(VERSION, "materialize('version')", "[]", "[]")
}

/// A call of the helper. The arguments are SQL. ClickHouse 25.8 would send them as they are, without the casts.
fn call(version: u8, operation: &str, parameters: &str, sketches: &str) -> String {
    let version = version.to_string();
    let values = [&version, operation, parameters, sketches].into_iter().zip(ARGUMENTS);
    let casts: Vec<String> =
        values.map(|(value, (_, type_name))| format!("CAST({value}, '{type_name}')")).collect();
    format!("{NAME}({})", casts.join(", "))
}

/// The script with only the functions of these kinds, and the parts that they use. Of two definitions the later stays.
pub fn only(kinds: &[Kind], script: &str) -> String {
    let lambdas: HashMap<&str, &str> = macros(script).map(|it| (it.name, it.lambda)).collect();
    let mut waiting = Vec::from_iter(
        lambdas.keys().copied().filter(|name| kind_of(name).is_some_and(|it| kinds.contains(&it))),
    );
    let mut needed = HashSet::new();
    while let Some(name) = waiting.pop() {
        if needed.insert(name) {
            let words = lambdas[name].split(|it: char| !it.is_alphanumeric() && it != '_');
            waiting.extend(words.filter(|word| word.starts_with(PART) && lambdas.contains_key(word)));
        }
    }
    let stays = |it: Macro<'_>| needed.contains(it.name) && lambdas[it.name] == it.lambda;
    script.split_inclusive(";\n").filter(|statement| macros(statement).all(stays)).collect()
}

/// `None` for a part.
fn kind_of(name: &str) -> Option<Kind> {
    let is_its = |it: &&Entry| {
        name.starts_with(&it.name) || it.alias().is_some_and(|alias| alias.eq_ignore_ascii_case(name))
    };
    let entry = ENTRIES.iter().find(is_its).filter(|_| !name.starts_with(PART))?;
    // A function that has only Presto's name serves several kinds, so it goes with the kind that is always there.
    Some(if entry.alias() == Some(&entry.name) { Kind::Hll } else { entry.kind })
}

/// Every function, for a server with the helper.
pub fn with_helper() -> String {
    let mut script = format!(
        "-- Every function of presto-sketches, for an official ClickHouse that has the helper {NAME}.\n\
         -- It starts with what it needs of official.sql, and it too is safe to run again.\n\n{SQL_ALONE}\n"
    );
    let signature = ["operation", "parameters", "sketches"];
    script += &create("prestoHLL_call", &signature, &call(VERSION, signature[0], signature[1], signature[2]));
    script +=
        &create("prestoHLL_keyedCall", &["input", "heads"], &call(KEYED + VERSION, "input", "heads", "[]"));
    script += PARTS;
    script += "\n-- The functions.\n\n";
    for entry in ENTRIES.iter().filter(|entry| !matches!(entry.sql, Sql::Alone)) {
        script += &create(&entry.name, &entry.arguments, &body(entry, false));
        if let Some((name, all)) = with_options(entry) {
            script += &create(&name, &all, &body(entry, true));
        }
        // A macro's name has one letter case, so Presto's comes in the two that people write. Each has the whole body,
        // since a user's own function may bear the other.
        let spellings = entry.alias().into_iter().flat_map(|name| [name.to_owned(), name.to_uppercase()]);
        for spelling in spellings.filter(|spelling| *spelling != entry.name) {
            let (name, kind, mut body) = (&entry.name, short_name(entry.kind), body(entry, false));
            if entry.function.result() == Type::Sketch {
                body = format!("concat({body}, prestoHLL_checkAlias('{spelling}', '{name}', '{kind}'))");
            }
            script += &create(&spelling, &entry.arguments, &body);
        }
    }
    only(Kind::ALL, &(script.trim_end().to_owned() + "\n"))
}

/// The official spellings over the native functions, so that a query written for an official server runs on a patched one.
pub fn over_native() -> String {
    let spelling = |entry: &Entry| {
        let (name, all) = with_options(entry)?;
        let call = match all.split_at(all.len() - entry.function.parameters.len()) {
            (arguments, []) => format!("{}({})", entry.name, arguments.join(", ")),
            (arguments, parameters) => {
                format!("{}({})({})", entry.name, parameters.join(", "), arguments.join(", "))
            }
        };
        Some(create(&name, &all, &call))
    };
    // The native function is always bounded.
    let bounded = create("prestoKHLLBounded", &["x", "y", "distinct_x"], "prestoKHLL(x, y)");
    ENTRIES.iter().filter_map(spelling).chain([bounded]).collect()
}

/// Whether a patched server has a function of this name. It lists no `-State` form, but a macro would hide that too.
pub fn is_native(name: &str) -> bool {
    ENTRIES
        .iter()
        .any(|entry| entry.name == name || entry.alias().is_some_and(|it| it.eq_ignore_ascii_case(name)))
}

fn create(name: &str, arguments: &[&str], body: &str) -> String {
    format!("CREATE OR REPLACE FUNCTION {name} AS ({}) ->\n    {body};\n\n", arguments.join(", "))
}

fn with_options(entry: &Entry) -> Option<(String, Vec<&'static str>)> {
    let all = entry.arguments.iter().copied().chain(entry.options.iter().map(|it| it.name)).collect();
    (!entry.options.is_empty()).then(|| (format!("{}With", entry.name), all))
}

fn body(entry: &Entry, has_options: bool) -> String {
    let name = &entry.name;
    let through = |part: &str| {
        let default = |it: &Argument| if it.is_optional { "1" } else { "''" };
        let options = entry.options.iter().map(|it| if has_options { it.name } else { default(it) });
        let values = Vec::from_iter(entry.arguments.iter().copied().chain(options));
        // The parts that hash or unite say more of a wrong type, by themselves.
        let checked = entry
            .function
            .arguments
            .iter()
            .filter(|it| entry.function.is_building() && it.takes.objection.is_none());
        let checks = checked.filter_map(|it| {
            let position = 1 + values.iter().position(|value| *value == it.name)?;
            let place = format!("{position} of aggregate function {}", name.trim_end_matches("State"));
            Some(format!(", {}", expect(&format!("prestoHLL_typeOf({})", it.name), &it.takes, &place)))
        });
        let operation = match checks.collect::<String>().as_str() {
            "" => format!("'{name}'"),
            checks => format!("concat('{name}'{checks})"),
        };
        match entry.sql {
            Sql::ByKey(..) => format!("{part}By({operation}, '{name}', {})", values.join(", ")),
            _ => format!("{part}({operation}, {})", values.join(", ")),
        }
    };
    match entry.sql {
        Sql::Scalar => {
            let count = entry.arguments.len() + if has_options { entry.options.len() } else { 0 };
            scalar(name, &entry.function.arguments[..count], entry.function.result())
        }
        Sql::Part(part) | Sql::ByKey(part, _) => through(part),
        Sql::StateOf(part, it) => {
            format!("initializeAggregation('{}State', {})", it.function(), through(part))
        }
        Sql::Merge(it) => format!("prestoHLL_call('{name}', [], {}Merge(state))", it.function()),
        Sql::Alone => unreachable!("it is written by hand"),
    }
}

/// A lambda names the arguments. Each use of one would otherwise copy its SQL, many times over in nested calls.
fn scalar(function: &str, arguments: &[Argument], result: Type) -> String {
    let body = scalar_over_names(function, arguments, result);
    if arguments.is_empty() {
        return body;
    }
    let (bound, values): (Vec<_>, Vec<_>) =
        arguments.iter().map(|it| (format!("_{}", it.name), format!("[{}]", it.name))).unzip();
    format!("arrayMap(({}) -> {body}, {})[1]", bound.join(", "), values.join(", "))
}

fn scalar_over_names(function: &str, arguments: &[Argument], result: Type) -> String {
    let mut operation = vec![format!("'{function}'")];
    let (mut parameters, mut sketches, mut array, mut nulls) = (Vec::new(), Vec::new(), None, String::new());
    for Argument { name, takes, .. } in arguments {
        operation.push(expect(
            &format!("toTypeName(_{name})"),
            takes,
            &format!("{name} of function {function}"),
        ));
        let value = match takes {
            Takes { types: Types::STRING, .. } => format!("_{name}"),
            Takes { is_array: true, .. } => {
                format!("toString(CAST(ifNull(_{name}, []), 'Array(Nullable(Float64))'))")
            }
            _ => format!("prestoHLL_numberText(_{name})"),
        };
        // No bytes, or NULL, and so Nullable just where the argument is.
        nulls += &format!(", left('', length({value}))");
        match takes {
            Takes { is_sketch: false, .. } => parameters.push(value),
            Takes { is_array: false, .. } => sketches.push(value),
            _ => array = Some(format!("ifNull({value}, [])")),
        }
    }
    let sketches = array.unwrap_or_else(|| format!("[{}]", sketches.join(", ")));
    let bytes = format!(
        "prestoHLL_call(\n        concat({}),\n        [{}], {sketches})",
        operation.join(", "),
        parameters.join(", ")
    );
    let pairs = |first: &str, second: &str| {
        format!(
            "arrayMap(_both -> (reinterpretAs{first}(_both), reinterpretAs{second}(substring(_both, 9))), \
             reinterpret({bytes}, 'Array(FixedString(16))'))"
        )
    };
    match result {
        Type::Sketch | Type::Text if nulls.is_empty() => bytes,
        Type::Sketch | Type::Text => format!("concat({bytes}{nulls})"),
        Type::Count => format!("reinterpretAsUInt64({bytes})"),
        Type::Number(number) => format!("reinterpretAs{number}(nullIf({bytes}, ''))"),
        Type::Array(_) => format!("reinterpret({bytes}, '{}')", result.name()),
        Type::Bounds => format!("CAST({}, 'Array({})')[1]", pairs("UInt64", "UInt64"), result.name()),
        Type::Map(value) => format!("CAST({}, '{}')", pairs("Int64", value), result.name()),
        Type::Chosen { is_array } => {
            let word = arguments.last().map_or("", |it| it.name);
            let (prestos, ours): (Vec<_>, Vec<_>) = CHOICES.into_iter().unzip();
            let (prestos, ours) = (prestos.join("', '"), ours.join("', '"));
            let number = format!("prestoHLL_chosen({word}, ['{prestos}'], ['{ours}'], '{function}')");
            let array = format!("reinterpret({bytes}, concat('Array(', {number}, ')'))");
            if is_array { array } else { format!("arrayElementOrNull({array}, 1)") }
        }
    }
}

/// SQL that is '', or throws unless the argument takes the type.
fn expect(type_name: &str, takes: &Takes, place: &str) -> String {
    let expected = takes.description.replace('\'', r"\'");
    format!("prestoHLL_expect({type_name}, '{}', '{place}', '{expected}')", pattern(takes))
}

/// For the names of the types that the native function takes.
fn pattern(takes: &Takes) -> String {
    const WRAPPERS: &str = r"(LowCardinality\\(|Nullable\\(|SimpleAggregateFunction\\(\\w+, )*";
    let families = [
        (Types::STRING, "String|"),
        (Types::INTEGER, r"U?Int(8|16|32|64)\\b|"),
        (Types::BFLOAT16, "BFloat|"),
        (Types::FLOAT64, "Float|"),
        (Types::DECIMAL, "Decimal|"),
    ];
    let types: String = families.iter().filter(|it| takes.types.meets(it.0)).map(|it| it.1).collect();
    let one = format!("{WRAPPERS}({types}Nothing)");
    if takes.is_array { format!(r"^{WRAPPERS}(Array\\({one}|Nothing)") } else { format!("^{one}") }
}
