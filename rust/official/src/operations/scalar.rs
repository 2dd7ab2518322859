//! Any scalar function of the table, for one row. Sketches come as sketches, and all else as parameters in text.

use anyhow::{Context, Result, bail, ensure};
use presto_sketches_functions::answer::{Answers, Type};
use presto_sketches_functions::argument::Types;
use presto_sketches_functions::block::{Block, Column, Number};
use presto_sketches_functions::{Body, Function};

use crate::protocol::Call;

const MAX_ARGUMENTS: usize = 4;

/// Buffers that last from row to row.
#[derive(Default)]
pub struct Scalars {
    values: [Value; MAX_ARGUMENTS],
    answers: Answers,
}

#[derive(Default)]
struct Value {
    bytes: Vec<u8>,
    numbers: Vec<Number>,
    offsets: [u64; 2],
}

impl Scalars {
    /// With a NULL argument the answer is empty, whatever the others hold.
    pub fn run(&mut self, function: &Function, call: &mut Call<'_>, out: &mut Vec<u8>) -> Result<()> {
        let Body::Scalar(result, run) = function.body else { bail!("it is an aggregate") };
        let (mut columns, mut count, mut position) = ([Column::default(); MAX_ARGUMENTS], 0, 0);
        for (argument, value) in function.arguments.iter().zip(&mut self.values) {
            value.bytes.clear();
            value.numbers.clear();
            if argument.takes.is_sketch {
                value.bytes.extend_from_slice(call.sketch()?);
            } else {
                let text = str::from_utf8(call.parameters.get(position))?;
                position += 1;
                match text {
                    "" if argument.is_optional => break,
                    _ if argument.takes.types == Types::STRING => {
                        value.bytes.extend_from_slice(text.as_bytes())
                    }
                    _ => text
                        .trim_matches(['[', ']'])
                        .split_terminator(',')
                        .try_for_each(|it| number(it).map(|it| value.numbers.push(it)))?,
                }
                let is_one = value.numbers.len() == 1
                    || argument.takes.is_array
                    || argument.takes.types == Types::STRING;
                ensure!(is_one || call.saw_null, "{} is missing", argument.name);
            }
            value.offsets[1] = (value.bytes.len() + value.numbers.len()) as u64;
            let Value { bytes, numbers, offsets } = value;
            let arrays = argument.takes.is_array.then_some(&offsets[..]);
            columns[count] = Column { bytes, offsets, numbers, arrays, ..Column::default() };
            count += 1;
        }
        if call.saw_null {
            return Ok(());
        }
        // A view from before answers could be NULL takes no sketch for a sketch of nothing.
        let no_bytes_are_empty = !call.knows_null() && !matches!(result, Type::Sketch | Type::Array(_));
        run(
            &Block { columns: &columns[..count], rows: 1, no_bytes_are_empty },
            &mut self.answers,
            &mut |bytes, _| {
                out.extend_from_slice(bytes);
                true
            },
        )?;
        ensure!(
            call.knows_null() || !out.is_empty() || !matches!(result, Type::Number(_)),
            "the sketches cannot tell, and this view has no NULL to say so; create it again"
        );
        Ok(())
    }
}

fn number(text: &str) -> Result<Number> {
    let integer = text.parse().ok().filter(|_| text != "-0").map(Number::Integer);
    let float = || text.parse().ok().map(Number::Float);
    integer.or_else(float).with_context(|| format!("{text:.40} is not a value that it takes"))
}
