"""Run chunks of work on a thread pool that lives for one call.

A pool that outlived the call would hang a forked child. Chunks are short, so Ctrl-C is prompt,
and they do not depend on the thread count, so neither do the results.
"""

from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from .._settings import settings

T = TypeVar("T")
ROWS_PER_CHUNK = 2**17


def run_chunks(task: Callable[[slice], T], size: int, chunk: int = ROWS_PER_CHUNK) -> list[T]:
    """Apply `task` to equal slices, of at most `chunk`, that cover ``range(size)``."""
    count = max(-(-size // chunk), 1)
    parts = [slice(size * i // count, size * (i + 1) // count) for i in range(count)]
    helpers = min(settings.threads, count) - 1
    if helpers == 0:
        return [task(part) for part in parts]
    results: dict[int, T] = {}
    queue = enumerate(parts)

    def work() -> None:
        try:
            for position, part in queue:
                results[position] = task(part)
        finally:
            deque(queue, maxlen=0)  # after an error or Ctrl-C, no other thread starts a chunk

    with ThreadPoolExecutor(helpers) as pool:
        futures = [pool.submit(work) for _ in range(helpers)]
        work()
        for future in futures:
            future.result()
    return [results[position] for position in range(count)]
