//! Tables. Each format yields records of text cells, and one assembler makes batches of them.

mod assembler;
mod delimited;
mod layout;
mod parquet;
mod xlsx;

use widemargin_core::{Control, Result};
use widemargin_data::Batch;

use self::assembler::Assembler;
pub use self::layout::TableOptions;
use crate::{Format, Source};

/// Passes `visit` the rows a batch at a time. A table with no rows is an error.
pub fn stream_table(
    source: Source<'_>,
    options: &TableOptions,
    control: &Control,
    visit: &mut dyn FnMut(Batch) -> Result<()>,
) -> Result<()> {
    let mut assembler = Assembler::new(&source.name, options, control, visit);
    match source.format() {
        Format::Xlsx => xlsx::read(source, &mut assembler),
        Format::Parquet => parquet::read(source, &mut assembler),
        _ => delimited::read(source, &mut assembler),
    }?;
    assembler.finish()
}
