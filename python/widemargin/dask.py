"""Estimators that train on a Dask cluster. They need the extra `widemargin[dask]`.

The rows stay on the workers. The solver runs in the calling process, which holds the labels, one
score for each row, and a bounded cache of the rows in its working sets.
"""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any, ClassVar

import dask.array
import numpy as np
from dask.base import is_dask_collection
from dask.delayed import delayed
from distributed import get_client
from sklearn.base import is_classifier

from . import _kernel, _native, _search
from ._arrays import Array, to_weights
from ._base import Base
from ._cluster import Cluster, blocks, stack
from ._kernel_base import KernelBase

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = ["SVC", "SVCCV", "SVR", "SVRCV"]


def _local(collection: Any) -> Any:
    return collection.compute() if is_dask_collection(collection) else collection


class _OnCluster(KernelBase):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fits a Dask array or frame on the current client. Other input is fitted here."""
        y, sample_weight = _local(y), _local(sample_weight)
        if not is_dask_collection(X):
            return super().fit(X, y, sample_weight)
        self._validate_params()
        if callable(self.kernel) or self.kernel == "precomputed" or self.landmarks:
            raise ValueError("a fit on a cluster needs a built-in kernel and no landmarks")
        params, cluster = self._native_params(), Cluster(get_client(), X)
        rows, self.n_features_in_ = cluster.shape
        targets = self._targets(y, to_weights(sample_weight, rows), params)
        if len(y) != rows:
            raise ValueError(f"X has {rows} rows, but y has {len(y)}")
        self.__dict__.pop("feature_names_in_", None)
        if hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns):
            self.feature_names_in_ = np.array(X.columns, dtype=object)
        with warnings.catch_warnings():
            # Each round's message holds its source rows, by design.
            warnings.filterwarnings("ignore", "Sending large graph")
            model = _native.fit_remote(cluster, targets, params, self._call(), self._names())
        return self._finish(model)

    def _mapped(self, method: str, X: Any, dtype: Any, columns: tuple[int, ...] = ()) -> Any:
        """A method's results for each partition of X, as a lazy Dask array."""
        self._fitted()
        model, parts = delayed(self, traverse=False), blocks(X)
        sizes = X.chunks[0] if hasattr(X, "chunks") else [np.nan] * len(parts)
        results = [delayed(_answer)(model, method, part, dtype, columns) for part in parts]
        pieces = zip(results, sizes, strict=True)
        return dask.array.concatenate(
            [dask.array.from_delayed(piece, (size, *columns), dtype) for piece, size in pieces]
        )

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy or R2."""
        from sklearn.metrics import accuracy_score, r2_score

        metric = accuracy_score if is_classifier(self) else r2_score
        truth, predicted, weights = map(_local, (y, self.predict(X), sample_weight))
        return float(metric(truth, predicted, sample_weight=weights))


def _answer(model: Any, method: str, block: Any, dtype: Any, columns: tuple[int, ...]) -> Array:
    if block.shape[0] == 0:
        return np.empty((0, *columns), dtype)
    # Dask owns the worker's threads. This is the worker's own copy of the model, or on a cluster
    # of threads a shallow copy of the caller's.
    local = object.__new__(type(model))
    vars(local).update(vars(model), n_jobs=1)
    return np.asarray(getattr(local, method)(block))


class SVC(_OnCluster, _kernel.SVC):
    """`widemargin.SVC` for Dask arrays and frames. Predictions for those are lazy Dask arrays."""

    _parameter_constraints = _kernel.SVC._parameter_constraints

    def predict(self, X: Any) -> Any:
        if not is_dask_collection(X):
            return super().predict(X)
        self._fitted()
        return self._mapped("predict", X, self.classes_.dtype)

    def decision_function(self, X: Any) -> Any:
        if not is_dask_collection(X):
            return super().decision_function(X)
        self._fitted()
        width = len(self.classes_ if self.decision_function_shape == "ovr" else self.intercept_)
        columns = (width,) if len(self.classes_) > 2 else ()
        return self._mapped("decision_function", X, float, columns)

    def _probabilities(self, X: Any) -> Any:
        if not is_dask_collection(X):
            return super()._probabilities(X)
        return self._mapped("predict_proba", X, float, (len(self.classes_),))


class SVR(_OnCluster, _kernel.SVR):
    """`widemargin.SVR` for Dask arrays and frames. Predictions for those are lazy Dask arrays."""

    def predict(self, X: Any) -> Any:
        return self._mapped("predict", X, float) if is_dask_collection(X) else super().predict(X)


class _SearchOnCluster(_search._Search):
    def _trials(
        self, X: Any, y: Any, sample_weight: Any, groups: Any
    ) -> tuple[list[_native.Trial], int]:
        """One task for each gamma, so that a worker keeps its kernel values along C.

        Each such worker holds all rows.
        """
        if self.gammas is None or not len(self.gammas):
            raise ValueError("a search on a cluster is spread by gamma, so give one or more gammas")
        client = get_client()
        others = delayed([_local(y), _local(sample_weight), _local(groups)], traverse=False)
        whole = delayed(stack)(blocks(X)) if is_dask_collection(X) else delayed(X)
        params = self.get_params() | {"n_jobs": 1}
        searches = [type(self)(**params | {"gammas": [gamma]}) for gamma in self.gammas]
        tasks = [delayed(_search_one)(search, whole, others) for search in searches]
        trials = [trial for part in client.compute(tasks, sync=True) for trial in part]
        return trials, _native.leader([(trial["merits"], trial["complete"]) for trial in trials])


def _search_one(search: Any, X: Any, others: list[Any]) -> list[_native.Trial]:
    return _search._Search._trials(search, X, *others)[0]


class SVCCV(_SearchOnCluster, _search.SVCCV):
    """`widemargin.SVCCV` with one task for each of `gammas`."""

    _estimator: ClassVar[type[Base]] = SVC


class SVRCV(_SearchOnCluster, _search.SVRCV):
    """`widemargin.SVRCV` with one task for each of `gammas`."""

    _estimator: ClassVar[type[Base]] = SVR
