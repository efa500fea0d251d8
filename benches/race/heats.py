"""Who runs against whom, and which of their runs count."""

import json
import os
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from .measure import Result
from .peers import LIBLINEAR_SOLVERS
from .suite import Workload

# A kernel peer whose recomputed violation is above this has not solved the problem.
WORST_VIOLATION = 0.05
# A linear run counts when its objective is within this share of the best known.
OBJECTIVE_MARGIN = 1e-3
# A peer is stopped once it is this many times slower than the best peer so far.
CUTOFF_FACTOR = 1.25
LIBLINEAR_TOLERANCES = (3, 1, 0.5, 0.3, 0.1, 0.03, 0.01, 3e-3, 1e-3, 3e-4, 1e-4, 1e-5)


def run(
    folder: Path, name: str, cutoff: float = 0, tolerance: float = 0, once: bool = False
) -> Result | None:
    """One contender's result, or None when it was cut off."""
    # These pin OpenBLAS to an old kernel on some hosts, which would slow the peers.
    pinned = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    environment = {key: value for key, value in os.environ.items() if key not in pinned}
    environment |= {"RACE_ONCE": "1"} if once else {}
    arguments = [str(folder), name, str(cutoff), str(tolerance)]
    with subprocess.Popen(
        [sys.executable, "-m", "race.contender", *arguments],
        stdout=subprocess.PIPE,
        env=environment,
        start_new_session=True,
    ) as process:
        if process.wait() == -signal.SIGALRM:
            # A grid search leaves workers behind, which would disturb the next contender.
            subprocess.run(["pkill", "-KILL", "-g", str(process.pid)], check=False)
            return None
        if process.returncode != 0 or process.stdout is None:
            raise RuntimeError(f"{name} failed on {folder.name}")
        return Result(**json.loads(process.stdout.read().splitlines()[-1]))


def _cutoff(results: list[Result]) -> float:
    return CUTOFF_FACTOR * min(result.fit for result in results) + 0.5 if results else 0


def kernel_peers(workload: Workload, folder: Path, only: set[str]) -> list[Result]:
    """Each peer that finishes in time, or just those in `only`."""
    names = ["onedal-csr"] if workload.sparse else ["onedal-f32", "onedal-f64", "onedal-csr"]
    if workload.model == "OneClassSVM" or workload.precomputed:
        names = []
    results: list[Result] = []
    unsolved: list[Result] = []
    for name in (name for name in [*names, "libsvm"] if name in only or not only):
        result = run(folder, name, _cutoff(results))
        if result and result.quality <= WORST_VIOLATION:
            results.append(result)
        elif result:
            print(f"  {name} dropped: violation {result.quality:.2g}", file=sys.stderr)
            unsolved.append(replace(result, contender=f"{name} (unsolved)"))
    return results or unsolved


def linear_peers(workload: Workload, folder: Path, optimum: float, only: set[str]) -> list[Result]:
    """Each LIBLINEAR solver at the loosest tolerance that gets close enough to `optimum`."""
    results: list[Result] = []
    closest: list[Result] = []
    for solver in LIBLINEAR_SOLVERS[workload.params["loss"]]:
        for threads in (1,) if solver in (12, 13) else {1, os.cpu_count() or 1}:
            name = f"liblinear-s{solver}-t{threads}"
            for tolerance in LIBLINEAR_TOLERANCES if name in only or not only else ():
                # One run shows whether a tolerance is enough, and only then is it timed in full.
                result = run(folder, name, _cutoff(results), tolerance, once=True)
                if result is None:
                    break
                closest.append(result)
                if result.quality <= optimum * (1 + OBJECTIVE_MARGIN):
                    results.append(run(folder, name, 0, tolerance) or result)
                    break
    if results:
        return results
    best = min(closest, key=lambda result: (result.quality, result.fit))
    return [replace(best, contender=f"{best.contender} (unsolved)")]
