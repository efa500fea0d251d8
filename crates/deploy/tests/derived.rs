//! Compression, cascades and updates.

use widemargin_core::{Control, Execution, Kernel, Result};
use widemargin_deploy::{Budget, Compressed, DeployError, cascade, compress, quality, update};
use widemargin_models::train::{Context, Data, Target, fit};
use widemargin_models::{Algorithm, Params, Svm};
use widemargin_referee::{Blobs, Variable, assert_error, kernel_value, violation};

fn with_data<R: Send>(
    blobs: &Blobs,
    params: &Params,
    work: impl FnOnce(Data<'_>, Context<'_>) -> Result<R> + Send,
) -> Result<R> {
    let labels = blobs.labels();
    let target = if params.formulation.is_classifier() {
        Target::Classes(&labels)
    } else {
        Target::Values(&blobs.values)
    };
    let data = Data { features: &blobs.matrix(false), target, weights: None };
    Execution::default().run_threaded(|control| work(data, Context::new(control)))
}

fn fitted(blobs: &Blobs, params: &Params) -> Svm {
    with_data(blobs, params, |data, context| fit(data, params, context)).unwrap()
}

fn svc() -> Params {
    Params { kernel: Kernel::rbf(1.0), ..Params::new(Algorithm::Svc) }
}

fn compressed(model: &Svm, blobs: &Blobs, budget: Budget) -> Result<Compressed> {
    with_data(blobs, model.params(), |data, context| compress(model, data, budget, context))
}

fn updated(model: &Svm, new: &Blobs) -> Result<Svm> {
    with_data(new, model.params(), |new, context| update(model, new, None, context))
}

fn agreement(one: &Svm, other: &Svm, blobs: &Blobs) -> f64 {
    let [one, other] = [one, other]
        .map(|model| model.predictor(&Control::default()).predict(&blobs.matrix(false)).unwrap());
    one.iter().zip(&other).filter(|(a, b)| a == b).count() as f64 / one.len() as f64
}

#[test]
fn a_compressed_classifier_keeps_its_share_of_the_vectors_and_most_answers() {
    for classes in [2, 3] {
        let blobs = Blobs::new(2, 1500, 4, classes, 1.0);
        let model = fitted(&blobs, &Params { probability: true, ..svc() });
        let Compressed { model: small, vectors, .. } =
            compressed(&model, &blobs, Budget::Keep(0.1)).unwrap();
        assert_eq!(vectors[1], (vectors[0] as f64 / 10.0).round() as usize);
        assert!(agreement(&small, &model, &blobs) > 0.97);
        let rows = &small.support().unwrap().training().rows;
        assert_eq!(
            small.support().unwrap().vectors().to_dense(),
            blobs.matrix(false).select(rows).to_dense()
        );
        let [after, before] = [&small, &model].map(|model| {
            let chances =
                model.predictor(&Control::default()).probabilities(&blobs.matrix(false)).unwrap();
            let rows = chances.chunks(classes as usize).zip(&blobs.classes);
            -rows.map(|(row, &class)| row[class as usize].ln()).sum::<f64>()
        });
        assert!(after < 1.05 * before, "the log loss rose from {before} to {after}");
    }
}

#[test]
fn a_compressed_regression_loses_no_more_than_it_may() {
    let blobs = Blobs::new(3, 800, 3, 2, 1.0);
    let model = fitted(&blobs, &Params::new(Algorithm::NuSvr));
    let Compressed { vectors, scores, .. } =
        compressed(&model, &blobs, Budget::MaxLoss(0.005)).unwrap();
    assert!(scores[1] >= scores[0] - 0.005 && 10 * vectors[1] < vectors[0], "{vectors:?}");
}

#[test]
fn compression_needs_a_kernel_model_and_its_own_classes() {
    let [two, three] = [2, 3].map(|classes| Blobs::new(3, 60, 3, classes, 1.0));
    let refusal = |model: Svm, blobs| compressed(&model, blobs, Budget::Keep(0.5)).unwrap_err();
    assert!(matches!(
        refusal(fitted(&two, &svc()), &three).cause(),
        Some(DeployError::ExtraClasses)
    ));
    assert!(matches!(
        refusal(fitted(&three, &svc()), &two).cause(),
        Some(DeployError::MissingClasses)
    ));
    let linear = fitted(&two, &Params::new(Algorithm::LinearSvc));
    assert!(matches!(refusal(linear, &two).cause(), Some(DeployError::AlreadyLinear(_))));
}

#[test]
fn a_cascade_keeps_its_agreement_on_new_rows() {
    for classes in [2, 3] {
        let [blobs, fresh] = [4, 5].map(|seed| Blobs::new(seed, 3000, 4, classes, 1.0));
        let model = fitted(&blobs, &svc());
        let outcome =
            cascade(&model, &blobs.matrix(false), 0.99, Context::new(&Control::default())).unwrap();
        assert!(outcome.answered > 0.5 && agreement(&outcome.model, &model, &fresh) >= 0.99);
    }
}

#[test]
fn an_update_with_the_earlier_rows_is_optimal_and_takes_fewer_steps() {
    let blobs = Blobs::new(6, 2100, 4, 2, 1.0);
    let model = fitted(&blobs.select(0..2000), &svc());
    let exact = with_data(&blobs, &svc(), |data, context| {
        let [earlier, new] =
            [0..2000, 2000..2100].map(|rows| data.select(&rows.collect::<Vec<_>>()));
        update(&model, new.data(), Some(earlier.data()), context)
    });
    let exact = exact.unwrap();
    let support = exact.support().unwrap();
    let terms: Vec<(usize, f64)> = support
        .training()
        .rows
        .iter()
        .enumerate()
        .map(|(vector, &row)| (row as usize, support.coefficients().get(vector, 0)))
        .collect();
    let variable = |row: usize| {
        let sign = 2.0 * f64::from(blobs.classes[row]) - 1.0;
        let product: f64 = terms
            .iter()
            .map(|&(other, value)| {
                value * kernel_value(support.kernel(), &blobs.x[row], &blobs.x[other])
            })
            .sum();
        let value = terms.iter().find(|term| term.0 == row).map_or(0.0, |term| term.1);
        Variable { gradient: product - sign, value, bound: sign }
    };
    assert!(violation((0..2100).map(variable)) <= 2e-3);
    assert!(exact.report().iterations < fitted(&blobs, &svc()).report().iterations);
}

#[test]
fn an_update_alone_learns_a_new_class_and_says_when_a_refit_is_due() {
    // Support vectors can stand in for a class only against one that hardly overlaps it.
    let mut blobs = Blobs::new(7, 900, 6, 3, 1.0);
    blobs.x.iter_mut().step_by(3).for_each(|row| row[0] += 0.6);
    let old = fitted(&blobs.select((0..900).filter(|row| row % 3 > 0)), &svc());
    let new = blobs.select((0..900).step_by(3));
    assert!(!updated(&old, &new.select(0..100)).unwrap().history().refit_due());
    let model = updated(&old, &new).unwrap();
    assert_eq!(model.task().classes().unwrap().names(), ["0", "1", "2"]);
    assert!(model.history().refit_due());
    let [before, after, refitted] = [&old, &model, &fitted(&blobs, &svc())].map(|model| {
        with_data(&blobs, &svc(), |data, context| quality(model, data, context.control)).unwrap()
    });
    assert!(after - before >= 0.9 * (refitted - before), "{before} {after} {refitted}");
    assert_error(updated(&model, &Blobs::new(1, 4, 1, 2, 1.0)), "1 columns, but the model needs 6");
}
