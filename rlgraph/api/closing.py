"""What is said of a run when it is done."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rlgraph.compiler.run_settings import FIT
from rlgraph.errors import quoted


def closing_lines(summary: dict[str, Any], folder: Path, launch: float = 0.0) -> Iterator[str]:
    """`launch` is the seconds that the command took before the run began."""
    seconds = _with_launch(summary["time"], launch)
    speed = f"{summary['seconds']:.1f} s ({summary['steps_per_second']:,.0f} steps/s)"
    yield f"{summary['steps']:,} steps and {summary['updates']:,} updates in {speed}"
    parts = ", ".join(f"{phase} {spent:.1f}" for phase, spent in seconds.items() if spent >= 0.05)
    yield f"time: {sum(seconds.values()):.1f} s in all ({parts})"
    if summary["score"] is not None:
        yield from _score_lines(summary)
    if findings := summary["diagnosis"]:
        yield from (f"diagnosis: {finding['message']}" for finding in findings)
        yield f"  See it with: rlgraph diagram {quoted(folder)} --view health -o health.png"
    yield f"run: {folder}"


def _score_lines(summary: dict[str, Any]) -> Iterator[str]:
    count, error = summary["score_episodes"], summary["score_stderr"]
    score = f"{summary['score']:.5g}"
    score += "" if error is None else f" ± {error:.2g} (standard error)"
    if summary["metric"] == FIT:
        yield f"{FIT}: {score} over the {count:,} held-out episode{'s' * (count > 1)}"
        yield f"  by the best policy, of step {summary['best_steps']:,}"
        return
    yield f"{summary['metric']}: {score} over {count:,} fresh episode{'s' * (count > 1)}"
    how = endings(summary["score_length"], summary["score_terminated"], summary["success_rate"])
    yield f"  by the best policy, of step {summary['best_steps']:,}: {how}"


def endings(length: float, terminated: int, success_rate: float | None) -> str:
    success = "" if success_rate is None else f", {success_rate:.1%} succeeded"
    return f"mean length {round(length, 1):,.10g}, {terminated:,} terminated{success}"


def profile_table(profile: dict[str, Any], launch: float) -> Iterator[str]:
    """All shares are of this command's whole time."""
    phases, steps = _with_launch(profile["phases"], launch), profile["steps"]
    total = sum(phases.values())
    yield f"\n{'phase':<16}{'share':>8}{'seconds':>10}{'µs/step':>12}"
    for phase, spent in phases.items():
        per_step = f"{spent / steps * 1e6:>12.3f}" if steps else ""
        yield f"{phase:<16}{spent / total:>8.1%}{spent:>10.3f}{per_step}"
    yield f"\n{'op':<16}{'acting':>8}{'update':>10}"
    for op, spent in profile["ops"].items():
        yield f"{op:<16}{spent['acting'] / total:>8.1%}{spent['update'] / total:>10.1%}"


def _with_launch(seconds: dict[str, float], launch: float) -> dict[str, float]:
    return seconds | {"start-up": seconds["start-up"] + launch}
