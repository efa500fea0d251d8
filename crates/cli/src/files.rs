//! Outputs that never replace an input, and that Ctrl-C does not leave half-written.

use std::path::Path;

use same_file::Handle;
use widemargin_core::{Place, Result, parallel};
use widemargin_format::OutputFile;

use crate::console::{self, UNFINISHED};
use crate::failure::Refusal;

/// A file being written, or standard output.
pub struct Output {
    file: Option<OutputFile>,
    replaces: bool,
}

impl Output {
    /// Starts an output. `None` or `-` is standard output.
    pub fn create(path: Option<&Path>, inputs: &[&Path]) -> Result<Self> {
        let Some(path) = path.filter(|path| *path != Path::new("-")) else {
            return Ok(Self { file: None, replaces: false });
        };
        // Opening a pipe to compare it would wait for a writer.
        let handle = |path: &Path| match path.to_str() {
            Some("-") => Handle::stdin().ok(),
            _ => path.is_file().then(|| Handle::from_path(path).ok())?,
        };
        let own = handle(path);
        if let Some(input) = inputs.iter().find(|input| own.is_some() && handle(input) == own) {
            let input = input.display();
            let cause =
                format!("writing here would replace the input {input}; choose another name");
            return Err(Place::new(path.display()).error(Refusal(cause)));
        }
        let mut unfinished = parallel::lock(&UNFINISHED);
        let file = OutputFile::create(path)?;
        *unfinished = file.temporary_path().map(Path::to_path_buf);
        Ok(Self { file: Some(file), replaces: own.is_some() })
    }

    /// Fails now, and not after a long fit, if `path` cannot be written.
    pub fn check(path: &Path, inputs: &[&Path]) -> Result<()> {
        if path.exists() && !path.is_file() && !path.is_dir() {
            return Ok(());
        }
        Self::create(Some(path), inputs).map(drop)
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.as_mut().map_or_else(|| console::print(bytes), |file| file.write(bytes))
    }

    pub fn finish(self) -> Result<()> {
        self.file.map_or(Ok(()), |file| file.commit(self.replaces))
    }

    /// Writes a whole output.
    pub fn put(path: &Path, inputs: &[&Path], bytes: &[u8]) -> Result<()> {
        let mut output = Self::create(Some(path), inputs)?;
        output.write(bytes)?;
        output.finish()
    }
}
