"""The benchmark's arithmetic and its report, on made-up measurements."""

import io
import json
from types import SimpleNamespace

import pytest

from tools.benchmark import worker
from tools.benchmark.figures import nanoseconds_per_sample, seconds_to_solve
from tools.benchmark.flops import flops_per_step
from tools.benchmark.processes import BenchmarkError
from tools.benchmark.report import page, write_report
from tools.benchmark.sections import check_updates, scaled
from tools.benchmark.workloads import WORKLOADS

SETUP = {"processor": "A CPU", "cores": 2, "python": "3.11", "rounds": 3, "window": 1.5}


def measured(*rates):
    return {"version": "1", "first_update": 1.0, "megabytes": 200.0, "rates": rates}


def test_flops_equal_a_hand_count():
    # 8 → 32 → 4 has 256 + 128 weights. Only the last layer passes a gradient to its input.
    acting, target, learning = 384, 384, 384 + 384 + 128
    assert flops_per_step(WORKLOADS["dqn-lander"]) == 2 * (acting + 32 * (target + learning))
    # The actor has 192 + 4096 + 64 weights, and the critic 256 + 4096 + 64.
    critic_update = 4352 + 4416 + (4416 + 4416 + 4160)
    actor_update = (4352 + 4352 + 4160) + 4416 + (4160 + 64)
    expected = 2 * (4352 + 100 * (critic_update + actor_update))
    assert flops_per_step(WORKLOADS["ddpg-pendulum"]) == expected


def test_flops_of_a_convolution_equal_a_hand_count():
    convolution, dense = 8 * 8 * 36 * 16, 1024 * 128 + 128 * 3
    one_pass, learning = convolution + dense, 2 * convolution + 3 * dense
    assert flops_per_step(WORKLOADS["dqn-minatar"]) == 2 * (one_pass + 32 * (one_pass + learning))


def test_flops_of_an_lstm_equal_a_hand_count():
    first, others = 2 * 4 * 256, 2 * (64 * 256 + 64 * 64) + 64 * 3
    expected = 2 * (first + others + 4 * (2 * first + 3 * others))
    assert flops_per_step(WORKLOADS["ppo-lstm"]) == expected


def test_a_window_with_other_work_is_refused():
    ppo = WORKLOADS["ppo-cartpole"]
    check_updates("peer", ppo, {"steps": 10_240, "updates": 160})
    with pytest.raises(BenchmarkError, match="not 160"):
        check_updates("peer", ppo, {"steps": 10_240, "updates": 40})


def test_a_window_leaves_out_the_warm_up_and_the_wait(monkeypatch):
    clock = SimpleNamespace(now=0.0)

    def wait_for_request():
        clock.now += 1000
        return "2\n"

    monkeypatch.setattr(worker, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(worker, "peak_megabytes", lambda: 0)
    monkeypatch.setattr("sys.stdin", SimpleNamespace(readline=wait_for_request))
    answers = io.StringIO()
    watch = worker.stopwatch(answers, "pytest")
    next(watch)
    for step in range(60):
        watch.send((step, lambda step=step: max(0, step - 20)))
        clock.now += 0.25 if step > 20 else 5
    ready, *windows = map(json.loads, answers.getvalue().splitlines())
    assert (ready["first_step"], ready["first_update"]) == (0, 105)
    assert windows == [{"steps": 8, "updates": 8, "seconds": 2, "megabytes": 0}] * 3


def test_cost_per_sample_counts_every_row_of_every_update():
    assert nanoseconds_per_sample(scaled("batch", 10), 1000) == 1e6 / 640
    assert nanoseconds_per_sample(scaled("copies", 10), 1000) == 1e6 / 4


def test_an_unsolved_run_never_improves_the_median():
    runs = [(1, False), (2, False), (5, True), (6, True), (7, True)]
    assert seconds_to_solve([{"seconds": s, "solved": solved} for s, solved in runs]) == 7


@pytest.mark.parametrize(
    ("ours", "row"),
    [
        (2400, "| compiled | 24.0× | **12.0×** | rejax, compiled |"),
        (2399, "| compiled | 23.9× | **11.9×** | rejax, compiled |"),
    ],
)
def test_the_lead_is_over_the_fastest_median_and_rounded_down(ours, row):
    result = {
        "rlgraph": measured(1, ours, 9000),
        "sb3": measured(90, 100, 5000),
        "rejax": measured(210, 200, 190),
    }
    assert row in page({"setup": SETUP, "throughput": {"dqn-cartpole": result}})


def test_bfloat16_is_labelled_and_is_no_peer():
    result = {"rlgraph": measured(200), "bfloat16": measured(400), "sb3": measured(100)}
    text = page({"setup": SETUP, "throughput": {"sac-cheetah": result}})
    assert "| **2.00×**; in bfloat16 4.00× | Stable-Baselines3, Gymnasium's |" in text
    assert "| rlgraph in bfloat16 |" in text and "is not timed" not in text


def test_the_report_links_the_chart_that_it_draws(tmp_path):
    result = {"rlgraph": measured(800), "pytorch": measured(100)}
    write_report({"setup": SETUP, "throughput": {"td-wheelly": result}}, tmp_path)
    assert "(img/speed.png)" in (tmp_path / "speed.md").read_text(encoding="utf-8")
    assert (tmp_path / "img" / "speed.png").read_bytes().startswith(b"\x89PNG")
