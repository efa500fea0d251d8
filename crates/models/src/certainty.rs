//! Whether scores that may be off by an error still settle what is asked of them.
//!
//! Each method gets one row's scores and a bound on their error, which is zero for f64 scores.

use crate::task::{TopTwo, count_pairs};
use crate::{Calibration, Compatibility, Scheme, Svm, Task, pair_output};

impl Svm {
    /// Whether each score is within the resolution of its value, relative above 1, and on its side
    /// of zero, and the scores pick the right class.
    pub(crate) fn is_settled(&self, scores: &[f64], error: f64, tally: &mut Vec<f64>) -> bool {
        if error == 0.0 {
            return true;
        }
        let least = scores.iter().fold(f64::MAX, |least, score| least.min(score.abs()));
        error <= self.resolution() * (least - error).max(1.0)
            && (self.task == Task::Regression
                || least > error && self.choice_is_settled(scores, error, tally))
    }

    /// The row's [`answer`](Self::answer), and whether no scores within the error give another. A
    /// regression's answer needs only to be within the resolution.
    pub(crate) fn settled_answer(
        &self,
        scores: &mut [f64],
        error: f64,
        tally: &mut Vec<f64>,
    ) -> (f64, bool) {
        let answer = self.answer(scores, tally);
        let settled = match self.task {
            _ if error == 0.0 => true,
            Task::Regression => self.is_settled(scores, error, tally),
            _ if self.predicts_by_probability() => self.probabilities_are_settled(tally, error),
            Task::Classification(ref classes, Scheme::Pairs) => {
                wins_every_pair(answer as usize, classes.count(), scores, error)
                    || self.choice_is_settled(scores, error, tally)
            }
            _ => self.choice_is_settled(scores, error, tally),
        };
        (answer, settled)
    }

    /// Whether these probabilities, from scores with this error, pick the right class.
    pub(crate) fn probabilities_are_settled(&self, probabilities: &[f64], error: f64) -> bool {
        let sigmoids = match &self.calibration {
            Some(Calibration::Sigmoids(sigmoids)) if error > 0.0 => sigmoids,
            _ => return true,
        };
        // A sigmoid's log-odds move by its slope times the error. A ratio of two classes'
        // probabilities rests on both of theirs, and coupling may double that.
        let slope = sigmoids.iter().fold(0.0f64, |most, sigmoid| most.max(sigmoid.a.abs()));
        let reach = if sigmoids.len() == 1 { 1.0 } else { 4.0 } * slope * error;
        let TopTwo { best, runner_up, .. } = TopTwo::of(self.weighted_by_costs(probabilities));
        best * (1.0 - reach) > runner_up
    }

    /// Whether the class that the scores themselves pick is beyond the error's reach.
    fn choice_is_settled(&self, scores: &[f64], error: f64, tally: &mut Vec<f64>) -> bool {
        let classes = match &self.task {
            Task::Classification(classes, Scheme::Pairs) => classes.count(),
            Task::Classification(_, Scheme::PerClass) => {
                return TopTwo::of(scores.iter().copied()).lead() > 2.0 * error;
            }
            _ => return scores[0].abs() > error,
        };
        // A pair in doubt may give its vote to either class.
        tally.resize(2 * classes, 0.0);
        let (votes, doubts) = tally.split_at_mut(classes);
        count_pairs(scores, votes, |score| [f64::from(score > error), f64::from(score < -error)]);
        count_pairs(scores, doubts, |score| [f64::from(score.abs() <= error); 2]);
        let TopTwo { winner, best, .. } = TopTwo::of(votes.iter().copied());
        let mut rivals =
            (0..classes).filter(|&class| class != winner && votes[class] + doubts[class] >= best);
        if rivals.clone().next().is_none() {
            return true;
        }
        if doubts[winner] > 0.0 || rivals.any(|class| doubts[class] > 0.0) {
            return false;
        }
        // A true tie goes to the earliest class, or to the largest summed margin.
        let margins = doubts;
        count_pairs(scores, margins, |score| [score, -score]);
        let tied = (0..classes).filter(|&class| votes[class] >= best).map(|class| margins[class]);
        self.params.compatibility == Compatibility::Libsvm
            || TopTwo::of(tied).lead() > 2.0 * error * classes as f64
    }
}

fn wins_every_pair(class: usize, classes: usize, scores: &[f64], error: f64) -> bool {
    (0..classes).filter(|&other| other != class).all(|other| {
        let score = scores[pair_output(class, other, classes)];
        error < if class < other { score } else { -score }
    })
}
