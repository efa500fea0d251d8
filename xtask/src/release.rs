//! `cargo xtask release`: builds every package, then installs each outside the checkout and runs
//! the main job with it. Nothing is published.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::graph::UNLISTED;
use crate::python::Environment;
use crate::target;

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub fn run(shell: &Shell) -> Result<()> {
    let dist = target(shell).join("dist");
    let scratch = shell.create_temp_dir()?;
    shell.remove_path(&dist)?;
    shell.create_dir(&dist)?;
    let root = shell.current_dir();
    let trial = Trial { shell, root: &root, dist: &dist, scratch: scratch.path() };
    trial.crates()?;
    trial.command()?;
    trial.python()?;
    shell.read_dir(&dist)?.iter().for_each(|file| println!("{}", file.display()));
    Ok(())
}

struct Trial<'a> {
    shell: &'a Shell,
    root: &'a Path,
    dist: &'a Path,
    scratch: &'a Path,
}

impl Trial<'_> {
    fn files(&self, folder: &Path, ending: &str) -> Result<Vec<PathBuf>> {
        let files = self.shell.read_dir(folder)?.into_iter();
        Ok(files.filter(|file| file.to_string_lossy().ends_with(ending)).collect())
    }

    /// Cargo packages the crates in dependency order. A new project then uses them, unpacked.
    fn crates(&self) -> Result<()> {
        let shell = self.shell;
        let target = target(shell);
        let unpublished = UNLISTED.iter().chain(&["python"]);
        let excluded = unpublished.map(|name| format!("--exclude=widemargin-{name}"));
        let package = cmd!(shell, "cargo package --workspace --allow-dirty --no-verify");
        package.arg("--exclude=xtask").args(excluded).run()?;
        for file in self.files(&target.join("package"), &format!("-{VERSION}.crate"))? {
            shell.copy_file(file, self.dist)?;
        }
        let _inside = shell.push_dir(shell.create_dir(self.scratch.join("project"))?);
        let mut manifest = format!(
            "[package]\nname = \"trial\"\nedition = \"2024\"\n\
             [dependencies]\nwidemargin = \"{VERSION}\"\n[patch.crates-io]\n"
        );
        for package in self.files(self.dist, ".crate")? {
            cmd!(shell, "tar -xf {package}").run()?;
            let folder = package.file_stem().context("a package has no name")?.to_string_lossy();
            let name = folder.trim_end_matches(&format!("-{VERSION}"));
            manifest += &format!("{name} = {{ path = \"{folder}\" }}\n");
        }
        shell.write_file("Cargo.toml", manifest)?;
        let example = shell.read_file(self.root.join("crates/widemargin/examples/classify.rs"))?;
        shell.write_file("src/main.rs", example)?;
        Ok(cmd!(shell, "cargo run --quiet").env("CARGO_TARGET_DIR", target.join("trial")).run()?)
    }

    fn command(&self) -> Result<()> {
        let Self { shell, scratch, .. } = *self;
        cmd!(shell, "cargo build --release --package widemargin-cli").run()?;
        let name =
            format!("widemargin-{VERSION}-{}-{}", std::env::consts::ARCH, std::env::consts::OS);
        let program = target(shell).join("release/widemargin");
        let staging = shell.create_dir(scratch.join("staging").join(&name))?;
        shell.copy_file(&program, &staging)?;
        for file in ["README.md", "LICENSE-MIT", "LICENSE-APACHE"] {
            shell.copy_file(file, &staging)?;
        }
        for (kind, file) in [
            ("bash", "widemargin.bash"),
            ("zsh", "_widemargin"),
            ("fish", "widemargin.fish"),
            ("powershell", "_widemargin.ps1"),
        ] {
            let script = cmd!(shell, "{program} completions {kind}").read()?;
            shell.write_file(staging.join("completions").join(file), script)?;
        }
        let archive = self.dist.join(format!("{name}.tar.gz"));
        let table = self.root.join("examples/penguins.csv");
        let _inside = shell.push_dir(scratch);
        cmd!(shell, "tar -czf {archive} -C staging {name}").run()?;
        cmd!(shell, "tar -xf {archive}").run()?;
        let installed = scratch.join(name).join("widemargin");
        cmd!(shell, "{installed} train {table} --label species -o penguins.wm").run()?;
        let predictions = cmd!(shell, "{installed} predict penguins.wm {table}").read()?;
        ensure!(predictions.starts_with("prediction\nAdelie\n"), "the command predicts wrongly");
        Ok(())
    }

    fn python(&self) -> Result<()> {
        let Self { shell, dist, .. } = *self;
        let maturin = Environment::new(shell, "release", &[])?.program("maturin");
        cmd!(shell, "{maturin} build --release --out {dist}").run()?;
        cmd!(shell, "{maturin} sdist --out {dist}").run()?;
        // The sdist's dependencies have just been compiled here.
        let _shared = shell.push_env("CARGO_TARGET_DIR", target(shell));
        let _inside = shell.push_dir(self.scratch);
        let environment = Environment::at(shell, self.scratch.join("venv"))?;
        let example = self.root.join("examples/breast_cancer.py").display().to_string();
        let sdist = format!("widemargin-{VERSION}.tar.gz");
        for package in [self.files(dist, ".whl")?, self.files(dist, &sdist)?].concat() {
            environment.install(shell, &[&package.display().to_string()])?;
            environment.run(shell, &[&example])?;
            environment.run(shell, &["-m", "pip", "uninstall", "-qy", "widemargin"])?;
        }
        Ok(())
    }
}
