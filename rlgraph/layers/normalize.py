"""The preprocessors `normalize` and `rescale`, and the statistics that they follow."""

from functools import partial
from typing import Annotated

from rlgraph import nn
from rlgraph.nn import Key, Signal, Tensor

TRIAL_STEPS = 512  # for which the statistics of another run are held still, and checked
FAR = 6.0  # deviations
Clip = Annotated[float, Key(nn.POSITIVE, "Limits the result to ±clip.")]


@nn.preprocessor(keeps_float64=True)
def normalize(x: Signal, clip: Clip = 10.0) -> Signal:
    """Standardises each value by the mean and variance of all steps collected so far."""
    rows = x.tensor.flat()
    center, shift = nn.statistic("center", x.size), nn.statistic("shift", x.size)
    gain = nn.statistic("gain", x.size, 1.0)
    moments = _moments(rows)
    if nn.is_publishing():
        # The mean is center − shift/gain: two float32 parts, for a large mean with a small spread.
        rounded, factor = moments.mean.cast(nn.F32), nn.inverse_root(moments.variance())
        center.assign(rounded)
        gain.assign(factor)
        shift.assign((rounded - moments.mean) * factor)
    standard = (rows - center).cast(nn.F32) * gain + shift
    return Signal(nn.clip(standard, -clip, clip).reshape(*x.tensor.shape), -clip, clip)


@nn.preprocessor
def rescale(x: Signal, clip: Clip = 10.0) -> Signal:
    """Divides each value by its root mean square over all steps collected so far, so 0 stays 0."""
    rows, gain = x.tensor.flat(), nn.statistic("gain", x.size, 1.0)
    moments = _moments(rows)
    if nn.is_publishing():
        gain.assign(nn.inverse_root(moments.variance() + nn.square(moments.mean)))
    return Signal(nn.clip(rows * gain, -clip, clip).reshape(*x.tensor.shape), -clip, clip)


def _moments(rows: Tensor) -> nn.Moments:
    size = rows.shape[1]
    moments = nn.Moments(size, partial(nn.statistic, dtype=nn.F64))
    own = nn.Moments(size, lambda k, n: nn.statistic(f"trial_{k}", n, dtype=nn.F64, saved=False))
    if nn.is_collecting():
        _collect(rows, moments, own)
    return moments


def _collect(rows: Tensor, moments: nn.Moments, own: nn.Moments) -> None:
    """`own` describes this run's first steps. `moments` count more if `init_from` gave them."""
    on_trial = own.count < TRIAL_STEPS
    inherited = on_trial * (moments.count > own.count)
    with nn.when(1.0 - inherited):
        moments.add(rows)
    with nn.when(on_trial):
        own.add(rows)
        with nn.when(inherited * (own.count > TRIAL_STEPS - 1)):
            _replace_misfits(moments, own)


def _replace_misfits(moments: nn.Moments, own: nn.Moments) -> None:
    """Values whose origin or unit has changed get this run's statistics, and the rest theirs."""
    was, now = moments.variance(), own.variance()
    strays = nn.square(own.mean - moments.mean) + now > FAR**2 * was
    misfit = nn.maximum(strays, (now > 0) * (now < 1e-6 * was))
    with nn.when(misfit.max()):
        moments.mean.assign(nn.where(misfit, own.mean, moments.mean))
        moments.squares.assign(nn.where(misfit, now, was) * own.count)
        moments.count.assign(own.count)
