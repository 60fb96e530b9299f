"""A test of memory alone: a cue is shown once, and asked for much later."""

from gymnasium import spaces

from rlgraph.envs import arguments
from rlgraph.envs.canvas import INK, ORANGE, Canvas
from rlgraph.envs.compiled import Array, CompiledEnv, uniform

CUE, AGE = range(2)  # state; the cue is the action that will be right


def reset(state: Array, params: Array, rng: Array, obs: Array) -> None:
    state[CUE], state[AGE] = uniform(rng, 0.0, 1.0) < 0.5, 0.0
    obs[0], obs[1] = 2.0 * state[CUE] - 1.0, 0.0


def step(state: Array, params: Array, rng: Array, action: Array, obs: Array) -> tuple[float, bool]:
    asked = state[AGE] == params[0]
    state[AGE] += 1.0
    obs[0], obs[1] = 0.0, state[AGE] == params[0]
    return 1.0 if asked and action[0] == state[CUE] else 0.0, asked


def draw(state: Array, params: Array) -> Array:
    canvas = Canvas(-1.2, 1.2, -0.6, 0.6, 400)
    canvas.rod((-1, -0.4), (2 * state[AGE] / (params[0] + 1) - 0.99, -0.4), INK, 0.04)
    if state[AGE] == 0:
        canvas.disc((state[CUE] - 0.5, 0.1), 0.25, ORANGE)
    return canvas.pixels()


class Cue(CompiledEnv):
    """The action `delay` steps after the cue earns 1 if it matches. No other action matters."""

    def __init__(self, delay: int = 30, render_mode: str | None = None) -> None:
        delay = arguments.whole("delay", delay)
        super().__init__(
            reset,
            step,
            observation_space=spaces.Box(-1.0, 1.0, (2,)),
            action_space=spaces.Discrete(2),
            state_size=2,
            params=(delay,),
            time_limit=delay + 1,
            draw=draw,
            render_mode=render_mode,
            render_fps=10,
        )
