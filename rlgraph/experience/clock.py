"""The counts of steps, episodes and updates, and the intervals and schedules that follow them."""

from functools import reduce
from typing import Annotated, Any

from rlgraph.graph import functions as fn
from rlgraph.graph.tensor import F32, F64, Tensor, Variable
from rlgraph.spec import kinds
from rlgraph.spec.kinds import Either, Key, Kind, Record

Span = int | dict[str, int]  # steps, or {episodes: N}

EPISODES = Record({"episodes": Key(kinds.whole(), "A number of finished episodes.")})
INTERVAL = Either(kinds.whole(), EPISODES)
SOONER = Record(EPISODES.keys | {"steps": Key(kinds.whole(), "Or these steps, if sooner.")})


def schedule(value: Kind) -> Kind:
    start = Key(value, "The first value.")
    linear = {
        "from": start,
        "to": Key(value, "The last value."),
        "over": Key(
            Either(*INTERVAL.options, SOONER),
            "How long the straight line from one to the other takes.",
        ),
    }
    decaying = {
        "from": start,
        "decay": Key(kinds.number(0, 1, above=True), "The factor applied each time."),
        "per": Key(kinds.word("step", "episode"), "When the factor is applied."),
        "to": Key(value, "The floor.", 0.0),
    }
    return Either(value, Record(linear), Record(decaying))


RATE = schedule(kinds.number(0))
Schedule = Annotated[float | dict[str, Any], Key(RATE, "")]  # as a key, a number or a schedule


def unit_and_length(span: Span) -> tuple[str, Any]:
    return next(iter(span.items())) if isinstance(span, dict) else ("steps", span)


class Clock:
    """Its counts are float64, which is exact up to 2⁵³."""

    def __init__(self) -> None:
        self.steps, self.episodes, self.updates = (
            Variable(f"clock/{name}", (), F64) for name in ("steps", "episodes", "updates")
        )

    def count_update(self) -> None:
        self.updates.assign(self.updates + 1)

    def read(self, span: Span) -> tuple[Variable, int]:
        """The count that a span is measured on, and its length."""
        unit, length = unit_and_length(span)
        return getattr(self, unit), length

    def value(self, setting: Schedule) -> Tensor | float:
        """A schedule's value now, in float32; a plain number stays one."""
        return self._scheduled(setting).cast(F32) if isinstance(setting, dict) else setting

    def _scheduled(self, setting: dict[str, Any]) -> Tensor:
        if "over" in setting:
            over = setting["over"]
            lengths = over if isinstance(over, dict) else {"steps": over}
            shares = (getattr(self, unit) / length for unit, length in lengths.items())
            done = fn.minimum(reduce(fn.maximum, shares), 1.0)
            return done * (setting["to"] - setting["from"]) + setting["from"]
        now = self.steps if setting["per"] == "step" else self.episodes
        return fn.maximum(fn.power(setting["decay"], now) * setting["from"], setting["to"])


class Timer:
    """Counts the multiples of an interval as they pass, however many steps come at once."""

    def __init__(self, name: str, clock: Clock, interval: Span, after: Span = 0) -> None:
        self.clock, self.interval, self.after = clock, interval, after
        (unit, length), (after_unit, start) = map(unit_and_length, (interval, after))
        self.same_unit = unit == after_unit
        skipped = start // length if self.same_unit else 0
        self.passed = Variable(f"clock/{name}", (), F64, skipped)

    def due(self) -> Tensor:
        now, length = self.clock.read(self.interval)
        count = fn.relu(fn.floor(now / length) - self.passed)
        self.passed.assign(self.passed + count)
        if self.same_unit:
            return count
        now, start = self.clock.read(self.after)
        return count * (now > start - 1)
