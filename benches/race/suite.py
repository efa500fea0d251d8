"""Workloads, and the arrays that every contender reads for one of them."""

import gzip
import json
import lzma
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import tomllib
from scipy import sparse

# Where Debian's dataset-fashion-mnist package puts its files.
FASHION = Path("/usr/share/datasets/fashion-mnist")


@dataclass
class Workload:
    """One table of a suite file. docs/performance.md explains the keys."""

    name: str
    data: str
    model: str
    params: dict[str, Any] = field(default_factory=dict)
    grid: dict[str, list[float]] | None = None
    rows: int | None = None
    positive: list[int] | None = None
    sparse: bool = False
    features: int | None = None
    split_classes: int | None = None
    imbalance: int | None = None
    copies: int | None = None
    weights: bool = False
    precomputed: float | None = None
    threads: int | None = None
    batch: int = 10_000

    @property
    def is_linear(self) -> bool:
        return self.model.startswith("Linear")

    @property
    def is_regression(self) -> bool:
        return self.model.endswith("SVR")


@dataclass
class Arrays:
    x: Any
    y: Any
    x_test: Any
    y_test: Any
    weights: Any = None


def read_suite(path: Path) -> list[Workload]:
    return [Workload(name, **table) for name, table in tomllib.loads(path.read_text()).items()]


def _read_fashion(part: str) -> tuple[Any, Any]:
    def read(name: str, header: int) -> Any:
        with gzip.open(FASHION / f"{part}-{name}-ubyte.gz") as file:
            return np.frombuffer(file.read(), np.uint8, offset=header)

    return read("images-idx3", 16).reshape(-1, 784) / 255.0, read("labels-idx1", 8).astype(float)


def _read_source(data: Path, name: str) -> Arrays:
    from sklearn.datasets import load_svmlight_files

    if name == "fashion":
        return Arrays(*_read_fashion("train"), *_read_fashion("t10k"))
    paths = [data / name / f"{part}.svm.xz" for part in ("train", "test")]
    parts = load_svmlight_files([lzma.open(path) for path in paths if path.exists()])
    return Arrays(*parts[:2], *parts[-2:])


def _cut(workload: Workload, source: Arrays) -> Arrays:
    x, y, x_test, y_test = source.x, source.y, source.x_test, source.y_test
    if workload.features:
        x, x_test = x[:, : workload.features], x_test[:, : workload.features]
    if workload.positive:
        y, y_test = (np.where(np.isin(v, workload.positive), 1.0, -1.0) for v in (y, y_test))
    if parts := workload.split_classes:
        direction = np.random.default_rng(0).normal(size=x.shape[1])
        edges = np.quantile(x @ direction, np.arange(1, parts) / parts)
        y = y * parts + np.digitize(x @ direction, edges)
        y_test = y_test * parts + np.digitize(x_test @ direction, edges)
    keep = np.arange(len(y))
    if workload.imbalance:
        keep = keep[(y < 0) | (np.cumsum(y > 0) <= (y < 0).sum() // workload.imbalance)]
    keep = np.tile(keep[: workload.rows], workload.copies or 1)
    x, y = x[keep], y[keep]
    batch = np.arange(workload.batch if workload.batch > 10_000 else len(y_test))[: workload.batch]
    x_test, y_test = x_test[batch % len(y_test)], y_test[batch % len(y_test)]
    # LIBLINEAR reads only sparse rows, so mostly-zero data reaches every linear contender that way.
    mostly_zero = sparse.issparse(x) and 3 * x.nnz < x.shape[0] * x.shape[1]
    if sparse.issparse(x) and not (workload.sparse or (workload.is_linear and mostly_zero)):
        x, x_test = x.toarray(), x_test.toarray()
    if workload.precomputed:
        from sklearn.metrics.pairwise import rbf_kernel

        x, x_test = (rbf_kernel(rows, x, gamma=workload.precomputed) for rows in (x, x_test))
    weights = np.random.default_rng(0).uniform(0.2, 3.0, len(y)) if workload.weights else None
    return Arrays(x, y, x_test, y_test, weights)


def write_job(workload: Workload, data: Path, folder: Path) -> None:
    """Writes the workload and its arrays to `folder`, unless they are there already."""
    description = json.dumps(asdict(workload))
    job = folder / "job.json"
    if job.exists() and job.read_text() == description:
        return
    folder.mkdir(parents=True, exist_ok=True)
    for stale in folder.iterdir():
        stale.unlink()
    for name, array in vars(_cut(workload, _read_source(data, workload.data))).items():
        if sparse.issparse(array):
            np.save(folder / f"{name}.values.npy", array.data)
            np.save(folder / f"{name}.indices.npy", array.indices.astype(np.uint32))
            np.save(folder / f"{name}.offsets.npy", array.indptr.astype(np.uint64))
            np.save(folder / f"{name}.shape.npy", np.array(array.shape, np.uint64))
        elif array is not None:
            np.save(folder / f"{name}.npy", np.ascontiguousarray(array))
    if workload.grid:
        from sklearn.model_selection import StratifiedKFold

        y = np.load(folder / "y.npy")
        folds = np.empty(len(y), np.uint32)
        for fold, (_, test) in enumerate(StratifiedKFold(5).split(y, y)):
            folds[test] = fold
        np.save(folder / "folds.npy", folds)
    job.write_text(description)


def read_job(folder: Path) -> tuple[Workload, Arrays]:
    def read(name: str) -> Any:
        if (folder / f"{name}.values.npy").exists():
            values, indices, offsets, shape = (
                np.load(folder / f"{name}.{part}.npy")
                for part in ("values", "indices", "offsets", "shape")
            )
            pattern = indices.astype(np.int32), offsets.astype(np.int32)
            return sparse.csr_matrix((values, *pattern), shape=tuple(map(int, shape)))
        return np.load(folder / f"{name}.npy") if (folder / f"{name}.npy").exists() else None

    workload = Workload(**json.loads((folder / "job.json").read_text()))
    return workload, Arrays(*map(read, ("x", "y", "x_test", "y_test", "weights")))
