//! `cargo xtask test`.

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::python::Environment;
use crate::{graph, target};

/// The two `-official` packages are the current LIBSVM and LIBLINEAR, built from their own source.
const PACKAGES: &[&str] = &[
    "scikit-learn",
    "pandas",
    "polars",
    "pyarrow",
    "openpyxl",
    "dask[array,dataframe,distributed]",
    "onnxruntime",
    "libsvm-official",
    "liblinear-official",
    "pytest",
    "pytest-timeout",
    "ruff",
    "mypy",
];

pub fn everything(shell: &Shell) -> Result<()> {
    cmd!(shell, "cargo fmt --all --check").run()?;
    cmd!(shell, "cargo clippy --workspace --all-targets --all-features -- -D warnings").run()?;
    graph::check(shell)?;
    let selection = ["widemargin-python", "widemargin-benches", "xtask"]
        .map(|name| format!("--exclude={name}"));
    let selection = &selection;
    // The programs are the fuzz targets, and the command, which the Python tests run. Building them
    // with the tests compiles their crates once.
    cmd!(shell, "cargo build --bins --tests --workspace {selection...}").run()?;
    cmd!(shell, "cargo test --quiet --workspace {selection...}").run()?;

    let environment = Environment::new(shell, "test", PACKAGES)?;
    environment.run(shell, &["-m", "ruff", "check"])?;
    environment.run(shell, &["-m", "ruff", "format", "--check"])?;
    environment.run(shell, &["-m", "mypy", "python/widemargin", "benches/race", "examples"])?;
    environment.install_widemargin(shell, "dev")?;
    let _originals = shell.push_env("PATH", path_with_originals(shell)?);
    let _command = shell.push_env("WIDEMARGIN", target(shell).join("debug").join("widemargin"));
    environment.run(shell, &["-m", "pytest", "--quiet"])
}

/// A search path on which the LIBSVM and LIBLINEAR commands are found.
///
/// If they are not installed, Debian's packages are unpacked under `target`, which needs no root.
fn path_with_originals(shell: &Shell) -> Result<String> {
    let path = shell.var("PATH")?;
    let folder = target(shell).join("originals");
    let found = |name: &&str| std::env::split_paths(&path).any(|folder| folder.join(name).exists());
    if ["svm-train", "svm-grid", "liblinear-train"].iter().all(found) {
        return Ok(path);
    }
    let programs = folder.join("programs");
    if !programs.exists() {
        let _inside = shell.push_dir(shell.create_dir(&folder)?);
        let advice = "install LIBSVM's and LIBLINEAR's commands, or run `apt-get update` on Debian or Ubuntu";
        cmd!(shell, "apt-get download libsvm-tools libsvm3 liblinear-tools liblinear4 libblas3")
            .run()
            .context(advice)?;
        for package in shell
            .read_dir(".")?
            .iter()
            .filter(|file| file.extension().is_some_and(|end| end == "deb"))
        {
            cmd!(shell, "dpkg --extract {package} unpacked").run()?;
        }
        std::fs::rename(folder.join("unpacked"), &programs)?;
    }
    let libraries = cmd!(shell, "find {programs} -name lib*.so* -printf %h:").read()?;
    shell.set_var("LD_LIBRARY_PATH", libraries.trim_end_matches(':'));
    Ok(format!("{}:{path}", programs.join("usr/bin").display()))
}
