"""The results tool: its arithmetic and its store."""

import numpy as np
import pytest

from tools.markdown import number
from tools.results import __main__ as tool
from tools.results import entry, probes
from tools.results.entry import Entry, Reference, Result
from tools.results.measure import thinned
from tools.results.report import score_table, shortfalls


@pytest.mark.parametrize(
    ("value", "text"),
    [(0, "0"), (99.97, "100"), (0.012345, "0.0123"), (-4.567, "−4.57"), (12345.6, "12,346")],
)
def test_numbers_keep_three_digits(value, text):
    assert number(value) == text


def test_a_long_curve_is_averaged_and_a_short_one_kept():
    curve = np.array([[10 * i, i] for i in range(80)], dtype=float)
    assert thinned(curve) == [[20 * i + 5, 2 * i + 0.5] for i in range(40)]
    assert thinned(curve[:3]) == curve[:3].tolist()
    assert thinned(curve[:0]) == []


def test_holding_and_dips_are_counted_in_episodes():
    # The last 20 average 200 once 8 of them last 500 steps: (8·500 + 12·10)/20 = 206.
    assert probes.episodes_to_hold(np.array([10] * 30 + [500] * 20)) == 38
    assert probes.episodes_to_hold(np.array([10] * 30)) is None
    lengths = np.array([500] * 4 + [500, 100, 100, 500, 300, 500])
    assert probes.late_dips(lengths) == {"dips": 0.5, "longest_dip": 2}


def test_the_pi_controller_does_not_wind_up():
    act = probes.pi_controller(kp=2, ki=1)
    assert [act(1), act(1), act(1000), act(-1)] == pytest.approx([3, 4, 43.83, 40.83])


def test_a_seed_is_measured_again_only_when_its_spec_changes(tmp_path, monkeypatch):
    spec = {"env": "CartPole-v1", "algorithm": "a2c", "train": {"steps": 400}}
    tiny = Entry("tiny", spec, seeds=[0, 1], reference=Reference(1000, "theirs"))
    monkeypatch.setattr(entry, "DATA", tmp_path)
    monkeypatch.setitem(tool.ENTRIES, "tiny", tiny)

    def table():
        return score_table([entry.load([tiny])["tiny"]])

    tool.save("tiny", 0, tool.work("tiny", 0))
    assert list(tool.due("tiny", force=False)) == [1]
    assert list(tool.due("tiny", force=True)) == [0, 1]
    assert "seeds missing" in table()
    tool.save("tiny", 1, tool.work("tiny", 1))
    assert "| 1,000 (theirs) |" in table()
    assert "seeds missing" not in table()

    tool.ENTRIES["tiny"] = Entry("tiny", spec, {"train.checkpoint_every": 7}, seeds=[0, 1])
    assert list(tool.due("tiny", force=False)) == []
    tool.ENTRIES["tiny"] = Entry("tiny", spec, {"algorithm.gamma": 0.5}, seeds=[0, 1])
    assert list(tool.due("tiny", force=False)) == [0, 1]
    tool.save("tiny", 1, tool.work("tiny", 1))
    assert list(entry.read("tiny")) == ["1"]  # Seeds of two specs never share a median.


def test_a_seed_is_below_the_reference_only_beyond_two_errors():
    def sentence(*scores):
        runs = [{"score": score, "error": 1} for score in scores]
        return shortfalls([Result(Entry("a", {}, reference=Reference(100, "theirs")), runs)])

    assert sentence(97.9, 98.1, 120) == "Below the reference: a on 1 of 3 seeds."
    assert sentence(98.1, 120) == ""
