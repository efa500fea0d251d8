//! The first sheet of an Excel workbook that has any cells.

use std::io::{Cursor, Read};

use calamine::{DataRef, Reader, SheetVisible, Xlsx};
use csv::StringRecord;
use widemargin_core::{Error, Place, Result};

use super::assembler::{Assembler, MOST_COLUMNS};
use crate::{Source, TableError};

pub(super) fn read(source: Source<'_>, assembler: &mut Assembler<'_>) -> Result<()> {
    let name = source.name.clone();
    let mut bytes = Vec::new();
    let unreadable = |cause| Place::new(&name).error(TableError::Workbook(Box::new(cause)));
    source.into_reader().read_to_end(&mut bytes).map_err(|cause| Error::io(&name, cause))?;
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(unreadable)?;
    let visible =
        workbook.sheets_metadata().iter().filter(|sheet| sheet.visible == SheetVisible::Visible);
    for sheet in visible.map(|sheet| sheet.name.clone()).collect::<Vec<_>>() {
        let mut cells = workbook.worksheet_cells_reader(&sheet).map_err(unreadable)?;
        let mut record = StringRecord::new();
        let mut current = 0;
        while let Some(cell) = cells.next_cell().map_err(unreadable)? {
            let (row, column) = cell.get_position();
            if row != current {
                assembler.push(u64::from(current) + 1, &record)?;
                record.clear();
                current = row;
            }
            let text = text(cell.get_value());
            if !text.is_empty() {
                (record.len()..(column as usize).min(MOST_COLUMNS))
                    .for_each(|_| record.push_field(""));
                record.push_field(&text);
            }
        }
        assembler.push(u64::from(current) + 1, &record)?;
        if assembler.has_records() {
            break;
        }
    }
    Ok(())
}

fn text(value: &DataRef<'_>) -> String {
    match value {
        DataRef::DateTime(moment) if moment.is_datetime() => {
            let (year, month, day, hour, minute, second, _) = moment.to_ymd_hms_milli();
            let date = format!("{year:04}-{month:02}-{day:02}");
            let midnight = (hour, minute, second) == (0, 0, 0);
            if midnight { date } else { format!("{date} {hour:02}:{minute:02}:{second:02}") }
        }
        DataRef::DateTime(duration) => duration.as_f64().to_string(),
        other => calamine::Data::from(other.clone()).to_string(),
    }
}
