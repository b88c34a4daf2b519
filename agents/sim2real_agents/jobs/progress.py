"""Progress on stderr: a bar in a terminal, and a line at each tenth elsewhere."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn

console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)


@contextmanager
def progress_bar(name: str, total: int, start: int = 0) -> Iterator[Callable[[int], None]]:
    """Give a function to call with the count done so far."""
    started_s, tenths = time.monotonic(), 10 * start // total

    def print_line(done: int) -> None:
        nonlocal tenths
        if 10 * done // total > tenths:
            tenths = 10 * done // total
            console.print(f"{name}: {done}/{total} after {time.monotonic() - started_s:.0f} s")

    if not console.is_terminal:
        yield print_line
        return
    with Progress(
        *Progress.get_default_columns(), TimeElapsedColumn(), console=console, refresh_per_second=2
    ) as bar:
        row = bar.add_task(f"{name:<12}", total=total, completed=start)
        yield lambda done: bar.update(row, completed=done)
