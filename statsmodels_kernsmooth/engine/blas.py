"""Keep BLAS to one thread while the package computes.

Its idle threads spin for milliseconds after each small product, taking cores from the engine's
own, and their number would change the last digits of results.
"""

import os
import threading
from contextlib import ContextDecorator, ExitStack
from functools import cache

from threadpoolctl import ThreadpoolController


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


class _SerialBlas(ContextDecorator):
    """Limits BLAS for one thread at a time, since the limit belongs to the whole process."""

    def __init__(self) -> None:
        self._lock, self._depth = threading.RLock(), 0
        self._limit = ExitStack()

    def __enter__(self) -> None:
        self._lock.acquire()
        self._depth += 1
        if self._depth == 1:
            self._limit.enter_context(_libraries().limit(limits=1))

    def __exit__(self, *exception: object) -> None:
        self._depth -= 1
        try:
            if self._depth == 0:
                self._limit.close()
        finally:
            self._lock.release()

    def after_fork(self) -> None:
        """Start afresh, as a thread that the child lacks may hold the lock."""
        self._lock, self._depth = threading.RLock(), 0


serial_blas = _SerialBlas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=serial_blas.after_fork)
