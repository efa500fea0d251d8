"""Rows that live on Dask workers, as the native solver asks for them.

Every message is an ordinary Dask task, so Dask schedules it, moves its data, and runs it again
when a worker dies.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from dask.delayed import delayed
from dask.sizeof import sizeof
from distributed import CancelledError, Client, KilledWorker
from scipy import sparse
from sklearn.utils import check_array

from . import _native
from ._arrays import FLOATS, Array, Rows, to_rows

# The client keeps the rows of recent working sets up to this many bytes, which saves most
# rounds one of their two trips.
_KEPT_BYTES = 256_000_000
#: A kernel's name, gamma, degree and coef0.
_Kernel = tuple[str, float, int, float]


def blocks(collection: Any) -> list[Any]:
    """The row blocks of a Dask array, frame or series, as delayed objects."""
    if hasattr(collection, "chunks") and collection.ndim == 2 and len(collection.chunks[1]) > 1:
        collection = collection.rechunk({1: -1})
    return list(np.ravel(collection.to_delayed()))


def _as_rows(block: Any) -> Any:
    options = {"accept_sparse": "csr", "dtype": FLOATS, "ensure_min_samples": 0}
    return check_array(block, order="C", input_name="X", **options)


def stack(parts: list[Any]) -> Any:
    return (
        sparse.vstack(parts, "csr") if any(map(sparse.issparse, parts)) else np.concatenate(parts)
    )


def _moments(block: Any, weights: Array) -> list[float]:
    # A message's arrays need not be aligned, and a copy is.
    return _native.moments(to_rows(block), np.array(weights))


@dataclass
class _Bound:
    """One partition bound to the kernel. If Dask moves it, it is bound again where it lands."""

    block: Any
    kernel: _Kernel

    def __post_init__(self) -> None:
        self.native = _native.Partition(to_rows(self.block), self.kernel)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.block, self.kernel)

    def __sizeof__(self) -> int:
        # The scheduler sends a task to its largest input, which must be this and not a message.
        return int(3 * sizeof(self.block) + _KEPT_BYTES // 16)

    def profile(self) -> list[float]:
        return self.native.profile()

    def take(self, rows: Array) -> Any:
        return self.block[rows]

    def apply(self, sources: Any, weights: Array, targets: Array, double: bool) -> list[Array]:
        return self.native.apply(to_rows(sources), weights, targets, double)


class Cluster:
    """The partitions of X, with their rows numbered in order."""

    def __init__(self, client: Client, X: Any) -> None:
        self.client = client
        parts = client.compute([delayed(_as_rows)(block) for block in blocks(X)])
        shapes = self._gather(client.map(np.shape, parts))
        self.parts = [part for part, shape in zip(parts, shapes, strict=True) if shape[0]]
        if not self.parts:
            raise ValueError("X has no rows")
        self.starts = np.cumsum([0, *(shape[0] for shape in shapes if shape[0])])
        self.shape = int(self.starts[-1]), max(shape[1] for shape in shapes)
        self._kept: Any = None
        self._places = np.full(self.shape[0], -1)

    def _gather(self, futures: list[Any]) -> list[Any]:
        try:
            return list(self.client.gather(futures))
        except (CancelledError, KilledWorker) as error:
            cause = "a partition of X was lost with its worker, and Dask cannot compute it again"
            raise RuntimeError(
                f"{cause}; build X from files, not with scatter ({error!r})"
            ) from error

    def moments(self, weights: Array) -> list[list[float]]:
        shares = np.split(weights, self.starts[1:-1])
        return self._gather(self.client.map(_moments, self.parts, shares))

    def bind(self, kernel: _Kernel) -> list[list[float]]:
        """Binds every partition to the kernel, and returns their profiles."""
        self.bound = self.client.map(_Bound, self.parts, kernel=kernel)
        return self._gather(self.client.map(_Bound.profile, self.bound))

    def _by_partition(self, rows: Array) -> list[tuple[Any, Array, Array]]:
        """Each partition that has some of `rows`, with their places in `rows` and in it."""
        owners = np.searchsorted(self.starts, rows, side="right") - 1
        # NumPy sorts 16-bit keys by radix.
        keys = owners.astype(np.uint16 if len(self.parts) < 2**16 else int)
        order = np.argsort(keys, kind="stable")
        groups = np.split(order, np.cumsum(np.bincount(owners, minlength=len(self.parts)))[:-1])
        shares = zip(self.bound, groups, self.starts, strict=False)
        return [
            (part, own, (rows[own] - start).astype(np.uint32))
            for part, own, start in shares
            if len(own)
        ]

    def _values(self, rows: Array) -> Any:
        if not len(rows):
            return np.empty((0, self.shape[1]))
        if self._kept is not None and sizeof(self._kept) > _KEPT_BYTES:
            self._kept, self._places[:] = None, -1
        missing = np.unique(rows[self._places[rows] < 0])
        if len(missing):
            shares = self._by_partition(missing)
            fetched = self._gather(
                [self.client.submit(_Bound.take, part, own, pure=False) for part, _, own in shares]
            )
            held = [] if self._kept is None else [self._kept]
            self._places[missing] = sum(block.shape[0] for block in held) + np.arange(len(missing))
            self._kept = stack(held + fetched)
        return self._kept[self._places[rows]]

    def fetch(self, rows: Array) -> Rows:
        return to_rows(self._values(rows))

    def apply(
        self, rows: Array, weights: Array, targets: Array, double: bool
    ) -> tuple[Array, Array]:
        """The weighted sum of the kernel rows at each target, and a bound on its error."""
        sources, shares = self._values(rows), self._by_partition(targets)
        sums, errors = np.empty(len(targets)), np.empty(len(targets))
        tasks = [
            self.client.submit(_Bound.apply, part, sources, weights, own, double, pure=False)
            for part, _, own in shares
        ]
        for (_, places, _), part in zip(shares, self._gather(tasks), strict=True):
            sums[places], errors[places] = part
        return sums, errors
