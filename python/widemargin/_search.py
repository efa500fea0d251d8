"""Estimators that tune themselves, with kernel values and solutions shared between the fits."""

from __future__ import annotations

import os
import warnings
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from . import _native
from ._arrays import Array, to_rows
from ._base import Base
from ._kernel import SVC, SVR

if TYPE_CHECKING:
    from typing_extensions import Self

    from ._native import Trial

_METRICS = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced-accuracy",
    "f1": "f1",
    "roc_auc": "auc",
    "r2": "r2",
    "neg_root_mean_squared_error": "rmse",
    "neg_mean_absolute_error": "mae",
}
# The fitted attributes that a search takes from its best estimator.
_FORWARDED = ("classes_", "n_features_in_", "feature_names_in_", "converged_", "kkt_violation_")


class _Search(BaseEstimator):
    _estimator: ClassVar[type[Base]]
    _keep = Base._keep

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = self._base().__sklearn_tags__().input_tags
        return tags

    def _base(self) -> Base:
        own = self._estimator._get_param_names()
        return self._estimator(
            **{name: value for name, value in self.get_params().items() if name in own}
        )

    def _grid(self) -> dict[str, list[float]] | None:
        """The values of C, gamma and epsilon, or None for an automatic search."""
        axes = {"C": self.Cs, "gamma": self.gammas, "epsilon": getattr(self, "epsilons", None)}
        given = {key: axis for key, axis in axes.items() if axis is not None}
        return {key: np.ravel(axis).astype(float).tolist() for key, axis in given.items()} or None

    def _trials(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> tuple[list[Trial], int]:
        """Every setting's results, and the place of the chosen one."""
        from sklearn.model_selection import check_cv

        base, classifier = self._base(), is_classifier(self)
        base._validate_params()
        params = base._native_params()
        X, targets = base._training_data(X, y, sample_weight, params)
        if isinstance(self.cv, Integral) and int(self.cv) > 1:
            _native.check_folds(targets, int(self.cv))
        scoring = self.scoring or ("accuracy" if classifier else "r2")
        if scoring not in _METRICS:
            raise ValueError(f"scoring = {scoring!r} is not one of {', '.join(_METRICS)}")
        y = targets[0][1] if targets[0] else targets[1]
        folds = check_cv(self.cv, y, classifier=classifier).split(X, y, groups)
        rows = np.arange(X.shape[0], dtype=np.uint32)
        splits = [(rows[train], rows[test]) for train, test in folds]
        base.time_limit = self.time_limit and _native.SEARCH_SHARE * self.time_limit
        with base._explained(X):
            return _native.search(
                to_rows(X), targets, params, base._call(), self._grid(), _METRICS[scoring], splits
            )

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Searches, and then fits all rows with the parameters chosen."""
        trials, chosen = self._trials(X, y, sample_weight, groups)
        self._record(trials, chosen)
        limit = self.time_limit and (1 - _native.SEARCH_SHARE) * self.time_limit
        best = self._base().set_params(**self.best_params_, time_limit=limit)
        self.best_estimator_ = best.fit(X, y, sample_weight)
        for name in _FORWARDED:
            self.__dict__.pop(name, None)
            if hasattr(best, name):
                setattr(self, name, getattr(best, name))
        return self

    def _record(self, trials: list[Trial], chosen: int) -> None:
        names = ["C", *(["gamma"] if self.kernel not in ("linear", "precomputed") else [])]
        names += [] if is_classifier(self) else ["epsilon"]
        params = [{name: trial["params"][name] for name in names} for trial in trials]
        self.n_splits_ = max(len(trial["merits"]) for trial in trials)
        table = np.full((len(trials), max(self.n_splits_, 1)), np.nan)
        for row, trial in zip(table, trials, strict=True):
            row[: len(trial["merits"])] = trial["merits"]
            if trial["refusal"] and not trial["merits"]:
                message = f"a setting was skipped: {trial['refusal']}"
                warnings.warn(message, FitFailedWarning, stacklevel=3)
        means = table.mean(axis=1)
        self.cv_results_ = {
            "params": params,
            **{f"param_{name}": np.array([own[name] for own in params]) for name in names},
            **{f"split{fold}_test_score": scores for fold, scores in enumerate(table.T)},
            "mean_test_score": means,
            "std_test_score": table.std(axis=1),
            "rank_test_score": rankdata(np.nan_to_num(-means, nan=np.inf), "min").astype(np.int32),
            "mean_support_vectors": np.array([trial["support_vectors"] for trial in trials]),
        }
        self.best_index_ = chosen
        self.best_params_ = params[chosen]
        self.best_score_ = float(means[chosen])

    def _best(self) -> Any:
        check_is_fitted(self, "best_estimator_")
        return self.best_estimator_

    def predict(self, X: Any) -> Any:
        """The predictions of `best_estimator_`."""
        return self._best().predict(X)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Saves `best_estimator_`."""
        self._best().save(path)


class SVCCV(ClassifierMixin, _Search):
    """An `SVC` that finds C and gamma by cross-validation.

    With `Cs` or `gammas`, it scores that whole grid and takes the best. With neither, it finds
    its own, and takes the fewest support vectors within one standard error of the best. `cv` and
    `scoring` are as in `GridSearchCV`; the scores are accuracy, balanced_accuracy, f1 and roc_auc.
    """

    _estimator: ClassVar[type[Base]] = SVC

    def __init__(
        self,
        *,
        Cs: Any = None,
        gammas: Any = None,
        cv: Any = 5,
        scoring: str | None = None,
        class_weight: dict[Any, float] | str | None = None,
        probability: bool = False,
        random_state: Any = None,
        kernel: str = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        tol: float = 1e-3,
        cache_size: float | None = None,
        verbose: bool | int = False,
        n_jobs: int | None = None,
        time_limit: float | None = None,
    ) -> None:
        self._keep(locals())

    def decision_function(self, X: Any) -> Array:
        """The decision values of `best_estimator_`."""
        return np.asarray(self._best().decision_function(X))

    @available_if(lambda self: self.probability)
    def predict_proba(self, X: Any) -> Array:
        """The probabilities of `best_estimator_`."""
        return np.asarray(self._best().predict_proba(X))


class SVRCV(RegressorMixin, _Search):
    """An `SVR` that finds C, gamma and epsilon by cross-validation. See `SVCCV`.

    The scores are r2, neg_root_mean_squared_error and neg_mean_absolute_error.
    """

    _estimator: ClassVar[type[Base]] = SVR

    def __init__(
        self,
        *,
        Cs: Any = None,
        gammas: Any = None,
        epsilons: Any = None,
        cv: Any = 5,
        scoring: str | None = None,
        kernel: str = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        tol: float = 1e-3,
        cache_size: float | None = None,
        verbose: bool | int = False,
        n_jobs: int | None = None,
        time_limit: float | None = None,
    ) -> None:
        self._keep(locals())
