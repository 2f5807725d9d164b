"""Progress bars, which appear only once work has run for a while."""

from tqdm import tqdm

from ._settings import settings

DELAY = 2.0


class _Bar(tqdm):
    monitor_interval = 0  # the monitor is a thread that would outlive the call


def progress_bar(description: str, total: int | None) -> tqdm:
    """Return a bar to use as a context manager."""
    return _Bar(
        total=total, desc=description, delay=DELAY, leave=False, disable=not settings.progress
    )
