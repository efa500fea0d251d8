"""The results as a Markdown table, and as a chart."""

import os
from dataclasses import dataclass
from statistics import geometric_mean

from .measure import Result
from .suite import Workload

HEADER = """\
| workload | fastest peer | its fit | our fit | ratio | command | Python \
| its predict | ours | ratio \
| peak MB (its, ours) | violation or excess (its, ours) \
| score (its, ours) | 1 thread / all | serial share | fit / floor |
|---|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|"""


@dataclass
class Heat:
    """Everyone's results on one workload."""

    workload: Workload
    peers: list[Result]
    doors: dict[str, Result]
    #: The best known objective of a linear workload.
    optimum: float | None = None
    #: Training rows for each row of the prediction batch.
    batches: float = 1.0

    @property
    def peer(self) -> Result:
        return min(self.peers, key=lambda result: result.fit)

    @property
    def fit_ratio(self) -> float:
        return self.peer.fit / self.doors["rust"].fit

    @property
    def predict_ratio(self) -> float:
        return min(peer.predict for peer in self.peers) / self.doors["rust"].predict


def _seconds(value: float) -> str:
    return f"{1e3 * value:.3g} ms" if value < 0.9995 else f"{value:.3g} s"


def row(heat: Heat) -> str:
    peer, ours, cores = heat.peer, heat.doors["rust"], os.cpu_count() or 1
    others = [heat.doors.get(door) for door in ("command", "python")]
    quality = [r.quality / heat.optimum - 1 if heat.optimum else r.quality for r in (peer, ours)]
    scaling = ["", ""]
    if "one-thread" in heat.doors and cores > 1:
        # The serial share is Amdahl's law solved for it, so it includes every loss to threading.
        gain = heat.doors["one-thread"].fit / ours.fit
        scaling = [f"{gain:.2f}", f"{min(max((cores / gain - 1) / (cores - 1), 0), 1):.0%}"]
    cells = [heat.workload.name, peer.contender, _seconds(peer.fit), _seconds(ours.fit)]
    cells += [f"**{heat.fit_ratio:.1f}**", *(_seconds(door.fit) if door else "" for door in others)]
    cells += [_seconds(heat.predict_ratio * ours.predict), _seconds(ours.predict)]
    cells += [f"**{heat.predict_ratio:.1f}**", f"{peer.peak_mb:.0f}, {ours.peak_mb:.0f}"]
    cells += ["{:.1e}, {:.1e}".format(*quality), f"{peer.score:.2f}, {ours.score:.2f}", *scaling]
    # Scoring the training rows takes rows x support vectors kernel values, at the tiles' own rate.
    params = heat.workload.params
    plain = not (heat.workload.is_linear or heat.workload.grid or params.get("kernel") == "linear")
    cells.append(f"{ours.fit / (ours.predict * heat.batches):.1f}" if plain else "")
    return f"| {' | '.join(cells)} |"


def means(heats: list[Heat]) -> str:
    lines = []
    for name, linear in (("Kernel", False), ("Linear", True)):
        if own := [heat for heat in heats if heat.workload.is_linear == linear]:
            fit = geometric_mean(heat.fit_ratio for heat in own)
            predict = geometric_mean(heat.predict_ratio for heat in own)
            lines.append(f"{name} models, geometric mean: fit {fit:.1f}x, predict {predict:.1f}x.")
    return "\n".join(lines)


def chart(heats: list[Heat], path: str) -> None:
    from matplotlib.figure import Figure

    ordered = sorted(heats, key=lambda heat: heat.fit_ratio)
    figure = Figure(figsize=(8, 1 + 0.24 * len(heats)), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="fit speed, relative to the fastest peer")
    colours = ["#d55e00" if heat.workload.is_linear else "#0072b2" for heat in ordered]
    names, ratios = [h.workload.name for h in ordered], [h.fit_ratio for h in ordered]
    bars = axes.barh(names, [ratio - 1 for ratio in ratios], left=1, color=colours)
    axes.bar_label(bars, [f"{ratio:.1f}x" for ratio in ratios], padding=3)
    axes.margins(x=0.12, y=0.01)
    figure.savefig(path, dpi=100)
