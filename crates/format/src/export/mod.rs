//! Writing a model for another program. What a format cannot hold is refused, never dropped.

mod json;
mod onnx;
mod onnx_proto;
mod subject;
mod text;

use subject::Subject;
use widemargin_core::Result;
use widemargin_models::Svm;
use widemargin_prep::Preparation;

pub use subject::ExportFormat;

/// An exported model.
#[derive(Clone, Debug)]
pub struct Export {
    /// The file's contents.
    pub bytes: Vec<u8>,
    /// Where the target may pick another class from the same decision values.
    pub notes: Vec<String>,
}

/// Writes a model in another format. `solver` names a LIBLINEAR `-s` choice to record.
pub fn export(
    preparation: &Preparation,
    model: &Svm,
    format: ExportFormat,
    solver: Option<u32>,
) -> Result<Export> {
    let subject = Subject { preparation, model, format };
    let bytes = match format {
        ExportFormat::Libsvm => text::libsvm(&subject)?.into_bytes(),
        ExportFormat::Liblinear => text::liblinear(&subject, solver)?.into_bytes(),
        ExportFormat::Onnx => onnx::write(&subject)?,
        ExportFormat::Json => json::write(&subject)?,
    };
    Ok(Export { bytes, notes: subject.notes() })
}
