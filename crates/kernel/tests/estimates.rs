//! An expansion's f32 outputs are within the error that it estimates for each row.

use proptest::prelude::*;
use widemargin_core::{Control, Precision};
use widemargin_kernel::Expansion;
use widemargin_referee::{Case, Shape, any_kernel, kernel_value, log_uniform, matrix, seeded};

/// Some of the vectors, points between them, and points far beyond them.
fn queries(vectors: &[Vec<f64>]) -> Vec<Vec<f64>> {
    let query = |at: usize| {
        let reach = [1.0, 1.0, 0.5, 1.5, 3.0, 30.0, 1e4][at % 7];
        let ends = vectors[at].iter().zip(&vectors[at + 1]);
        // The chi-squared kernel takes no negative values, where the vectors have none.
        ends.map(|(&to, &from)| (from + reach * (to - from)).abs().copysign(to)).collect()
    };
    (0..42).map(query).collect()
}

proptest! {
    #![proptest_config(seeded(120))]

    #[test]
    fn the_estimate_covers_the_error_of_any_row_in_any_batch(
        case in Case::strategy(Shape::ALL, 257..2500),
        kernel in any_kernel(),
        cost in log_uniform(-3.0..5.0),
        outputs in 1..4usize,
    ) {
        let ((vectors, kernel), control) = (case.features(kernel), Control::default());
        let targets = case.targets(&vectors);
        // Coefficients at their bounds, whose signs follow the rows, are what errs most coherently.
        let coefficients = |(target, weight): (&f64, f64)| {
            (0..outputs).map(|output| (cost * weight).copysign(target - 0.2 * output as f64)).collect()
        };
        let coefficients: Vec<Vec<f64>> = targets.iter().zip(case.weights()).map(coefficients).collect();
        let expansion = Expansion::new(kernel, matrix(&vectors, false).into(), matrix(&coefficients, true).into()).unwrap();
        prop_assume!(expansion.precision_for(f64::MAX, &control).unwrap() == Precision::Single);
        let queries = queries(&vectors);
        let evaluate = |selection: &[u32]| {
            let runs = expansion.evaluate(&matrix(&queries, false), selection, Precision::Single, &control, |run| {
                let rows = run.sums.chunks(outputs).zip(run.errors);
                rows.map(|(sums, &error)| (sums.to_vec(), error)).collect::<Vec<_>>()
            });
            runs.unwrap().concat()
        };
        let batch = evaluate(&(0..queries.len() as u32).collect::<Vec<_>>());
        for (row, (query, (sums, error))) in queries.iter().zip(batch).enumerate() {
            let values: Vec<f64> = vectors.iter().map(|vector| kernel_value(&kernel, vector, query)).collect();
            for (output, sum) in sums.iter().enumerate() {
                let exact: f64 = values.iter().zip(&coefficients).map(|(value, row)| value * row[output]).sum();
                prop_assert!((sum - exact).abs() <= error, "row {row}: {sum} is not {exact} +- {error}");
            }
            if row < 7 {
                let alone = evaluate(&[row as u32])[0].1;
                prop_assert!(alone == error || (alone / error - 1.0).abs() < 1e-4, "{alone} is not {error}");
            }
        }
    }
}
