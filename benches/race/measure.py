"""The timing protocol, and what one run of a contender yields."""

import os
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# A measurement is repeated until it has used this long, and its best time counts.
REPEAT_SECONDS = 1.5
MOST_REPEATS = 1 if "RACE_ONCE" in os.environ else 200


@dataclass
class Result:
    contender: str
    fit: float
    predict: float
    peak_mb: float
    score: float
    #: The KKT violation of a kernel model; the primal objective of a linear one.
    quality: float


def peak_megabytes() -> float:
    fields = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(fields["VmHWM"].split()[0]) / 1024


def best_times(
    fit: Callable[[], Any], predict: Callable[[Any], Any], cutoff: float
) -> tuple[float, float, Any, Any]:
    """Best fit and predict times, the model and its predictions.

    Each prediction is the first of a fresh model. A fit that passes `cutoff` ends the process.
    """
    fits: list[float] = []
    predictions: list[float] = []
    while True:
        signal.setitimer(signal.ITIMER_REAL, cutoff)
        start = time.perf_counter()
        model = fit()
        fits.append(time.perf_counter() - start)
        signal.setitimer(signal.ITIMER_REAL, 0)
        start = time.perf_counter()
        predicted = predict(model)
        predictions.append(time.perf_counter() - start)
        if sum(fits) + sum(predictions) > REPEAT_SECONDS or len(fits) == MOST_REPEATS:
            return min(fits), min(predictions), model, predicted
