//! Memory stays within the bounds of `docs/limits.md`, and every phase can be cancelled.
//!
//! These run on the calling thread, whose allocations are counted. The count misses the tiles'
//! largest buffers, which are mapped, and which these problems do not have.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use widemargin_core::{Control, Error, Execution, Monitor};
use widemargin_models::train::Budget;
use widemargin_models::{Algorithm, Multiclass, Params, Value};

use crate::common::{Sample, Set, noisy_classes, normal_rows, predictions};

fn peak_bytes(work: impl FnOnce()) -> usize {
    allocation_counter::measure(work).bytes_max as usize
}

#[test]
fn a_regression_takes_200_bytes_a_row_beside_its_data() {
    let rows = normal_rows(1, 200_000, 2);
    let sample = Sample::unweighted(rows.clone(), rows.iter().map(|row| row[0]).collect());
    for algorithm in [Algorithm::Svr, Algorithm::NuSvr] {
        let params = Params::new(algorithm).set("nu", 0.001).set("max_iter", Value::Count(3000));
        let used = peak_bytes(|| drop(sample.fit(&params)));
        // The helper's own matrix and labels take 60 bytes a row.
        assert!(used < 200_000 * (200 + 3 * 16 + 60), "{} bytes a row", used / 200_000);
    }
}

#[test]
fn many_classes_take_memory_for_their_coefficients_and_little_more() {
    let (centres, noise) = (normal_rows(2, 200, 4), normal_rows(3, 1200, 4));
    let row = |at: usize| {
        centres[at % 200].iter().zip(&noise[at]).map(|(centre, off)| 3.0 * centre + off).collect()
    };
    let sample = Sample::unweighted(
        (0..1200).map(row).collect(),
        (0..1200).map(|at| f64::from(at % 200)).collect(),
    );
    let mut model = None;
    let fitting = peak_bytes(|| model = Some(sample.fit(&Params::new(Algorithm::Svc))));
    let model = model.unwrap();
    let (pairs, coefficients) =
        (model.intercepts().len(), model.support().unwrap().coefficients().stored());
    assert!(fitting < 200 * pairs + 40 * coefficients + 2_000_000, "{fitting}");
    let predicting = peak_bytes(|| drop(predictions(&model, &sample.rows)));
    assert!(predicting < 16_000_000, "{predicting}");
}

#[test]
fn fits_at_once_share_one_budget() {
    for megabytes in [1, 70, 500, 4000] {
        for (rows, columns) in [(300, 4), (4000, 1000), (26_000, 160), (200_000, 10)] {
            let params =
                Params::new(Algorithm::Svc).set("cache_mb", (megabytes << 20) as f64 / 1e6);
            let Budget { at_once, cache_bytes } = Budget::share(&params, 10, rows, rows * columns);
            let others = (at_once - 1) * 20 * rows * columns;
            assert!(
                at_once * cache_bytes + others <= (megabytes + 24) << 20,
                "{at_once} x {cache_bytes}"
            );
            assert!(at_once == 10 || rows > 300);
        }
    }
}

/// Counts how often it is asked, and cancels from the turn `at` on.
struct Countdown {
    asked: AtomicUsize,
    at: usize,
}

impl Monitor for Countdown {
    fn cancelled(&self) -> bool {
        self.asked.fetch_add(1, Relaxed) >= self.at
    }
}

/// How often a fit asked, and whether it was interrupted.
fn cancel_at(at: usize, sample: &Sample, params: &Params) -> (usize, bool) {
    let monitor = Arc::new(Countdown { asked: AtomicUsize::new(0), at });
    let execution =
        Execution { threads: Some(1), monitor: Some(monitor.clone()), ..Execution::default() };
    let outcome = execution.run(0.0, |control: &Control| sample.fit_under(params, control));
    (monitor.asked.load(Relaxed), matches!(outcome, Err(Error::Interrupted)))
}

#[test]
fn a_fit_stops_at_once_wherever_it_is_cancelled() {
    let two = noisy_classes(4, 3000, 6, 0.5);
    let many =
        Sample { targets: (0..3000).map(|row| f64::from(row % 12)).collect(), ..two.clone() };
    let (kernel, linear) = (Params::new(Algorithm::Svc), Params::new(Algorithm::LinearSvc));
    let crammer_singer = Some(Multiclass::CrammerSinger);
    for (sample, params) in [
        (&two, Params { probability: true, ..kernel.clone() }),
        (&many, kernel.clone()),
        (&two, kernel.set("landmarks", Value::Count(100))),
        (&two, linear.clone().set("penalty", "l1")),
        (&many, Params { multiclass: crammer_singer, ..linear }.set("max_iter", Value::Count(10))),
    ] {
        let (checks, interrupted) = cancel_at(usize::MAX, sample, &params);
        assert!(!interrupted);
        for at in (0..8).map(|eighth| eighth * checks / 8).chain([checks - 1]) {
            let (asked, interrupted) = cancel_at(at, sample, &params);
            assert!(
                interrupted && asked <= at + 20,
                "{asked} checks for a stop at {at}: {params:?}"
            );
        }
    }
}

#[test]
fn the_start_of_a_large_fit_is_checked_every_few_thousand_rows() {
    let sample = noisy_classes(5, 150_000, 4, 0.5);
    let l1 = Params::new(Algorithm::LinearSvc).set("penalty", "l1");
    // With no step allowed, all that is left is the start: four or more passes, or two for L1.
    for (params, passes) in [(Params::new(Algorithm::Svc), 4), (l1, 2)] {
        let (checks, _) = cancel_at(usize::MAX, &sample, &params.set("max_iter", Value::Count(0)));
        assert!(checks >= passes * 150_000 / 2048, "{checks}");
    }
}
