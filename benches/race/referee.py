"""Judges a fitted model in f64 with NumPy alone, the same way for every contender."""

from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse

from .suite import Arrays, Workload

# A multiplier this close to a bound counts as on it, since some peers store f32.
BOUND_SLACK = 1e-6
# Kernel values held at once.
CHUNK_VALUES = 2_000_000


def _dense(array: Any) -> Any:
    return np.asarray(array.toarray() if sparse.issparse(array) else array, float)


def _expansion(params: dict[str, Any], x: Any, rows: Any, support: Any, coef: Any) -> Any:
    """Sum of coef * K(support, row) for each of `rows`."""
    kind, gamma = params.get("kernel", "rbf"), params.get("gamma", 0.0)
    if kind == "precomputed":
        return x[np.ix_(rows, support)] @ coef
    vectors = x[support]
    if kind == "linear":
        return x[rows] @ (vectors.T @ coef)
    squares = _dense((x.multiply(x) if sparse.issparse(x) else x * x).sum(axis=1)).ravel()
    sums = []
    for chunk in np.array_split(rows, 1 + len(rows) * len(support) // CHUNK_VALUES):
        values = _dense(x[chunk] @ vectors.T)
        if kind == "rbf":
            values = np.exp(-gamma * (squares[chunk, None] + squares[support] - 2 * values))
        else:
            values = gamma * values + params.get("coef0", 0.0)
            values = np.tanh(values) if kind == "sigmoid" else values ** params.get("degree", 3)
        sums.append(values @ coef)
    return np.concatenate(sums)


def _gap(gradient: Any, value: Any, lower: Any, upper: Any) -> float:
    slack = BOUND_SLACK * (upper - lower)
    rising, falling = gradient[value < upper - slack], gradient[value > lower + slack]
    return float(rising.max(initial=-np.inf) - falling.min(initial=np.inf))


def kkt_violation(workload: Workload, arrays: Arrays, model: Any) -> float:
    """The largest violation of the dual's optimality conditions, over all rows and class pairs."""
    x, y, params = arrays.x, arrays.y, {**workload.params, **model.get_params()}
    support, dual = np.asarray(model.support_), _dense(model.dual_coef_)
    weights = np.ones(len(y)) if arrays.weights is None else arrays.weights
    bound = weights * (params.get("C") or 1.0)

    def solution(rows: Any, members: Any, coef: Any) -> tuple[Any, Any]:
        value = np.zeros(len(y))
        value[members] = coef
        return value[rows], _expansion(params, x, rows, members[coef != 0], coef[coef != 0])

    if not workload.model.endswith("SVC"):
        value, fitted = solution(np.arange(len(y)), support, dual[0])
        if workload.model == "OneClassSVM":
            return _gap(-fitted, value, 0 * weights, weights)
        above, below, zero = value.clip(min=0), value.clip(max=0), 0 * bound
        if workload.model == "NuSVR":
            return max(_gap(y - fitted, above, zero, bound), _gap(y - fitted, below, -bound, zero))
        epsilon = params["epsilon"]
        gradient = np.r_[y - fitted - epsilon, y - fitted + epsilon]
        return _gap(gradient, np.r_[above, below], np.r_[zero, -bound], np.r_[bound, zero])

    classes, worst = np.unique(y), 0.0
    for first, second in combinations(range(len(classes)), 2):
        rows = np.flatnonzero((y == classes[first]) | (y == classes[second]))
        own, other = (y[support] == classes[index] for index in (first, second))
        coef = np.r_[abs(dual[second - 1, own]), -abs(dual[first, other])]
        value, fitted = solution(rows, np.r_[support[own], support[other]], coef)
        sign = np.where(y[rows] == classes[first], 1.0, -1.0)
        if workload.model == "SVC":
            limit, gradient, sides, unit = bound[rows], sign - fitted, [sign != 0], 1.0
        else:
            # Undo the division by the margin, so that the figure is the one that `tol` bounds.
            unit = abs(value).sum() / (params["nu"] * weights[rows].sum())
            limit, gradient, sides = unit * weights[rows], -fitted, [sign > 0, sign < 0]
        lower, upper = np.minimum(sign * limit, 0), np.maximum(sign * limit, 0)
        for side in sides:
            worst = max(worst, _gap(gradient[side], value[side], lower[side], upper[side]) / unit)
    return worst


def primal_objective(workload: Workload, arrays: Arrays, coef: Any) -> float:
    """The objective of a linear model without intercept, summed over one-vs-rest problems."""
    scores, params = arrays.x @ coef.T, workload.params
    if workload.is_regression:
        excess = abs(scores[:, 0] - arrays.y) - params["epsilon"]
    else:
        classes = np.unique(arrays.y)[-len(coef) :]
        excess = 1 - np.where(arrays.y[:, None] == classes, scores, -scores)
    loss = excess.clip(min=0) ** (2 if params["loss"].startswith("squared") else 1)
    return float(0.5 * (coef**2).sum() + params["C"] * loss.sum())


def score(workload: Workload, truth: Any, predicted: Any) -> float:
    """Accuracy, R2, or the share of inliers, times 100."""
    if workload.is_regression:
        return float(100 * (1 - ((truth - predicted) ** 2).mean() / (truth.var() or np.nan)))
    return float(100 * np.mean(predicted == (1 if workload.model == "OneClassSVM" else truth)))
