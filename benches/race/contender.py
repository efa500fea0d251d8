"""Runs one contender on one job in a process of its own, and prints the result as JSON."""

import json
import sys
from dataclasses import asdict
from pathlib import Path

from . import peers
from .suite import read_job


def main() -> None:
    folder, name = Path(sys.argv[1]), sys.argv[2]
    cutoff, tolerance = map(float, sys.argv[3:5])
    workload, arrays = read_job(folder)
    if name.startswith("liblinear"):
        result = peers.linear_peer(name, workload, arrays, cutoff, tolerance)
    elif name.startswith(("libsvm", "onedal")):
        result = peers.kernel_peer(name, workload, arrays, cutoff)
    else:
        from . import doors

        result = doors.run(name, folder, workload, arrays, tolerance or None)
    print(json.dumps(asdict(result)))


if __name__ == "__main__":
    main()
