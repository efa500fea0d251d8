//! Opening a model file of any kind.

use std::path::Path;

use widemargin_core::{Error, Place, Result};
use widemargin_models::Svm;
use widemargin_prep::{Input, Preparation};

use crate::foreign::{liblinear, libsvm};
use crate::{FileError, native};

/// Reads our model file, a LIBSVM model or a LIBLINEAR model. `name` is for messages.
pub fn from_bytes(bytes: &[u8], name: &str) -> Result<(Preparation, Svm)> {
    let indexed = |(model, first_index): (Svm, u32)| {
        let input = Input::Indexed(first_index);
        (Preparation { input, columns: model.features, ..Preparation::default() }, model)
    };
    let text = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes).trim_ascii_start();
    let begins = |word: &[u8]| text.starts_with(word) || word.starts_with(text);
    let outcome = if native::recognises(bytes) {
        native::from_bytes(bytes)
    } else if begins(b"svm_type") {
        libsvm::read(text).map(indexed)
    } else if begins(b"solver_type") {
        liblinear::read(text).map(|model| indexed((model, 1)))
    } else {
        Err(Error::data(FileError::Unrecognised))
    };
    outcome.map_err(|error| match error {
        Error::Input { place, cause } => {
            Error::Input { place: Place { source: name.into(), ..place }, cause }
        }
        other => Place::new(name).error(other),
    })
}

/// Reads a model file of any of the kinds that [`from_bytes`] knows.
pub fn load(path: impl AsRef<Path>) -> Result<(Preparation, Svm)> {
    let name = path.as_ref().display().to_string();
    from_bytes(&std::fs::read(path).map_err(|cause| Error::io(&name, cause))?, &name)
}
