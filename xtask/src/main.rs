//! `cargo xtask`: everything that is done to the workspace but is not part of it.

mod graph;
mod python;
mod release;
mod test;

use anyhow::{Result, bail};
use python::Environment;
use xshell::{Shell, cmd};

const USAGE: &str = "\
cargo xtask test             lints, and every Rust and Python test
cargo xtask bench --suite FILE --data DIR [NAME...]
                             races the peers; see --help
cargo xtask release          builds and tries every package in target/dist, publishing nothing";

const PEERS: &[&str] = &[
    "scikit-learn",
    "scikit-learn-intelex",
    "liblinear-multicore",
    "matplotlib",
    "dask[array,distributed]",
];

fn main() -> Result<()> {
    let shell = Shell::new()?;
    let arguments = std::env::args().skip(1).collect::<Vec<_>>();
    let caller = shell.current_dir();
    shell.change_dir(std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("..").canonicalize()?);
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["test"] => test::everything(&shell),
        ["bench", ..] => bench(&shell, &caller, &arguments[1..]),
        ["release"] => release::run(&shell),
        _ => bail!("usage:\n{USAGE}"),
    }
}

/// The folder that Cargo builds in.
fn target(shell: &Shell) -> std::path::PathBuf {
    shell.current_dir().join(shell.var("CARGO_TARGET_DIR").unwrap_or_else(|_| "target".into()))
}

fn bench(shell: &Shell, caller: &std::path::Path, arguments: &[String]) -> Result<()> {
    let environment = Environment::new(shell, "bench", PEERS)?;
    environment.install_widemargin(shell, "release")?;
    cmd!(shell, "cargo build --release --package widemargin-cli --package widemargin-benches")
        .run()?;
    let python = environment.program("python");
    let target = target(shell);
    let root = shell.current_dir();
    let work = target.join("bench");
    let _back = shell.push_dir(caller);
    let race = cmd!(shell, "{python} -m race --work {work} {arguments...}");
    Ok(race
        .env("PYTHONPATH", root.join("benches"))
        .env("WIDEMARGIN_PROGRAMS", target.join("release"))
        .quiet()
        .run()?)
}
