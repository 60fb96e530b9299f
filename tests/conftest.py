import signal
from importlib.util import find_spec

import pytest

from rlgraph.errors import UsageError, install_hint

# A shell's background job ignores Ctrl-C, and so would the processes that tests interrupt.
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """Skips a test that needs Box2D where that is not installed: some systems have no wheel."""
    try:
        return (yield)
    except UsageError as error:
        if install_hint("box2d") in str(error) and find_spec("Box2D") is None:
            pytest.skip("needs Box2D")
        raise
