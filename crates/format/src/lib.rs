#![doc = include_str!("../README.md")]

#[cfg(feature = "export")]
mod export;
mod foreign;
mod native;
mod output;
mod printf;
mod ranges;

#[cfg(feature = "export")]
pub use export::{Export, Target, export};
pub use foreign::liblinear::{solver_number, solver_params};
#[cfg(feature = "kernel")]
pub use foreign::libsvm::{KERNEL_TYPES, SVM_TYPES};
pub use native::{FORMAT_VERSION, to_bytes};
pub use output::{OutputFile, write_file};
pub use printf::General;
pub use ranges::{Range, Ranges};
use widemargin_core::{Error, Result};
use widemargin_models::Model;
use widemargin_prep::{Input, Preparation};

/// Reads our model file, a LIBSVM model or a LIBLINEAR model. `name` is for messages.
pub fn from_bytes(bytes: &[u8], name: &str) -> Result<(Preparation, Model)> {
    let foreign = |(model, first_index): (Model, u32)| {
        (
            Preparation {
                input: Input::Indexed(first_index),
                columns: model.features,
                ..Preparation::default()
            },
            model,
        )
    };
    let text = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes).trim_ascii_start();
    let begins = |word: &[u8]| text.starts_with(word) || word.starts_with(text);
    let outcome = match () {
        () if native::recognises(bytes) => native::from_bytes(bytes),
        #[cfg(feature = "kernel")]
        () if begins(b"svm_type") => foreign::libsvm::read(text).map(foreign),
        () if begins(b"solver_type") => {
            foreign::liblinear::read(text).map(|model| foreign((model, 1)))
        }
        () => Err(Error::Data(
            "this is not a model file that this build can open, or its start is damaged".into(),
        )),
    };
    let checked = outcome.and_then(|(preparation, model)| {
        let damaged = |cause| Error::Data(format!("the model file is damaged: {cause}"));
        model.check().and_then(|()| preparation.check(model.features)).map_err(damaged)?;
        Ok((preparation, model))
    });
    checked.map_err(|error| match error {
        Error::Input { place, cause } => Error::input(format!("{name}, {place}"), cause),
        other => Error::input(name, other),
    })
}

/// Reads a model file of any of the kinds that [`from_bytes`] knows.
pub fn load(path: impl AsRef<std::path::Path>) -> Result<(Preparation, Model)> {
    let name = path.as_ref().display().to_string();
    from_bytes(&std::fs::read(path).map_err(|cause| Error::io(&name, cause))?, &name)
}
