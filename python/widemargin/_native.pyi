from collections.abc import Callable
from os import PathLike
from typing import Any, TypeAlias

from numpy.typing import NDArray

_Array: TypeAlias = NDArray[Any]
_Path: TypeAlias = str | PathLike[str]
_Rows: TypeAlias = _Array | tuple[_Array, _Array, _Array, int]
_Targets: TypeAlias = tuple[tuple[list[Any], _Array] | None, _Array | None, _Array | None]
_Means: TypeAlias = tuple[int | None, float | None, Callable[..., None] | None]
_Params: TypeAlias = dict[str, Any]
_Axis: TypeAlias = list[float] | None

VERSION: str

class Prepared: ...

class Model:
    def __new__(cls, bytes: bytes) -> Model: ...
    @staticmethod
    def load(path: _Path) -> Model: ...
    def save(self, path: _Path) -> None: ...
    def export(self, path: _Path, target: str) -> list[str]: ...
    def ask(self, question: str, rows: _Rows | Prepared, means: _Means) -> _Array: ...
    def read(
        self, table: _Path | tuple[list[str], list[list[str]]]
    ) -> tuple[Prepared, list[tuple[str, int, str]]]: ...
    def params(self) -> _Params: ...
    def facts(self) -> dict[str, Any]: ...
    def weights(self) -> _Array | None: ...
    def with_weights(self, weights: _Array, intercepts: list[float]) -> Model: ...
    def support(self) -> list[Any] | None: ...
    def compress(
        self, data: tuple[_Rows, _Targets], keep: float | None, max_loss: float, means: _Means
    ) -> tuple[Model, list[int], list[float]]: ...
    def cascade(
        self, rows: _Rows, agreement: float, means: _Means
    ) -> tuple[Model, float, float]: ...
    def update(self, data: list[tuple[_Rows, _Targets]], means: _Means) -> Model: ...

class Partition:
    def __new__(cls, rows: _Rows, params: _Params) -> Partition: ...
    def profile(self) -> list[float]: ...
    def apply(
        self, sources: _Rows, weights: _Array, targets: _Array, double: bool
    ) -> list[_Array]: ...

def fit(
    rows: _Rows,
    targets: _Targets,
    params: _Params,
    means: _Means,
    names: list[str] | None,
    start: Model | None,
) -> Model: ...
def fit_remote(
    cluster: object,
    profile: list[float],
    targets: _Targets,
    params: _Params,
    means: _Means,
    names: list[str] | None,
) -> Model: ...
def search(
    rows: _Rows,
    targets: _Targets,
    params: _Params,
    means: _Means,
    grid: tuple[_Axis, _Axis, _Axis] | None,
    metric: str,
    splits: list[tuple[_Array, _Array]],
) -> tuple[list[tuple[_Params, list[float], float, str | None]], int]: ...
def read_libsvm(path: _Path, bytes: bytes | None, first_index: int | None) -> tuple[_Rows, Any]: ...
