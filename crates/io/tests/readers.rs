//! Files as people write them give their rows, or the place and the cause.

use std::io::Write;
use std::path::{Path, PathBuf};

use widemargin_core::{Control, Error, Result};
use widemargin_data::Matrix;
use widemargin_io::{RawLabels, Source, TableError, TableOptions, read_libsvm, stream_table};
use widemargin_referee::assert_error;

fn read(source: Result<Source<'_>>) -> Result<(Matrix<'static>, RawLabels)> {
    let rows = read_libsvm(source?, &Control::default())?;
    let first_index = rows.first_index();
    rows.into_parts(first_index)
}

#[test]
fn every_way_of_writing_libsvm_rows_gives_the_same_ones_or_a_cause() {
    let causes = [
        ("bad_comma", "line 1: \"1:1,5\" has a comma"),
        ("bad_duplicate", "line 1: \"1:2\" repeats index 1"),
        ("bad_empty", "is empty"),
        ("bad_nan", "line 1: \"1:nan\" is NaN"),
        ("bad_no_indices", "line 1: \"1\" is not of the form index:value"),
        ("index_2p32", "line 1: \"4294967297:1\" has an index past the limit"),
    ];
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/libsvm");
    let paths: Vec<PathBuf> =
        folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(paths.len(), 19);
    for path in paths {
        match causes.iter().find(|(name, _)| path.file_stem().unwrap() == *name) {
            Some((_, cause)) => assert_error(read(Source::open(path)), cause),
            None => {
                let (rows, labels) = read(Source::open(&path)).unwrap();
                let corner =
                    [(0, 0), (0, 1), (1, 0), (1, 1)].map(|(row, column)| rows.get(row, column));
                assert_eq!(corner, [1.0, 1.0, -1.0, -1.0], "{path:?}");
                assert_eq!(labels.classes().unwrap().codes, [1, 0], "{path:?}");
            }
        }
    }
}

#[test]
fn an_error_far_into_a_file_has_its_line() {
    let text = "1 1:0.25 7:1e-3\n-1 2:4\n\n".repeat(200_000) + "1 3:x\n";
    assert_error(read(Source::new("long.svm", text.as_bytes())), "long.svm, line 600001: \"3:x\"");
}

#[test]
fn compressed_rows_are_read_and_a_cut_stream_is_an_error() {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all("1 1:0.5\n-1 2:3\n".repeat(500).as_bytes()).unwrap();
    let bytes = encoder.finish().unwrap();
    assert_eq!(read(Source::new("rows.gz", &bytes[..])).unwrap().0.rows(), 1000);
    assert!(read(Source::new("rows.gz", &bytes[..bytes.len() - 12])).is_err());
}

/// The header and the rows of a table.
fn cells(bytes: &[u8]) -> Result<Vec<Vec<String>>> {
    let mut rows = Vec::new();
    stream_table(
        Source::new("table", bytes)?,
        &TableOptions::default(),
        &Control::default(),
        &mut |batch| {
            let names = &batch.header.names;
            rows.extend(rows.is_empty().then(|| names.clone()));
            rows.extend(
                (0..batch.rows())
                    .map(|row| (0..names.len()).map(|at| batch.cell(row, at).into()).collect()),
            );
            Ok(())
        },
    )?;
    Ok(rows)
}

#[test]
fn a_table_is_the_same_whatever_separates_and_encodes_it() {
    let text = "town,size\nK\u{f6}ln,12\nBonn,7\nUlm,3\n";
    let utf16: Vec<u8> =
        ("\u{feff}".to_string() + text).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let expected = cells(text.as_bytes()).unwrap();
    assert_eq!(expected[..2], [["town", "size"], ["K\u{f6}ln", "12"]]);
    for bytes in
        [text.replace(',', ";").into(), text.replace(',', "\t").replace('\n', "\r\n").into(), utf16]
    {
        assert_eq!(cells(&bytes).unwrap(), expected);
    }
}

#[test]
fn a_broken_table_names_its_line_and_cause() {
    let error = cells(b"a,b,c\n1,2,3\n4,5,6\n7,8\n1,2,3\n").unwrap_err();
    assert!(matches!(&error, Error::Input { place, .. } if place.line == Some(4)), "{error}");
    assert!(matches!(error.cause(), Some(TableError::ShortRow { cells: 2, columns: 3, .. })));
    assert_error(cells(b"a,b,a\n1,2,3\n4,5,6\n"), "two columns are named");
}
