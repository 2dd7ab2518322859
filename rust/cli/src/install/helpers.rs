//! The helper programs that are installed beside this command, and the servers that each one runs on.

use std::path::Path;
use std::str::FromStr;
use std::{fmt, fs};

use anyhow::{Context, Result, bail, ensure};
use byteorder::{ByteOrder, LittleEndian};
use presto_sketches_official::files::PROGRAM;

use crate::config::Usage;

/// The processor of a Linux server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Architecture {
    /// Also called amd64.
    X86_64,
    /// Also called arm64.
    Aarch64,
}

impl FromStr for Architecture {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name.to_lowercase().as_str() {
            "x86_64" | "x86-64" | "amd64" => Ok(Self::X86_64),
            "aarch64" | "arm64" => Ok(Self::Aarch64),
            _ => Err(format!("there is a helper for x86_64 and for aarch64, but none for {name}")),
        }
    }
}

/// As `uname -m` prints it.
impl fmt::Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::X86_64 => "x86_64",
            Self::Aarch64 => "aarch64",
        })
    }
}

/// A static Linux program.
pub struct Helper {
    pub architecture: Architecture,
    pub bytes: Vec<u8>,
}

/// The helper in `folder` for that architecture. With none given, the only helper.
///
/// A wheel has a file for each architecture, and a build from source has one. Their bytes tell what they are for.
pub fn choose(folder: &Path, wanted: Option<Architecture>) -> Result<Helper> {
    let (mut helpers, mut faults) = (Vec::new(), String::new());
    for name in [PROGRAM.to_owned(), named(Architecture::X86_64), named(Architecture::Aarch64)] {
        let path = folder.join(&name);
        if path.exists() {
            let bytes = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
            match architecture_of(&bytes) {
                Ok(architecture) => helpers.push(Helper { architecture, bytes }),
                Err(fault) => faults += &format!(" {name} {fault}."),
            }
        }
    }
    let has_choice = helpers.iter().any(|helper| helper.architecture != helpers[0].architecture);
    if wanted.is_none() && has_choice {
        let cause = "the helper depends on the server's processor. Add --url to ask the server, or --arch with what \
                     `uname -m` prints there: x86_64 or aarch64";
        bail!(Usage(cause.to_owned()));
    }
    let fits = |helper: &Helper| wanted.is_none_or(|wanted| helper.architecture == wanted);
    helpers.into_iter().find(fits).with_context(|| {
        let (wanted, file) = match wanted {
            Some(wanted) => (format!(" for {wanted}"), named(wanted)),
            None => (String::new(), format!("{PROGRAM}-*")),
        };
        format!(
            "there is no static Linux helper{wanted} beside this command, in {}.{faults} A build from source has a helper \
             only for its own machine. Install a wheel of this version from scripts/release, or unzip the wheel's {file} \
             into that folder, and choose with --arch or --url",
            folder.display()
        )
    })
}

fn named(architecture: Architecture) -> String {
    format!("{PROGRAM}-{architecture}")
}

/// Reads the headers of an ELF file. An error completes a sentence about the file.
fn architecture_of(program: &[u8]) -> Result<Architecture> {
    const INTERPRETER: u32 = 3;
    // 64 bits, little-endian, version 1, and the ABI of System V or of Linux.
    let is_linux = matches!(program, [0x7f, b'E', b'L', b'F', 2, 1, 1, 0 | 3, ..]);
    ensure!(is_linux && program.len() >= 64, "is not a Linux program");
    let architecture = match LittleEndian::read_u16(&program[18..]) {
        62 => Architecture::X86_64,
        183 => Architecture::Aarch64,
        _ => bail!("is for neither x86_64 nor aarch64"),
    };
    let start = usize::try_from(LittleEndian::read_u64(&program[32..]))?;
    let count = usize::from(LittleEndian::read_u16(&program[56..]));
    let segments = program.get(start..).and_then(|rest| rest.as_chunks::<56>().0.get(..count));
    ensure!(
        segments
            .context("is cut short")?
            .iter()
            .all(|segment| LittleEndian::read_u32(segment) != INTERPRETER),
        "needs shared libraries that a server may lack; install a static glibc, such as glibc-static, and build it again"
    );
    Ok(architecture)
}
