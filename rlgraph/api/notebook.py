"""Output in Jupyter, as plain HTML that needs no extension and no network."""

import base64
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from html import escape
from typing import Any

REFRESH = 0.2  # seconds between updates of a bar


def in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def image(content: bytes, format: str, description: str) -> str:
    source = f"data:image/{format};base64,{base64.b64encode(content).decode()}"
    return f'<img src="{source}" alt="{escape(description)}" style="max-width: 100%">'


@contextmanager
def progress_bar() -> Iterator[Callable[[float, str], None]]:
    """It takes the share that is done and a line of text. Outside a notebook it shows nothing."""
    handle: Any = None
    latest, shown = None, -REFRESH

    def draw(done: float, text: str) -> None:
        from IPython.display import display

        nonlocal handle, shown
        page = f'<progress value="{done:.3f}"></progress>&ensp;<code>{escape(text)}</code>'
        bundle, shown = {"text/html": page, "text/plain": f"{done:.0%}  {text}"}, time.monotonic()
        if handle:
            handle.update(bundle, raw=True)
        else:
            handle = display(bundle, raw=True, display_id=True)

    def update(done: float, text: str) -> None:
        nonlocal latest
        latest = done, text
        if time.monotonic() > shown + REFRESH:
            draw(done, text)

    try:
        yield update if in_notebook() else lambda done, text: None
    finally:
        if latest:
            draw(*latest)
