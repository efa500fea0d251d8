//! Parquet files with flat columns.

use std::fmt::Write;
use std::fs::File;
use std::io::Read;
use std::panic::{AssertUnwindSafe, catch_unwind};

use csv::StringRecord;
use parquet::basic::LogicalType;
use parquet::file::reader::{ChunkReader, FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::schema::types::TypePtr;
use widemargin_core::{Error, Place, Result};

use super::assembler::Assembler;
use crate::{Source, TableError};

pub(super) fn read(source: Source<'_>, assembler: &mut Assembler<'_>) -> Result<()> {
    let name = source.name.clone();
    let failed = |cause| Error::io(&name, cause);
    // The library panics on some damaged files and on some unusual column types.
    let outcome = catch_unwind(AssertUnwindSafe(|| match &source.plain_file {
        Some(path) => read_rows(File::open(path).map_err(failed)?, assembler),
        None => {
            let mut bytes = Vec::new();
            source.into_reader().read_to_end(&mut bytes).map_err(failed)?;
            read_rows(bytes::Bytes::from(bytes), assembler)
        }
    }));
    outcome.unwrap_or_else(|_| Err(Place::new(&name).error(TableError::DamagedParquet)))
}

fn read_rows(input: impl ChunkReader + 'static, assembler: &mut Assembler<'_>) -> Result<()> {
    let name = assembler.header.source.clone();
    let unreadable = |cause| Place::new(&name).error(TableError::Parquet(Box::new(cause)));
    let reader = SerializedFileReader::new(input).map_err(unreadable)?;
    let columns = reader.metadata().file_metadata().schema().get_fields();
    assembler.name_columns(columns.iter().map(|column| column.name().to_string()).collect());
    let mut record = StringRecord::new();
    let mut text = String::new();
    for (line, row) in (1..).zip(reader.get_row_iter(None).map_err(unreadable)?) {
        record.clear();
        for (column, field) in row.map_err(unreadable)?.get_column_iter() {
            text.clear();
            let _ = match field {
                // A row of nulls is still a row.
                Field::Null => text.write_str("NA"),
                Field::Str(value) => text.write_str(value),
                Field::Float(value) => write!(text, "{value}"),
                Field::Double(value) => write!(text, "{value}"),
                Field::Long(count) if is_in_nanoseconds(columns, column) => {
                    write!(text, "{}", Field::TimestampMicros(count / 1000))
                }
                Field::Group(_) | Field::ListInternal(_) | Field::MapInternal(_) => {
                    return Err(assembler.error(line, TableError::Nested(column.clone())));
                }
                other => write!(text, "{other}"),
            };
            record.push_field(&text);
        }
        assembler.push(line, &record)?;
    }
    Ok(())
}

/// The row reader gives such timestamps as bare integers.
fn is_in_nanoseconds(columns: &[TypePtr], name: &str) -> bool {
    columns.iter().any(|column| {
        let kind = column.get_basic_info().logical_type_ref();
        matches!(kind, Some(LogicalType::Timestamp { .. })) && column.name() == name
    })
}
