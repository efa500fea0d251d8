//! The error scale of a regression (Lin and Weng, 2004).

/// The scale of a Laplace distribution for held-out `(residual, weight)` pairs.
///
/// It is their mean magnitude, taken again without those beyond five standard deviations.
pub fn laplace_scale(residuals: &[(f64, f64)]) -> f64 {
    let mean_below = |limit: f64| {
        let kept = residuals.iter().filter(|(residual, _)| residual.abs() <= limit);
        let (sum, total) =
            kept.fold((0.0, 0.0), |(sum, total), (r, w)| (sum + w * r.abs(), total + w));
        if total > 0.0 { sum / total } else { 0.0 }
    };
    mean_below(5.0 * std::f64::consts::SQRT_2 * mean_below(f64::INFINITY))
}
