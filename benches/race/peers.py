"""oneDAL, LIBSVM and LIBLINEAR, each set up to do its best."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse

from . import referee
from .measure import Result, best_times, peak_megabytes
from .suite import Arrays, Workload

# LIBLINEAR's solver numbers for each loss.
LIBLINEAR_SOLVERS = {
    "squared_hinge": (1, 2),
    "hinge": (3,),
    "epsilon_insensitive": (13,),
    "squared_epsilon_insensitive": (11, 12),
}


def kernel_peer(name: str, workload: Workload, arrays: Arrays, cutoff: float) -> Result:
    """Runs `libsvm`, or `onedal-` followed by `f32`, `f64` or `csr`."""
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.model_selection import GridSearchCV

    warnings.simplefilter("ignore")
    params = {**workload.params, "cache_size": 2000}
    x, x_test = arrays.x, arrays.x_test
    if name == "libsvm":
        from sklearn import svm
    else:
        from sklearnex import svm

        if workload.threads:
            params["n_jobs"] = workload.threads
        if name.endswith("csr"):
            x, x_test = sparse.csr_matrix(x), sparse.csr_matrix(x_test)
        elif name.endswith("f32"):
            x, x_test = x.astype(np.float32), x_test.astype(np.float32)

    # oneDAL's own probabilities are calibrated on the training rows.
    calibrate = name != "libsvm" and params.pop("probability", False)
    extra = {} if arrays.weights is None else {"sample_weight": arrays.weights}

    def fit() -> Any:
        model = getattr(svm, workload.model)(**params)
        if calibrate:
            model = CalibratedClassifierCV(model, ensemble=False)
        if workload.grid:
            jobs = -1 if name == "libsvm" else None
            model = GridSearchCV(model, workload.grid, cv=5, n_jobs=jobs)
        return model.fit(x, arrays.y, **extra)

    *seconds, model, predicted = best_times(fit, lambda model: model.predict(x_test), cutoff)
    peak = peak_megabytes()
    if calibrate:
        model = model.calibrated_classifiers_[0].estimator
    violation = referee.kkt_violation(workload, arrays, getattr(model, "best_estimator_", model))
    score = referee.score(workload, arrays.y_test, predicted)
    return Result(name, seconds[0], seconds[1], peak, score, violation)


def linear_peer(
    name: str, workload: Workload, arrays: Arrays, cutoff: float, tolerance: float
) -> Result:
    """Runs `liblinear-sSOLVER-tTHREADS`. Converting the data to its layout is not timed."""
    from liblinear import liblinear, liblinearutil

    solver, threads = (part[1:] for part in name.split("-")[1:])
    options = f"-q -s {solver} -c {workload.params['C']} -e {tolerance}"
    options += f" -p {workload.params.get('epsilon', 0.1)}"
    options += f" -m {threads}" if threads != "1" else ""
    problem = liblinear.problem(arrays.y, sparse.csr_matrix(arrays.x))
    seconds, _, model, _ = best_times(
        lambda: liblinearutil.train(problem, liblinear.parameter(options)), lambda _: None, cutoff
    )
    peak = peak_megabytes()
    outputs = model.nr_class if model.nr_class > 2 else 1
    coef = np.ctypeslib.as_array(model.w, (model.nr_feature, outputs)).T
    if not workload.is_regression:
        labels = np.array(model.get_labels())
        coef = coef[np.argsort(labels)] if outputs > 1 else coef * np.sign(labels[0] - labels[1])

    def predict(_: Any) -> Any:
        scores = arrays.x_test @ coef.T
        if workload.is_regression:
            return scores[:, 0]
        return np.sort(labels)[scores.argmax(axis=1) if outputs > 1 else (scores[:, 0] > 0) * 1]

    _, predicting, _, predicted = best_times(lambda: None, predict, 0)
    score = referee.score(workload, arrays.y_test, predicted)
    objective = referee.primal_objective(workload, arrays, coef)
    return Result(name, seconds, predicting, peak, score, objective)
