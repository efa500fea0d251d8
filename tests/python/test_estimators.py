"""The estimators beside scikit-learn's, and inside its tools."""

import _thread
import io
import multiprocessing
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
import widemargin as wm
from conftest import blobs, run, summary, write
from libsvm import svmutil
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context, datasets, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

KERNEL_MODELS = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"]


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
@pytest.mark.parametrize("name", KERNEL_MODELS)
def test_fitted_attributes_match_scikit_learn(name, kernel, classes):
    X, y = blobs(classes=classes)
    X[:, 0] += y
    # Where nu times a class pair is a whole number, the intercept need not be unique.
    X, params = X + 1, {"kernel": kernel, "tol": 1e-8} | ({"nu": 0.713} if "Nu" in name else {})
    ours, theirs = (getattr(module, name)(**params).fit(X, y) for module in (wm, svm))
    assert_array_equal(ours.support_, theirs.support_)
    assert_array_equal(ours.n_support_, theirs.n_support_)
    assert_array_equal(ours.support_vectors_, theirs.support_vectors_)
    # LIBSVM keeps kernel values in f32, which limits how closely it can agree.
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=2e-2)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=2e-3)
    assert_allclose(scores(ours, X), scores(theirs, X), atol=2e-3)


@pytest.mark.parametrize(
    "name, params",
    [
        ("LinearSVC", {}),
        ("LinearSVC", {"loss": "hinge"}),
        ("LinearSVC", {"penalty": "l1"}),
        ("LinearSVC", {"multi_class": "crammer_singer"}),
        ("LinearSVR", {"epsilon": 0.1}),
        ("LinearSVR", {"loss": "squared_epsilon_insensitive"}),
    ],
)
def test_a_penalised_intercept_gives_liblinears_model(name, params):
    X, y = blobs()
    params = params | {"intercept_scaling": 2.0, "tol": 1e-9, "max_iter": 10**6}
    ours, theirs = (getattr(module, name)(**params).fit(X, y) for module in (wm, svm))
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-3)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-3)


@pytest.mark.parametrize("load", [datasets.load_digits, datasets.load_breast_cancer])
def test_probabilities_are_as_good_as_libsvms(load):
    X, y = load(return_X_y=True)
    model = wm.SVC(probability=True).fit(X[::2], y[::2])
    peer = svmutil.svm_train(y[::2], X[::2], f"-q -b 1 -g {model._gamma}")
    chances = np.array(svmutil.svm_predict(y[1::2], X[1::2], peer, "-q -b 1")[2])
    theirs = log_loss(y[1::2], chances[:, np.argsort(peer.get_labels())])
    assert log_loss(y[1::2], model.predict_proba(X[1::2])) < 1.03 * theirs


def containers(X):
    rows = sparse.csr_matrix(X)
    wide = sparse.csr_array(X)
    wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
    # Each value is stored as two halves, and each row backwards.
    halves = np.repeat(X[:, ::-1].ravel() / 2, 2), np.repeat(rows.indices[::-1], 2), 2 * rows.indptr
    unaligned = np.frombuffer(b"x" + X.tobytes(), offset=1).reshape(X.shape)
    yield from (X.tolist(), np.asfortranarray(X), np.repeat(X, 2, axis=1)[:, ::2], unaligned)
    yield from (X.astype(np.float32), X.astype(">f8"), pd.DataFrame(X))
    yield from (rows, wide, rows.tocsc(), rows.tocoo(), sparse.csr_matrix(halves, shape=X.shape))


@pytest.mark.parametrize("kind", [wm.SVC, wm.LinearSVC])
def test_every_container_trains_and_queries_alike(kind):
    X, y = blobs()
    model = kind().fit(X, y)
    for other in containers(X):
        assert_allclose(model.decision_function(other), model.decision_function(X), atol=1e-5)
        assert_allclose(kind().fit(other, y).decision_function(X), scores(model, X), atol=1e-4)


@pytest.mark.parametrize("library", [pd, pl])
def test_frames_give_feature_names(library):
    X, y = blobs()
    frame = library.DataFrame(dict(zip("abcde", X.T, strict=True)))
    wm.SVC().fit(frame, y).save("model.wm")
    assert wm.load("model.wm").feature_names_in_.tolist() == list("abcde")
    with pytest.raises(ValueError, match="feature names"):
        wm.load("model.wm").predict(frame[list("edcba")])


def test_scikit_learns_tools_accept_the_estimators():
    X, y = blobs(300)
    for build in (
        lambda m: make_pipeline(StandardScaler(), m.SVC(break_ties=True)),
        lambda m: GridSearchCV(m.SVC(break_ties=True), {"C": [0.1, 10]}, n_jobs=2),
        lambda m: CalibratedClassifierCV(m.SVC()),
        lambda m: BaggingClassifier(m.LinearSVC(intercept_scaling=1), random_state=0),
    ):
        assert np.mean(build(wm).fit(X, y).predict(X) == build(svm).fit(X, y).predict(X)) > 0.98


def test_sample_weights_are_routed():
    X, y = blobs()
    with config_context(enable_metadata_routing=True):
        model = wm.SVC().set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
        params = {"sample_weight": 1.0 * (y > 0)}
        fitted = cross_validate(model, X, y, params=params, return_estimator=True)["estimator"]
    assert fitted[0].classes_.tolist() == [1, 2]


def large_fit(_=None):
    return wm.SVC().fit(*blobs(3000)).intercept_.tolist()


def test_threads_and_forked_children_get_the_same_model():
    expected = large_fit()
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(large_fit, range(3))) == [expected] * 3
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(large_fit).get(timeout=120) == expected


@pytest.mark.parametrize("n_jobs", [1, None])
def test_ctrl_c_raises_from_inside_a_fit(n_jobs):
    random = np.random.default_rng(0)
    model = wm.SVC(C=1e4, n_jobs=n_jobs)
    threading.Timer(0.5, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt) as caught:
        model.fit(random.normal(size=(300_000, 8)), random.integers(2, size=300_000))
    assert caught.traceback[-1].name == "fit" and not hasattr(model, "converged_")


def test_not_converging_is_a_warning_with_the_cause(capsys):
    with pytest.warns(ConvergenceWarning, match="time limit"):
        assert not wm.SVC(time_limit=0, verbose=True).fit(*blobs()).converged_
    assert "time limit" in capsys.readouterr().out


def test_a_pickle_holds_the_model_file_and_all_doors_open_it():
    X, y = blobs()
    model = wm.SVC(probability=True).fit(X, np.array(["a", "b", "c"], object)[y])
    model.save("model.wm")
    assert open("model.wm", "rb").read() in pickle.dumps(model)
    for copy in (pickle.loads(pickle.dumps(model)), wm.load("model.wm")):
        assert_array_equal(copy.predict_proba(X), model.predict_proba(X))
    lines = run("predict", "model.wm", write("rows.svm", X, y)).stdout.split()
    assert lines[1:] == model.predict(X).tolist()
    assert summary("train", "rows.svm", "-o", "own.wm")["objective"] == pytest.approx(
        model.objective_
    )
    assert_allclose(wm.load("own.wm").decision_function(X), model.decision_function(X), atol=1e-6)


def test_the_reader_matches_scikit_learns():
    X, y = blobs()
    expected = datasets.load_svmlight_file(write("rows.svm", X * (X > 0), y), n_features=7)
    for source in ("rows.svm", io.BytesIO(open("rows.svm", "rb").read())):
        rows, labels = wm.load_svmlight_file(source, n_features=7)
        assert (rows != expected[0]).nnz == 0 and (labels == expected[1]).all()
    with pytest.raises(FileNotFoundError):
        wm.load_svmlight_file("absent.svm")


@pytest.mark.parametrize(
    "kind, plain", [(wm.SVCCV, svm.SVC(break_ties=True)), (wm.SVRCV, svm.SVR())]
)
def test_a_search_matches_grid_search(kind, plain):
    X, y = blobs(300)
    ours = kind(Cs=[0.5, 8], gammas=[0.1, 1]).fit(X, y)
    theirs = GridSearchCV(plain, {"C": [0.5, 8], "gamma": [0.1, 1]}).fit(X, y)
    assert_allclose(*(m.cv_results_["mean_test_score"] for m in (ours, theirs)), atol=1e-3)
    assert theirs.best_params_.items() <= ours.best_params_.items()
    assert kind().fit(X, y).best_score_ > ours.best_score_ - 0.05
    with pytest.raises(ValueError, match="empty grid"):
        kind(Cs=[]).fit(X, y)


@pytest.mark.parametrize("kind", [wm.SVC, wm.NuSVR, wm.LinearSVC])
def test_a_warm_start_reaches_the_same_model_sooner(kind):
    X, y = blobs(1200, classes=2)
    model = kind(warm_start=True).fit(X, y)
    cold_steps, expected = np.sum(model.n_iter_), scores(model, X)
    assert np.sum(model.fit(X, y).n_iter_) < cold_steps
    assert_allclose(scores(model, X), expected, atol=1e-2)


def test_partial_fit_compress_and_cascade():
    X, y = blobs(1500)
    full, model = wm.SVC(gamma=0.5).fit(X, y), wm.SVC(gamma=0.5)
    model.partial_fit(X[y < 2], y[y < 2], classes=[0, 1, 2])
    with pytest.raises(ValueError, match="not in classes"):
        model.partial_fit(X[:1], [7])
    model.partial_fit(X[y == 2], y[y == 2], earlier=(X[y < 2], y[y < 2]))
    assert_allclose(model.dual_coef_, full.dual_coef_, atol=1e-9)
    with pytest.warns(UserWarning, match="refit is due"):
        assert model.partial_fit(X[:400], y[:400]).approximate_
    small = full.compress(X, y, keep=0.2)
    assert len(small.support_) == round(0.2 * len(full.support_))
    assert_array_equal(small.support_vectors_, X[small.support_])
    assert np.mean(full.cascade(X, agreement=0.98).predict(X) == full.predict(X)) >= 0.98
