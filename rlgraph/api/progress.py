"""How training is going, as a line of text."""

import time
from datetime import timedelta

from rlgraph.training.trainer import Progress


class Describer:
    def __init__(self) -> None:
        self.start: tuple[float, float] | None = None

    def __call__(self, progress: Progress) -> str:
        begun, done = self.start = self.start or (time.monotonic(), progress.done)
        parts = [f"step {progress.steps:,}"]
        if progress.recent_return is not None:
            parts.append(f"return {progress.recent_return:.4g}")
        elif progress.recent_reward is not None:
            parts.append(f"reward/step {progress.recent_reward:.4g}")
        if progress.score is not None:
            parts.append(f"eval {progress.score:.4g}")
        if done < progress.done:
            left = (time.monotonic() - begun) * (1 - progress.done) / (progress.done - done)
            parts.append(f"{progress.steps_per_second:,.0f} steps/s")
            parts += [f"{timedelta(seconds=round(min(left, 1e9)))} left"] * (left > 0)
        return "  ".join(parts)
