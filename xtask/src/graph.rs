//! Checks of the crate graph: against docs/architecture.md, and for each advertised feature set.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use xshell::{Shell, cmd};

const PAGE: &str = "docs/architecture.md";
/// Features of the facade, and the crates that they must not compile.
const FEATURE_SETS: &[(&str, &[&str])] = &[
    ("", &["kernel", "smo", "linear", "algebra"]),
    ("kernel-predict", &["smo", "linear", "algebra"]),
    ("export", &["smo", "linear"]),
    ("tables", &["kernel", "smo", "linear"]),
    ("linear", &["kernel", "smo"]),
    ("kernel", &["linear"]),
    ("deploy", &[]),
];

/// The `widemargin-` packages that only serve development.
pub const UNLISTED: [&str; 4] = ["benches", "fuzz", "referee", "tests"];

fn short(name: &str) -> Option<&str> {
    name.strip_prefix("widemargin-").or((name == "widemargin").then_some(name))
}

pub fn check(shell: &Shell) -> Result<()> {
    let documented = documented(&shell.read_file(PAGE)?);
    let actual = actual(shell)?;
    for name in documented.keys().chain(actual.keys()) {
        let (said, is) = (documented.get(name), actual.get(name));
        ensure!(said == is, "{PAGE} says that {name} uses {said:?}, but it uses {is:?}");
    }
    for (features, absent) in FEATURE_SETS {
        let selection =
            ["--package", "widemargin", "--no-default-features", "--features", features];
        let tree = cmd!(shell, "cargo tree {selection...} --edges normal --prefix none").read()?;
        let mut compiled = tree.lines().filter_map(|line| short(line.split(' ').next()?));
        let present = compiled.find(|name| absent.contains(name));
        ensure!(present.is_none(), "the features {features:?} compile {present:?}");
        cmd!(shell, "cargo clippy --quiet {selection...} -- -D warnings").run()?;
    }
    Ok(())
}

type Graph = BTreeMap<String, BTreeSet<String>>;

/// The table whose rows begin with a crate's name in backquotes, and end with those it uses.
fn documented(page: &str) -> Graph {
    let row = |line: &str| {
        let (name, rest) = line.strip_prefix("| `")?.split_once("` |")?;
        let uses = rest.trim_end_matches(['|', ' ']).rsplit('|').next()?.split(',').map(str::trim);
        Some((name.into(), uses.filter(|name| *name != "none").map(String::from).collect()))
    };
    page.lines().filter_map(row).collect()
}

fn actual(shell: &Shell) -> Result<Graph> {
    let metadata: Value =
        serde_json::from_str(&cmd!(shell, "cargo metadata --no-deps --format-version 1").read()?)?;
    let name = |entry: &Value| short(entry["name"].as_str()?).map(String::from);
    let row = |package: &Value| {
        let own = name(package).filter(|name| !UNLISTED.contains(&name.as_str()))?;
        let dependencies = package["dependencies"].as_array()?.iter();
        let normal = dependencies.filter(|dependency| dependency["kind"].is_null());
        Some((own, normal.filter_map(name).collect()))
    };
    let packages = metadata["packages"].as_array().context("cargo listed no packages")?;
    Ok(packages.iter().filter_map(row).collect())
}
