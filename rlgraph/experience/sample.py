"""A few recent steps, which a run keeps so that its network can be examined with no environment."""

from rlgraph.experience.buffer import stored_types
from rlgraph.experience.clock import Clock
from rlgraph.experience.transition import Transition
from rlgraph.graph import functions as fn
from rlgraph.graph.program import when
from rlgraph.graph.tensor import F64, Variable
from rlgraph.model.model import Model

PREFIX = "sample/"
MOST_ROWS, FEWEST_ROWS, MOST_VALUES = 256, 32, 2**17  # Large observations get fewer rows.
COPIES = 4  # whose steps are taken
SPAN = 0.25  # the latest part of the run, over which the rows are spread


def keep_sample(step: Transition, model: Model, clock: Clock) -> None:
    """Steps are taken ever more seldom, so that all but a few cost one comparison."""
    types = stored_types(model)
    width = sum(model.field_widths[field] for field in types)
    taken = min(step.action.shape[0], COPIES)
    turns = min(max(MOST_VALUES // max(width, 1), FEWEST_ROWS), MOST_ROWS) // taken
    due, count = (Variable(PREFIX + name, (), F64) for name in ("due", "count"))
    columns = {f"obs/{field}": (step.obs[field], dtype) for field, dtype in types.items()}
    columns |= {"action": (step.action, step.action.dtype), "reward": (step.reward, F64)}
    with when(clock.steps > due):
        row = fn.modulo(count, turns * taken)
        for name, (x, dtype) in columns.items():
            Variable(PREFIX + name, (turns * taken, x.shape[1]), dtype).put(row, x[:taken])
        count.assign(count + taken)
        due.assign(clock.steps * (1 + SPAN / turns))
