"""widemargin through each of its doors, with its defaults."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import widemargin
from scipy import sparse

from . import referee
from .measure import Result, best_times, peak_megabytes
from .suite import Arrays, Workload

# `cargo xtask bench` builds the programs and says where they are.
PROGRAMS = Path(os.environ.get("WIDEMARGIN_PROGRAMS", "."))
MODELS = {"SVC": "svc", "NuSVC": "nu-svc", "SVR": "svr", "NuSVR": "nu-svr"}
MODELS |= {"OneClassSVM": "one-class", "LinearSVC": "linear-svc", "LinearSVR": "linear-svr"}


def _rust(folder: Path, tolerance: float | None, threads: int | None = None) -> Any:
    arguments = [PROGRAMS / "contender", folder, folder / "model.wm"]
    environment = os.environ | ({"RAYON_NUM_THREADS": str(threads)} if threads else {})
    extra = [str(tolerance)] if tolerance else []
    return json.loads(subprocess.check_output([*arguments, *extra], env=environment))


def _write_text(path: Path, x: Any, y: Any) -> None:
    x = sparse.csr_matrix(x)
    values, codes = np.unique(x.data, return_inverse=True)
    texts = np.array([f":{value!r}".removesuffix(".0") for value in values.tolist()], object)
    tokens = np.array([f" {index + 1}" for index in range(x.shape[1])], object)
    with path.open("w") as file:
        for label, start, end in zip(y, x.indptr, x.indptr[1:], strict=False):
            pairs = np.column_stack([tokens[x.indices[start:end]], texts[codes[start:end]]])
            file.write(f"{label:.17g}{''.join(pairs.ravel())}\n")


def _command(folder: Path, workload: Workload, arrays: Arrays, tolerance: float | None) -> Any:
    """Whole processes, from an uncompressed text file to the model file or the predictions."""
    train, test, model = folder / "train.svm", folder / "test.svm", folder / "model.wm"
    if not test.exists():
        _write_text(train, arrays.x, arrays.y)
        _write_text(test, arrays.x_test, arrays.y_test)
    options = ["--model", MODELS[workload.model], "--scale", "none"]
    options += ["--intercept", "none", "--tol", str(tolerance)] if workload.is_linear else []
    options += ["--tune"] if workload.grid else []
    for name, value in (workload.params | (workload.grid or {})).items():
        text = ",".join(map(str, np.ravel(value))).replace("_", "-")
        options += (
            ["--probability"] if value is True else ["-C" if name == "C" else f"--{name}", text]
        )

    def call(*arguments: Any) -> None:
        quiet = subprocess.DEVNULL
        subprocess.run(
            [PROGRAMS / "widemargin", *arguments], stdout=quiet, stderr=quiet, check=True
        )

    def fit() -> None:
        model.unlink(missing_ok=True)
        call("train", train, "-o", model, *options)

    return *best_times(fit, lambda _: call("predict", model, test), 0)[:2], np.nan


def _python(folder: Path, workload: Workload, arrays: Arrays, tolerance: float | None) -> Any:
    params = workload.params | {"n_jobs": workload.threads}
    params |= {"fit_intercept": False, "tol": tolerance} if workload.is_linear else {}
    kind = getattr(widemargin, workload.model)
    if workload.grid:
        kind, params = (
            widemargin.SVCCV,
            {"Cs": workload.grid["C"], "gammas": workload.grid["gamma"]},
        )
    *seconds, model, _ = best_times(
        lambda: kind(**params).fit(arrays.x, arrays.y, arrays.weights),
        lambda model: model.predict(arrays.x_test),
        0,
    )
    peak = peak_megabytes()
    model.save(folder / "model.wm")
    return *seconds, peak


def run(
    door: str, folder: Path, workload: Workload, arrays: Arrays, tolerance: float | None
) -> Result:
    """Runs `rust`, `one-thread`, `command` or `python`. All fit one model, so it is judged once."""
    if door in ("rust", "one-thread"):
        fit, predict, peak = _rust(folder, tolerance, 1 if door == "one-thread" else None)
    else:
        fit, predict, peak = (_command if door == "command" else _python)(
            folder, workload, arrays, tolerance
        )
    model = widemargin.load(folder / "model.wm")
    # A text file does not show trailing columns of zeros, which only sparse queries may add.
    queries = sparse.csr_matrix(arrays.x_test) if door == "command" else arrays.x_test
    score = referee.score(workload, arrays.y_test, model.predict(queries))
    quality = np.nan
    if workload.is_linear:
        quality = referee.primal_objective(workload, arrays, np.atleast_2d(model.coef_))
    elif door == "rust":
        quality = referee.kkt_violation(workload, arrays, model)
    return Result(door, fit, predict, peak, score, quality)
