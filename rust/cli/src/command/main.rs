//! `presto-sketch`: moves Presto's sketches into and out of ClickHouse, and inspects or merges them with no server.

mod args;
mod arguments;
mod kinds;
mod sync_args;
mod sync_file;

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use clap::{CommandFactory, FromArgMatches};
use presto_sketch::config::Usage;
use presto_sketch::{install, offline};
use serde::Serialize;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use args::{Command, Encoding};

fn main() -> ExitCode {
    let mut status = ExitCode::SUCCESS;
    let Err(error) = run(&mut status) else { return status };
    // The reader of our output has all that it wants, as in `inspect | head`.
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return status;
    }
    eprintln!("error: {error:#}");
    ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
}

fn run(status: &mut ExitCode) -> Result<()> {
    let matches = Command::command().get_matches();
    let command = Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let arguments =
        || matches.subcommand().map(|(_, matches)| arguments::of_import(matches, &[])).unwrap_or_default();
    let output = match command {
        Command::Init(options) => presto_sketch::init(&options.into_config()?)?.into_bytes(),
        Command::Sync(options) => {
            end_between_writes()?;
            let as_json = options.tables.json;
            let verdict = presto_sketch::sync(&options.into_config()?, |outcome| {
                // The other tables must be loaded, and the exit status given, even if nobody reads this.
                let _ = io::stdout().write_all(&printed(outcome, as_json)?);
                if let Some(failure) = outcome.failure() {
                    eprintln!("error: {}: {failure}", outcome.table);
                }
                Ok(())
            })?;
            *status = ExitCode::from(u8::from(verdict));
            Vec::new()
        }
        Command::Status(options) => {
            let as_json = options.json;
            let tables = presto_sketch::status(&options.into_config()?)?;
            tables.iter().map(|standing| printed(standing, as_json)).collect::<Result<Vec<_>>>()?.concat()
        }
        Command::Import(options) => {
            end_between_writes()?;
            let as_json = options.json;
            let summary = presto_sketch::import(&options.into_config(arguments())?)?;
            if let Some(failure) = summary.failure() {
                *status = ExitCode::FAILURE;
                eprintln!("error: {failure}");
            }
            if summary.is_held_back() && !as_json { Vec::new() } else { printed(&summary, as_json)? }
        }
        Command::Verify(options) => {
            let as_json = options.import.json;
            let report = presto_sketch::verify(&options.into_config(arguments())?)?;
            *status = ExitCode::from(u8::from(!report.equal));
            printed(&report, as_json)?
        }
        Command::Export(options) => {
            let as_json = options.json;
            let summary = presto_sketch::export(&options.into_config()?)?;
            printed(&summary, as_json)?
        }
        Command::Migrate(options) => presto_sketch::migrate(&options.into_config()?)?.into_bytes(),
        Command::Merge(options) => {
            let union = offline::merge(&options.sketches.into_config(), options.fold)?;
            match options.encoding {
                Encoding::Base64 => (BASE64_STANDARD.encode(union) + "\n").into_bytes(),
                Encoding::Hex => (hex::encode_upper(union) + "\n").into_bytes(),
                Encoding::Bytes => union,
            }
        }
        Command::Inspect(options) => {
            return offline::inspect(&options.sketches.into_config(), options.value_type, options.json);
        }
        Command::InstallFunctions(options) => {
            return install::run(
                &options.server.into_config()?,
                options.cluster.as_deref(),
                &options.kinds,
                options.remove,
            );
        }
        Command::HelperFiles(options) => {
            let architecture = match options.server.url.as_str() {
                "" => options.arch,
                _ => Some(install::files::architecture_of(&options.server.into_config()?)?),
            };
            return install::files::write(&options.folder, architecture);
        }
    };
    Ok(io::stdout().write_all(&output)?)
}

fn printed(result: &(impl Display + Serialize), as_json: bool) -> Result<Vec<u8>> {
    Ok(if as_json { serde_json::to_string(result)? + "\n" } else { result.to_string() }.into_bytes())
}

/// An interrupt ends the process as it would anyway, but not within a line of the reject file.
fn end_between_writes() -> io::Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    std::thread::spawn(move || {
        for signal in &mut signals {
            let _stopped = presto_sketch::finish_writing();
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    });
    Ok(())
}
