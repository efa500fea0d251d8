//! Parameters as keys and values.

use widemargin_data::Labels;
use widemargin_models::{
    Algorithm, Calibration, Decision, Form, Gate, PARAMETERS, Params, Scheme, Svm, Task, Value,
    Weights,
};
use widemargin_platt::Sigmoid;
use widemargin_referee::assert_error;

use crate::common::Set;

#[test]
fn every_model_has_its_entries_back_even_through_text() {
    let given = [
        ("kernel", "poly"),
        ("landmarks", "7"),
        ("intercept", "2.5"),
        ("C", "0.1"),
        ("gamma", "auto"),
        ("degree", "2"),
        ("nu", "0.2"),
        ("epsilon", "0.3"),
        ("class_weight", "a=2,b=0.5"),
        ("multiclass", "ovr"),
        ("probability", "true"),
        ("max_iter", "18446744073709551615"),
        ("selection", "platt"),
    ];
    for (_, algorithm) in Algorithm::NAMES {
        let params =
            given.iter().fold(Params::new(algorithm), |params, &(key, text)| params.set(key, text));
        let entries = params.entries();
        for (key, text) in given.into_iter().filter(|(key, _)| params.has(key)) {
            assert!(
                entries.iter().any(|entry| entry.0 == key && entry.1.to_string() == text),
                "{key}"
            );
        }
        let text = |key| {
            entries
                .iter()
                .find(|entry| entry.0 == key)
                .map(|entry| Value::Text(entry.1.to_string()))
        };
        assert_eq!(Params::from_entries(text).unwrap().entries(), entries);
    }
}

#[test]
fn every_parameter_accepts_a_value_of_its_form() {
    for parameter in PARAMETERS {
        let examples = match parameter.form() {
            Form::Choice(names) => names,
            Form::Flag => vec!["true"],
            Form::Described(_) => vec!["1", "balanced"],
        };
        assert!(examples.iter().any(|&text| parameter.accepts(&text.into())), "{}", parameter.key);
    }
}

#[test]
fn a_bad_parameter_is_named_with_its_value() {
    let svc = || Params::new(Algorithm::Svc);
    assert_error(svc().with("nu", 0.5), "nu = 0.5 is not a parameter of this model");
    assert_error(svc().with("kernel", "cubic"), "kernel = cubic is not one of");
    assert_error(svc().with("seed", -1.0), "seed = -1 must be a whole number");
    assert_error(svc().set("cache_mb", f64::NAN).check(), "cache_mb = NaN");
    assert_error(svc().set("multiclass", "crammer-singer").check(), "needs linear-svc");
    assert_error(
        Params::new(Algorithm::LinearSvr).set("loss", "hinge").check(),
        "needs a classifier",
    );
    assert_error(svc().check_unused("loss", &"logistic".into()), "loss = logistic");
}

#[test]
fn parts_that_do_not_fit_together_make_no_model() {
    let model = |weights: Vec<f64>, intercept: f64| {
        let decision = Decision::Linear {
            weights: Weights { columns: None, vectors: vec![weights] },
            support: None,
        };
        Svm::new(Params::new(Algorithm::LinearSvr), Task::Regression, 2, decision, vec![intercept])
    };
    assert_error(model(vec![1.0; 3], 0.0), "weights");
    assert_error(model(vec![1.0; 2], f64::NAN), "intercepts");
    let sigmoid = Some(Calibration::Sigmoids(vec![Sigmoid::LOGISTIC]));
    assert_error(
        model(vec![1.0; 2], 0.0).unwrap().with_calibration(sigmoid, Vec::new()),
        "probabilities",
    );
}

#[test]
fn a_first_stage_needs_two_classes() {
    let weights = Weights { columns: None, vectors: vec![vec![1.0]] };
    let decision = Decision::Linear { weights: weights.clone(), support: None };
    let task = Task::Classification(Labels::new(&[true]).unwrap().classes, Scheme::PerClass);
    let model = Svm::new(Params::new(Algorithm::LinearSvc), task, 1, decision, vec![0.0]).unwrap();
    let gate = Gate { weights, intercepts: vec![0.0], thresholds: vec![0.0] };
    assert_error(model.with_gate(gate), "first stage");
}
