"""The stand-in commands beside the real LIBSVM and LIBLINEAR.

Debian's commands are compared where they have the feature. The current libraries, through their
own Python bindings, cover every solver.
"""

import ctypes
import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import widemargin as wm
from conftest import COMMAND, blobs, call, run, write
from liblinear import liblinearutil
from libsvm import svm, svmutil
from numpy.testing import assert_allclose


@pytest.fixture(autouse=True)
def seeded_peers():
    """The peers shuffle with C's rand, and where they stop depends on the order."""
    ctypes.CDLL(None).srand(1)


def data(classes, precomputed=False):
    X, y = blobs(120, classes)
    y = np.array([7, -2, 3])[y] if classes > 2 else 2 * y - 1
    if not precomputed:
        return write("rows.svm", X + 0.5, y)
    gram = (X @ X.T + 1) ** 2
    cells = (" ".join(f"{j + 1}:{v:.9g}" for j, v in enumerate(row)) for row in gram)
    Path("rows.svm").write_text("".join(f"{y[i]} 0:{i + 1} {c}\n" for i, c in enumerate(cells)))
    return "rows.svm"


def our_predictions(tool, model, probability):
    run(tool, "-b", probability, "rows.svm", model, "out")
    lines = Path("out").read_text().splitlines()
    return np.array([line.split() for line in lines if not line.startswith("label")], float)


def libsvm_predictions(model, rows, probability):
    """svmutil.svm_predict overruns its buffer on a multiclass nu-SVC, so call the library."""
    library, classes = svm.libsvm, model.get_nr_class()
    predict = library.svm_predict_probability if probability else library.svm_predict_values
    out = (ctypes.c_double * (classes if probability else classes * (classes - 1) // 2))()
    nodes = (svm.gen_svm_nodearray(row, isKernel=model.param.kernel_type == 4)[0] for row in rows)
    return zip(*[(predict(model, row, out), list(out)) for row in nodes], strict=True)


def hinge_objective(name, scores, y, options):
    """Summed over the outputs. With several, a class's weight counts only in its own."""
    model, y = liblinearutil.load_model(name), np.array(y)[:, None]
    own = y == np.array(model.get_labels()[: scores.shape[1]])
    costs = np.full(own.shape, 0.1)
    for label, weight in re.findall(r"-w(\S+) (\S+)", options):
        costs[(y == int(label)) & (own | (own.shape[1] == 1))] *= float(weight)
    weights = np.array(Path(name).read_text().split("\nw\n")[1].split(), float)
    return weights @ weights / 2 + (costs * np.maximum(0, 1 - np.where(own, 1, -1) * scores)).sum()


def assert_same_predictions(ours, labels, values, probability):
    assert_allclose(ours[:, 0], labels, atol=1e-9)
    if probability and ours.shape[1] > 1:
        assert_allclose(
            ours[:, 1:], np.array(values)[:, : ours.shape[1] - 1], rtol=1e-5, atol=1e-12
        )


@pytest.mark.parametrize(
    "classes, extra", [(2, ""), (3, ""), (2, "-b 1 -w1 3"), (3, "-b 1 -w3 0.5")]
)
@pytest.mark.parametrize("kernel", range(5))
@pytest.mark.parametrize("kind", range(5))
def test_libsvm_models_go_both_ways(kind, kernel, classes, extra):
    options = f"-s {kind} -t {kernel} -n 0.75 -g 0.05 -r 0.5 -e 1e-6 {extra} -q"
    y, x = svmutil.svm_read_problem(data(classes, kernel == 4))
    problem = svmutil.svm_problem(y, x, isKernel=kernel == 4)
    svmutil.svm_save_model("theirs", svmutil.svm_train(problem, options))
    run("svm-train", *options.split(), "rows.svm", "ours")
    scores = []
    for name in ("theirs", "ours"):
        model = svmutil.svm_load_model(name)
        for probability in range(1 + bool(extra)):
            labels, values = libsvm_predictions(model, x, probability)
            scores += [] if probability else [np.array(values)]
            # A one-class row on the boundary has a score of zero, give or take rounding.
            clear = abs(scores[-1][:, 0]) > 1e-5
            ours = our_predictions("svm-predict", name, probability)[clear]
            values = np.array(values)[clear] if kind < 3 else None
            assert_same_predictions(ours, np.array(labels)[clear], values, probability)
    if kernel != 3:  # The sigmoid kernel has several local optima.
        assert_allclose(*scores, atol=5e-3 * max(1, abs(scores[0]).max()))


@pytest.mark.parametrize(
    "classes, extra", [(2, ""), (3, ""), (2, "-B 2 -w1 3"), (3, "-B 1 -w3 0.5")]
)
@pytest.mark.parametrize("solver", [0, 1, 2, 3, 4, 5, 6, 7, 11, 12, 13, 21])
def test_liblinear_models_go_both_ways(solver, classes, extra):
    options = f"-s {solver} -c 0.1 -e 1e-7 {extra if solver != 21 else ''} -q"
    y, x = liblinearutil.svm_read_problem(data(classes))
    liblinearutil.save_model("theirs", liblinearutil.train(y, x, options))
    run("liblinear-train", *options.split(), "rows.svm", "ours")
    scores = []
    for name in ("theirs", "ours"):
        model = liblinearutil.load_model(name)
        for probability in range(1 + (solver in (0, 6, 7))):
            labels, _, values = liblinearutil.predict(y, x, model, f"-q -b {probability}")
            scores += [] if probability else [np.array(values)]
            clear = abs(scores[-1][:, 0]) > 1e-5
            ours = our_predictions("liblinear-predict", name, probability)[clear]
            assert_same_predictions(
                ours, np.array(labels)[clear], np.array(values)[clear], probability
            )
    if solver == 3:
        # LIBLINEAR's hinge solver stops at its iteration limit here, short of the optimum.
        theirs, ours = map(hinge_objective, ("theirs", "ours"), scores, [y, y], [extra, extra])
        assert theirs * (1 - 1e-3) <= ours <= theirs * (1 + 1e-6)
    else:
        assert_allclose(*scores, atol=5e-3 * max(1, abs(scores[0]).max()))


def numbers_and_shape(text):
    text = re.sub(r"#iter = \d+|(?m:^[.*]*\n)", "", text)
    pattern = r"-?\d+\.?\d*(?:e[-+]\d+)?"
    return [float(number) for number in re.findall(pattern, text)], re.sub(pattern, "N", text)


@pytest.mark.parametrize(
    "family, kind", [*(("svm", k) for k in (0, 1, 3, 4)), ("liblinear", 1), ("liblinear", 12)]
)
def test_the_result_lines_match_the_real_commands(family, kind):
    options = ["-s", kind, "-e", "1e-5", data(3)]
    for arguments in ([*options, "model"], ["rows.svm", "model", "out"]):
        tool = f"{family}-{'train' if '-s' in arguments else 'predict'}"
        theirs, ours = (
            numbers_and_shape(done.stdout)
            for done in (call(tool, *arguments), run(tool, *arguments))
        )
        assert ours[1] == theirs[1]
        assert_allclose(ours[0], theirs[0], rtol=1e-3, atol=1e-3)
    assert (
        run(tool, "rows.svm", "model", "own").stdout
        == call(tool, "rows.svm", "model", "out").stdout
    )
    options = [f"{family}-train", "-q", "-v", "5", *options]
    assert numbers_and_shape(run(*options).stdout)[1] == numbers_and_shape(call(*options).stdout)[1]


# Debian's build reads the limits as f32, so these are exact in f32.
@pytest.mark.parametrize("options", ["", "-l 0", "-l -0.25 -u 7 -y 0 1"])
def test_svm_scale_matches_byte_for_byte(options):
    X, y = blobs()
    write("train.svm", np.c_[X * (X > -0.3) * [1, 1e5, 1e-6, 3, 7], np.ones(150)], y / 3)
    write("test.svm", 2 * X[:, :4], y)
    theirs = call("svm-scale", *options.split(), "-s", "theirs", "train.svm").stdout
    assert run("svm-scale", *options.split(), "-s", "ours", "train.svm").stdout == theirs
    assert Path("ours").read_text() == Path("theirs").read_text()
    restore = ["svm-scale", "-r", "ours", "test.svm"]
    assert run(*restore).stdout == call(*restore).stdout


def test_libsvms_grid_script_runs_on_a_link():
    os.symlink(COMMAND, "svm-train")
    ranges = ["-log2c", "0,2,2", "-log2g", "-1,-3,-2", "-gnuplot", "null"]
    done = call(
        sys.executable, shutil.which("svm-grid"), *ranges, "-svmtrain", "./svm-train", data(2)
    )
    assert float(done.stdout.split()[-1]) > 70


def test_faults_follow_the_originals_conventions():
    assert run("svm-train", code=1).stdout.startswith("Usage: svm-train")
    assert run("svm-train", "-c", "0", data(2), code=1).stderr.startswith("ERROR: ")
    assert run("liblinear-train", "-C", "-q", "rows.svm").stdout.startswith("Best C = ")
    Path("bad").write_text("1 1:1\n2 1:x\n")
    assert run("svm-train", "bad", code=1).stderr.startswith("Wrong input format at line 2\n")
    Path("one").write_text("4 1:1\n4 1:2\n")
    for family in ("svm", "liblinear"):
        run(f"{family}-train", "one")
        for program in ([], [COMMAND]):
            assert "100%" in call(*program, f"{family}-predict", "one", "one.model", "out").stdout


@pytest.mark.parametrize("family", ["svm", "liblinear"])
def test_python_and_the_command_open_an_originals_model(family):
    call(f"{family}-train", data(3), "model")
    call(f"{family}-predict", "rows.svm", "model", "out")
    expected = Path("out").read_text().split()
    assert run("predict", "model", "rows.svm").stdout.split()[1:] == expected
    assert (
        wm.load("model").predict(wm.load_svmlight_file("rows.svm")[0]).astype(str).tolist()
        == expected
    )
