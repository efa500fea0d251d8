"""Races the peers and us on each workload of a suite, and prints the table."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

import numpy as np

from . import heats, suite, table

# The tolerances at which we try to get close enough to a linear problem's optimum.
LINEAR_TOLERANCES = (3e-3, 1e-3)
DOORS = ("rust", "one-thread", "command", "python")


def _race(workload: suite.Workload, folder: Path, doors: list[str], quick: bool) -> table.Heat:
    record, only = folder / "peers.json", set()
    if quick and record.exists():
        earlier = json.loads(record.read_text())
        only = {
            min(earlier, key=lambda r: r[key])["contender"].split()[0] for key in ("fit", "predict")
        }
    optimum, tolerance = None, 0.0
    if workload.is_linear:
        best, *tries = (
            heats.run(folder, "python", 0, t, once=True) for t in (1e-6, *LINEAR_TOLERANCES)
        )
        assert best is not None
        optimum, limit = best.quality, best.quality * (1 + heats.OBJECTIVE_MARGIN)
        tolerance = next(
            t for t, r in zip(LINEAR_TOLERANCES, tries, strict=True) if r and r.quality <= limit
        )
        peers = heats.linear_peers(workload, folder, optimum, only)
    else:
        peers = heats.kernel_peers(workload, folder, only)
    if not only:
        record.write_text(json.dumps([asdict(result) for result in peers]))
    # Text files carry neither weights nor, at any sensible size, a precomputed kernel.
    textless = workload.weights or workload.precomputed or workload.threads
    ours = (
        heats.run(folder, door, 0, tolerance)
        for door in doors
        if not (textless and door == "command")
    )
    results = {result.contender: result for result in ours if result}
    rows, batch = (len(np.load(folder / f"{name}.npy")) for name in ("y", "y_test"))
    return table.Heat(workload, peers, results, optimum, rows / batch)


def main() -> None:
    parser = argparse.ArgumentParser("cargo xtask bench", description=__doc__)
    parser.add_argument("--suite", type=Path, required=True, help="a TOML file of workloads")
    parser.add_argument("--data", type=Path, required=True, help="the folder of data sets")
    parser.add_argument("--work", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--doors", default=",".join(DOORS), help="which of ours to time")
    parser.add_argument(
        "--quick", action="store_true", help="race only the last full run's winners"
    )
    parser.add_argument("--chart", help="also draw the ratios in this PNG file")
    parser.add_argument("names", nargs="*", help="workloads to run; the default is all")
    options = parser.parse_args()
    workloads = {workload.name: workload for workload in suite.read_suite(options.suite)}
    doors = list(dict.fromkeys(["rust", *options.doors.split(",")]))
    if unknown := (set(options.names) - set(workloads)) | (set(doors) - set(DOORS)):
        parser.error(f"no such workload or door: {', '.join(sorted(unknown))}")
    print(table.HEADER)
    results = []
    for name in options.names or workloads:
        folder = options.work / name
        suite.write_job(workloads[name], options.data, folder)
        results.append(_race(workloads[name], folder, doors, options.quick))
        print(table.row(results[-1]), flush=True)
    print(f"\n{table.means(results)}")
    if options.chart:
        table.chart(results, options.chart)


if __name__ == "__main__":
    main()
