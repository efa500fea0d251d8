//! Class probabilities from pairwise ones: the second method of Wu, Lin and Weng (2004).

/// Pairwise probabilities are kept this far from 0 and 1.
const CLIP: f64 = 1e-7;
/// LIBSVM's stopping rule: this, over the number of classes, or else this many sweeps.
const TOLERANCE: f64 = 0.005;
const MOST_SWEEPS: usize = 100;

/// Replaces `out` by each class's probability. Its spare capacity is the working space.
///
/// `pairwise` holds P(i | i or j) for the pairs (0, 1), (0, 2), ..., (1, 2), ... The iteration and
/// its stopping rule are LIBSVM's, so the same model gives the same probabilities in both.
pub fn couple(pairwise: &[f64], classes: usize, out: &mut Vec<f64>) {
    out.clear();
    out.resize(classes * (classes + 2), 0.0);
    let (probabilities, rest) = out.split_at_mut(classes);
    let (products, matrix) = rest.split_at_mut(classes);
    solve(pairwise, probabilities, products, matrix);
    out.truncate(classes);
}

fn solve(pairwise: &[f64], out: &mut [f64], products: &mut [f64], matrix: &mut [f64]) {
    let classes = out.len();
    let mut pairwise = pairwise.iter().map(|probability| probability.clamp(CLIP, 1.0 - CLIP));
    if let [first, second] = out {
        *first = pairwise.next().unwrap_or(0.5);
        *second = 1.0 - *first;
        return;
    }
    // Minimise p'Qp over probabilities that sum to 1.
    let pairs = (0..classes).flat_map(|i| (i + 1..classes).map(move |j| (i, j)));
    for ((i, j), wins) in pairs.zip(pairwise) {
        matrix[i * classes + i] += (1.0 - wins) * (1.0 - wins);
        matrix[j * classes + j] += wins * wins;
        matrix[i * classes + j] = -wins * (1.0 - wins);
        matrix[j * classes + i] = -wins * (1.0 - wins);
    }
    out.fill(1.0 / classes as f64);
    let dot = |left: &[f64], right: &[f64]| left.iter().zip(right).map(|(a, b)| a * b).sum::<f64>();
    for _ in 0..classes.max(MOST_SWEEPS) {
        for (product, row) in products.iter_mut().zip(matrix.chunks(classes.max(1))) {
            *product = dot(row, out);
        }
        let mut value = dot(products, out);
        if products.iter().all(|product| (product - value).abs() < TOLERANCE / classes as f64) {
            break;
        }
        for (class, row) in matrix.chunks(classes).enumerate() {
            let change = (value - products[class]) / row[class];
            let shrink = 1.0 / (1.0 + change);
            value =
                (value + change * (change * row[class] + 2.0 * products[class])) * shrink * shrink;
            out[class] += change;
            out.iter_mut().for_each(|probability| *probability *= shrink);
            for (product, entry) in products.iter_mut().zip(row) {
                *product = (*product + change * entry) * shrink;
            }
        }
    }
}
