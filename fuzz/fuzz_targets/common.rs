//! What the model targets share.

use widemargin_core::Control;
use widemargin_data::Matrix;
use widemargin_format::ExportFormat;
use widemargin_pipeline::Pipeline;

/// Opens a model. One that opens must predict, export, and open again after saving.
pub fn exercise(bytes: &[u8]) {
    let Ok(pipeline) = Pipeline::from_bytes(bytes) else { return };
    let control = Control::default();
    let indices = [0, 1, 3].repeat(9);
    let rows =
        Matrix::sparse((0..10).map(|row| 3 * row).collect::<Vec<_>>(), indices, vec![0.5; 27], 4)
            .unwrap();
    for rows in [rows.select(&[0]), rows] {
        if let Ok(rows) = pipeline.preparation.apply(&rows) {
            let predictor = pipeline.model.predictor(&control);
            let _ = (
                predictor.predict(&rows),
                predictor.probabilities(&rows),
                predictor.class_scores(&rows),
            );
        }
    }
    let _ = pipeline.export(ExportFormat::Libsvm, None);
    Pipeline::from_bytes(&pipeline.to_bytes().unwrap()).unwrap();
}
