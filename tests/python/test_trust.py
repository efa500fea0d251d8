"""What a model claims, and class weights as costs, through Python, the command and their files."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import widemargin as wm
from conftest import ROOT, blobs, run, summary, write
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import permutation_test_score


def null_data():
    rng = np.random.default_rng(0)
    return rng.normal(size=(300, 2)), rng.integers(2, size=300)


def test_a_nu_with_no_margin_does_not_end_a_permutation_test():
    X, y = null_data()
    with pytest.warns(ConvergenceWarning, match="no margin"):
        model = wm.NuSVC(kernel="linear", probability=True).fit(X, y)
        score, permuted, _ = permutation_test_score(model, X, y, n_permutations=3)
    assert model.converged_ is False and np.ptp(model.decision_function(X)) == 0
    assert model.dual_coef_.shape == (1, 0) and not model.coef_.any()
    assert_allclose(model.predict_proba(X)[:, 1], y.mean(), atol=0.01)
    assert_allclose([score, *permuted], 0.5, atol=0.1)
    with pytest.raises(ValueError, match="give the earlier data"):
        model.partial_fit(X[:20], y[:20])


def test_the_command_writes_that_constant_model_and_says_so():
    data = write("null.svm", *null_data())
    facts = summary("train", data, "--model", "nu-svc", "--kernel", "linear", code=3)
    assert not facts["converged"] and "no margin" in facts["status"]
    assert len(set(run("predict", "null.wm", data).stdout.splitlines()[1:])) == 1
    for folds in [], ["-v", 3]:
        assert "not converged" in run("svm-train", "-s", 1, "-t", 0, *folds, data).stderr


@pytest.mark.parametrize(("kind", "target"), [(wm.SVC, "libsvm"), (wm.LinearSVC, "liblinear")])
def test_an_imported_model_claims_nothing(kind, target):
    kind().fit(*blobs()).export("model", target)
    imported, earlier = wm.load("model"), wm.load("model")
    # Version 0.1.0 pickled this claim.
    earlier.converged_ = True
    for model in imported, pickle.loads(pickle.dumps(earlier)):
        assert model.converged_ is None and np.isnan(model.kkt_violation_)
    assert "converged" not in summary("inspect", "model")


def test_a_model_whose_weights_were_set_claims_nothing():
    model = wm.LinearSVC().fit(*blobs())
    model.coef_ = 2 * model.coef_
    assert model.converged_ is None


def test_class_weights_give_scikit_learns_scores():
    X, y = blobs(classes=2)
    params = {"class_weight": {0: 1, 1: 20}, "tol": 1e-6}
    ours, theirs = (module.SVC(**params).fit(X + y[:, None], y) for module in (wm, svm))
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)


def test_costs_choose_the_class_after_saving_and_updating():
    X, y = blobs(300)
    costs = np.array([1, 12, 1])
    model = wm.SVC(C=0.2, probability=True, class_weight=dict(enumerate(costs))).fit(X, y)
    model.save("model.wm")
    model.export("model.json", "json")
    assert json.loads(Path("model.json").read_text())["costs"] == costs.tolist()
    copies = [wm.load("model.wm"), pickle.loads(pickle.dumps(model))]
    for own in *copies, model.compress(X, y, keep=0.5), model.partial_fit(X[:9] + 0.1, y[:9]):
        chances = own.predict_proba(X)
        assert_array_equal(own.predict(X), (chances * costs).argmax(axis=1))
        assert (own.predict(X) != chances.argmax(axis=1)).any()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_pickle_of_version_one_keeps_its_old_answers():
    saved = (ROOT / "tests/models/v1/svc-class-weight.pickle").read_bytes()
    model, X, labels, chances = pickle.loads(saved)
    for own in model, pickle.loads(pickle.dumps(model)):
        assert_array_equal(own.predict(X), labels)
        assert_allclose(own.predict_proba(X), chances, atol=1e-9)
