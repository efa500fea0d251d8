//! Files that appear whole or not at all.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use widemargin_core::{Error, Result};

/// A file being written. It replaces what is at its path only on [`commit`](Self::commit).
#[derive(Debug)]
pub struct OutputFile {
    path: PathBuf,
    sink: Sink,
}

#[derive(Debug)]
enum Sink {
    Temporary(NamedTempFile),
    /// A device or a pipe, which cannot be replaced.
    Direct(File),
}

impl OutputFile {
    /// Starts a file beside `path`.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let given = path.as_ref();
        let start = || {
            let existing = std::fs::metadata(given).ok();
            if existing.as_ref().is_some_and(|old| !old.is_file()) {
                let sink = Sink::Direct(OpenOptions::new().write(true).open(given)?);
                return Ok(Self { path: given.into(), sink });
            }
            // A link is followed, so that it stays a link.
            let path = given.canonicalize().or_else(|_| std::path::absolute(given))?;
            let mut builder = tempfile::Builder::new();
            // The default is private to the user; an ordinary file follows the umask.
            #[cfg(unix)]
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
            let file = builder.prefix(".widemargin-").tempfile_in(path.parent().unwrap_or(&path));
            // The temporary name would only confuse the message.
            let file = file.map_err(|cause| io::Error::from(cause.kind()))?;
            existing.map_or(Ok(()), |old| file.as_file().set_permissions(old.permissions()))?;
            Ok(Self { path, sink: Sink::Temporary(file) })
        };
        start().map_err(|cause| failure(given, cause))
    }

    /// The temporary file that holds the output for now, if there is one.
    pub fn temporary_path(&self) -> Option<&Path> {
        match &self.sink {
            Sink::Temporary(file) => Some(file.path()),
            Sink::Direct(_) => None,
        }
    }

    /// Appends bytes.
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let file = match &mut self.sink {
            Sink::Temporary(file) => file.as_file_mut(),
            Sink::Direct(file) => file,
        };
        file.write_all(bytes).map_err(|cause| failure(&self.path, cause))
    }

    /// Puts the file in place. With `durable`, it first waits for the disk to hold it.
    pub fn commit(self, durable: bool) -> Result<()> {
        let Sink::Temporary(file) = self.sink else { return Ok(()) };
        let synced = if durable { file.as_file().sync_data() } else { Ok(()) };
        let placed = synced.and_then(|()| file.persist(&self.path).map_err(|error| error.error));
        placed.map(drop).map_err(|cause| failure(&self.path, cause))
    }
}

fn failure(path: &Path, cause: io::Error) -> Error {
    Error::io(format!("cannot write {}", path.display()), cause)
}

/// Writes a whole file. If it replaces one, even a power cut leaves the old or the new.
pub fn write_file(path: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
    let mut file = OutputFile::create(&path)?;
    file.write(bytes)?;
    file.commit(path.as_ref().exists())
}
