//! Virtual environments of our own, under `target`.

use std::path::PathBuf;

use anyhow::Result;
use xshell::{Shell, cmd};

pub struct Environment(PathBuf);

impl Environment {
    /// The environment of this name, with maturin and `packages` installed.
    pub fn new(shell: &Shell, name: &str, packages: &[&str]) -> Result<Self> {
        let folder = crate::target(shell).join("venv").join(name);
        let stamp = folder.join("packages.txt");
        let wanted = packages.join("\n");
        if shell.read_file(&stamp).ok().as_ref() != Some(&wanted) {
            Self::at(shell, folder.clone())?.install(shell, &[&["maturin"], packages].concat())?;
            shell.write_file(stamp, wanted)?;
        }
        Ok(Self(folder))
    }

    /// An empty environment in a folder.
    pub fn at(shell: &Shell, folder: PathBuf) -> Result<Self> {
        cmd!(shell, "python3 -m venv --clear {folder}").run()?;
        Ok(Self(folder))
    }

    pub fn program(&self, name: &str) -> PathBuf {
        self.0.join(if cfg!(windows) { "Scripts" } else { "bin" }).join(name)
    }

    /// Runs its Python.
    pub fn run(&self, shell: &Shell, arguments: &[&str]) -> Result<()> {
        Ok(shell.cmd(self.program("python")).args(arguments).run()?)
    }

    pub fn install(&self, shell: &Shell, arguments: &[&str]) -> Result<()> {
        self.run(shell, &[&["-m", "pip", "install", "--quiet", "--no-compile"], arguments].concat())
    }

    /// Builds the wheel with a Cargo profile, and installs it.
    pub fn install_widemargin(&self, shell: &Shell, profile: &str) -> Result<()> {
        let maturin = self.program("maturin");
        let python = self.program("python");
        let wheels = self.0.join("wheels");
        shell.remove_path(&wheels)?;
        cmd!(shell, "{maturin} build --profile {profile} --interpreter {python} --compression-level 1 --out {wheels}").run()?;
        let wheel = shell.read_dir(&wheels)?.remove(0).display().to_string();
        self.install(shell, &["--force-reinstall", "--no-deps", &wheel])
    }
}
