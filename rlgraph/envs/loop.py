"""The compiled episode loop. Functions reach it as addresses, so that it compiles once."""

import functools
import math
from typing import Any

from numba import types

from rlgraph import jit
from rlgraph.engine.loops import call_program
from rlgraph.engine.native import caller, ticks
from rlgraph.envs.signatures import RESET, STEP, STREAM, VECTOR

ROWS, FLAGS, WHOLE = types.float64[:, ::1], types.float32[:, ::1], types.int64[::1]
call_reset, call_step = (caller(x.return_type) for x in (RESET, STEP))


def play(
    interpret: int, reset: int, step: int, entries: Any, duration: int, time_limit: int,
    params: Any, state: Any, rng: Any, age: Any, info_places: Any, backup: Any, call: Any,
    obs: Any, next_obs: Any, action: Any, reward: Any, info: Any, alive: Any, first: Any,
    success: Any, success_place: int,
) -> int:  # fmt: skip
    """Act, step every copy and learn, until a program halts or `duration` ticks have passed.

    For an exception in the environment, `call` holds the copy, whether it was being reset, and its
    random stream as it was, and `backup` its state, unless that array is empty.
    """
    begun = ticks()
    while True:
        halt = call_program(interpret, (entries[0], entries[1], entries[2]))
        if halt:
            return halt
        for c in range(len(obs)):
            own, stream, seen = state[c], rng[c], next_obs[c]
            for i in range(obs.shape[1]):
                seen[i] = obs[c, i]  # A step may leave the values that it does not change.
            for i in range(backup.size):
                backup[i] = own[i]
            call[0], call[1], call[2] = c, 0, stream[0]
            reward[c, 0], terminated = call_step(step, (own, params, stream, action[c], seen))
            for i in range(info_places.size):
                info[c, i] = own[info_places[i]]
            age[c] += 1
            ended = terminated or age[c] >= time_limit
            alive[c, 0], first[c, 0] = not terminated, ended
            for i in range(obs.shape[1]):
                obs[c, i] = seen[i]
            if ended:
                success[c, 0] = own[success_place] if success_place >= 0 else math.nan
                age[c], call[1], call[2] = 0, 1, stream[0]
                for i in range(own.size):
                    own[i] = 0.0
                call_reset(reset, (own, params, stream, obs[c]))
        halt = call_program(interpret, (entries[3], entries[4], entries[5]))
        if halt or not 0 <= ticks() - begun < duration:
            return halt


@functools.cache
def player() -> Any:
    functions = [types.int64] * 3
    own = VECTOR, ROWS, types.uint64[:, ::1], WHOLE, WHOLE, VECTOR, STREAM
    arguments = *functions, WHOLE, types.int64, types.int64, *own, *[ROWS] * 5, FLAGS, FLAGS
    arguments = *arguments, ROWS, types.int64
    # Without Numba's runtime, a row of an array costs no atomic count of references.
    return jit.compile_cached(play, types.int64(*arguments), nogil=True, _nrt=False)
