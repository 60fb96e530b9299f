"""The types of an environment's functions, on which it and the compiled loop must agree."""

from numba import types

VECTOR, STREAM = types.float64[::1], types.uint64[::1]

# Of (state, params, rng, obs) and (state, params, rng, action, obs).
RESET = types.void(VECTOR, VECTOR, STREAM, VECTOR)
STEP = types.Tuple((types.float64, types.boolean))(VECTOR, VECTOR, STREAM, VECTOR, VECTOR)
