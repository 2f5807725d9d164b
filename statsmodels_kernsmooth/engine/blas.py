"""Keep BLAS to one thread while the package computes.

Its idle threads spin for milliseconds after each small product, taking cores from the engine's
own, and their number would change the last digits of results.
"""

import os
import threading
from contextlib import ContextDecorator
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


class _SerialBlas(ContextDecorator):
    """Limits BLAS from the first entry, by any thread, to the last exit."""

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0
        self._limiter: Any = None

    def __enter__(self) -> None:
        with self._lock:
            if self._users == 0:
                self._limiter = _libraries().limit(limits=1)
            self._users += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                self._limiter.restore_original_limits()

    def after_fork(self) -> None:
        """Replace the lock, which a thread that the child lacks may hold."""
        self._lock = threading.Lock()


serial_blas = _SerialBlas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=serial_blas.after_fork)
