//! Links `presto-sketch-helper` statically, so that a helper from `cargo install` or `pip install` runs on any Linux.
//!
//! Rust's own way, the target feature `crt-static`, cannot be set by a package, nor for only one of its programs. The
//! command itself must stay dynamic, since glibc looks up host names with shared libraries.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

/// What the standard library links on Linux with glibc, besides `gcc_s`.
const LIBRARIES: [&str; 6] = ["c", "dl", "m", "pthread", "rt", "util"];

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let target = |key: &str| env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    if target("OS") != "linux" || target("ENV") != "gnu" || target("FEATURE").contains("crt-static") {
        return Ok(());
    }
    // The command does not need them. `helper-files` refuses the dynamic helper, and says what to install.
    let Some(stand_ins) = stand_ins() else { return Ok(()) };

    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets it"));
    for (name, script) in stand_ins {
        fs::write(folder.join(format!("lib{name}.so")), script)?;
    }
    for argument in ["-static", "-no-pie", &format!("-L{}", folder.display())] {
        println!("cargo::rustc-link-arg-bin=presto-sketch-helper={argument}");
    }
    Ok(())
}

/// rustc asks the linker for shared libraries. For each, this gives a linker script that names static ones instead.
fn stand_ins() -> Option<Vec<(&'static str, String)>> {
    let runtime = format!("{} {}", archive("gcc_eh")?, archive("gcc")?);
    let mut scripts = vec![("gcc_s", format!("GROUP({runtime})\n"))];
    for name in LIBRARIES {
        scripts.push((name, format!("GROUP({} {runtime})\n", archive(name)?)));
    }
    Some(scripts)
}

/// The quoted path of a static library, if the linker has it.
fn archive(name: &str) -> Option<String> {
    let linker = env::var_os("RUSTC_LINKER").unwrap_or_else(|| "cc".into());
    let output = Command::new(linker).arg(format!("-print-file-name=lib{name}.a")).output().ok()?;
    let path = str::from_utf8(&output.stdout).ok()?.trim();
    Path::new(path).is_absolute().then(|| format!("\"{path}\""))
}
