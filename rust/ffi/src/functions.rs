//! The table of SQL functions, for a host to register, and the one call that runs any scalar among them.

use libc::{c_char, c_void};
use presto_sketches::Kind;
use presto_sketches_functions::answer::{Answers, Type};
use presto_sketches_functions::argument::{Argument, Types};
use presto_sketches_functions::block::{self, Block, Number};
use presto_sketches_functions::{Body, Function, table};

use crate::buffer::{fill, psk_buffer};
use crate::column::{Column, psk_column, psk_type};
use crate::exports::export;
use crate::pointer::{optional_slice, output, slice};
use crate::status::{Failure, Outcome};

/// UTF-8 in static memory, with no zero byte after it.
#[repr(C)]
pub struct psk_text {
    /// The bytes.
    pub data: *const c_char,
    /// How many there are.
    pub size: usize,
}

impl From<&'static str> for psk_text {
    fn from(text: &'static str) -> Self {
        Self { data: text.as_ptr().cast(), size: text.len() }
    }
}

/// What a function does.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum psk_role {
    /// `psk_function_call` runs it.
    PSK_SCALAR = 0,
    /// An aggregate from values to a sketch.
    PSK_BUILD = 1,
    /// An aggregate from values to a count.
    PSK_COUNT = 2,
    /// An aggregate from sketches to their union.
    PSK_UNION = 3,
}

/// The bytes of one answer. No bytes are NULL, or an empty string, array or map.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum psk_answer {
    /// Presto's bytes.
    PSK_ANSWER_SKETCH = 0,
    /// UTF-8.
    PSK_ANSWER_TEXT = 1,
    /// A number.
    PSK_ANSWER_NUMBER = 2,
    /// Numbers, back to back.
    PSK_ANSWER_ARRAY = 3,
    /// A lower and an upper `uint64_t`.
    PSK_ANSWER_BOUNDS = 4,
    /// For each entry an `int64_t` key, and eight bytes that start with the value.
    PSK_ANSWER_MAP = 5,
}

/// A SQL function. Its index holds only within one release.
#[repr(C)]
pub struct psk_function {
    /// Its name.
    pub name: psk_text,
    /// Presto's name, where that may stand for it. It may be the function's own.
    pub alias: psk_text,
    /// Its kind of sketch, as the names of functions have it: "HLL".
    pub kind: psk_text,
    /// What it gives.
    pub description: psk_text,
    /// A query for ClickHouse.
    pub example: psk_text,
    /// What that prints.
    pub example_result: psk_text,
    /// What it does.
    pub role: psk_role,
    /// What it gives.
    pub answer: psk_answer,
    /// Whether an aggregate's result depends on the order of its rows.
    pub depends_on_order: bool,
    /// Whether an aggregate also has a form that ends in `By`, whose second argument is a key that a host may ignore.
    pub has_keyed_form: bool,
    /// How many arguments it takes at most.
    pub arguments: usize,
    /// An aggregate takes this many parameters, or none. They are numbered after the arguments.
    pub parameters: usize,
}

/// An argument or a parameter.
#[repr(C)]
pub struct psk_argument {
    /// Its name.
    pub name: psk_text,
    /// Completes "expected".
    pub description: psk_text,
    /// Why another type is refused, where there is more to say than that.
    pub objection: psk_text,
    /// Whether it may be left out.
    pub is_optional: bool,
    /// Whether it is an array.
    pub is_array: bool,
    /// Whether its strings are Presto's bytes.
    pub is_sketch: bool,
}

/// One argument of every row of a call.
#[repr(C)]
pub struct psk_input {
    /// The values, or the elements of all arrays. If all are NULL, any type will do.
    pub values: psk_column,
    /// For arrays: row `i` is the values from `arrays[i]` up to `arrays[i + 1]`.
    pub arrays: *const u64,
    /// Whether its only row stands for all.
    pub is_constant: bool,
}

/// Takes the answers of the next `rows` rows: back to back, and where each ends. It must not unwind. Returning false
/// ends the call early, with `PSK_OK`.
pub type psk_sink = Option<
    unsafe extern "C" fn(context: *mut c_void, bytes: *const u8, ends: *const u64, rows: usize) -> bool,
>;

pub(crate) fn entry(index: usize) -> Outcome<(Kind, &'static Function)> {
    table::all().nth(index).ok_or(Failure::BadArgument("there is no such function"))
}

fn argument_of(function: usize, position: usize) -> Outcome<&'static Argument> {
    let function = entry(function)?.1;
    let mut all = function.arguments.iter().chain(function.parameters);
    all.nth(position).ok_or(Failure::BadArgument("there is no such argument"))
}

fn text(out: &mut Vec<u8>, text: String) -> Outcome {
    out.extend(text.into_bytes());
    Ok(())
}

/// How many SQL functions there are.
#[unsafe(no_mangle)]
pub extern "C" fn psk_function_count() -> usize {
    table::all().count()
}

/// Whether an argument, or each element of it, may have this `psk_type` and scale.
#[unsafe(no_mangle)]
pub extern "C" fn psk_function_takes(index: usize, position: usize, value_type: u32, scale: u8) -> bool {
    let family = psk_type::with_width(value_type).map_or(Types::NONE, |(known, _)| known.family(scale));
    argument_of(index, position).is_ok_and(|argument| argument.takes.types.meets(family))
}

export! {
    /// One entry of the table.
    fn psk_function_describe(index: usize, function: *mut psk_function) {
        let (kind, found) = entry(index)?;
        let role = match found.body {
            Body::Scalar(..) => psk_role::PSK_SCALAR,
            Body::Build => psk_role::PSK_BUILD,
            Body::Count => psk_role::PSK_COUNT,
            Body::Union => psk_role::PSK_UNION,
        };
        let answer = match found.result() {
            Type::Sketch => psk_answer::PSK_ANSWER_SKETCH,
            Type::Text => psk_answer::PSK_ANSWER_TEXT,
            Type::Count | Type::Number(_) | Type::Chosen { is_array: false } => psk_answer::PSK_ANSWER_NUMBER,
            Type::Array(_) | Type::Chosen { is_array: true } => psk_answer::PSK_ANSWER_ARRAY,
            Type::Bounds => psk_answer::PSK_ANSWER_BOUNDS,
            Type::Map(_) => psk_answer::PSK_ANSWER_MAP,
        };
        let described = psk_function {
            name: found.name.into(),
            alias: found.alias.unwrap_or_default().into(),
            kind: table::short_name(kind).into(),
            description: found.description.into(),
            example: found.example.0.into(),
            example_result: found.example.1.into(),
            role,
            answer,
            depends_on_order: kind.depends_on_order(),
            has_keyed_form: found.has_keyed_form(kind),
            arguments: found.arguments.len(),
            parameters: found.parameters.len(),
        };
        output(function, described)
    }

    /// One of a function's arguments, or after those one of its parameters.
    fn psk_function_argument(index: usize, position: usize, argument: *mut psk_argument) {
        let &Argument { name, takes, is_optional } = argument_of(index, position)?;
        let described = psk_argument {
            name: name.into(),
            description: takes.description.into(),
            objection: takes.objection.unwrap_or_default().into(),
            is_optional,
            is_array: takes.is_array,
            is_sketch: takes.is_sketch,
        };
        output(argument, described)
    }

    /// Such as `prestoHLL([max_standard_error])(x)`.
    fn psk_function_syntax(index: usize, out: *mut psk_buffer) {
        fill(out, |out| text(out, entry(index)?.1.syntax()))
    }

    /// The type of its result, as ClickHouse spells it. One that the last argument chooses is `T`.
    fn psk_function_result_type(index: usize, out: *mut psk_buffer) {
        fill(out, |out| text(out, entry(index)?.1.result().name()))
    }

    /// The same for one call. `last` is its last argument if that is a constant string, and otherwise null.
    fn psk_function_call_type(index: usize, last: *const u8, length: usize, out: *mut psk_buffer) {
        fill(out, |out| text(out, entry(index)?.1.result().given(optional_slice(last, length))?.name()))
    }

    /// Runs a scalar function over `rows` rows, and gives `sink` the answers after each 256 KiB of work. A row with a
    /// NULL argument has no answer. Nor has one with no sketch, unless `no_bytes_are_empty`.
    fn psk_function_call(
        index: usize,
        inputs: *const psk_input,
        count: usize,
        rows: usize,
        no_bytes_are_empty: bool,
        sink: psk_sink,
        context: *mut c_void,
    ) {
        let (function, inputs, sink) = (entry(index)?.1, slice(inputs, count)?, sink.ok_or(Failure::NullPointer)?);
        let Body::Scalar(_, run) = function.body else { return Err(Failure::BadArgument("it is an aggregate")) };
        if !function.arguments.get(count..).is_some_and(|rest| rest.iter().all(|it| it.is_optional)) {
            return Err(Failure::BadArgument("it takes another number of arguments"));
        }
        let read = inputs.iter().zip(function.arguments).map(|(input, argument)| read(input, argument, rows));
        let read = read.collect::<Outcome<Vec<_>>>()?;
        let columns: Vec<_> = read.iter().map(|(column, numbers)| block::Column { numbers, ..*column }).collect();
        let block = Block { columns: &columns, rows, no_bytes_are_empty };
        Ok(run(&block, &mut Answers::default(), &mut |bytes, ends| {
            sink(context, bytes.as_ptr(), ends.as_ptr(), ends.len())
        })?)
    }
}

/// Strings stay in place, and numbers are converted. `input` must have `rows` rows, or one if it is constant.
unsafe fn read<'a>(
    input: &psk_input,
    argument: &Argument,
    rows: usize,
) -> Outcome<(block::Column<'a>, Vec<Number>)> {
    let rows = if input.is_constant { 1 } else { rows };
    // SAFETY: the contract of `psk_input` for both lengths.
    let (arrays, count, values) = unsafe {
        let arrays = optional_slice(input.arrays, rows + 1);
        let count = arrays.map_or(rows, |arrays| arrays[rows] as usize);
        (arrays, count, Column::new(&input.values, count)?)
    };
    let fits = argument.takes.types.meets(values.family());
    let has_values = || (0..count).any(|index| !values.is_null(index));
    let has_shape = argument.takes.is_array == arrays.is_some();
    if !has_shape && arrays.is_some() || !(fits && has_shape) && has_values() {
        return Err(Failure::BadArgument("an argument has a type that the function does not take"));
    }
    let is_numeric = fits && values.family().meets(Types::NUMBER);
    let numbers =
        if is_numeric { (0..count).map(|index| values.number(index)).collect() } else { Vec::new() };
    let (bytes, offsets, nulls, is_constant) = (values.data, values.offsets, values.nulls, input.is_constant);
    Ok((block::Column { bytes, offsets, numbers: &[], nulls, arrays, is_constant }, numbers))
}
