"""The forms in which arrays cross to the native module and back."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import get_config

Array: TypeAlias = NDArray[Any]
#: C-ordered values, or a CSR matrix's values, indices, offsets and width.
Rows: TypeAlias = Array | tuple[Array, Array, Array, int]
#: The labels with each row's place among them, a regression's values, and the weights.
Targets: TypeAlias = tuple[tuple[list[Any], Array] | None, Array | None, Array | None]
#: The threads, the time limit, and a function that shows progress.
Call: TypeAlias = tuple[int | None, float | None, Callable[..., None] | None]

FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


def is_plain(X: Any) -> bool:
    """Whether X is a float matrix that scikit-learn's validation would leave as it is."""
    return type(X) is np.ndarray and X.ndim == 2 and X.dtype in FLOATS and X.size > 0


def to_rows(X: Any) -> Rows:
    """A float array or CSR matrix for the native module. Only what must be is copied."""
    if not sparse.issparse(X):
        ready = X.flags.c_contiguous and X.flags.aligned
        return np.asarray(X) if ready else np.array(X, order="C")
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    indices = np.ascontiguousarray(X.indices[: X.nnz])
    indices = indices.view(np.uint32) if indices.itemsize == 4 else indices.astype(np.uint32)
    return np.ascontiguousarray(X.data[: X.nnz]), indices, X.indptr.astype(np.uintp), X.shape[1]


def as_sparse(*arguments: Any, **options: Any) -> Any:
    """A CSR matrix or array, whichever scikit-learn is set to return."""
    arrays = get_config().get("sparse_interface") == "sparray"
    return (sparse.csr_array if arrays else sparse.csr_matrix)(*arguments, **options)


def from_rows(rows: Rows) -> Any:
    if not isinstance(rows, tuple):
        return rows
    values, indices, offsets, width = rows
    index = np.int32 if max(width, len(values)) < 2**31 else np.int64
    pattern = indices.astype(index), offsets.astype(index)
    return as_sparse((values, *pattern), shape=(len(offsets) - 1, width))


def to_labels(classes: Array) -> list[Any]:
    """Class labels as a model file holds them: all bool, int, float or str."""
    labels = classes.tolist()
    kinds = {type(label) for label in labels}
    fits = kinds in ({bool}, {float}) or (kinds == {int} and all(abs(v) < 2**63 for v in labels))
    return list(labels) if fits else [str(label) for label in labels]


def to_weights(sample_weight: Any, rows: int) -> Array | None:
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.ndim == 0:
        return np.full(rows, weights)
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight.shape == {weights.shape}, expected {(rows,)}")
    if not weights.any():
        raise ValueError("Invalid input - all samples have zero or negative weights.")
    return weights


def to_cells(frame: Any) -> tuple[list[str], list[list[str]]]:
    """A pandas or polars frame as names and columns of text."""
    columns = [frame[name].to_list() for name in frame.columns]
    cells = [["" if value is None else str(value) for value in column] for column in columns]
    return [str(name) for name in frame.columns], cells


def read_only(array: Any) -> Any:
    """A copy of part of a model. Writing to it would change nothing, so that is an error."""
    (array.data if sparse.issparse(array) else array).flags.writeable = False
    return array
