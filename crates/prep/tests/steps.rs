//! Encoding, scaling and PCA.

use std::sync::Arc;

use widemargin_core::{Control, Result};
use widemargin_data::{Batch, Header, Matrix};
use widemargin_prep::{Encoder, Frame, Kind, Matched, Pca, PrepError, Roles, Scaler, Scaling};
use widemargin_referee::{Blobs, assert_close, assert_error};

/// A table whose rows are separated by `|`, and whose cells are by spaces. `_` is a blank.
fn batch(text: &str) -> Batch {
    let mut lines = text.split('|').map(|line| line.split(' ').map(|cell| cell.trim_matches('_')));
    let names = lines.next().unwrap().map(String::from).collect();
    let header = Header {
        source: "table".into(),
        names,
        named: true,
        separator: Some(b';'),
        ..Header::default()
    };
    let mut batch = Batch::new(Arc::new(header));
    (2..).zip(lines).for_each(|(line, cells)| batch.push(line, cells));
    batch
}

fn encoder(text: &str) -> Result<Encoder> {
    Encoder::fit(&Frame::new(&[batch(text)], &Roles::default())?, None, Scaling::None)
}

#[test]
fn later_rows_are_matched_by_name_with_blanks_filled_and_new_categories_counted() {
    let encoder = encoder("size colour|1,5 red|2,5 blue|9,5 red").unwrap();
    let later = [batch("colour size|blue _|green 4,5")];
    let mut matched = Matched::new(&encoder, &later[0].header, &Roles::default()).unwrap();
    assert_eq!(matched.encode(&later).unwrap().to_dense(), [2.5, 1.0, 0.0, 4.5, 0.0, 0.0]);
    assert_eq!(matched.unseen()[0].example, "green");
    assert_error(
        Matched::new(&encoder, &batch("size|1").header, &Roles::default()),
        "\"colour\" is missing",
    );
}

#[test]
fn a_date_that_could_be_read_two_ways_is_an_error_at_its_cell() {
    let error = encoder("day|01/02/2020|03/04/2020").unwrap_err();
    assert!(matches!(error.cause(), Some(PrepError::Ambiguous { kind: Kind::Date, .. })));
    assert!(error.to_string().starts_with("table, line 2, column \"day\""), "{error}");
    encoder("day|01/02/2020|23/04/2020").unwrap();
}

#[test]
fn scaling_sees_only_the_rows_that_have_weight() {
    let rows = Matrix::dense(vec![10.0, 30.0, 1e9], 3, 1).unwrap();
    for (rule, expected) in [(Scaling::Standard, [-1.0, 1.0]), (Scaling::MaxAbs, [1.0 / 3.0, 1.0])]
    {
        let scaler = Scaler::fit(rule, &rows, Some(&[1.0, 1.0, 0.0])).unwrap().unwrap();
        assert_close(&scaler.apply(&rows).unwrap().to_dense()[..2], &expected, 1e-12);
    }
}

#[test]
fn pca_finds_a_planted_direction_in_narrow_and_in_wide_sparse_data() {
    for columns in [8, 3000] {
        let mut sample = Blobs::new(5, 200, columns, 2, 4.0 / columns as f64);
        for (at, row) in sample.x.iter_mut().enumerate() {
            (row[1], row[5]) = (100.0 + 3.0 * at as f64, 4.0 * at as f64);
        }
        let pca = Pca::fit(&sample.matrix(true), None, 2, &Control::default()).unwrap();
        assert_close(
            &[pca.loadings[2], pca.loadings[10], pca.explained[0]],
            &[0.6, 0.8, 1.0],
            1e-3,
        );
        assert_close(&[pca.apply(&sample.matrix(false)).unwrap().get(0, 0)], &[-5.0 * 99.5], 0.05);
    }
}

#[test]
fn a_step_refuses_weights_that_do_not_suit_its_rows() {
    let rows = Matrix::dense(vec![10.0, 30.0], 2, 1).unwrap();
    assert_error(Scaler::fit(Scaling::Standard, &rows, Some(&[1.0])), "2 rows but 1 weights");
    assert_error(Pca::fit(&rows, Some(&[1.0, -1.0]), 1, &Control::default()), "row 1 is -1");
}
