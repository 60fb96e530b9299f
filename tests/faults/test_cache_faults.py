"""The cache of machine code. Compiling the engine is slow, so one test alone does that."""

import shutil

import pytest

from tests.faults.fault_support import (
    ROOT,
    differing,
    finish,
    python,
    small_spec,
    train,
    weights,
    write_spec,
)

ASK = """
from numba import int64
from rlgraph import jit
from rlgraph.engine.asked import answer
print(jit.is_cached(answer), jit.compile_cached(answer, int64())())
"""


@pytest.fixture
def install(tmp_path):
    """A copy of the package, with a small kernel whose answer stands in another file."""
    copy = shutil.copytree(ROOT / "rlgraph", tmp_path / "site/rlgraph")
    source = "from rlgraph.engine.constant import VALUE\ndef answer():\n    return VALUE\n"
    (copy / "engine/asked.py").write_text(source)
    (copy / "engine/constant.py").write_text("VALUE = 1")
    return copy


def ask(install, cache, **settings):
    return python("-B", "-c", ASK, cwd=install.parent, RLGRAPH_CACHE=str(cache), **settings)


def test_cold_starts_at_once_then_a_torn_cache_then_an_upgrade(install, tmp_path):
    cache = tmp_path / "cache"
    for process in [ask(install, cache) for _ in range(4)]:
        assert finish(process).out.endswith(" 1\n")
    assert finish(ask(install, cache)).out == "True 1\n"
    (code,) = cache.rglob("*.nbc")
    code.write_bytes(code.read_bytes()[:100])
    assert finish(ask(install, cache)).out == "True 1\n"
    assert code.stat().st_size > 100
    (install / "engine/constant.py").write_text("VALUE = 2")
    assert finish(ask(install, cache)).out == "False 2\n"


def test_with_nowhere_to_cache_it_trains_to_the_same_weights(install, tmp_path):
    # Even root can make no folder below a file.
    spec = write_spec(tmp_path / "a.yaml", small_spec("td3"))
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "RLGRAPH_CACHE"), str(spec / "below"))
    before = sorted(install.rglob("*"))
    arguments = "-B", "-m", "rlgraph", "train", spec, "--out", tmp_path / "cold"
    result = finish(python(*arguments, cwd=install.parent, **nowhere))
    assert result.status == 0, result.err
    assert "ompiling" in result.err
    assert sorted(install.rglob("*")) == before
    assert not differing(weights(tmp_path / "cold"), weights(train(spec, tmp_path / "warm")))


def test_settings_that_change_the_code_get_a_cache_of_their_own(install, tmp_path):
    for settings, cached in (
        ({"NUMBA_OPT": "0"}, False),
        ({}, False),
        ({"NUMBA_BOUNDSCHECK": "1"}, False),
        ({"NUMBA_NUM_THREADS": "7"}, True),
    ):
        assert finish(ask(install, tmp_path / "cache", **settings)).out == f"{cached} 1\n"


@pytest.mark.parametrize("env", ["CartPole-v1", "FrozenLake-v1"])
def test_without_the_compiler_a_run_is_refused(env, tmp_path):
    spec = write_spec(tmp_path / "a.yaml", {"env": env, "algorithm": "ppo"})
    arguments = "-m", "rlgraph", "train", spec, "--out", tmp_path / "run"
    result = finish(python(*arguments, NUMBA_DISABLE_JIT="1"))
    assert result.status == 2 and "NUMBA_DISABLE_JIT; unset" in result.err
    assert "Traceback" not in result.err and not (tmp_path / "run").exists()
