//! A large factor is made in panels, between which it can be cancelled.

use std::cell::Cell;

use widemargin_algebra::Cholesky;

const SIZE: usize = 1300;

fn matrix() -> Vec<f64> {
    (0..SIZE * SIZE).map(|at| 0.99f64.powi((at / SIZE).abs_diff(at % SIZE) as i32)).collect()
}

#[test]
fn a_factor_in_panels_solves_its_system() {
    let (matrix, answer) = (matrix(), (0..SIZE).map(|at| (at as f64).sin()).collect::<Vec<_>>());
    let times = |(at, row): (usize, &[f64])| {
        row.iter().zip(&answer).map(|(a, x)| a * x).sum::<f64>() + 0.5 * answer[at]
    };
    let mut side: Vec<f64> = matrix.chunks(SIZE).enumerate().map(times).collect();
    Cholesky::new(&matrix, SIZE, 0.5).unwrap().solve(&mut side);
    assert!(side.iter().zip(answer).all(|(found, exact)| (found - exact).abs() < 1e-10));
}

#[test]
fn a_late_negative_pivot_gives_no_factor() {
    let mut matrix = matrix();
    matrix[SIZE * SIZE - 1] = -1.0;
    assert!(Cholesky::new(&matrix, SIZE, 0.0).is_none());
}

#[test]
fn a_failed_check_ends_the_work() {
    let checks = Cell::new(0);
    let check = || if checks.replace(checks.get() + 1) < 2 { Ok(()) } else { Err("stop") };
    assert_eq!(Cholesky::new_checked(&matrix(), SIZE, 0.0, check).err(), Some("stop"));
    assert_eq!(checks.get(), 3);
}

#[test]
fn removing_a_row_gives_the_factor_of_the_smaller_matrix() {
    let entry =
        |i: usize, j: usize| 1.0 / (1.0 + i.abs_diff(j) as f64) + f64::from(i == j) * i as f64;
    let block = |kept: &[usize]| {
        kept.iter().flat_map(|&i| kept.iter().map(move |&j| entry(i, j))).collect::<Vec<_>>()
    };
    let mut kept: Vec<usize> = (0..9).collect();
    let mut factor = Cholesky::new(&block(&kept), 9, 0.0).unwrap();
    for place in [4, 0, 6, 2] {
        factor.remove(place);
        kept.remove(place);
        let mut side: Vec<f64> =
            kept.iter().map(|&i| kept.iter().map(|&j| entry(i, j) * j as f64).sum()).collect();
        factor.solve(&mut side);
        assert!(side.iter().zip(&kept).all(|(found, &j)| (found - j as f64).abs() < 1e-12));
    }
}
