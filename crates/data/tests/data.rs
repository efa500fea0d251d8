//! Matrices, labels and folds.

use widemargin_core::Control;
use widemargin_data::{DataError, Features, Folds, Labels, Matrix, Moments, row_hashes};
use widemargin_referee::{Blobs, assert_close, assert_error};

#[test]
fn a_group_is_never_split() {
    let groups: Vec<u32> = (0..100).map(|row| row * 7 % 11).collect();
    for split in (Folds { count: 4, seed: 1 }).grouped(&groups).unwrap() {
        assert!(
            !split.test.is_empty()
                && split.test.iter().all(|&a| split
                    .train
                    .iter()
                    .all(|&b| groups[a as usize] != groups[b as usize]))
        );
    }
}

#[test]
fn each_row_is_held_out_once_and_each_fold_has_its_share_of_a_class() {
    let strata: Vec<u32> = (0..100).map(|row| u32::from(row % 5 == 0)).collect();
    let none = Folds { count: 0, seed: 0 }.deal(&[0], &[0], &[1.0], 2.0, &Control::default());
    assert_error(none, "folds = 0");
    let splits = Folds { count: 4, seed: 3 }.stratified(&strata).unwrap();
    let mut held_out: Vec<u32> = splits.iter().flat_map(|split| split.test.clone()).collect();
    held_out.sort_unstable();
    assert!(held_out.into_iter().eq(0..100));
    for split in splits {
        assert_eq!(split.test.iter().map(|&row| strata[row as usize]).sum::<u32>(), 5);
        assert_eq!(split.train.len(), 75);
    }
}

#[test]
fn dense_and_sparse_rows_hold_the_same_values() {
    let blobs = Blobs::new(1, 30, 7, 2, 0.4);
    let [dense, sparse] = [false, true].map(|sparse| blobs.matrix(sparse));
    assert_eq!(sparse.to_dense(), blobs.x.concat());
    let stacked = Matrix::stack(&[&dense.select(&[4]), &sparse.select(&[9, 0])]).unwrap();
    assert_eq!(stacked.to_dense(), blobs.select([4, 9, 0]).x.concat());
    assert_eq!(
        row_hashes(&dense, &[3], &Control::default()).unwrap(),
        row_hashes(&sparse, &[3], &Control::default()).unwrap()
    );
}

#[test]
fn a_malformed_matrix_says_where() {
    let error =
        Matrix::dense(vec![0.0, 1.0, f64::NAN, 2.0], 2, 2).unwrap().check_finite().unwrap_err();
    assert!(
        matches!(error.cause(), Some(DataError::NotFinite(entry)) if (entry.row, entry.column) == (1, 0))
    );
    assert_error(Matrix::sparse(vec![0, 2], vec![1, 0], vec![1.0, 1.0], 2), "malformed");
    assert_error(Matrix::dense(vec![0.0; 5], 2, 2), "5 values do not make 2 rows of 2");
    assert_error([vec![1.0], vec![]].matrix(), "row 1 has 0 values");
}

#[test]
fn the_variance_survives_a_large_mean_and_being_pooled() {
    let rows = Matrix::dense(vec![1e9, 1e9 + 2.0, 1e9 + 4.0], 3, 1).unwrap();
    let moments = |places: &[u32], weights: &[f64]| {
        rows.moments(places, weights, &Control::default()).unwrap()
    };
    let whole = moments(&[0, 1, 2], &[1.0, 2.0, 1.0]);
    let pooled = Moments::pooled(&[moments(&[0], &[1.0]), moments(&[1, 2], &[2.0, 1.0])]);
    assert_close(&[whole.variance, pooled.variance], &[2.0; 2], 1e-6);
}

#[test]
fn classes_are_sorted_and_new_labels_join_at_the_end() {
    assert_eq!(Labels::new(&[0.0, -1.5, -0.0]).unwrap().codes, [1, 0, 1]);
    let mut classes = Labels::new(&[7, 3]).unwrap().classes;
    assert_eq!(Labels::new(&["7.0", "x"]).unwrap().codes_among(&mut classes), [1, 2]);
    assert_eq!(classes.names(), ["3", "7", "x"]);
    assert_eq!(classes.include(&["y".into(), "y".into()]), [3, 3]);
    assert_error(Labels::new(&[f64::NAN]), "labels must be finite");
}
