"""What all estimators share: scikit-learn's conventions around one native model."""

from __future__ import annotations

import inspect
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from joblib import effective_n_jobs
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils import assert_all_finite, check_consistent_length, check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from . import _native
from ._arrays import (
    FLOATS,
    Array,
    Call,
    Targets,
    is_plain,
    to_cells,
    to_labels,
    to_rows,
    to_weights,
)

if TYPE_CHECKING:
    from typing_extensions import Self

POSITIVE = Interval(Real, 0.0, None, closed="neither")
NON_NEGATIVE = Interval(Real, 0.0, None, closed="left")
CLASS_WEIGHT = [StrOptions({"balanced"}), dict, None]
# Parameters that the native module takes under the same name.
_SHARED = frozenset(_native.parameter_keys())


def _show_progress(seconds: float, solved: int, fits: int, violation: float, goal: float) -> None:
    counted = f"{solved} of {fits} fits, " if fits > 1 else ""
    print(f"[widemargin] {seconds:.0f} s: {counted}violation {violation:.1e}, stops at {goal:.0e}")


class Base(BaseEstimator):
    """An estimator whose fitted state is a native model."""

    #: The formulation's name in the native module.
    _formulation: ClassVar[str]
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "tol": [POSITIVE],
        "verbose": ["verbose"],
        "max_iter": [Interval(Integral, -1, None, closed="left")],
        "random_state": ["random_state"],
        "n_jobs": [Integral, None],
        "time_limit": [NON_NEGATIVE, None],
        "warm_start": ["boolean"],
    }
    _model: _native.Model
    _facts: dict[str, Any]

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Stores a constructor's arguments as they are."""
        self.__dict__.update(
            item for item in arguments.items() if item[0] not in ("self", "__class__")
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def _fitted(self) -> _native.Model:
        if "_model" not in vars(self):
            check_is_fitted(self)
        return self._model

    def __getstate__(self) -> dict[str, Any]:
        # The model file says all of this, and only it is sure to open in a later version.
        derived = ("_facts", "_arrays")
        return {key: value for key, value in super().__getstate__().items() if key not in derived}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        # A pickle from an earlier version lacks the parameters that were added since.
        for name in set(self._get_param_names()) - set(state):
            setattr(self, name, inspect.signature(type(self)).parameters[name].default)
        if "_model" in state:
            self._read_facts()

    def _read_facts(self) -> None:
        self._facts = self._model.facts()
        self.converged_ = self._facts["converged"]
        self.kkt_violation_ = self._facts["violation"]
        self.objective_ = self._facts["objective"]
        self.approximate_ = self._facts["approximate"]

    def _native_params(self) -> dict[str, Any]:
        given = vars(self)
        seed = given.get("random_state")
        if seed is not None and not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        return {name: given[name] for name in _SHARED.intersection(given)} | {
            "class_weight": None,
            "model": self._formulation,
            "max_iter": None if self.max_iter < 0 else self.max_iter,
            "seed": seed,
        }

    def _call(self, fitting: bool = True) -> Call:
        threads = None if self.n_jobs in (None, -1) else effective_n_jobs(self.n_jobs)
        if not fitting:
            return threads, None, None
        return threads, self.time_limit, _show_progress if self.verbose else None

    def _check_rows(self, X: Any, reset: bool) -> Any:
        """X as a float array or CSR matrix. The native module checks that it is finite."""
        if not reset and (self._facts["any_width"] or self._facts["reads_table"]):
            # Such a model came from a file, and decides for itself which widths it takes.
            return sparse.csr_matrix(X, dtype=float) if sparse.issparse(X) else np.asarray(X, float)
        if is_plain(X) and not hasattr(self, "feature_names_in_"):
            if reset:
                self.n_features_in_ = X.shape[1]
            if X.shape[1] == self.n_features_in_:
                return X
        options = {"accept_sparse": "csr", "dtype": FLOATS, "ensure_all_finite": False}
        return validate_data(self, X, reset=reset, order="C", **options)

    @contextmanager
    def _explained(self, X: Any) -> Iterator[None]:
        """Gives scikit-learn's message, with its advice, when the trouble is NaN or overflow."""
        try:
            yield
        except _native.NotFiniteError as error:
            try:
                if hasattr(X, "dtype"):
                    assert_all_finite(X, estimator_name=type(self).__name__, input_name="X")
            except ValueError as explained:
                raise ValueError(f"{explained}\n({error})") from None
            raise
        except _native.TooLargeError as error:
            if self.__sklearn_is_fitted__():
                raise
            prefix = "The dual coefficients or intercepts are not finite"
            raise ValueError(f"{prefix}: {error}") from None

    def _targets(self, y: Any, weights: Array | None, params: dict[str, Any]) -> Targets:
        return None, None, weights

    def _training_data(
        self, X: Any, y: Any, sample_weight: Any, params: dict[str, Any], reset: bool = True
    ) -> tuple[Any, Targets]:
        if y is None and self.__sklearn_tags__().target_tags.required:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        X = self._check_rows(X, reset)
        targets = self._targets(y, to_weights(sample_weight, X.shape[0]), params)
        given = targets[0][1] if targets[0] else targets[1]
        if given is not None and len(given) != X.shape[0]:
            check_consistent_length(X, given)
        return X, targets

    def _names(self) -> list[str] | None:
        names = getattr(self, "feature_names_in_", None)
        return None if names is None else list(names)

    def _adopt(self, model: _native.Model) -> None:
        """Makes `model` the fitted state."""
        self._model = model
        self.__dict__.pop("_arrays", None)
        self._read_facts()

    def _finish(self, model: _native.Model) -> Self:
        """Adopts a model that was just fitted, and says how that went."""
        self._adopt(model)
        if self.verbose:
            outcome = f"{self._facts['status']}: violation {self.kkt_violation_:.1e}"
            print(f"[widemargin] {outcome}, {self._facts['support']} support vectors")
        if not self.converged_:
            warnings.warn(self._failure(), ConvergenceWarning, stacklevel=3)
        return self

    def _failure(self) -> str:
        if not self._facts["at_iteration_limit"]:
            return f"The fit did not converge: {self._facts['status']}"
        # Programs filter this warning by scikit-learn's wording.
        advice = "Consider pre-processing your data with StandardScaler or MinMaxScaler."
        return f"Solver terminated early (max_iter={self.max_iter}).  {advice}"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fits the model. A sample weight of 2 is a repeated row, and 0 an absent one."""
        self._validate_params()
        params = self._native_params()
        start = self.__dict__.pop("_model", None)
        X, targets = self._training_data(X, y, sample_weight, params)
        with self._explained(X):
            start = start if self.warm_start else None
            model = _native.fit(to_rows(X), targets, params, self._call(), self._names(), start)
        return self._finish(model)

    def _ask(self, question: str, X: Any) -> Array:
        model = self._fitted()
        is_path = isinstance(X, str | os.PathLike)
        if is_path or (self._facts["reads_table"] and hasattr(X, "columns")):
            prepared, unseen = model.read(X if is_path else to_cells(X))
            for column, count, example in unseen:
                message = f"column {column!r} has {count} rows with a category unseen in training"
                warnings.warn(f"{message}, such as {example!r}", stacklevel=3)
            return model.ask(question, prepared, self._call(fitting=False))
        X = self._check_rows(X, reset=False)
        if X.ndim != 2:
            raise ValueError(f"Expected 2D array, got {X.ndim}D array instead. Reshape your data.")
        with self._explained(X):
            return model.ask(question, to_rows(X), self._call(fitting=False))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a model file, which `widemargin.load`, the command and Rust all open."""
        self._fitted().save(path)

    def export(self, path: str | os.PathLike[str], to: str) -> None:
        """Writes the model as "libsvm", "liblinear", "onnx" or "json"."""
        for note in self._fitted().export(path, to):
            warnings.warn(note, stacklevel=2)


class Regressor(RegressorMixin, Base):
    def _targets(self, y: Any, weights: Array | None, params: dict[str, Any]) -> Targets:
        values = column_or_1d(y, dtype=np.float64, warn=True)
        assert_all_finite(values, input_name="y")
        return None, values, weights

    def predict(self, X: Any) -> Array:
        """The predicted value of each row."""
        return self._ask("predictions", X)


def _has_probabilities(estimator: Any) -> bool:
    if not vars(estimator).get("_facts", {}).get("has_probabilities"):
        if not getattr(estimator, "probability", False):
            raise AttributeError("predict_proba is not available when probability=False")
    return True


def _check_labels(y: Array) -> None:
    assert_all_finite(y, input_name="y")
    check_classification_targets(y)


class Classifier(ClassifierMixin, Base):
    def _targets(self, y: Any, weights: Array | None, params: dict[str, Any]) -> Targets:
        if not (type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "iubf"):
            y = column_or_1d(y, warn=True)
            _check_labels(y)
        classes = np.unique(y)
        if classes.dtype.kind == "f" and ((classes != classes.round()) | np.isinf(classes)).any():
            _check_labels(y)
        params["class_weight"] = self.class_weight
        if isinstance(self.class_weight, dict):
            labels = classes.tolist()
            unweighted = [label for label in labels if label not in self.class_weight]
            if unweighted and len(labels) - len(unweighted) != len(self.class_weight):
                raise ValueError(f"The classes, {unweighted}, are not in class_weight")
            params["class_weight"] = [self.class_weight.get(label, 1.0) for label in labels]
        self._seen_classes = classes
        return (to_labels(classes), np.searchsorted(classes, y).astype(np.uint32)), None, weights

    def _adopt(self, model: _native.Model) -> None:
        super()._adopt(model)
        # The model's labels in the caller's own type. A class with no weight is not among them.
        known = [self.__dict__.pop("_seen_classes", None), vars(self).get("classes_")]
        labels = self._facts["classes"]
        for classes in (own for own in known if own is not None):
            places = {label: place for place, label in enumerate(to_labels(classes))}
            if all(label in places for label in labels):
                self.classes_ = classes[[places[label] for label in labels]]
                break
        else:
            self.classes_ = np.array(labels)
        self.class_weight_ = np.array(self._facts["class_weights"] or [1.0] * len(labels))

    def predict(self, X: Any) -> Array:
        """The predicted class of each row."""
        by_votes = not getattr(self, "break_ties", True) and not getattr(self, "probability", False)
        answers = self._ask("votes" if by_votes else "predictions", X)
        return np.asarray(self.classes_[answers.astype(np.intp)])

    def decision_function(self, X: Any) -> Array:
        """For two classes, a value that is positive for `classes_[1]`. For more, one per class,
        or with `decision_function_shape="ovo"` one per pair."""
        self._fitted()
        ranked = self._facts["paired"] and getattr(self, "decision_function_shape", "ovr") == "ovr"
        scores = self._ask("class_scores" if ranked else "scores", X)
        width = len(self._facts["classes" if ranked else "intercepts"])
        return scores if width == 1 else scores.reshape(-1, width)

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> Array:
        """The probability of each of `classes_`."""
        self._fitted()
        if not self._facts["has_probabilities"]:
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        return self._probabilities(X)

    def _probabilities(self, X: Any) -> Array:
        return self._ask("probabilities", X).reshape(-1, len(self._facts["classes"]))

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`."""
        return np.asarray(np.log(self.predict_proba(X)))
