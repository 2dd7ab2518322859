//! `presto-sketch-helper`: serves our functions to an official ClickHouse, which runs it as an executable UDF.

fn main() -> std::process::ExitCode {
    presto_sketches_official::helper::main()
}
