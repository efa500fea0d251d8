//! How to read a table.

use widemargin_core::{Control, Result};
use widemargin_data::Batch;
use widemargin_io::Source;
use widemargin_prep::Roles;

/// How to read a table. A LIBSVM-format file needs none of it.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// What the columns are for.
    pub roles: Roles,
    /// Whether the first row names the columns. `None` decides from the cells.
    pub header: Option<bool>,
    /// The separator of a text table. `None` detects it.
    pub separator: Option<u8>,
}

impl ReadOptions {
    /// Passes `visit` the batches of a table whose header probably has the `expected` names.
    #[cfg_attr(not(feature = "tables"), allow(unused_variables, clippy::needless_pass_by_value))]
    pub(crate) fn stream_table(
        &self,
        source: Source<'_>,
        expected: &[String],
        control: &Control,
        visit: &mut dyn FnMut(Batch) -> Result<()>,
    ) -> Result<()> {
        let expected: Vec<String> = expected.iter().chain(&self.roles.label).cloned().collect();
        #[cfg(feature = "tables")]
        {
            let Self { header, separator, .. } = *self;
            let options = widemargin_io::TableOptions { header, separator, expected };
            widemargin_io::stream_table(source, &options, control, visit)
        }
        #[cfg(not(feature = "tables"))]
        Err(widemargin_core::Place::new(source.name()).error(widemargin_io::TableError::NotBuilt))
    }
}
