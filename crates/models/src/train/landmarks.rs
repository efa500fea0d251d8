//! The engine of kernel models whose vectors are chosen beforehand: a linear fit on their
//! Nystrom features.

use widemargin_core::{Control, KernelOperator, Result};
use widemargin_data::{Matrix, MatrixBuilder};
use widemargin_kernel::{Expansion, TiledKernel};
use widemargin_simd::Level;

use super::nystrom::{Basis, Nystrom};
use super::{Data, Decision, Fit, Fitted, Output, Part, Plan, Term, Trainer, dual, primal};
use crate::{Model, Origin, Params, Scheme, Support, Task};

struct Landmarks<'a> {
    /// Its rows are the plan's, and then the landmarks.
    kernel: Box<dyn KernelOperator + 'a>,
    features: &'a Matrix<'a>,
    plan: &'a Plan,
    /// Each landmark's data row, and its class number or target.
    landmarks: Vec<(u32, f64)>,
}

/// `count` of the eligible plan rows at random, each as its data row and its target.
pub(super) fn draw(plan: &Plan, eligible: &[f64], count: usize, seed: u64) -> Vec<(u32, f64)> {
    let mut rows: Vec<usize> = (0..plan.rows.len()).filter(|&row| eligible[row] > 0.0).collect();
    fastrand::Rng::with_seed(seed).shuffle(&mut rows);
    rows.into_iter().take(count).map(|row| (plan.rows[row], plan.targets[row])).collect()
}

impl<'a> Trainer<'a> {
    /// Binds an engine whose models have these vectors, each a data row with its class number or
    /// target. A pair of classes uses only its own. The rows may have zero weight.
    pub fn on_landmarks(
        data: Data<'a>,
        plan: &'a Plan,
        mut landmarks: Vec<(u32, f64)>,
        params: &Params,
        control: &Control,
    ) -> Result<Self> {
        landmarks.sort_by_key(|&(row, target)| {
            (if plan.task == Task::Regression { 0 } else { target as u32 }, row)
        });
        let rows: Vec<u32> =
            plan.rows.iter().copied().chain(landmarks.iter().map(|landmark| landmark.0)).collect();
        let kernel = Box::new(TiledKernel::build(
            &params.kernel,
            data.features.view(),
            rows,
            Level::new(),
            control,
        )?);
        let engine = Box::new(Landmarks { kernel, features: data.features, plan, landmarks });
        Ok(Self { plan, engine, features: data.features.columns() })
    }
}

impl Landmarks<'_> {
    /// The kernel rows of the landmarks that a part may use.
    fn usable(&self, part: &Part) -> Vec<u32> {
        let class_of = |side: f64| {
            part.targets
                .iter()
                .position(|&target| target == side)
                .map(|at| self.plan.targets[part.rows[at] as usize])
        };
        let paired = matches!(self.plan.task, Task::Classification(_, Scheme::Pairs));
        let own = [class_of(1.0), class_of(-1.0)];
        let numbered = (self.plan.rows.len() as u32..).zip(&self.landmarks);
        numbered
            .filter(|(_, landmark)| !paired || own.contains(&Some(landmark.1)))
            .map(|(row, _)| row)
            .collect()
    }
}

impl Fit for Landmarks<'_> {
    fn batch(&self) -> usize {
        // One-vs-rest shares its basis.
        if matches!(self.plan.task, Task::Classification(_, Scheme::PerClass)) {
            usize::MAX
        } else {
            1
        }
    }

    fn fit(
        &self,
        parts: &[Part],
        starts: &[Fitted],
        params: &Params,
        control: &Control,
    ) -> Result<Vec<Fitted>> {
        if let [part] = parts
            && let Some(constant) = Fitted::one_sided(part, params)
        {
            return Ok(vec![constant]);
        }
        let basis = Basis::new(&*self.kernel, self.usable(&parts[0]), control)?;
        let mut fits = primal::fit_parts(parts, starts, params, |rows, problems| {
            let features = Nystrom { kernel: &*self.kernel, basis: &basis, rows, control };
            widemargin_linear::solve_mapped(&features, problems, &primal::settings(params), control)
        })?;
        for (fitted, part) in fits.iter_mut().zip(parts) {
            let terms = basis.landmarks.iter().zip(basis.coefficients(&fitted.weights));
            fitted.terms = terms.map(|(&row, coefficient)| Term { row, coefficient }).collect();
            let (least, most) = part
                .targets
                .iter()
                .fold((f64::MAX, f64::MIN), |(least, most), &at| (least.min(at), most.max(at)));
            fitted.resolution = params.tolerance() * ((most - least) / 2.0).min(1.0);
            primal::allow_boundary(self, part, fitted, params, control)?;
        }
        Ok(fits)
    }

    fn resume(&self, _: &Model, _: usize, _: &Part, _: &Plan, _: &Control) -> Result<Fitted> {
        Ok(Fitted::default())
    }

    fn assemble(
        &self,
        model: &mut Model,
        fits: Vec<Output>,
        plan: &Plan,
        control: &Control,
    ) -> Result<()> {
        let mut coefficients = MatrixBuilder::new(fits.len(), true);
        let mut rests: Vec<&[Term]> = fits.iter().map(|fitted| &fitted.terms[..]).collect();
        for row in (plan.rows.len() as u32..).take(self.landmarks.len()) {
            control.check()?;
            for (output, rest) in rests
                .iter_mut()
                .enumerate()
                .filter(|(_, rest)| rest.first().is_some_and(|term| term.row == row))
            {
                coefficients.push(output, rest[0].coefficient);
                *rest = &rest[1..];
            }
            coefficients.end_row();
        }
        let (rows, targets): (Vec<u32>, Vec<f64>) = self.landmarks.iter().copied().unzip();
        let resolution = Output::least_resolution(&fits);
        let expansion = Expansion::new(
            model.params.kernel,
            self.features.select(&rows),
            coefficients.finish()?,
            resolution,
        )?;
        model.support = Some(Support { expansion, weights: vec![1.0; rows.len()], rows, targets });
        model.history.origin = Origin::Landmarks;
        model.collapse_linear_kernel(&[]);
        Ok(())
    }
}

impl Decision for Landmarks<'_> {
    fn decide(&self, fitted: &Fitted, rows: &[u32], control: &Control) -> Result<Vec<f64>> {
        dual::decide(&*self.kernel, fitted, rows, control)
    }
}
