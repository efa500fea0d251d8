//! From the coefficients of merged rows to a model's support vectors.

use widemargin_core::Result;
use widemargin_data::Matrix;

use super::{Binding, Function, KernelSum, Outputs, Term};
use crate::{Support, TrainingRows};

/// A share this near its bound, relative to it, counts as being there.
const BOUND_ROUNDING: f64 = 1e-9;

/// The part of a coefficient that one data row takes.
struct Share {
    output: usize,
    row: usize,
    coefficient: f64,
    at_bound: bool,
}

/// A support vector: a data row, which is one of the copies of the plan row at a place.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Member {
    class: u32,
    row: u32,
    place: u32,
}

/// The support vectors of `outputs`. It counts them into the reports.
pub(super) fn support(binding: Binding<'_>, outputs: &mut Outputs) -> Result<Support> {
    let Binding { data, plan, params, control, .. } = binding;
    let resolution = outputs.resolution();
    let Outputs { functions, reports, class_weights, .. } = outputs;
    let mut counts = vec![0u32; plan.data_rows];
    reports.iter_mut().for_each(|report| (report.free, report.bound) = (0, 0));
    each_share(binding, functions, class_weights, |share| {
        let report = &mut reports[share.output];
        *if share.at_bound { &mut report.bound } else { &mut report.free } += 1;
        counts[share.row] += 1;
    })?;

    // The vectors go by class, and then in the order of the data.
    let mut members = Vec::new();
    for place in 0..plan.rows.len() {
        control.check_seldom(place)?;
        let class = plan.class_of(plan.targets[place]);
        let used = plan.copies(place).iter().filter(|&&row| counts[row as usize] > 0);
        members.extend(used.map(|&row| Member { class, row, place: place as u32 }));
    }
    control.sort(&mut members)?;
    let rows: Vec<u32> = members.iter().map(|member| member.row).collect();
    let targets = members.into_iter().map(|member| plan.targets[member.place as usize]).collect();
    let weights = rows.iter().map(|&row| data.weight(row as usize)).collect();

    // Each vector's offset starts one place late, and moves to its end as its shares are written.
    let mut offsets = vec![0; rows.len() + 2];
    let mut vector_of = counts;
    for (vector, &row) in rows.iter().enumerate() {
        let count = std::mem::replace(&mut vector_of[row as usize], vector as u32);
        offsets[vector + 2] = offsets[vector + 1] + count as usize;
    }
    let stored = offsets.pop().unwrap_or(0);
    let mut indices = vec![0; stored];
    let mut values = vec![0.0; stored];
    each_share(binding, functions, class_weights, |share| {
        let next = &mut offsets[vector_of[share.row] as usize + 1];
        indices[*next] = share.output as u32;
        values[*next] = share.coefficient;
        *next += 1;
    })?;
    let coefficients = Matrix::sparse(offsets, indices, values, functions.len())?;

    let vectors = match params.is_precomputed() {
        true => Matrix::dense::<f64>(Vec::new(), rows.len(), 0)?,
        false => data.features.select(&rows),
    };
    let training = TrainingRows { rows, targets, weights };
    Support::new(params.kernel, vectors, coefficients, resolution, training)
}

/// Divides each coefficient among its row's copies. It fills one after another, so that few are
/// needed. The shares sum to it within the roundings that the proof of convergence allows.
fn each_share(
    Binding { data, plan, control, .. }: Binding<'_>,
    functions: &[Function],
    class_weights: &[f64],
    mut visit: impl FnMut(Share),
) -> Result<()> {
    for (output, function) in functions.iter().enumerate() {
        let Function::Kernel(KernelSum { terms, cap, .. }) = function else { continue };
        for (turn, &Term { row: place, coefficient }) in terms.iter().enumerate() {
            control.check_seldom(output + turn)?;
            let class = plan.class_of(plan.targets[place as usize]);
            let factor = class_weights.get(class as usize).unwrap_or(&1.0);
            let mut copies = plan.copies(place as usize).iter().map(|&row| row as usize);
            let rounding = f64::EPSILON * coefficient.abs();
            // What is left is `left + dropped`, exactly.
            let mut left = coefficient.abs();
            let mut dropped = 0.0;
            while let Some(row) = copies.next().filter(|_| left + dropped > rounding) {
                let bound = cap * (data.weight(row) * factor);
                let rest = left + dropped;
                let is_last = copies.len() == 0 || rest < bound;
                let share = if is_last && (rest - bound).abs() > rounding { rest } else { bound };
                let at_bound = share >= bound * (1.0 - BOUND_ROUNDING);
                visit(Share { output, row, coefficient: share.copysign(coefficient), at_bound });
                if is_last {
                    break;
                }
                let next = left - share;
                dropped += (left - next) - share;
                left = next;
            }
        }
    }
    Ok(())
}
