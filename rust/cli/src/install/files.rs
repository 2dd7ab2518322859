//! `presto-sketch helper-files`: what an official server needs to run the helper.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Error, Result, ensure};
use presto_sketches_official::files::{self, PROGRAM};

use super::helpers;
pub use super::helpers::Architecture;
use crate::clickhouse::Client;
use crate::config::Server;

/// Asks a server which helper it needs.
pub fn architecture_of(server: &Server) -> Result<Architecture> {
    let sql = "SELECT anyIf(value, name = 'SYSTEM'), anyIf(value, name = 'SYSTEM_PROCESSOR') FROM system.build_options";
    let answer = Client::connect(server).and_then(|client| client.rows::<(String, String)>(sql));
    let (system, processor) = answer.and_then(|mut rows| rows.pop().context("it gave no answer")).context(
        "cannot ask the server for its processor, which you can give with --arch in place of --url",
    )?;
    ensure!(system == "Linux", "the helper is for Linux, and the server runs on {system}");
    processor.parse().map_err(Error::msg)
}

/// Writes the helper, its configuration and `functions.sql` into a folder. The architecture may be left out if this
/// installation has only one helper.
pub fn write(folder: &Path, architecture: Option<Architecture>) -> Result<()> {
    // pipx and uv link to the command from another folder.
    let command = env::current_exe()?.canonicalize()?;
    let helper = helpers::choose(command.parent().context("the command is in no folder")?, architecture)?;
    let scripts = folder.join("user_scripts");
    let cannot_write = || format!("cannot write into {}", folder.display());
    fs::create_dir_all(&scripts).with_context(cannot_write)?;
    // A running helper cannot be overwritten, but it can be replaced.
    let draft = scripts.join(format!("{PROGRAM}.new"));
    fs::write(&draft, helper.bytes).with_context(cannot_write)?;
    fs::set_permissions(&draft, fs::Permissions::from_mode(0o755)).with_context(cannot_write)?;
    fs::rename(draft, scripts.join(PROGRAM)).with_context(cannot_write)?;
    for (name, contents) in files::all() {
        fs::write(folder.join(name), contents).with_context(cannot_write)?;
    }
    println!(
        "Wrote {}, for servers that run Linux on {}. On each server, copy\n  \
         user_scripts/{PROGRAM} into its user_scripts folder, usually /var/lib/clickhouse/user_scripts\n  \
         presto_sketches_function.xml beside its config.xml, usually in /etc/clickhouse-server\n\
         and then run presto-sketch install-functions, or functions.sql.",
        folder.display(),
        helper.architecture
    );
    if architecture.is_none() {
        println!("That is the only helper of this installation. To check that it fits a server, add --url.");
    }
    Ok(())
}
