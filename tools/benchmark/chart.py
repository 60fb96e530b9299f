"""The chart of steps per second: a panel a workload, each on a linear scale of its own."""

from pathlib import Path

from matplotlib.figure import Figure

from ..markdown import number
from .figures import REDUCED, TITLES, fastest_peer, rate, ratio, times

COLUMNS = 3
OURS, PEERS = "#1f6fb5", "#b4b9c0"


def draw_chart(throughput: dict, path: Path) -> None:
    rows = -(-len(throughput) // COLUMNS)
    figure = Figure(figsize=(12, 0.4 + 1.9 * rows), layout="constrained")
    figure.suptitle("Environment steps per second while learning, on one core", fontweight="bold")
    most = max(map(len, throughput.values()))
    for index, (workload, result) in enumerate(throughput.items(), start=1):
        axes = figure.add_subplot(rows, COLUMNS, index)
        names = sorted(result, key=lambda name: -rate(result, name))
        rates = [rate(result, name) for name in names]
        bars = axes.barh(
            [TITLES[name] for name in names],
            rates,
            color=[OURS if name in ("rlgraph", REDUCED) else PEERS for name in names],
        )
        axes.bar_label(bars, map(number, rates), padding=3)
        lead = ratio(result, "rlgraph", fastest_peer(result))
        axes.set_title(f"{workload}: {times(lead)} the fastest peer", loc="left", fontsize=10)
        axes.set(xlim=(0, 1.3 * rates[0]), ylim=(most - 0.4, -0.6), xticks=[])
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
