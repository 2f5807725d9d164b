"""Figures, axes, labels and legends."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal, cast

import numpy as np
import pandas as pd

from ..._typing import Floats
from ...inputs.variable import Variable

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.cm import ScalarMappable
    from matplotlib.figure import Figure


CURVE, ACCENT, DATA = "#0b5394", "#c0392b", "#6b6b6b"


def single(ax: Axes | None) -> Axes:
    """Return the caller's axes, or those of a new figure."""
    return grid(None, 1, 1)[0] if ax is None else ax


def grid(fig: Figure | None, count: int, columns: int) -> list[Axes]:
    """Return `count` axes in the caller's figure, or in a new one."""
    columns = min(columns, count)
    rows = -(-count // columns)
    if fig is None:
        import matplotlib.pyplot as plt

        size = (6.4, 4.2) if count == 1 else (4.3 * columns, 3.3 * rows)
        fig = plt.figure(figsize=size, layout="constrained")
    axes = [fig.add_subplot(rows, columns, position + 1) for position in range(count)]
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
    return axes


def panels(ax: Axes | Sequence[Axes] | None, count: int) -> list[Axes]:
    """Return the caller's axes, if they are as many as the panels, or those of a new figure."""
    axes = grid(None, count, 3) if ax is None else list(np.array(ax).flat)
    if len(axes) != count:
        raise ValueError(f"This plot has {count} panels. Pass as many axes, or draw one part.")
    return axes


def label(ax: Axes, x: Variable | str, y: str, title: str | None = None) -> None:
    """Label axes. Names are never read as mathematics."""
    ax.set_xlabel(x if isinstance(x, str) else axis_name(x), parse_math=False)
    ax.set_ylabel(y, parse_math=False)
    if title:
        ax.set_title(title, parse_math=False, fontsize="medium")
    if isinstance(x, Variable) and x.levels is not None and x.positions is not None:
        ax.set_xticks(x.positions, [str(level) for level in x.levels], parse_math=False)
    if isinstance(x, Variable) and x.kind == "date":
        from matplotlib.dates import ConciseDateFormatter

        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator(), tz=x.zone))


def show_period(ax: Axes, variable: Variable) -> None:
    """Let the axis of a periodic variable span one period, with ticks at its quarters if round."""
    if variable.period:
        quarters = np.linspace(0, variable.period, 5)
        ax.set_xlim(*place(variable, quarters[[0, -1]]))
        if variable.kind != "date" and variable.period % 4 == 0:
            ax.set_xticks(quarters)


def axis_name(variable: Variable) -> str:
    """Return a variable's name, with its unit where an axis cannot show that."""
    return f"{variable.name} (days)" if variable.kind == "duration" else variable.name


def place(variable: Variable, encoded: Floats) -> Floats | pd.Index:
    """Return the coordinates at which matplotlib draws encoded values."""
    return variable.decode(encoded) if variable.kind == "date" else encoded


def legend(
    ax: Axes,
    entries: Mapping[str, Artist | tuple[Artist, ...]],
    title: str | None = None,
    *,
    loc: Literal["best", "upper center"] = "best",
    ncols: int = 1,
) -> None:
    """Draw a legend whose labels stay text, even if they start with an underscore."""
    box = ax.legend(
        list(entries.values()),
        [" "] * len(entries),
        frameon=False,
        fontsize="small",
        title=title,
        loc=loc,
        ncols=ncols,
    )
    for text, name in zip(box.get_texts(), entries, strict=True):
        text.set(text=name, parse_math=False)
    box.get_title().set(parse_math=False, fontsize="small")


def colorbar(ax: Axes, image: ScalarMappable, name: str) -> None:
    """Draw the scale of an image."""
    ax.figure.colorbar(image, ax=ax).set_label(name, parse_math=False)


def figure_of(ax: Axes) -> Figure:
    """Return the figure that holds the axes."""
    return cast("Figure", ax.figure)
