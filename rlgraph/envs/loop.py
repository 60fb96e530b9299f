"""The compiled episode loop. Functions reach it as addresses, so that it compiles once."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numba import types

from rlgraph import jit
from rlgraph.engine.loops import call_program
from rlgraph.engine.native import ticks
from rlgraph.envs.exchange import Exchange
from rlgraph.envs.signatures import RESET, STEP, STREAM, VECTOR

ROWS, FLAGS, WHOLE = types.float64[:, ::1], types.float32[:, ::1], types.int64[::1]
call_reset, call_step = (jit.caller(x.return_type) for x in (RESET, STEP))


class Copies(NamedTuple):
    """A compiled environment, and the episode in progress in each of its copies."""

    reset: int  # the function's address
    step: int
    params: np.ndarray
    time_limit: int
    info_places: np.ndarray  # of the logged values, in a copy's state
    success_place: int  # or -1
    state: np.ndarray
    rng: np.ndarray
    age: np.ndarray
    # To repeat a call that raised: its copy, whether it was a reset, and its random stream;
    last_call: np.ndarray
    backup: np.ndarray  # and its state, unless this is empty


def play(interpret: int, entries: Any, duration: int, copies: Copies, exchange: Exchange) -> int:
    """Act, step every copy and learn, until a program halts or `duration` ticks have passed."""
    begun = ticks()
    action, obs, next_obs, reward, info, success, alive, first = exchange
    params, age, backup, call = copies.params, copies.age, copies.backup, copies.last_call
    while True:
        halt = call_program(interpret, (entries[0], entries[1], entries[2]))
        if halt:
            return halt
        for c in range(len(obs)):
            state, rng, seen = copies.state[c], copies.rng[c], next_obs[c]
            for i in range(obs.shape[1]):
                seen[i] = obs[c, i]  # A step may leave the values that it does not change.
            for i in range(backup.size):
                backup[i] = state[i]
            call[0], call[1], call[2] = c, 0, rng[0]
            reward[c, 0], terminated = call_step(copies.step, (state, params, rng, action[c], seen))
            for i in range(copies.info_places.size):
                info[c, i] = state[copies.info_places[i]]
            age[c] += 1
            ended = terminated or age[c] >= copies.time_limit
            alive[c, 0], first[c, 0] = not terminated, ended
            for i in range(obs.shape[1]):
                obs[c, i] = seen[i]
            if ended:
                place = copies.success_place
                success[c, 0] = state[place] if place >= 0 else math.nan
                age[c], call[1], call[2] = 0, 1, rng[0]
                for i in range(state.size):
                    state[i] = 0.0
                call_reset(copies.reset, (state, params, rng, obs[c]))
        halt = call_program(interpret, (entries[3], entries[4], entries[5]))
        if halt or not 0 <= ticks() - begun < duration:
            return halt


@functools.cache
def player() -> Any:
    number, streams = types.int64, types.uint64[:, ::1]
    constants = number, number, VECTOR, number, WHOLE, number
    copies = types.NamedTuple((*constants, ROWS, streams, WHOLE, STREAM, VECTOR), Copies)
    exchange = types.NamedTuple((*[ROWS] * 6, FLAGS, FLAGS), Exchange)
    # Without Numba's runtime, a row of an array costs no atomic count of references.
    signature = number(number, WHOLE, number, copies, exchange)
    return jit.compile_cached(play, signature, nogil=True, _nrt=False)
