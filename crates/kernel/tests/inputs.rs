//! Row numbers and weights that do not fit the data are errors.

use widemargin_core::{Control, Precision, Result, Totals};
use widemargin_data::Matrix;
use widemargin_kernel::{Kernel, KernelError, LinearKernel, TiledKernel, custom, precomputed};

fn square() -> Matrix<'static> {
    Matrix::dense(vec![1.0, 0.0, 0.0, 1.0], 2, 2).unwrap()
}

fn lacks_row_two<T>(result: Result<T>) -> bool {
    result.is_err_and(|error| matches!(error.cause(), Some(KernelError::NoSuchRow { row: 2, .. })))
}

#[test]
fn a_row_beyond_the_data_is_refused() {
    assert!(lacks_row_two(TiledKernel::new(&Kernel::rbf(1.0), square(), vec![0, 2])));
    assert!(lacks_row_two(LinearKernel::new(square(), vec![2], &Control::default())));
    assert!(lacks_row_two(precomputed(&square(), vec![2])));
    assert!(lacks_row_two(custom(&|x: &f64, y: &f64| x * y, &[1.0, 2.0], vec![2])));
}

#[test]
fn foreign_sources_need_a_weight_each_and_known_targets() {
    let kernel = TiledKernel::whole(&Kernel::rbf(1.0), square()).unwrap();
    let apply = |weights: &[f64], target| {
        let mut sums = [0.0];
        let totals = Totals::unbounded(&mut sums);
        let control = Control::default();
        kernel.apply_foreign(&square(), weights, &[target], totals, Precision::Double, &control)
    };
    assert!(apply(&[1.0, 1.0], 1).is_ok());
    assert!(lacks_row_two(apply(&[1.0, 1.0], 2)));
    assert!(matches!(apply(&[1.0], 0).unwrap_err().cause(), Some(KernelError::Weights { .. })));
}
