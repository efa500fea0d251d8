"""Covtype, class 2 against the rest, with C = gamma = 32: exact, on landmarks, or on a cluster.

python -m race.large DATA exact|landmarks|nystroem|cluster ROWS [LANDMARKS]
"""

import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import widemargin

from .measure import peak_megabytes

COST = GAMMA = 32.0


def _read(data: Path, part: str, rows: int | None = None) -> tuple[Any, Any]:
    x, y = widemargin.load_svmlight_file(data / "covtype" / f"{part}.svm.xz", n_features=54)
    return x[:rows].toarray(), np.where(y[:rows] == 2, 1, -1)


def _estimator(kind: str, landmarks: int | None) -> Any:
    if kind != "nystroem":
        return widemargin.SVC(C=COST, gamma=GAMMA, landmarks=landmarks)
    from sklearn.kernel_approximation import Nystroem
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    features = Nystroem(gamma=GAMMA, n_components=landmarks, random_state=0)
    return make_pipeline(features, LinearSVC(C=COST))


def _objective(model: Any) -> float:
    coefficients = model.dual_coef_[0]
    products = widemargin.SVC.decision_function(model, model.support_vectors_) - model.intercept_
    return float(coefficients @ products / 2 - abs(coefficients).sum())


def _on_cluster(x: Any, y: Any) -> None:
    """Two single-threaded workers beside one machine, with the traffic between them."""
    import dask.array
    from distributed import Client, wait
    from widemargin import _cluster
    from widemargin.dask import SVC

    sizes, apply = [], _cluster.Cluster.apply

    def counted(cluster: Any, rows: Any, weights: Any, targets: Any, double: bool) -> Any:
        # Each worker gets the sources and weights. A target costs 4 bytes out and 8 back.
        sizes.append(2 * 8 * len(rows) * (x.shape[1] + 1) + 12 * len(targets))
        return apply(cluster, rows, weights, targets, double)

    _cluster.Cluster.apply = counted  # type: ignore[method-assign, assignment]
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        parts = dask.array.from_array(x, chunks=(len(y) // 2 + 1, -1)).persist()
        wait(parts)
        client.run(lambda: widemargin.__version__)
        for model, rows in ((SVC(C=COST, gamma=GAMMA), parts), (_estimator("exact", None), x)):
            start = time.perf_counter()
            model.fit(rows, y)
            print(
                f"{type(model).__module__}: {time.perf_counter() - start:.1f} s, "
                f"objective {_objective(model):.9g}, violation {model.kkt_violation_:.1e}"
            )
    print(f"{len(sizes)} rounds, {sum(sizes) / 1e6:.0f} MB of arrays")


def main(data: str, kind: str, rows: str, landmarks: str = "0") -> None:
    x, y = _read(Path(data), "train", int(rows))
    if kind == "cluster":
        return _on_cluster(x, y)
    model, start = _estimator(kind, int(landmarks) or None), time.perf_counter()
    model.fit(x, y)
    seconds, peak = time.perf_counter() - start, peak_megabytes()
    accuracy = model.score(*_read(Path(data), "test"))
    print(
        f"{kind}, {len(y)} rows: {seconds:.3g} s, {peak:.0f} MB, "
        f"{len(getattr(model, 'support_', []))} vectors, converged "
        f"{getattr(model, 'converged_', '?')}, accuracy {accuracy:.2%}"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
