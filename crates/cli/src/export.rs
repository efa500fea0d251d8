//! `widemargin export`.

use widemargin_core::Result;
use widemargin_pipeline::Pipeline;

use crate::args::ExportArgs;
use crate::console;
use crate::files::Output;

pub fn run(args: &ExportArgs) -> Result<()> {
    let export = Pipeline::load(&args.model)?.export(args.to, None)?;
    Output::put(&args.output, &[&args.model], &export.bytes)?;
    export.notes.iter().for_each(|note| console::note(format_args!("note: {note}")));
    Ok(())
}
