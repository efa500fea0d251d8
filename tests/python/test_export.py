"""Exported models give the same decision values in the programs that read them."""

import io
import json
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from conftest import PENGUINS, blobs, call, run, write
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import rbf_kernel


def trained(options, classes=3):
    X, y = blobs(classes=classes)
    X = (X * [1, 100, 1, 1, 1] + 20).astype(np.float32)
    run("train", write("rows.svm", X.astype(float), 2 * y + 1), *options.split())
    return X, pd.read_csv(io.StringIO(run("predict", "rows.wm", "rows.svm", "--scores").stdout))


def onnx_outputs(model, X):
    run("export", model, "--to", "onnx", "-o", "model.onnx")
    return onnxruntime.InferenceSession("model.onnx").run(None, {"X": X})


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "options",
    [
        "",
        "--kernel poly --coef0 1 --pca 3",
        "--kernel sigmoid --gamma 0.1",
        "--kernel linear",
        "--multiclass ovr --probability",
        "--multiclass ovr --probability --class-weight 1=8",
        "--landmarks 20",
        "--model nu-svr",
        "--model one-class --scale none",
        "--model linear-svc --scale standard",
        "--model linear-svr",
    ],
)
def test_onnxruntime_reproduces_labels_and_scores(options, classes):
    X, expected = trained(options, classes)
    outputs = onnx_outputs("rows.wm", X)
    assert_allclose(outputs[0].ravel(), expected["prediction"], rtol=1e-6)
    assert_allclose(outputs[-1], expected.iloc[:, 1:], rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("label", ["species", "body_mass_g"])
def test_onnx_holds_a_table_of_numbers_with_blanks_and_text_labels(label):
    numbers = ["bill_length_mm", "bill_depth_mm"]
    table = pd.read_csv(PENGUINS)[[*numbers, label]].dropna(how="all")
    table.loc[::9, numbers[0]] = np.nan
    table.to_csv("table.csv", index=False)
    run("train", "table.csv", "--label", label)
    expected = pd.read_csv(io.StringIO(run("predict", "table.wm", "table.csv").stdout))[
        "prediction"
    ]
    found = onnx_outputs("table.wm", table[numbers].to_numpy(np.float32))[0].ravel()
    pd.testing.assert_series_equal(pd.Series(found), expected, check_dtype=False, check_names=False)


def test_the_json_is_enough_to_compute_the_scores():
    X, expected = trained("")
    model = json.loads(run("export", "rows.wm", "--to", "json", "-o", "-").stdout)

    def dense(rows, width):
        return np.array([np.bincount(row["indices"], row["values"], width) for row in rows])

    scaled = (X - np.array(model["shift"])) * model["factor"]
    kernel = rbf_kernel(scaled, dense(model["support_vectors"], 5), gamma=model["kernel"]["gamma"])
    assert_allclose(
        kernel @ dense(model["coefficients"], 3) + model["intercepts"], expected.iloc[:, 1:]
    )


@pytest.mark.parametrize(
    "options, target, family",
    [("--scale none", "libsvm", "svm"), ("--model linear-svc", "liblinear", "liblinear")],
)
def test_the_real_commands_predict_from_an_export(options, target, family):
    _, expected = trained(options, classes=2)
    run("export", "rows.wm", "--to", target, "-o", "model")
    call(f"{family}-predict", "rows.svm", "model", "out")
    assert np.loadtxt("out").tolist() == expected["prediction"].tolist()


def test_what_a_format_cannot_hold_is_refused_and_other_rules_are_noted():
    trained("")
    run("train", PENGUINS, "--label", "species", "-o", "table.wm")
    for model, target, part in [
        ("rows.wm", "libsvm", "scaling"),
        ("rows.wm", "liblinear", "kernel model"),
        ("table.wm", "onnx", "table encoding"),
    ]:
        assert part in run("export", model, "--to", target, "-o", "out", code=1).stderr
        assert not Path("out").exists()
    trained("--scale none")
    assert "tied votes" in run("export", "rows.wm", "--to", "libsvm", "-o", "out").stderr
