"""A plant's picture: each output and its target over the episode so far."""

import numpy as np

from rlgraph.envs.canvas import BLUE, GREY, INK, ORANGE, PALE, Canvas
from rlgraph.envs.compiled import Array
from rlgraph.envs.plants.loop import PLOT_POINTS, plot_point
from rlgraph.envs.plants.parts import HISTORY, HORIZON, OUTPUT, SAMPLE_TIME, part, setting


def draw(state: Array, params: Array) -> Array:
    horizon, outputs = setting(params, HORIZON), len(state[part(params, OUTPUT)])
    history = state[part(params, HISTORY)].reshape(-1, outputs, 2)[: plot_point(state, params) + 1]
    left, right, panel = 70, 580, 220
    times = left + (right - left) * np.arange(len(history)) / min(horizon, PLOT_POINTS)
    canvas = Canvas(0, 600, -20, panel * outputs, 600)
    for i in range(outputs):
        low, high = min(0, history[:, i].min()), max(0, history[:, i].max())
        bottom, height = panel * (outputs - 1 - i) + 10, panel - 45
        scale = height / (high - low or 1)
        for level in (low, high):
            y = bottom + (level - low) * scale
            canvas.line([(left, y), (right, y)], PALE, 1)
            canvas.text((left - 8, y), f"{level:.4g}", GREY, "rm")
        ys = bottom + (history[:, i] - low) * scale
        canvas.line(zip(times, ys[:, 1], strict=True), ORANGE, 4)
        canvas.line(zip(times, ys[:, 0], strict=True), BLUE, 2)
        canvas.disc((times[-1], ys[-1, 0]), 3.5, BLUE)
        top, (output, target) = bottom + height + 18, history[-1, i]
        canvas.text((left, top), f"output {output:.4g}", BLUE)
        canvas.text((left + 150, top), f"target {target:.4g}", ORANGE)
    canvas.text((left, -6), "0 s", INK)
    canvas.text((right, -6), f"{horizon * setting(params, SAMPLE_TIME):g} s", INK, "rm")
    return canvas.pixels()
