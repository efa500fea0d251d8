//! Each solution is proved optimal by a dual bound that is computed here, from the definitions.

use proptest::prelude::*;
use proptest::sample::select;
use widemargin_core::{Control, Error};
use widemargin_linear::{
    Intercept, LinearError, Loss, Penalty, Problem, Settings, Solution, crammer_singer, solve,
};
use widemargin_referee::{Blobs, log_uniform, seeded};

const PROBLEMS: &[(Loss, Penalty)] = &[
    (Loss::Hinge, Penalty::L2),
    (Loss::SquaredHinge, Penalty::L2),
    (Loss::Logistic, Penalty::L2),
    (Loss::Insensitive(0.1), Penalty::L2),
    (Loss::SquaredInsensitive(0.1), Penalty::L2),
    (Loss::OneClass(0.3), Penalty::L2),
    (Loss::SquaredHinge, Penalty::L1),
    (Loss::Logistic, Penalty::L1),
    (Loss::SquaredInsensitive(0.1), Penalty::L1),
];
const INTERCEPTS: &[Intercept] = &[Intercept::Free, Intercept::Penalised(2.0), Intercept::None];

fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(a, b)| a * b).sum()
}

fn loss(loss: Loss, target: f64, score: f64) -> f64 {
    match loss {
        Loss::Hinge => (1.0 - target * score).max(0.0),
        Loss::SquaredHinge => (1.0 - target * score).max(0.0).powi(2),
        Loss::Logistic => (-target * score).exp().ln_1p(),
        Loss::Insensitive(width) => ((target - score).abs() - width).max(0.0),
        Loss::SquaredInsensitive(width) => ((target - score).abs() - width).max(0.0).powi(2),
        Loss::OneClass(_) => (-score).max(0.0),
    }
}

/// The least, over all scores, of the loss plus `slope` times the score.
fn conjugate(loss: Loss, target: f64, slope: f64) -> f64 {
    let within = |value: f64, least: f64, most: f64| {
        assert!((least - 1e-12..=most + 1e-12).contains(&value), "{value} is not feasible");
        value.clamp(least, most)
    };
    let entropy = |share: f64| if share > 0.0 { -share * share.ln() } else { 0.0 };
    let margin = slope * target;
    match loss {
        Loss::Hinge => within(margin, 0.0, 1.0),
        Loss::SquaredHinge => within(margin, 0.0, f64::MAX) - margin * margin / 4.0,
        Loss::Logistic => entropy(within(margin, 0.0, 1.0)) + entropy(1.0 - margin),
        Loss::Insensitive(width) => margin - width * within(slope, -1.0, 1.0).abs(),
        Loss::SquaredInsensitive(width) => margin - width * slope.abs() - slope * slope / 4.0,
        Loss::OneClass(_) => 0.0 * within(slope, 0.0, 1.0),
    }
}

struct Posed {
    data: Blobs,
    sparse: bool,
    targets: Vec<f64>,
    costs: Vec<f64>,
    settings: Settings,
}

impl Posed {
    /// Narrow dense rows go to Newton's method, and wide sparse ones to coordinate descent.
    fn new(seed: u64, sparse: bool, classes: u32, c: f64, mut settings: Settings) -> Self {
        let data = if sparse {
            Blobs::new(seed, 150, 1600, classes, 0.02)
        } else {
            Blobs::new(seed, 300, 6, classes, 1.0)
        };
        let targets = match settings.loss {
            Loss::Insensitive(_) | Loss::SquaredInsensitive(_) => data.values.clone(),
            Loss::OneClass(_) => {
                settings.intercept = Intercept::Free;
                vec![0.0; data.x.len()]
            }
            _ => data.classes.iter().map(|&class| 2.0 * f64::from(class) - 1.0).collect(),
        };
        let costs = (0..data.x.len()).map(|row| c * [1.0, 0.3, 3.0, 1.0, 2.0][row % 5]).collect();
        Self { data, sparse, targets, costs, settings }
    }

    fn rows(&self) -> Vec<u32> {
        (0..self.costs.len() as u32).collect()
    }

    fn solve(&self) -> Result<Solution, Error> {
        let problem = Problem { targets: &self.targets, costs: &self.costs, start: None };
        Ok(solve(
            &self.data.matrix(self.sparse),
            &self.rows(),
            &[problem],
            &self.settings,
            &Control::default(),
        )?
        .remove(0))
    }

    /// The value of the constant feature whose weight is penalised, or zero.
    fn constant(&self) -> f64 {
        if let Intercept::Penalised(value) = self.settings.intercept { value } else { 0.0 }
    }

    fn penalty(&self, solution: &Solution) -> f64 {
        let bias = if self.constant() > 0.0 { solution.intercept / self.constant() } else { 0.0 };
        let one = |weight: f64| {
            if self.settings.penalty == Penalty::L1 { weight.abs() } else { weight * weight / 2.0 }
        };
        solution.weights.iter().map(|&weight| one(weight)).sum::<f64>() + one(bias)
    }

    fn primal(&self, solution: &Solution) -> f64 {
        let offset =
            if let Loss::OneClass(nu) = self.settings.loss { nu * solution.intercept } else { 0.0 };
        let row = |(x, &target): (&Vec<f64>, &f64)| {
            loss(self.settings.loss, target, dot(x, &solution.weights) + solution.intercept)
                + offset
        };
        self.penalty(solution)
            + dot(&self.costs, &self.data.x.iter().zip(&self.targets).map(row).collect::<Vec<_>>())
    }

    /// The rows, with the constant feature, times `duals`.
    fn combination(&self, duals: &[f64]) -> Vec<f64> {
        let column =
            |column: usize| self.data.x.iter().zip(duals).map(|(x, dual)| x[column] * dual).sum();
        (0..self.data.x[0].len())
            .map(column)
            .chain([self.constant() * duals.iter().sum::<f64>()])
            .collect()
    }

    /// A lower bound on the objective, from multipliers that are first made feasible.
    fn dual(&self, mut duals: Vec<f64>) -> f64 {
        if let Loss::OneClass(nu) = self.settings.loss {
            // They must sum to nu of the costs, so all move towards zero or towards their bounds.
            let [sum, most] = [&duals, &self.costs].map(|all| all.iter().sum::<f64>());
            let end = f64::from(sum < nu * most);
            let share = (nu * most - sum) / (end * most - sum);
            duals
                .iter_mut()
                .zip(&self.costs)
                .for_each(|(dual, cost)| *dual += share * (end * cost - *dual));
        } else if self.settings.intercept == Intercept::Free {
            let [up, down] = [1.0, -1.0]
                .map(|side| duals.iter().map(|dual| (side * dual).max(0.0)).sum::<f64>());
            duals
                .iter_mut()
                .filter(|dual| **dual != 0.0)
                .for_each(|dual| *dual *= up.min(down) / if *dual > 0.0 { up } else { down });
        }
        let weights = self.combination(&duals);
        let (scale, penalty) = match self.settings.penalty {
            Penalty::L2 => (1.0, dot(&weights, &weights) / 2.0),
            Penalty::L1 => {
                (weights.iter().fold(1.0f64, |most, weight| most.max(weight.abs())), 0.0)
            }
        };
        let row = |row: usize| {
            self.costs[row]
                * conjugate(
                    self.settings.loss,
                    self.targets[row],
                    duals[row] / scale / self.costs[row],
                )
        };
        (0..duals.len()).map(row).sum::<f64>() - penalty
    }
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn every_loss_ends_within_its_tolerance_of_a_dual_bound(
        seed: u64,
        (loss, penalty) in select(PROBLEMS),
        intercept in select(INTERCEPTS),
        sparse: bool,
        c in log_uniform(-1.5..1.0),
    ) {
        let settings = Settings { penalty, intercept, tolerance: 1e-6, ..Settings::new(loss) };
        let mut posed = Posed::new(seed, sparse, 2, c, settings);
        let exact = posed.solve().unwrap();
        let bound = posed.dual(exact.duals.clone());
        // The bound's own slack is that of the exact solution, which must itself be tiny.
        let slack = posed.primal(&exact) - bound;
        prop_assert!(exact.report.converged(), "{:?}", exact.report);
        prop_assert!(slack.abs() <= 1e-5 * bound.abs() + 1e-9, "{slack} {:?}", exact.report);
        for tolerance in [1e-4, 0.03] {
            posed.settings.tolerance = tolerance;
            let rough = posed.solve().unwrap();
            let objective = posed.primal(&rough);
            prop_assert!(rough.report.converged() && rough.report.violation <= tolerance);
            let misstated = (rough.report.objective - objective).abs();
            prop_assert!(misstated <= 1e-6 * objective.abs() + 1e-9);
            let stated_gap = rough.report.violation * objective.abs();
            prop_assert!(objective - bound <= stated_gap + slack.abs() + 1e-9);
        }
    }
}

proptest! {
    #![proptest_config(seeded(16))]

    #[test]
    fn crammer_and_singers_problem_does_too(
        seed: u64,
        intercept in select(&INTERCEPTS[1..]),
        sparse: bool,
        c in log_uniform(-1.5..0.5),
    ) {
        let settings = Settings { intercept, tolerance: 1e-6, ..Settings::new(Loss::Hinge) };
        let posed = Posed::new(seed, sparse, 3, c, settings);
        let Posed { data, costs, .. } = &posed;
        let control = Control::default();
        let x = data.matrix(sparse);
        let solved = crammer_singer(&x, &posed.rows(), &data.classes, costs, &settings, &control);
        let outputs = solved.unwrap();
        let mut primal: f64 = outputs.iter().map(|output| posed.penalty(output)).sum();
        let weights = outputs.iter().flat_map(|output| posed.combination(&output.duals));
        let mut dual = -weights.map(|weight| weight * weight / 2.0).sum::<f64>();
        for (row, &own) in data.classes.iter().enumerate() {
            let own = own as usize;
            let score = |class: usize| {
                dot(&data.x[row], &outputs[class].weights) + outputs[class].intercept
            };
            let losses = (0..3).map(|class| f64::from(class != own) + score(class) - score(own));
            primal += costs[row] * losses.fold(0.0, f64::max);
            let multiplier = |class: usize| outputs[class].duals[row];
            prop_assert!((0..3).map(multiplier).sum::<f64>().abs() < 1e-9);
            let most = |class: usize| f64::from(class == own) * costs[row];
            prop_assert!((0..3).all(|class| multiplier(class) <= most(class) + 1e-9));
            dual += multiplier(own);
        }
        prop_assert!((primal - dual).abs() <= 2e-6 * primal, "{primal} and {dual}");
    }
}

#[test]
fn targets_that_the_loss_would_misread_are_refused() {
    let mut posed = Posed::new(1, false, 2, 1.0, Settings::new(Loss::Hinge));
    posed.targets.iter_mut().for_each(|target| *target = target.max(0.0));
    assert!(matches!(posed.solve().unwrap_err().cause(), Some(LinearError::Sign { row: 0, .. })));
    posed.costs.pop();
    assert!(matches!(posed.solve().unwrap_err().cause(), Some(LinearError::Lengths { .. })));
}
