"""Saved results: plain, versioned data behind one loader.

A file is a pickle that calls `restore` on arrays, numbers and strings. This module's name and
that function's are part of the format; nothing else is.
"""

import os
import pickle
import secrets
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import IO, Any

FORMAT = 1
File = str | os.PathLike[str] | IO[bytes]


def reduced(model: str, state: dict[str, Any]) -> tuple[Callable[..., Any], tuple[Any, ...]]:
    """Return what ``__reduce__`` needs for the results of a model with this public name."""
    return restore, (FORMAT, model, state)


def restore(version: int, model: str, state: dict[str, Any]) -> Any:
    """Rebuild results from their saved state."""
    if version > FORMAT:
        raise ValueError(
            f"These results were saved in format {version}, and this version of "
            f"statsmodels_kernsmooth reads up to format {FORMAT}. Upgrade the package."
        )
    return getattr(import_module(__package__), model)._restore(state)


def save(results: Any, file: File) -> None:
    """Write results. A file that was there stays whole unless the new one is complete."""
    content = pickle.dumps(results, protocol=5)
    if not isinstance(file, str | os.PathLike):
        file.write(content)
        return
    path = Path(file).resolve()
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        draft.write_bytes(content)
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def load(fname: File) -> Any:
    """Read results that ``results.save()`` wrote.

    The file is a pickle and holds formula code, so load only files that you trust.

    Parameters
    ----------
    fname : str, path or binary file

    Returns
    -------
    results
        Of the class that was saved.
    """
    content = Path(fname).read_bytes() if isinstance(fname, str | os.PathLike) else fname.read()
    try:
        return pickle.loads(content)
    except (pickle.UnpicklingError, EOFError) as error:
        raise ValueError(f"{fname} does not hold saved results, or is cut short: {error}") from None
