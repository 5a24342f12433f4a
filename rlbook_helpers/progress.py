"""A progress bar for loops that take more than a moment."""

import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")


def progress(items: Iterable[Item], label: str = "") -> Iterable[Item]:
    """Use it as `for episode in progress(range(500), "training")`.

    The bar is plain text, so it looks the same in every notebook program and in a saved file.
    """
    layout = "{desc} {bar:30} {n_fmt}/{total_fmt} [{elapsed}<{remaining}]"
    return tqdm(items, label, file=sys.stdout, mininterval=0.25, delay=0.25, bar_format=layout)
