//! ROC and calibration curves, and residuals.

use plotters::prelude::*;
use widemargin_core::Result;
use widemargin_tune::Outcomes;

use super::chart::{FAINT, chart, class_colour, span};
use super::html;
use super::subject::Subject;

const SIZE: (u32, u32) = (470, 400);
const MOST_CURVES: usize = 12;
const MOST_POINTS: usize = 2500;
const CURVE_POINTS: usize = 300;
const BINS: usize = 10;

pub fn classifier(subject: &Subject<'_>) -> Result<String> {
    let outcomes = &subject.outcomes;
    let names = subject.class_names();
    let count = subject.pipeline.model.task().classes().map_or(0, |classes| classes.count());
    let classes = usize::from(count == 2)..count.min(MOST_CURVES);
    let unit_square = |across: &str, up: &str, curves: Vec<(usize, Vec<(f64, f64)>)>, dots: u32| {
        chart(SIZE, (across, -0.01..1.01), (up, -0.01..1.01), |chart| {
            chart.draw_series(LineSeries::new([(0.0, 0.0), (1.0, 1.0)], FAINT))?;
            for (class, mut curve) in curves {
                curve.retain(|(x, y)| x.is_finite() && y.is_finite());
                let step = curve.len() / CURVE_POINTS + 1;
                let thinned = curve.iter().step_by(step).chain(curve.last()).copied();
                let style = class_colour(class).filled().stroke_width(2);
                chart.draw_series(LineSeries::new(thinned, style).point_size(dots))?;
            }
            Ok(())
        })
    };
    let roc = classes.clone().map(|class| (class, outcomes.roc_curve(class))).collect();
    let mut parts = vec![unit_square("false positive rate", "true positive rate", roc, 0)?];
    let mut explanation =
        "ROC: each class against the rest as its threshold moves; nearer the top left is better. "
            .to_string();
    if outcomes.probabilities.is_empty() {
        explanation += "A calibration curve needs a model trained with --probability.";
    } else {
        explanation +=
            "Calibration: on the diagonal, a stated probability is how often it comes true.";
        let curves = classes.clone().map(|class| (class, outcomes.calibration_curve(class, BINS)));
        parts.push(unit_square("stated probability", "observed share", curves.collect(), 3)?);
    }
    Ok(html::section("ROC and calibration", &explanation, &parts)
        + &html::legend(classes.map(|class| (names[class].clone(), class_colour(class)))))
}

pub fn residuals(subject: &Subject<'_>) -> Result<String> {
    let Outcomes { truth, predicted, .. } = &subject.outcomes;
    let sample = subject.sample(MOST_POINTS);
    let rows = || sample.iter().map(|&row| row as usize);
    let across = span(rows().map(|row| predicted[row]));
    let scatter = |name: &str, height: &dyn Fn(usize) -> f64, slope: f64| {
        let up = span(rows().map(height));
        let inside = |x: f64| if slope > 0.0 { x.clamp(up.start, up.end) } else { x };
        let line = [inside(across.start), inside(across.end)].map(|x| (x, slope * x));
        let style = class_colour(0).mix(0.4).filled();
        let dots = rows().map(|row| Circle::new((predicted[row], height(row)), 2, style));
        chart(SIZE, ("predicted", across.clone()), (name, up), |chart| {
            chart.draw_series(dots)?;
            chart.draw_series(LineSeries::new(line, class_colour(1).stroke_width(2))).map(drop)
        })
    };
    let parts = [
        scatter("actual", &|row| truth[row], 1.0)?,
        scatter("residual (actual - predicted)", &|row| truth[row] - predicted[row], 0.0)?,
    ];
    let explanation =
        "Points on the line are exact. A bend or a funnel is structure that the model has missed.";
    Ok(html::section("Residuals", explanation, &parts))
}
