"""A file as people save it gives the clean file's values, or a message with the cause."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rlgraph
from rlgraph.data import table as reader
from tests.logs.log_support import ENV, logged, spec_for, table

CLEAN = table().to_csv(index=False)


def values(spec):
    log = logged(spec).log
    return np.column_stack([log.obs, log.action, log.reward, log.first])


def expected(rows):
    return np.column_stack([rows[["error", "setpoint", "u", "r"]], rows.run != rows.run.shift()])


def refusal(tmp_path, rows, algorithm="bc", **data):
    with pytest.raises(rlgraph.UsageError) as caught:
        rlgraph.check(spec_for(tmp_path, rows, algorithm, data))
    return str(caught.value)


def with_line(number, text):
    lines = CLEAN.splitlines()
    return "\n".join([*lines[: number - 1], text, *lines[number:]])


@settings(max_examples=50, deadline=None, derandomize=True, phases=["generate"])
@given(
    form=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", "|.", " .", ",,"]),
    title=st.sampled_from(["", "Rig 4, run of May; error in °C\n\n", '"a ""log"""\n', "# ", "\n"]),
    case=st.sampled_from([str, str.upper, str.title]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    blank=st.sampled_from(["", "\n", "  \n", "{0}{0}\n"]),
    order=st.permutations(range(6)),
)
def test_any_way_of_saving_gives_the_same_values(
    tmp_path_factory, form, title, case, encoding, newline, blank, order
):
    rows = table(3, 4).assign(note="a, b; ä")
    saved = rows.iloc[:, order].rename(columns=case)
    lines = saved.to_csv(index=False, sep=form[0], decimal=form[1], lineterminator="\n").split("\n")
    text = title + "\n".join(lines[:3]) + "\n" + blank.format(form[0]) + "\n".join(lines[3:])
    content = text.replace("\n", newline).encode(encoding)
    spec = spec_for(tmp_path_factory.mktemp("log"), content)
    np.testing.assert_allclose(values(spec), expected(rows), rtol=1e-14)


def test_chunks_join_up_and_keep_the_rows_numbers(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "CELLS", 1)
    rows = table(9, 37).assign(run=lambda x: "trial " + x.run.astype(str))
    np.testing.assert_allclose(values(spec_for(tmp_path, rows)), expected(rows), rtol=1e-14)
    broken = rows.astype({"u": object})
    broken.loc[300, "u"] = "off"
    assert "row 302: u is 'off', not a number" in refusal(tmp_path, broken)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (CLEAN.replace("setpoint", "set point"), "row 1: there is no column 'setpoint'; did you"),
        (CLEAN.replace("run,error,setpoint", "run,ERROR,Error"), "2 columns are called 'error'"),
        ("Title\n\n" + with_line(5, "0,1,high,0,0"), "row 7: setpoint is 'high', not a number"),
        (with_line(5, "0,,1,0,0"), "row 5: error has no value"),
        (with_line(5, "0,1,1,,0"), "row 5: u has no value"),
        (with_line(5, ",1,1,0,0"), "row 5: run has no value"),
        (with_line(5, "0,1,1,0,inf"), "row 5: r is infinite"),
        (with_line(2, "0,1,5,1,0,0"), "row 2 has more cells than the header"),
        (with_line(9, "0,1,5,1,5,0,5,0,5"), "row 9 has more cells than the header"),
        ("run;error;setpoint;u;r\n0;0,5;1;0;0\n0;1.234;1;0;0", "row 3: error is '1.234', but"),
        ("run\terror\tsetpoint\tu\tr\n0\t1,234\t1\t0\t0", "may mark decimals or thousands"),
        (table().sort_values("run", key=lambda x: x.index % 20), "sort by episode"),
        (table().assign(u=lambda x: 100 * x.u), "outside -2 to 2, first at log.csv, row 2"),
        (with_line(2, ",K,°C,%,"), "row 2: error is 'K', not a number; if that row holds units"),
        (CLEAN + CLEAN, "row 122: error is 'error', as in the header"),
        ("run,error,setpoint,u,r\n", "no rows follow this header"),
        (CLEAN + "Total,1,2,1,-90", "row 122 sums the others up"),
        ("", "is empty"),
        (b"PK\x03\x04\x14\x00\x06\x00", "is not text; save it as CSV"),
    ],
    ids=lambda x: x[-30:] if isinstance(x, str) and "\n" not in x else "",
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, rows, message):
    assert message in refusal(tmp_path, rows)


def test_what_the_spec_says_must_fit_the_log(tmp_path):
    assert "name their column" in refusal(tmp_path, CLEAN, "iql", reward=None)
    assert "give the actions' range" in refusal(tmp_path, CLEAN, action_bounds=None)
    assert "is no whole number from 0 to 2" in refusal(
        tmp_path, CLEAN, action_bounds=None, actions=3
    )
    assert "list its columns" in refusal(tmp_path, CLEAN, obs=None)
    assert "no file or folder" in refusal(tmp_path, CLEAN, path="absent.csv")


def test_a_few_actions_beyond_the_bounds_count_as_the_bound(tmp_path, caplog):
    assert values(spec_for(tmp_path, with_line(4, "0,1,1,7,0")))[2, 2] == 2
    assert "1 of 120 actions lie outside -2 to 2, first at log.csv, row 4" in caplog.text


START = pd.Timestamp("2026-03-31 23:59:30")


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("Zeit", lambda s: (START + pd.Timedelta(seconds=s)).strftime("%d.%m.%Y %H:%M:%S")),
        ("when", lambda s: (START + pd.Timedelta(milliseconds=50 * s)).isoformat()),
        ("day", lambda s: (START + pd.Timedelta(days=s)).strftime("%Y-%m-%d")),
        ("Time (s)", lambda s: s / 4),
        ("t", lambda s: s % 20),
    ],
)
def test_a_log_with_its_newest_row_first_is_refused(name, written, tmp_path):
    rows = table().assign(**{name: list(map(written, range(120)))})
    np.testing.assert_allclose(values(spec_for(tmp_path, rows)), expected(rows), rtol=1e-14)
    assert f"{name} falls from row to row" in refusal(tmp_path, rows[::-1])


def test_a_countdown_is_no_reversed_log(tmp_path):
    left = [f"1:{59 - i // 60}:{59 - i % 60:02}" for i in range(120)]
    assert len(values(spec_for(tmp_path, table().assign(left=left, time=range(120))))) == 120
    observed = table().assign(time=range(120, 0, -1), T=range(120, 0, -1))
    assert len(values(spec_for(tmp_path, observed, data={"obs": ["error", "time"]}))) == 120


def test_a_row_that_lost_a_cell_is_refused_but_an_empty_one_is_not(tmp_path):
    lines = table().assign(mode=1).to_csv(index=False).splitlines()

    def with_row(text):
        return "\n".join([*lines[:4], text, *lines[5:]])

    assert "row 5 has fewer cells than most" in refusal(tmp_path, with_row("0,1500,0.5,-1,1"))
    assert values(spec_for(tmp_path, with_row("0,1,1500,0.5,-1,")))[3, 2] == 0.5
    seldom_noted = with_line(5, "0,1,1500,0.5,-1,valve stuck").replace(",r\n", ",r,note\n", 1)
    assert len(values(spec_for(tmp_path, seldom_noted))) == 120


def test_a_failed_sensor_is_named(tmp_path, caplog):
    values(spec_for(tmp_path, table().assign(setpoint=[0, 1, 100] * 40)))
    assert not caplog.text
    values(spec_for(tmp_path, with_line(9, "0,-9999,1500,0,0")))
    assert "log.csv, row 9: error is -9999, far from its other values" in caplog.text


def test_episodes_end_by_their_flags_and_may_close_with_an_observation(tmp_path):
    text = "obs,action,Terminated,truncated,reward\n" + "\n".join(
        [
            *("1,0,false,0,1", "2,0,TRUE,0,1"),
            *("3,0,false,1,1", "4,,,,"),
            *("5,0,true,0,1", "6,,,,"),
            *("7,0,false,0,1", "8,0,false,0,1"),
        ]
    )
    data = dict.fromkeys(["obs", "action", "reward", "episode"])
    for algorithm, steps in {"bc": [1, 2, 3, 5, 7, 8], "iql": [1, 2, 3, 5, 7]}.items():
        found = logged(spec_for(tmp_path, text, algorithm, data, evaluate=False))
        assert found.log.obs[found.steps, 0].tolist() == steps
        assert found.log.obs[found.log.first, 0].tolist() == [1, 3, 5, 7]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_last_row_that_was_cut_off_is_refused(encoding, tmp_path):
    whole = table(2, 3).assign(note="ok").to_csv(index=False).rstrip()
    assert len(values(spec_for(tmp_path, whole.encode(encoding)))) == 6
    assert "row 7 was cut off" in refusal(tmp_path, whole[:-5].encode(encoding))


def test_columns_that_name_a_plants_signals_must_be_in_its_order(tmp_path):
    env = ENV | {"kwargs": ENV["kwargs"] | {"names": {"outputs": ["level"]}}}
    names = ["Level Error", "level target"]
    rows = table().rename(columns=dict(zip(["error", "setpoint"], names, strict=True)))
    rlgraph.check(spec_for(tmp_path, rows, data={"obs": names}, env=env))
    with pytest.raises(rlgraph.UsageError, match="order is level error, level target"):
        rlgraph.check(spec_for(tmp_path, rows, data={"obs": names[::-1]}, env=env))
