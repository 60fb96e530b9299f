"""The measures of a response. Those of a step are defined as in python-control's `step_info`."""

import numpy as np

from rlgraph.control.setup import Array

_SHARED = ("steady_state_error", "integrated_error", "actuator_travel")
MEASURES = {
    "step": ("rise_time", "settling_time", "overshoot", *_SHARED),
    "disturbance": ("peak_error", "settling_time", *_SHARED),
}
RISE, BAND = (0.1, 0.9), 0.02
STEADY = 10  # The steady state is the last tenth of a response.
STILL, DECAY = 1e-3, 0.8


def step_measures(output: Array, sample_time: float) -> dict[str, float]:
    """Of one output, from its first sample to its last, which counts as its final value."""
    if output[-1] == output[0]:
        return {}
    share = (output - output[0]) / (output[-1] - output[0])
    begin, end = (np.argmax(share >= level) for level in RISE)
    return {
        "rise_time": (end - begin) * sample_time,
        "settling_time": _time_outside_band(share - 1, sample_time),
        "overshoot": 100 * (share.max() - 1),
    }


def disturbance_measures(errors: Array, sample_time: float) -> dict[str, float]:
    """The errors are shares of the step, with a column for each output."""
    return {
        "peak_error": 100 * np.abs(errors).max(),
        "settling_time": _time_outside_band(np.abs(errors - errors[-1]).max(1), sample_time),
    }


def steady_state_error(errors: Array) -> float:
    """A mean, so that ripple and noise do not count."""
    return 100 * np.abs(errors[-max(len(errors) // STEADY, 1) :].mean(0)).max()


def integrated_error(errors: Array, sample_time: float) -> float:
    return float(np.trapezoid(np.abs(errors).sum(1), dx=sample_time))


def travel(inputs: Array, before: Array) -> float:
    return np.abs(np.diff(inputs, axis=0, prepend=before[None])).sum()


def dies_away(signals: Array) -> bool:
    """Whether each column's swing in the last quarter is tiny, or well below that before it."""
    *_, earlier, last = (np.ptp(x, axis=0) for x in np.array_split(signals, 4))
    return bool((last <= np.maximum(STILL, DECAY * earlier)).all())


def _time_outside_band(deviation: Array, sample_time: float) -> float:
    outside = np.flatnonzero(np.abs(deviation) >= BAND)
    return (outside[-1] + 1) * sample_time if outside.size else 0.0
