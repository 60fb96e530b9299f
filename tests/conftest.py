"""Skips a test that needs Box2D, where that is not installed: it lacks wheels for some systems."""

from importlib.util import find_spec

import pytest

from rlgraph.errors import UsageError, install_hint


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except UsageError as error:
        if install_hint("box2d") in str(error) and find_spec("Box2D") is None:
            pytest.skip("needs Box2D")
        raise
