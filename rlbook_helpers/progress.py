"""Progress bars for loops that take more than a moment."""

import contextlib
import signal
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

from IPython.core.getipython import get_ipython
from IPython.display import Image, display
from tqdm import tqdm

Item = TypeVar("Item")
REDRAW_SECONDS = 1.5  # a figure takes about 0.06 s to draw, so the curve costs training 4%


def progress(items: Iterable[Item], label: str = "") -> Iterable[Item]:
    """Use it as `for run in progress(range(100), "runs")`.

    The bar is plain text, so it looks the same in every notebook program and in a saved file.
    """
    layout = "{desc} {bar:30} {n_fmt}/{total_fmt} [{elapsed}<{remaining}]"
    return tqdm(items, label, file=sys.stdout, mininterval=0.25, delay=0.25, bar_format=layout)


def training(
    items: Iterable[Item], curve: Sequence[float], xlabel: str = "episode", ylabel: str = "return", **options: Any
) -> Iterator[Item]:
    """Like `progress`, with a live plot of the list `curve`, to which the loop appends. `options` go to the plot.

    Interrupting the kernel ends the loop after its current turn, so the code below it goes on with what was learned
    so far. A second interrupt stops at once.
    """
    from rlbook_helpers.plots import canvas, curves  # matplotlib is slow to import, and most loops need none

    picture, drawn = None, time.monotonic()

    def redraw() -> None:
        nonlocal picture, drawn
        if len(curve) and get_ipython():
            image = Image(canvas.as_png(lambda: curves({"": curve}, xlabel, ylabel, **options)))
            picture = picture or display(image, display_id=True)
            picture.update(image)
        drawn = time.monotonic()

    with _patient() as interrupted:
        for done, item in enumerate(progress(items, "training"), 1):
            try:
                yield item
            except GeneratorExit:  # the caller has left its loop
                break
            if interrupted.is_set():
                print(f"\nStopped early, after {done}. What was learned so far is kept.")
                break
            if time.monotonic() - drawn > REDRAW_SECONDS:
                redraw()
    redraw()


@contextlib.contextmanager
def _patient() -> Iterator[threading.Event]:
    """Inside, the first interrupt only sets the event."""
    interrupted = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield interrupted
        return

    def note(*_: object) -> None:
        interrupted.set()
        signal.signal(signal.SIGINT, before)

    before = signal.signal(signal.SIGINT, note)
    try:
        yield interrupted
    finally:
        if signal.getsignal(signal.SIGINT) is note:
            signal.signal(signal.SIGINT, before)
