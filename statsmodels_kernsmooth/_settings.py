"""Process-wide settings: threads and progress bars."""

import os
from dataclasses import dataclass
from numbers import Integral


def _default_threads() -> int:
    # Process pools such as joblib's set this in their workers to share the cores out.
    limit = os.environ.get("OMP_NUM_THREADS", "")
    if limit.isdigit() and int(limit) > 0:
        return int(limit)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@dataclass
class Settings:
    """The settings in force."""

    threads: int
    progress: bool


settings = Settings(threads=_default_threads(), progress=True)


class config:
    """Change settings for good or, as a context manager, for a block.

    Parameters
    ----------
    threads : int, optional
        The most threads that one call may use. It changes no digit of any result. The default
        is ``OMP_NUM_THREADS`` if that is set, otherwise the number of available cores.
    progress : bool, optional
        Whether resampling that runs for over two seconds shows a progress bar.

    Examples
    --------
    >>> with smk.config(threads=1):
    ...     res = smk.KernelDensity([1.0, 2.0, 4.0]).fit(bw=1.0)
    """

    def __init__(self, *, threads: int | None = None, progress: bool | None = None) -> None:
        if threads is not None and not (isinstance(threads, Integral) and threads >= 1):
            raise ValueError(f"threads must be a whole number of at least 1, not {threads!r}.")
        self._before = settings.threads, settings.progress
        if threads is not None:
            settings.threads = int(threads)
        if progress is not None:
            settings.progress = bool(progress)

    def __enter__(self) -> None:
        """Start the block; the settings are already in force."""

    def __exit__(self, *exception: object) -> None:
        settings.threads, settings.progress = self._before
