"""Training on a cluster of two worker processes on loopback."""

import os
import signal

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import widemargin as wm
from conftest import blobs
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from widemargin import _cluster
from widemargin import dask as wd


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    options["local_directory"] = str(tmp_path_factory.mktemp("dask"))
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        with Client(cluster) as client:
            yield client


def test_empty_and_single_class_partitions_give_the_local_model(client):
    X, y = blobs(900)
    X, y = X[np.argsort(y)], np.sort(y)
    rows = da.from_array(X, chunks=((200, 0, 400, 300), (3, 2)))
    params = {"class_weight": "balanced", "tol": 1e-6}
    ours, local = wd.SVC(**params).fit(rows, da.from_array(y)), wm.SVC(**params).fit(X, y)
    assert_allclose(ours.decision_function(rows).compute(), local.decision_function(X), atol=1e-4)
    assert_array_equal(ours.predict(rows).compute(), local.predict(X))
    assert ours.score(rows, y) == local.score(X, y)


def test_a_frame_fits_a_regression(client):
    X, y = blobs(600)
    frame = dd.from_pandas(pd.DataFrame(X, columns=list("abcde")).assign(y=y), npartitions=3)
    model = wd.SVR().fit(frame[list("abcde")], frame["y"])
    expected = wm.SVR().fit(X, y).predict(X)
    assert_allclose(model.predict(frame[list("abcde")]).compute(), expected, atol=1e-2)


def test_a_search_is_spread_by_gamma(client):
    X, y = blobs(400)
    grid = {"Cs": [0.5, 8], "gammas": [0.1, 1]}
    ours, local = wd.SVCCV(**grid).fit(da.from_array(X, (150, 5)), y), wm.SVCCV(**grid).fit(X, y)
    assert (ours.best_params_, ours.best_score_) == (local.best_params_, local.best_score_)


def test_bad_values_on_a_worker_are_an_error_here(client):
    X, y = blobs()
    X[100, 1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        wd.SVC().fit(da.from_array(X, (50, 5)), y)


def test_a_worker_that_dies_mid_fit_does_not_change_the_model(client, monkeypatch):
    X, y = blobs(6000, classes=2)
    rounds, apply = [], _cluster.Cluster.apply

    def apply_with_a_death(cluster, *arguments):
        rounds.append(None)
        if len(rounds) == 2:
            (holder, *_), *_ = client.who_has(cluster.bound[:1]).values()
            os.kill(client.run(os.getpid)[holder], signal.SIGKILL)
        return apply(cluster, *arguments)

    monkeypatch.setattr(_cluster.Cluster, "apply", apply_with_a_death)
    ours, local = wd.SVC(C=10).fit(da.from_array(X, (1500, 5)), y), wm.SVC(C=10).fit(X, y)
    assert len(rounds) > 2 and ours.converged_
    assert ours.objective_ == pytest.approx(local.objective_, rel=1e-5)
