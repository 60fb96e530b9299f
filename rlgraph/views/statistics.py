"""What a few seeds say about a setting: an interquartile mean, and a bootstrap interval for it.

Both follow Agarwal et al., "Deep Reinforcement Learning at the Edge of the Statistical Precipice"
(2021).
"""

from functools import cache

import numpy as np

CONFIDENCE = 95
TAILS = 50 - CONFIDENCE / 2, 50 + CONFIDENCE / 2
RESAMPLES = 10_000
# A figure needs thousands of intervals, and many seeds make nearly every resample distinct.
MANY_SEEDS, FEWER_RESAMPLES = 9, 2_000


def _middle_half(scores: np.ndarray) -> np.ndarray:
    count = scores.shape[-1]
    return np.sort(scores)[..., count // 4 : count - count // 4]


def interquartile_mean(scores: np.ndarray) -> np.ndarray:
    """Along the last axis, without the lowest and the highest quarter, rounded down."""
    return _middle_half(scores).mean(-1)


def interval(scores: np.ndarray) -> tuple[float, float]:
    samples = np.random.default_rng(0).choice(scores, (RESAMPLES, len(scores)))
    low, high = np.percentile(interquartile_mean(samples), TAILS).tolist()
    return low, high


def intervals(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lower and the upper ends of each row's interval."""
    weights, shares = _resamples(scores.shape[1])
    means = np.sort(scores) @ weights
    order, rows = means.argsort(), np.arange(len(scores))
    below = shares[order].cumsum(1)
    low, high = (means[rows, order[rows, (below < tail / 100).sum(1)]] for tail in TAILS)
    return low, high


@cache
def _resamples(count: int) -> tuple[np.ndarray, np.ndarray]:
    """The weights of each distinct resample, as a column, and how often it was drawn, as a share.

    A resample's interquartile mean is a weighted sum of the sorted scores, and few seeds allow few
    such sums.
    """
    total = RESAMPLES if count < MANY_SEEDS else FEWER_RESAMPLES
    drawn = np.random.default_rng(0).integers(count, size=(total, count))
    ranks, times = np.unique(_middle_half(drawn), axis=0, return_counts=True)
    return np.array([(ranks == rank).mean(1) for rank in range(count)]), times / total
