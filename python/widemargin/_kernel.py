"""The kernel estimators. docs/scikit-learn.md lists where they differ from `sklearn.svm`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

import numpy as np
from sklearn.base import OutlierMixin
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import column_or_1d

from . import _native
from ._arrays import Array, to_rows
from ._base import CLASS_WEIGHT, Classifier, Regressor
from ._kernel_base import Compressible, KernelBase, _keeps_its_vectors

if TYPE_CHECKING:
    from typing_extensions import Self

Kernel: TypeAlias = str | Callable[[Any, Any], Any]


class KernelClassifier(Classifier, Compressible):
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = KernelBase._parameter_constraints | {
        "probability": ["boolean"],
        "class_weight": CLASS_WEIGHT,
        "decision_function_shape": [StrOptions({"ovr", "ovo"})],
        "break_ties": ["boolean"],
    }

    def _sigmoids(self) -> Array:
        self._fitted()
        sigmoids = np.array(self._facts["sigmoids"]).reshape(-1, 2)
        # scikit-learn's sigmoid of two classes is for the first, and ours for the second.
        return np.asarray(sigmoids * [1, 1 if self._facts["paired"] else -1])

    @property
    def probA_(self) -> Array:
        return self._sigmoids()[:, 0]

    @property
    def probB_(self) -> Array:
        return self._sigmoids()[:, 1]

    @available_if(_keeps_its_vectors)
    def partial_fit(
        self,
        X: Any,
        y: Any,
        classes: Any = None,
        sample_weight: Any = None,
        *,
        earlier: tuple[Any, ...] | None = None,
    ) -> Self:
        """Continues from the support vectors with new rows, or starts an unfitted estimator.

        A class joins `classes_` when its first row arrives. `classes`, if given, lists the labels
        that are allowed. `earlier=(X, y)`, the data of the fits so far, makes the result exact.
        """
        if classes is not None:
            self._allowed_classes = np.asarray(classes)
        if hasattr(self, "_allowed_classes") and y is not None:
            strange = np.setdiff1d(column_or_1d(y), self._allowed_classes)
            if len(strange):
                raise ValueError(f"y has the labels {strange.tolist()}, which are not in classes")
        return self._continue(X, y, sample_weight, earlier)

    def cascade(self, X: Any, *, agreement: float = 0.998) -> Self:
        """A copy whose `predict` lets a linear model answer the rows that it is sure of.

        A share `agreement` of rows like X keep their class. The copy's `cascade_` has the share
        that the linear model answers and the agreement, both on held-out rows.
        """
        model, rows = self._fitted(), to_rows(self._check_rows(X, reset=False))
        model, answered, agreed = model.cascade(rows, agreement, self._call())
        faster = self._derived(model)
        faster.cascade_ = {"answered": answered, "agreement": agreed}
        return faster


class SVC(KernelClassifier):
    """C-support vector classification, with the parameters of `sklearn.svm.SVC`.

    Added: `n_jobs` (None is every core), `time_limit` in seconds,
    `warm_start`, and `landmarks` for an approximate fit on very many rows. After a fit,
    `converged_` and `kkt_violation_` say how it went.
    """

    _formulation = "svc"

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Kernel = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        probability: bool = False,
        tol: float = 1e-3,
        class_weight: dict[Any, float] | str | None = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = True,
        random_state: Any = None,
        shrinking: bool = True,
        cache_size: float | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        landmarks: int | None = None,
        n_jobs: int | None = None,
        time_limit: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._keep(locals())


class NuSVC(KernelClassifier):
    """Nu-support vector classification, with the parameters of `sklearn.svm.NuSVC`. See `SVC`."""

    _formulation = "nu-svc"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Kernel = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        probability: bool = False,
        tol: float = 1e-3,
        class_weight: dict[Any, float] | str | None = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = True,
        random_state: Any = None,
        shrinking: bool = True,
        cache_size: float | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        time_limit: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._keep(locals())


class SVR(Regressor, Compressible):
    """Epsilon-support vector regression, with the parameters of `sklearn.svm.SVR`. See `SVC`."""

    _formulation = "svr"

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
        tol: float = 1e-3,
        kernel: Kernel = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        cache_size: float | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        landmarks: int | None = None,
        n_jobs: int | None = None,
        time_limit: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._keep(locals())


class NuSVR(Regressor, Compressible):
    """Nu-support vector regression, with the parameters of `sklearn.svm.NuSVR`. See `SVC`."""

    _formulation = "nu-svr"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        tol: float = 1e-3,
        kernel: Kernel = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        cache_size: float | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        time_limit: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._keep(locals())


class OneClassSVM(OutlierMixin, KernelBase):
    """Novelty detection, with the parameters of `sklearn.svm.OneClassSVM`. See `SVC`."""

    _formulation = "one-class"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        tol: float = 1e-3,
        kernel: Kernel = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        cache_size: float | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        landmarks: int | None = None,
        n_jobs: int | None = None,
        time_limit: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learns where the rows of X lie. y is ignored."""
        return super().fit(X, None, sample_weight)

    def _adopt(self, model: _native.Model) -> None:
        super()._adopt(model)
        self.offset_ = -self.intercept_

    def decision_function(self, X: Any) -> Array:
        """Positive for an inlier, and negative for an outlier."""
        return self._ask("scores", X)

    def score_samples(self, X: Any) -> Array:
        """The decision function before `offset_` is subtracted."""
        return np.asarray(self.decision_function(X) + self.offset_)

    def predict(self, X: Any) -> Array:
        """+1 for an inlier, and -1 for an outlier."""
        return self._ask("predictions", X).astype(np.intp)
