"""The linear estimators."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.utils._param_validation import StrOptions

from . import _native
from ._arrays import Array, as_sparse, read_only
from ._base import CLASS_WEIGHT, NON_NEGATIVE, POSITIVE, Base, Classifier, Regressor

if TYPE_CHECKING:
    from typing_extensions import Self


class LinearBase(Base):
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = Base._parameter_constraints | {
        "C": [POSITIVE],
        "dual": ["boolean", StrOptions({"auto"})],
        "fit_intercept": ["boolean"],
        "intercept_scaling": [POSITIVE, None],
    }

    def _native_params(self) -> dict[str, Any]:
        joint = getattr(self, "multi_class", "ovr") == "crammer_singer"
        penalty, smooth = getattr(self, "penalty", "l2"), self.loss.startswith("squared")
        # The solver follows the data, whatever `dual` says, but scikit-learn's refusals stay.
        needs_dual = {("l2", False): (True,), ("l1", True): (False,), ("l1", False): ()}
        allowed = needs_dual.get((penalty, smooth), (True, False))
        if not joint and (not allowed or self.dual not in ("auto", *allowed)):
            given = f"penalty={penalty!r} and loss={self.loss!r}"
            problem = f"{given} are not supported with dual={self.dual}"
            raise ValueError(f"Unsupported set of arguments: {problem}")
        return super()._native_params() | {
            "loss": self.loss.replace("_", "-"),
            "penalty": "l2" if joint else penalty,
            "multiclass": "crammer-singer" if joint else None,
            "intercept": (self.intercept_scaling or "free") if self.fit_intercept else "none",
        }

    def _adopt(self, model: _native.Model) -> None:
        super()._adopt(model)
        self.n_iter_ = max(self._facts["iterations"], default=0)
        self._sparse_coef = False

    @property
    def coef_(self) -> Any:
        """The weights. Assign a new array to change them."""
        if "_arrays" not in vars(self):
            weights: Any = self._fitted().weights()
            self._arrays = read_only(weights if is_classifier(self) else weights[0])
        return as_sparse(self._arrays) if self._sparse_coef else self._arrays

    @coef_.setter
    def coef_(self, weights: Any) -> None:
        self._replace(weights.toarray() if sparse.issparse(weights) else weights, self.intercept_)

    @property
    def intercept_(self) -> Any:
        """The constant of each output, or 0.0 if none was fitted."""
        self._fitted()
        intercepts = np.array(self._facts["intercepts"])
        return read_only(intercepts) if self.fit_intercept or intercepts.any() else 0.0

    @intercept_.setter
    def intercept_(self, intercepts: Any) -> None:
        self._replace(self._fitted().weights(), intercepts)

    def _replace(self, weights: Any, intercepts: Any) -> None:
        rows: Array = np.atleast_2d(np.asarray(weights, dtype=np.float64))
        constants = np.broadcast_to(intercepts, len(rows)).tolist()
        self._adopt(self._fitted().with_weights(rows, constants))


class LinearSVC(Classifier, LinearBase):
    """Linear classification, with the parameters of `sklearn.svm.LinearSVC`.

    `tol` bounds the relative duality gap. The intercept is not penalised unless
    `intercept_scaling` is a number. Added: `n_jobs`, `time_limit` and `warm_start`.
    """

    _formulation = "linear-svc"
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = LinearBase._parameter_constraints | {
        "penalty": [StrOptions({"l1", "l2"})],
        "loss": [StrOptions({"hinge", "squared_hinge"})],
        "multi_class": [StrOptions({"ovr", "crammer_singer"})],
        "class_weight": CLASS_WEIGHT,
    }

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        multi_class: str = "ovr",
        class_weight: dict[Any, float] | str | None = None,
        tol: float = 1e-4,
        C: float = 1.0,
        dual: bool | str = "auto",
        fit_intercept: bool = True,
        intercept_scaling: float | None = None,
        verbose: bool | int = 0,
        random_state: Any = None,
        max_iter: int = -1,
        n_jobs: int | None = None,
        time_limit: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._keep(locals())

    def sparsify(self) -> Self:
        """Makes `coef_` a sparse matrix."""
        self._fitted()
        self._sparse_coef = True
        return self

    def densify(self) -> Self:
        """Makes `coef_` an array again."""
        self._fitted()
        self._sparse_coef = False
        return self


class LinearSVR(Regressor, LinearBase):
    """Linear regression, with the parameters of `sklearn.svm.LinearSVR`. See `LinearSVC`."""

    _formulation = "linear-svr"
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = LinearBase._parameter_constraints | {
        "epsilon": [NON_NEGATIVE],
        "loss": [StrOptions({"epsilon_insensitive", "squared_epsilon_insensitive"})],
    }

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        loss: str = "epsilon_insensitive",
        tol: float = 1e-4,
        C: float = 1.0,
        dual: bool | str = "auto",
        fit_intercept: bool = True,
        intercept_scaling: float | None = None,
        verbose: bool | int = 0,
        random_state: Any = None,
        max_iter: int = -1,
        n_jobs: int | None = None,
        time_limit: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._keep(locals())
