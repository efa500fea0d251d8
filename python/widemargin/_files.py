"""Opening model files and data files."""

import os
from typing import IO, Any

import numpy as np

from . import _native
from ._arrays import Array, from_rows
from ._base import Base
from ._kernel import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from ._linear import LinearSVC, LinearSVR

_ESTIMATORS: dict[str, type[Base]] = {
    estimator._formulation: estimator
    for estimator in (SVC, NuSVC, SVR, NuSVR, OneClassSVM, LinearSVC, LinearSVR)
} | {"linear-one-class": OneClassSVM}


def load(path: str | os.PathLike[str]) -> Any:
    """Opens our model file, a LIBSVM model or a LIBLINEAR model as a fitted estimator.

    A model that the command trained on a table predicts from a data frame or from a file's path.
    """
    model = _native.Model.load(path)
    params, facts = model.params(), model.facts()
    factors = dict(zip(facts["classes"] or [], facts["class_weights"], strict=False))
    weighted = any(factor != 1 for factor in factors.values())
    intercept = params.get("intercept", "free")
    balanced = params.get("class_weight") == "balanced"
    params |= {
        "loss": params.get("loss", "").replace("-", "_"),
        "multi_class": "crammer_singer" if params.get("multiclass") == "crammer-singer" else "ovr",
        "class_weight": "balanced" if balanced else factors if weighted else None,
        "fit_intercept": intercept != "none",
        "intercept_scaling": None if isinstance(intercept, str) else intercept,
        "random_state": params["seed"] or None,
    }
    kind = _ESTIMATORS[params["model"]]
    estimator = kind(**{name: params[name] for name in kind._get_param_names() if name in params})
    estimator._adopt(model)
    estimator.n_features_in_ = facts["inputs"]
    if facts["names"]:
        estimator.feature_names_in_ = np.array(facts["names"], dtype=object)
    return estimator


def load_svmlight_file(
    f: str | os.PathLike[str] | IO[bytes],
    *,
    n_features: int | None = None,
    dtype: Any = np.float64,
    zero_based: bool | str = "auto",
) -> tuple[Any, Array]:
    """Reads a LIBSVM-format file, compressed or not, as a CSR matrix and its labels.

    With `zero_based="auto"`, indices count from 1 unless the file has an index 0.
    """
    if zero_based not in ("auto", True, False):
        raise ValueError(f"zero_based = {zero_based!r} must be True, False or 'auto'")
    first_index = None if zero_based == "auto" else int(not zero_based)
    if isinstance(f, str | os.PathLike):
        rows, labels = _native.read_libsvm(f, None, first_index)
    else:
        name = str(getattr(f, "name", "the file"))
        rows, labels = _native.read_libsvm(name, f.read(), first_index)
    X = from_rows(rows).astype(dtype, copy=False)
    if n_features is not None:
        if n_features < X.shape[1]:
            raise ValueError(f"n_features was set to {n_features}, but the file has {X.shape[1]}")
        X.resize(X.shape[0], n_features)
    return X, np.asarray(labels)
