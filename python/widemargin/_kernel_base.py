"""What the kernel estimators share: their support vectors, and continuing or shrinking a fit."""

from __future__ import annotations

import copy
import warnings
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.metaestimators import available_if

from . import _native
from ._arrays import Array, Targets, as_sparse, from_rows, read_only, to_rows
from ._base import NON_NEGATIVE, POSITIVE, Base

if TYPE_CHECKING:
    from typing_extensions import Self

KERNELS = {"linear", "poly", "rbf", "sigmoid", "laplacian", "chi2", "precomputed"}


def _keeps_its_vectors(estimator: Any) -> bool:
    given = callable(estimator.kernel) or estimator.kernel == "precomputed"
    if given or getattr(estimator, "landmarks", None):
        raise AttributeError("partial_fit needs a built-in kernel and no landmarks")
    return True


class KernelBase(Base):
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = Base._parameter_constraints | {
        "kernel": [StrOptions(KERNELS), callable],
        "degree": [Interval(Integral, 0, 2**32, closed="left")],
        "gamma": [StrOptions({"scale", "auto"}), NON_NEGATIVE],
        "coef0": [Interval(Real, None, None, closed="neither")],
        "C": [Interval(Real, 0.0, None, closed="right")],
        "nu": [Interval(Real, 0.0, 1.0, closed="right")],
        "epsilon": [NON_NEGATIVE],
        "shrinking": ["boolean"],
        "cache_size": [POSITIVE, None],
        "landmarks": [Interval(Integral, 1, None, closed="left"), None],
    }

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        tags.input_tags.positive_only = self.kernel == "chi2"
        return tags

    def _native_params(self) -> dict[str, Any]:
        return super()._native_params() | {
            "kernel": "precomputed" if callable(self.kernel) else self.kernel,
            "cache_mb": self.cache_size,
            "probability": bool(getattr(self, "probability", False)),
        }

    def _check_rows(self, X: Any, reset: bool) -> Any:
        if callable(self.kernel):
            return self._gram(X, reset)
        training_gram = reset and self.kernel == "precomputed"
        if training_gram and sparse.issparse(X):
            raise TypeError("Sparse precomputed kernels are not supported.")
        X = super()._check_rows(X, reset)
        if training_gram and X.shape[0] != X.shape[1]:
            found = f"Input is a {X.shape[0]}x{X.shape[1]} matrix."
            raise ValueError(f"Precomputed matrix must be a square matrix. {found}")
        return X

    def _gram(self, X: Any, reset: bool) -> Array:
        """The values of the caller's own kernel between X and the training items."""
        if reset:
            self._training_items = X
        gram = self.kernel(X, self._training_items)
        gram = np.asarray(gram.toarray() if sparse.issparse(gram) else gram, dtype=np.float64)
        expected = tuple(
            np.shape(v)[0] if hasattr(v, "shape") else len(v) for v in (X, self._training_items)
        )
        if gram.shape != expected:
            raise ValueError(
                f"the kernel must return an array of shape {expected}, but gave {gram.shape}"
            )
        return gram

    def _adopt(self, model: _native.Model) -> None:
        super()._adopt(model)
        facts = self._facts
        self.intercept_ = read_only(np.array(facts["intercepts"]))
        self.fit_status_ = int(facts["converged"] is False)
        steps = facts["iterations"] or [0] * len(self.intercept_)
        self.n_iter_ = np.array(steps) if facts["classes"] else steps[0]
        self.shape_fit_ = (facts["rows"], facts["inputs"])
        self.added_rows_, self.refit_due_ = facts["added_rows"], facts["refit_due"]

    def _support(self, part: int) -> Any:
        """One of the support vectors' rows, targets, values and coefficients, copied once."""
        if "_arrays" not in vars(self):
            parts = self._fitted().support()
            if parts is None:
                raise AttributeError("this model keeps no support vectors")
            rows, targets, vectors, coefficients = parts
            precomputed = self._model.params()["kernel"] == "precomputed"
            vectors = np.empty((0, 0)) if precomputed else from_rows(vectors)
            coefficients = as_sparse(coefficients) if sparse.issparse(vectors) else coefficients
            self._arrays = rows.astype(np.int32), targets, vectors, coefficients
        return self._arrays[part]

    @property
    def support_(self) -> Array:
        """The training rows that are support vectors."""
        return np.asarray(self._support(0))

    @property
    def support_vectors_(self) -> Any:
        return self._support(2)

    @property
    def dual_coef_(self) -> Any:
        return self._support(3)

    @property
    def n_support_(self) -> Array:
        """The number of support vectors of each class."""
        targets, classes = self._support(1), self._facts["classes"]
        if not classes:
            return np.array([len(targets)], dtype=np.int32)
        return np.bincount(targets.astype(int), minlength=len(classes)).astype(np.int32)

    @property
    def coef_(self) -> Any:
        """The weights of the linear kernel, with a row for each pair of classes."""
        if self.kernel != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        weights = self._fitted().weights()
        if weights is None:
            raise AttributeError("coef_ would be too large; use dual_coef_ and support_vectors_")
        is_sparse = self._model.support() is not None and sparse.issparse(self.support_vectors_)
        return read_only(as_sparse(weights) if is_sparse else weights)

    @property
    def _gamma(self) -> float:
        """The gamma that "scale" or "auto" gave. Programs read it from scikit-learn too."""
        unused: Any = 1.0 if isinstance(self.gamma, str) else self.gamma
        return float(self._fitted().params().get("gamma", unused))

    def _more_data(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, Targets]:
        X, targets = self._training_data(X, y, sample_weight, {}, reset=False)
        return to_rows(X), targets

    def _continue(
        self, X: Any, y: Any, sample_weight: Any, earlier: tuple[Any, ...] | None
    ) -> Self:
        if not self.__sklearn_is_fitted__():
            return self.fit(X, y, sample_weight)
        old = self._more_data(*(*earlier, None)[:3]) if earlier else None
        with self._explained(X):
            model = self._model.update(self._more_data(X, y, sample_weight), old, self._call())
        was_due = self.refit_due_
        self._finish(model)
        if self.refit_due_ and not was_due:
            added = "approximate updates have added more than 20% to the rows"
            warnings.warn(f"{added}: a full refit is due", stacklevel=3)
        return self

    @available_if(_keeps_its_vectors)
    def partial_fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        earlier: tuple[Any, ...] | None = None,
    ) -> Self:
        """Continues from the support vectors with new rows, or starts an unfitted estimator.

        With `earlier=(X, y)` or `(X, y, sample_weight)`, the data of the fits so far, the result
        is the exact optimum. Without it the result is approximate; see `refit_due_`.
        """
        return self._continue(X, y, sample_weight, earlier)

    def _derived(self, model: _native.Model) -> Self:
        derived = copy.copy(self)
        derived._adopt(model)
        return derived


class Compressible(KernelBase):
    def compress(
        self,
        X: Any,
        y: Any,
        *,
        keep: float | None = None,
        max_loss: float | None = None,
        sample_weight: Any = None,
    ) -> Self:
        """A copy with fewer support vectors, refitted to the training data X and y.

        Give the share to `keep`, or the accuracy or R2 that may be lost as `max_loss`. The copy's
        `compression_` has the vectors and the scores before and after.
        """
        if (keep is None) == (max_loss is None):
            raise ValueError("give either keep or max_loss")
        model, data = self._fitted(), self._more_data(X, y, sample_weight)
        model, vectors, scores = model.compress(data, keep, max_loss or 0.0, self._call())
        smaller = self._derived(model)
        self.__dict__.pop("_seen_classes", None)
        smaller.compression_ = {"support_vectors": tuple(vectors), "scores": tuple(scores)}
        return smaller
