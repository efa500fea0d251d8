//! The model on a plane: its two features, or the first two principal components.

use std::collections::HashSet;
use std::ops::Range;

use plotters::prelude::*;
use widemargin_core::Result;
use widemargin_data::{Matrix, row_hashes, spaced_sample};
use widemargin_models::{Support, Task};
use widemargin_prep::{Affine, Pca};
use widemargin_tune::Outcomes;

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
/// If at most one dot in this many would get a ring, other support vectors are drawn.
const DOTS_PER_RING: usize = 50;
/// More rings than this are drawn faintly, so that the dots show.
const MANY_RINGS: usize = 400;
const MOST_KEYS: u32 = 40;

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
                let share = percent(pca.explained.get(axis).copied().unwrap_or(0.0));
                format!("principal component {} ({share} of the variance)", axis + 1)
            };
            let names = [name(0), name(1)];
            let mean =
                sample.summarise(&pca.columns, None).iter().map(|column| column.mean).collect();
            return Ok(Self { names, maps: [Affine::IDENTITY; 2], projection: Some((pca, mean)) });
        }
        let names = preparation.input_names().unwrap_or_default();
        let name = |axis: usize| match names.get(axis) {
            _ if axis >= features.columns() => "(the model has one feature)".into(),
            _ if preparation.pca.is_some() => format!("principal component {}", axis + 1),
            Some(name) => name.clone(),
            None => format!("feature {}", axis + 1),
        };
        let fields = preparation.encoder().map_or(&[][..], |encoder| &encoder.fields);
        let map = |axis: usize| match fields.get(axis) {
            _ if preparation.pca.is_some() => Affine::IDENTITY,
            Some(field) => field.encoding.map(),
            _ => preparation.scaler.as_ref().map_or(Affine::IDENTITY, |scaler| scaler.map(axis)),
        };
        Ok(Self { names: [name(0), name(1)], maps: [map(0), map(1)], projection: None })
    }

    fn place(&self, rows: &Matrix<'_>) -> Result<Vec<Point>> {
        let flat =
            self.projection.as_ref().map_or_else(|| Ok(rows.view()), |(pca, _)| pca.apply(rows))?;
        let along = |row, axis: usize| self.maps[axis].invert(flat.get(row, axis));
        Ok((0..flat.rows()).map(|row| (along(row, 0), along(row, 1))).collect())
    }

    /// The rows of `width` features at these points.
    fn lift(&self, points: &[Point], width: usize) -> Result<Matrix<'static>> {
        let value = |&(x, y): &Point, column: usize| match &self.projection {
            Some((pca, mean)) => mean[column] + pca.unproject(&[x, y], column),
            None => self.maps[column].apply([x, y][column]),
        };
        let values = points.iter().flat_map(|at| (0..width).map(move |column| value(at, column)));
        Matrix::dense(values.collect::<Vec<f64>>(), points.len(), width)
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
            surface.answers.extend(both.iter().step_by(2));
            surface.leads.extend(both.iter().skip(1).step_by(2));
        }
        surface.answers = subject.pipeline.preparation.restore(surface.answers);
        Ok(surface)
    }

    /// Paints runs of one colour, which depends on the answer and the lead.
    fn paint(&self, chart: &mut Chart<'_, '_>, colour: impl Fn(f64, f64) -> RGBColor) -> Drawn {
        let points = self.answers.iter().zip(&self.leads);
        let colours: Vec<RGBColor> = points.map(|(&answer, &lead)| colour(answer, lead)).collect();
        for (row, line) in colours.chunks(GRID.0).enumerate() {
            let mut edge = -0.5;
            chart.draw_series(line.chunk_by(|a, b| a == b).map(|run| {
                let corner = self.at(edge, row as f64 - 0.5);
                edge += run.len() as f64;
                Rectangle::new([corner, self.at(edge, row as f64 + 0.5)], run[0].filled())
            }))?;
        }
        Ok(())
    }

    /// Where the lead is zero between two neighbours on the grid, if their answers differ.
    fn crossing(&self, from: usize, to: usize) -> Option<Point> {
        (self.answers[from] != self.answers[to]).then(|| {
            let both = (self.leads[from] + self.leads[to]).max(1e-300);
            let share = (self.leads[from] / both).clamp(0.0, 1.0);
            let between = |from: usize, to: usize| from as f64 * (1.0 - share) + to as f64 * share;
            self.at(between(from % GRID.0, to % GRID.0), between(from / GRID.0, to / GRID.0))
        })
    }

    /// Marching squares: a line wherever two classes meet joins the crossings on a cell's edges.
    fn outline(&self, chart: &mut Chart<'_, '_>) -> Drawn {
        for cell in (0..GRID.0 * (GRID.1 - 1)).filter(|cell| cell % GRID.0 + 1 < GRID.0) {
            let corners = [cell, cell + 1, cell + 1 + GRID.0, cell + GRID.0, cell];
            let path: Vec<Point> =
                corners.windows(2).filter_map(|ends| self.crossing(ends[0], ends[1])).collect();
            if path.len() > 1 {
                chart.draw_series([PathElement::new(path, INK.stroke_width(2))])?;
            }
        }
        Ok(())
    }
}

/// The support vectors that get rings: those among the drawn `rows`, unless they are too few.
fn ringed(subject: &Subject<'_>, support: &Support, rows: &[u32]) -> Result<Matrix<'static>> {
    let all: Vec<u32> = (0..support.count() as u32).collect();
    let drawn =
        HashSet::<u64>::from_iter(row_hashes(subject.data.features, rows, subject.control)?);
    let hashes = row_hashes(support.vectors(), &all, subject.control)?;
    let mut shown = all.clone();
    shown.retain(|&vector| drawn.contains(&hashes[vector as usize]));
    if DOTS_PER_RING * shown.len() <= rows.len() {
        shown = spaced_sample(&all, MOST_POINTS / 3);
    }
    Ok(support.vectors().select(&shown))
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
    let vectors = match model.support() {
        Some(support) => plane.place(&ringed(subject, support, &rows)?)?,
        None => Vec::new(),
    };
    let all = || points.iter().chain(&vectors);
    let ranges = [span(all().map(|point| point.0)), span(all().map(|point| point.1))];
    let surface = (features.columns() <= MOST_FEATURES)
        .then(|| Surface::new(subject, &plane, ranges.clone()))
        .transpose()?;

    let Outcomes { truth, predicted, .. } = &subject.outcomes;
    let values = if *model.task() == Task::Novelty { predicted } else { truth };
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
        let strength = match model.task() {
            Task::Regression => 0.6,
            Task::Classification(..) if lead < 1.0 => 0.1,
            _ => 0.27,
        };
        blend(WHITE, colour(answer), strength)
    };
    let [across, up] = [0, 1].map(|axis| (&*plane.names[axis], ranges[axis].clone()));
    let svg = chart(SIZE, across, up, |chart| {
        if let Some(surface) = &surface {
            surface.paint(chart, tint)?;
            if *model.task() != Task::Regression {
                surface.outline(chart)?;
            }
        }
        let fills = rows.iter().map(|&row| colour(values[row as usize]).filled());
        chart.draw_series(points.iter().zip(fills).map(|(&at, fill)| Circle::new(at, 3, fill)))?;
        let ink = INK.mix(if vectors.len() > MANY_RINGS { 0.3 } else { 0.8 });
        chart.draw_series(vectors.iter().map(|&at| Circle::new(at, 5, ink))).map(drop)
    })?;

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
            subject.class_names().into_iter().zip((0..MOST_KEYS).map(f64::from)).collect(),
        ),
    };
    let caveat = match (&plane.projection, &surface) {
        (None, _) => "",
        (Some(_), Some(_)) => {
            " This is a projection: the shading shows the model on the plane of the first two \
             principal components, so a dot that lies off that plane can seem to be on the wrong \
             side."
        }
        (Some(_), None) => {
            " This is a projection onto the first two principal components. With so many features \
             the model itself is not drawn."
        }
    };
    let rings = if vectors.is_empty() { "" } else { "; rings are support vectors" };
    let explanation = format!("{reading} Dots are {} of the rows{rings}.{caveat}", rows.len());
    Ok(html::section(heading, &explanation, &[svg])
        + &html::legend(keys.into_iter().map(|(name, value)| (name, colour(value)))))
}
