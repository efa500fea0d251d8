//! Kernels of the caller's own, and the cache in front of them.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use widemargin_core::{Combination, Control, Precision, Totals};
use widemargin_kernel::{Cached, Similarity, Spectrum, check_definite, custom};
use widemargin_referee::{assert_close, assert_error};

#[test]
fn the_spectrum_kernel_counts_shared_substrings() {
    let spectrum = Spectrum::new(2).unwrap();
    // "ab" stands twice in one and once in the other, and "bé" once in each.
    assert_eq!(spectrum.evaluate(&"abab\u{e9}", &"ab\u{e9}x"), 3.0);
    assert_eq!(spectrum.normalised().evaluate(&"a", &"ab"), 0.0);
}

#[test]
fn a_sample_shows_an_indefinite_kernel() {
    let items: Vec<f64> = (0..30).map(f64::from).collect();
    let check = |kernel: fn(&f64, &f64) -> f64| {
        check_definite(&custom(&kernel, &items, (0..30).collect())?)
    };
    check(|a, b| (-(a - b).abs()).exp()).unwrap();
    assert_error(check(|a, b| (a - b).abs()), "not positive semi-definite");
    assert_error(check(|a, b| a - b), "not symmetric");
}

#[test]
fn the_cache_holds_all_that_its_budget_allows_and_no_more() {
    const ROWS: usize = 1500;
    let items: Vec<f64> = (0..ROWS).map(|row| row as f64 / 100.0).collect();
    let rows: Vec<u32> = (0..ROWS as u32).collect();
    let exact: Vec<f64> =
        items.iter().map(|a| items.iter().map(|b| (-(a - b).abs()).exp()).sum()).collect();
    // The values that a second pass over the whole matrix computes again.
    let recomputed = |bytes: usize| {
        let calls = AtomicUsize::new(0);
        let kernel = |a: &f64, b: &f64| {
            calls.fetch_add(1, Relaxed);
            (-(a - b).abs()).exp()
        };
        let cached =
            Cached::wrap(custom(&kernel, &items, rows.clone()).unwrap(), &[ROWS], Some(bytes));
        for _ in 0..2 {
            calls.store(0, Relaxed);
            let mut sums = vec![0.0; ROWS];
            let sources = Combination { rows: &rows, weights: &[1.0; ROWS] };
            cached
                .apply(
                    sources,
                    &rows,
                    Totals::unbounded(&mut sums),
                    Precision::Single,
                    &Control::default(),
                )
                .unwrap();
            assert_close(&sums, &exact, 1e-3);
        }
        calls.load(Relaxed)
    };
    assert_eq!(recomputed(5 * ROWS * ROWS), 0);
    for share in [2, 4, 100] {
        let held = ROWS * ROWS / share;
        assert!(recomputed(4 * held) >= ROWS * ROWS - held);
    }
}
