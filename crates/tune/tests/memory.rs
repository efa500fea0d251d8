//! A search holds one fold's prepared copy of a large table at a time.

use widemargin_core::Control;
use widemargin_data::{Folds, Labels, Matrix};
use widemargin_models::train::{Data, Target};
use widemargin_models::{Algorithm, Params};
use widemargin_tune::{Grid, Metric, Prepared, Study, splits};

#[test]
fn a_search_does_not_keep_a_copy_of_the_table_for_each_fold() {
    let (rows, columns) = (120, 2000);
    let values: Vec<f64> =
        (0..rows * columns).map(|at| (at as f64).sin() + (at / columns % 2) as f64).collect();
    let features = Matrix::dense(values, rows, columns).unwrap();
    let labels = Labels::new(&(0..rows).map(|row| row % 2).collect::<Vec<_>>()).unwrap();
    let data = Data { features: &features, target: Target::Classes(&labels), weights: None };
    let splits = splits(data, Folds { count: 20, seed: 0 }, None).unwrap();
    let memory = allocation_counter::measure(|| {
        let copy = |_: &[f64]| Ok(Prepared { features: features.clone(), values: None });
        let study = Study::new(data, &splits, Metric::Accuracy).unwrap().prepared_by(copy).unwrap();
        let grid = Grid { c: Some(vec![1.0, 2.0]), ..Grid::default() };
        let search =
            study.search(&Params::new(Algorithm::Svc), &grid, &Control::default()).unwrap();
        assert!(search.trials.iter().all(|trial| trial.by_fold == [1.0; 20]));
    });
    let tables = memory.bytes_max as usize / (8 * rows * columns);
    assert!(tables < 7, "{tables}");
}
