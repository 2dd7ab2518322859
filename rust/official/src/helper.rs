//! The program that ClickHouse keeps in a pool. It holds nothing from one block to the next.
//!
//! An error goes to standard error and ends the program, which is the one way that also reaches a client on ClickHouse
//! Cloud. ClickHouse then fails that query, and starts another helper for the next.

use std::io::{self, BufReader, Write};
use std::os::fd::AsFd;
use std::process::ExitCode;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use presto_sketches::Remedy;

use crate::functions::{self, Operation};
use crate::keyed::Partials;
use crate::operations::scalar::Scalars;
use crate::pipes::{BUFFER_BYTES, Pipes};
use crate::protocol::{self, Call, Input, KEYED, VERSION};

/// Serves standard input until it closes.
pub fn main() -> ExitCode {
    let (input, output) = (io::stdin(), io::stdout());
    let outcome = Pipes::new(input.as_fd(), output.as_fd())
        .map_err(Into::into)
        .and_then(|pipes| serve(&mut BufReader::with_capacity(BUFFER_BYTES, &pipes), &mut &pipes));
    let Err(error) = outcome else {
        return ExitCode::SUCCESS;
    };
    // In one piece, since ClickHouse 25.8 reports only what its first read returns.
    let _ = io::stderr().write_all(format!("{error:#}").as_bytes());
    ExitCode::FAILURE
}

/// Answers blocks until the input ends, or a row fails. Only whole answers are written.
pub fn serve(input: &mut Input<'_>, output: &mut dyn Write) -> Result<()> {
    while let Some(rows) = protocol::read_block_header(input)? {
        let (mut call, mut block) = (Call::new(input), Block::default());
        for row in 0..rows {
            call.begin()
                .context("the helper cannot read a row; are its format and arguments as documented?")?;
            if let Err(error) = block.add(row, &mut call) {
                // ClickHouse would report a broken pipe in place of the cause if its writing were cut short.
                let _ = call
                    .end()
                    .and_then(|()| (row + 1..rows).try_for_each(|_| call.begin().and_then(|()| call.end())));
                return Err(error);
            }
            call.end()?;
            if block.answers.len() >= BUFFER_BYTES {
                output.write_all(&block.answers)?;
                block.answers.clear();
            }
        }
        output.write_all(&block.finish()?)?;
        output.flush()?;
    }
    Ok(())
}

/// What lasts from row to row.
#[derive(Default)]
struct Block {
    /// The last row's operation: its name, the function that its errors name, and itself.
    known: Option<(Vec<u8>, &'static str, Operation)>,
    scalars: Scalars,
    partials: Partials,
    answer: Vec<u8>,
    /// Those that have yet to be written.
    answers: Vec<u8>,
}

impl Block {
    fn add(&mut self, row: u64, call: &mut Call<'_>) -> Result<()> {
        let version = call.version & !KEYED;
        ensure!(
            (1..=VERSION).contains(&version),
            "the SQL functions speak protocol {version}, and this helper only up to {VERSION}; install the helper that came with them"
        );
        // Their answers come last, and would be out of order among others.
        let is_keyed = call.version >= KEYED;
        ensure!(
            self.partials.rows() as u64 == row * u64::from(is_keyed),
            "rows with keys need a block of their own"
        );
        if is_keyed {
            return self.partials.add(call).map_err(|error| named(self.partials.function, &error));
        }
        let (function, operation) = self.operation_of(call)?;
        self.answer.clear();
        let outcome = match operation {
            Operation::Scalar(scalar) => self.scalars.run(scalar, call, &mut self.answer),
            Operation::Aggregate(aggregate) => aggregate.run(call, &mut self.answer),
            Operation::Other(run) => run(call, &mut self.answer),
        };
        outcome.map_err(|error| named(Some(function), &error))?;
        Ok(protocol::write_string(&self.answer, &mut self.answers)?)
    }

    fn operation_of(&mut self, call: &Call<'_>) -> Result<(&'static str, Operation)> {
        if let Some((_, function, operation)) = self.known.as_ref().filter(|it| it.0 == call.operation) {
            return Ok((function, *operation));
        }
        let Some((function, operation)) = functions::operation(&call.operation) else {
            bail!("the helper has no operation {:.80}", String::from_utf8_lossy(&call.operation));
        };
        self.known = Some((call.operation.clone(), function, operation));
        Ok((function, operation))
    }

    /// The last answers.
    fn finish(mut self) -> Result<Vec<u8>> {
        let function = self.partials.function;
        self.partials.finish(&mut self.answers).map_err(|error| named(function, &error))?;
        Ok(self.answers)
    }
}

fn named(function: Option<&str>, error: &Error) -> Error {
    let remedy = error.downcast_ref().and_then(presto_sketches::Error::remedy);
    anyhow!("Function {}: {error:#}{}", function.unwrap_or(protocol::NAME), hint(remedy))
}

/// The native functions' hint, and this route's spelling where that differs.
fn hint(remedy: Option<Remedy>) -> String {
    match remedy {
        Some(Remedy::Fold(precision)) => format!(
            " with prestoHLLUnion({})(sketch), which on this server is spelled \
             prestoHLLUnionWith(sketch, max_standard_error)",
            precision.max_standard_error()
        ),
        Some(Remedy::DecodeHex) => "; unhex decodes it".to_owned(),
        Some(Remedy::DecodeBase64) => "; base64Decode decodes it".to_owned(),
        Some(Remedy::Convert) => " with prestoTDigestConvert".to_owned(),
        _ => String::new(),
    }
}
