//! The model on a plane: its two features, or the first two principal components.

use std::ops::Range;

use plotters::prelude::*;
use widemargin_core::Result;
use widemargin_data::{Matrix, row_hashes, spaced_sample};
use widemargin_models::Task;
use widemargin_prep::{Affine, Encoding, Field, Pca};

use super::chart::{Chart, Drawn, INK, blend, chart, class_colour, span};
use super::html;
use super::subject::Subject;
use crate::summary::{percent, short};

const SIZE: (u32, u32) = (960, 600);
/// Points across and up at which the model is evaluated.
const GRID: (usize, usize) = (200, 125);
const MOST_POINTS: usize = 1200;
/// Past this many features, a dense point of the plane costs too much, and says too little.
const MOST_FEATURES: usize = 1000;
/// The shades of a regression's surface.
const SHADES: f64 = 14.0;

type Point = (f64, f64);

/// The plane that is drawn.
struct Plane {
    names: [String; 2],
    /// From the user's units to the model's, if the axes are features.
    maps: [Affine; 2],
    /// The projection and the mean row, if they are not.
    projection: Option<(Pca, Vec<f64>)>,
}

impl Plane {
    fn new(subject: &Subject<'_>) -> Result<Self> {
        let preparation = &subject.pipeline.preparation;
        let features = subject.data.features;
        if features.columns() > 2 {
            let sample = features.select(&subject.sample(10 * MOST_POINTS));
            let pca = Pca::fit(&sample, None, 2.min(sample.rows()), subject.control)?;
            let name = |axis: usize| {
                format!(
                    "principal component {} ({} of the variance)",
                    axis + 1,
                    percent(pca.explained.get(axis).copied().unwrap_or(0.0))
                )
            };
            let names = [name(0), name(1)];
            let mean =
                sample.summarise(&pca.columns, None).iter().map(|column| column.mean).collect();
            return Ok(Self { names, maps: [Affine::IDENTITY; 2], projection: Some((pca, mean)) });
        }
        let name =
            |axis: usize| match preparation.input_names().filter(|_| preparation.pca.is_none()) {
                _ if axis >= features.columns() => "(the model has one feature)".into(),
                Some(names) if axis < names.len() => names[axis].clone(),
                _ => format!(
                    "{} {}",
                    if preparation.pca.is_some() { "principal component" } else { "feature" },
                    axis + 1
                ),
            };
        let map = |axis: usize| match (
            preparation.encoder().and_then(|encoder| encoder.fields.get(axis)),
            &preparation.scaler,
        ) {
            _ if preparation.pca.is_some() => Affine::IDENTITY,
            (Some(Field { encoding: Encoding::Numeric { map, .. }, .. }), _) => *map,
            (_, scaler) => scaler.as_ref().map_or(Affine::IDENTITY, |scaler| scaler.map(axis)),
        };
        Ok(Self { names: [name(0), name(1)], maps: [map(0), map(1)], projection: None })
    }

    fn place(&self, rows: &Matrix<'_>) -> Result<Vec<Point>> {
        let flat =
            self.projection.as_ref().map_or_else(|| Ok(rows.view()), |(pca, _)| pca.apply(rows))?;
        Ok((0..flat.rows())
            .map(|row| {
                (self.maps[0].invert(flat.get(row, 0)), self.maps[1].invert(flat.get(row, 1)))
            })
            .collect())
    }

    /// The rows of `width` features at these points.
    fn lift(&self, points: &[Point], width: usize) -> Result<Matrix<'static>> {
        let value = |&(x, y): &Point, column: usize| match &self.projection {
            Some((pca, mean)) => mean[column] + pca.unproject(&[x, y], column),
            None => self.maps[column].apply([x, y][column]),
        };
        Matrix::dense(
            points
                .iter()
                .flat_map(|point| (0..width).map(move |column| value(point, column)))
                .collect::<Vec<f64>>(),
            points.len(),
            width,
        )
    }
}

/// The model's answer, and its lead over the runner-up, at each point of a grid.
struct Surface {
    ranges: [Range<f64>; 2],
    answers: Vec<f64>,
    leads: Vec<f64>,
}

impl Surface {
    fn at(&self, column: f64, row: f64) -> Point {
        let along = |range: &Range<f64>, step: f64, steps: usize| {
            range.start + (range.end - range.start) * (step / (steps - 1) as f64).clamp(0.0, 1.0)
        };
        (along(&self.ranges[0], column, GRID.0), along(&self.ranges[1], row, GRID.1))
    }

    fn new(subject: &Subject<'_>, plane: &Plane, ranges: [Range<f64>; 2]) -> Result<Self> {
        let mut surface = Self { ranges, answers: Vec::new(), leads: Vec::new() };
        let model = &subject.pipeline.model;
        for row in 0..GRID.1 {
            let points: Vec<Point> =
                (0..GRID.0).map(|column| surface.at(column as f64, row as f64)).collect();
            let rows = plane.lift(&points, subject.data.features.columns())?;
            let both =
                model.predictor(subject.control).map_scores(&rows, |scores, tally, out| {
                    let class = model.task().answer(scores, model.params().compatibility, tally);
                    let lead = model.task().margin(scores, class as usize);
                    out.extend([model.answer(scores, tally), lead]);
                })?;
            surface.answers.extend(
                subject.pipeline.preparation.restore(both.iter().step_by(2).copied().collect()),
            );
            surface.leads.extend(both.iter().skip(1).step_by(2));
        }
        Ok(surface)
    }

    /// Paints runs of one colour, and a line wherever two classes meet.
    fn draw(
        &self,
        chart: &mut Chart<'_, '_>,
        colour: impl Fn(f64, f64) -> RGBColor,
        classes: bool,
    ) -> Drawn {
        let colours: Vec<RGBColor> = self
            .answers
            .iter()
            .zip(&self.leads)
            .map(|(&answer, &lead)| colour(answer, lead))
            .collect();
        for (row, line) in colours.chunks(GRID.0).enumerate() {
            let mut left = -0.5;
            let row = row as f64;
            chart.draw_series(line.chunk_by(|a, b| a == b).map(|run| {
                left += run.len() as f64;
                Rectangle::new(
                    [self.at(left - run.len() as f64, row - 0.5), self.at(left, row + 0.5)],
                    run[0].filled(),
                )
            }))?;
        }
        // Marching squares: a cell's line joins the places on its edges where the lead is zero.
        for cell in (0..GRID.0 * (GRID.1 - 1)).filter(|cell| classes && cell % GRID.0 + 1 < GRID.0)
        {
            let corners = [cell, cell + 1, cell + 1 + GRID.0, cell + GRID.0, cell];
            let crossings = corners
                .windows(2)
                .filter(|ends| self.answers[ends[0]] != self.answers[ends[1]])
                .map(|ends| {
                    let share = (self.leads[ends[0]]
                        / (self.leads[ends[0]] + self.leads[ends[1]]).max(1e-300))
                    .clamp(0.0, 1.0);
                    let between = |place: fn(usize) -> usize| {
                        place(ends[0]) as f64 * (1.0 - share) + place(ends[1]) as f64 * share
                    };
                    self.at(between(|at| at % GRID.0), between(|at| at / GRID.0))
                });
            chart.draw_series(
                Some(crossings.collect::<Vec<Point>>())
                    .filter(|path| path.len() > 1)
                    .map(|path| PathElement::new(path, INK.stroke_width(2))),
            )?;
        }
        Ok(())
    }
}

pub fn section(subject: &Subject<'_>) -> Result<String> {
    let model = &subject.pipeline.model;
    let features = subject.data.features;
    if model.params().is_precomputed() {
        return Ok(String::new());
    }
    let plane = Plane::new(subject)?;
    let rows = subject.sample(MOST_POINTS);
    let points = plane.place(&features.select(&rows))?;
    let mut vectors = Vec::new();
    if let Some(support) = model.support() {
        // Vectors among the rows that are drawn get their rings first.
        let own = support.vectors();
        let all = (0..support.count() as u32).collect::<Vec<_>>();
        let drawn: std::collections::HashSet<u64> =
            row_hashes(features, &rows, subject.control)?.into_iter().collect();
        let shown: Vec<u32> = all
            .iter()
            .zip(row_hashes(own, &all, subject.control)?)
            .filter(|(_, hash)| drawn.contains(hash))
            .map(|(&at, _)| at)
            .collect();
        vectors = plane.place(&own.select(&if 50 * shown.len() > rows.len() {
            shown
        } else {
            spaced_sample(&all, MOST_POINTS / 3)
        }))?;
    }
    let ranges = [
        span(points.iter().chain(&vectors).map(|point| point.0)),
        span(points.iter().chain(&vectors).map(|point| point.1)),
    ];
    let surface = (features.columns() <= MOST_FEATURES)
        .then(|| Surface::new(subject, &plane, ranges.clone()))
        .transpose()?;

    let values = if *model.task() == Task::Novelty {
        &subject.outcomes.predicted
    } else {
        &subject.outcomes.truth
    };
    let scale = span(rows.iter().map(|&row| values[row as usize]));
    let colour = |value: f64| match model.task() {
        Task::Regression => blend(
            RGBColor(250, 215, 90),
            RGBColor(40, 40, 150),
            ((value - scale.start) / (scale.end - scale.start) * SHADES).round() / SHADES,
        ),
        Task::Novelty => class_colour(usize::from(value < 0.0)),
        Task::Classification(..) => class_colour(value as usize),
    };
    let tint = |answer: f64, lead: f64| {
        blend(
            WHITE,
            colour(answer),
            match model.task() {
                Task::Regression => 0.6,
                Task::Classification(..) if lead < 1.0 => 0.1,
                _ => 0.27,
            },
        )
    };
    let svg = chart(
        SIZE,
        (&plane.names[0], ranges[0].clone()),
        (&plane.names[1], ranges[1].clone()),
        |chart| {
            surface.iter().try_for_each(|surface| {
                surface.draw(chart, tint, *model.task() != Task::Regression)
            })?;
            chart.draw_series(points.iter().zip(&rows).map(|(&point, &row)| {
                Circle::new(point, 3, colour(values[row as usize]).filled())
            }))?;
            chart
                .draw_series(vectors.iter().map(|&point| {
                    Circle::new(point, 5, INK.mix(if vectors.len() > 400 { 0.3 } else { 0.8 }))
                }))
                .map(drop)
        },
    )?;

    let (heading, reading, keys): (_, _, Vec<(String, f64)>) = match model.task() {
        Task::Regression => (
            "Fitted surface",
            "Shading is the prediction, and a dot's colour is its target.",
            [scale.start, scale.end].map(|end| (short(end), end)).into(),
        ),
        Task::Novelty => (
            "Decision boundary",
            "The line encloses the inliers.",
            vec![("inlier".into(), 1.0), ("outlier".into(), -1.0)],
        ),
        Task::Classification(..) => (
            "Decision boundary",
            "Lines divide the classes, and the paler band around them is the margin.",
            subject.class_names().into_iter().zip((0..40).map(f64::from)).collect(),
        ),
    };
    let caveat = match (&plane.projection, &surface) {
        (None, _) => "",
        (Some(_), Some(_)) => {
            " This is a projection: the shading shows the model on the plane of the first two principal components, so a dot that lies off that plane can seem to be on the wrong side."
        }
        (Some(_), None) => {
            " This is a projection onto the first two principal components. With so many features the model itself is not drawn."
        }
    };
    let explanation = format!(
        "{reading} Dots are {} of the rows{}.{caveat}",
        rows.len(),
        if vectors.is_empty() { "" } else { "; rings are support vectors" }
    );
    Ok(html::section(heading, &explanation, &[svg])
        + &html::legend(keys.into_iter().map(|(name, value)| (name, colour(value)))))
}
