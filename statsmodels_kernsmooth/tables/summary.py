"""The one summary builder: plain content in, text, HTML, LaTeX and CSV out."""

from __future__ import annotations

import csv
import html
import io
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from statsmodels.iolib.summary import Summary
from statsmodels.iolib.table import SimpleTable

from . import escaping

# As in statsmodels.
_WIDTH = 78


@dataclass
class Table:
    """Rows of text. The first column holds labels; `headers` may be empty."""

    headers: list[str]
    rows: list[list[str]]

    @classmethod
    def from_columns(cls, columns: Mapping[str, Sequence[str]]) -> Table:
        """Build a table from its columns, by header."""
        return cls(list(columns), [list(row) for row in zip(*columns.values(), strict=True)])

    @classmethod
    def stacked(cls, heading: str, parts: Mapping[str, Table]) -> Table:
        """Return tables with the same headers below each other, each row with its table's name."""
        rows = [[name, *row] for name, table in parts.items() for row in table.rows]
        return cls([heading, *next(iter(parts.values())).headers], rows)

    @classmethod
    def side_by_side(cls, left: Mapping[str, str], right: Mapping[str, str]) -> Table:
        """Build the block of labelled values that heads a summary."""
        halves = ([[f"{label}:", value] for label, value in half.items()] for half in (left, right))
        return cls([], [a + b for a, b in zip_longest(*halves, fillvalue=["", ""])])

    @property
    def widths(self) -> list[int]:
        """The least width of each column."""
        lines = [*self.rows, self.headers] if self.headers else self.rows
        return [max(map(len, column)) for column in zip(*lines, strict=True)]


@dataclass
class Report:
    """All that a summary shows."""

    title: str
    tables: list[Table]
    notes: list[str] = field(default_factory=list)


def _simple_table(
    table: Table,
    title: str | None,
    escape: Callable[[str], str],
    kind: type = SimpleTable,
    **style: object,
) -> SimpleTable:
    rows = [[escape(cell) for cell in row] for row in table.rows]
    headers = list(map(escape, table.headers))
    aligns = "l" + "r" * (len(headers) - 1) if headers else "lrlr"
    formats = {"data_aligns": aligns, "header_align": "r", "stub_align": "l"}
    simple = kind(
        rows,
        headers or None,
        title=title and escape(title),
        txt_fmt=formats | style,
        ltx_fmt=formats,
    )
    if headers:
        simple[0][0].datatype = "stub"
    return simple


class ReportTable(SimpleTable):
    """A table whose exports are escaped."""

    source: Table

    def as_html(self, **fmt_dict: object) -> str:
        """Return the table as HTML."""
        return _simple_table(self.source, self.title, html.escape).as_html(**fmt_dict)

    def as_latex_tabular(self, center: bool = True, **fmt_dict: object) -> str:
        """Return the table as LaTeX, for the booktabs package."""
        table = _simple_table(self.source, None, escaping.latex)
        return table.as_latex_tabular(center, **{"replacements": {}, **fmt_dict})

    def as_csv(self, **fmt_dict: object) -> str:
        """Return the table as CSV."""
        heading = [[self.title]] if self.title else []
        return _csv(
            [*heading, *([self.source.headers] if self.source.headers else []), *self.source.rows]
        )


def _csv(rows: Sequence[Sequence[str]]) -> str:
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(map(escaping.spreadsheet, row) for row in rows)
    return out.getvalue()


class ReportSummary(Summary):
    """A statsmodels summary of a report."""

    def __init__(self, report: Report) -> None:
        super().__init__()
        self.report = report
        width = max(
            _WIDTH, *(sum(table.widths) + 2 * len(table.widths) - 2 for table in report.tables)
        )
        for position, table in enumerate(report.tables):
            widths = table.widths
            share, extra = divmod(width - sum(widths) - 2 * (len(widths) - 1), len(widths))
            widths = [least + share + (column < extra) for column, least in enumerate(widths)]
            title = None if position else report.title
            self.tables.append(
                _simple_table(table, title, str, ReportTable, colwidths=widths, colsep="  ")
            )
            self.tables[-1].source = table
        self._notes = [f"[{number}] {note}" for number, note in enumerate(report.notes, 1)]
        if self._notes:
            wrapped = (textwrap.fill(note, width, subsequent_indent="    ") for note in self._notes)
            self.extra_txt = "\n".join(["Notes:", *wrapped])

    def as_html(self) -> str:
        """Return the summary as HTML."""
        notes = "".join(f"<br/>{html.escape(note)}" for note in self._notes)
        return "\n".join(table.as_html() for table in self.tables) + (
            notes and f"\n<p>Notes:{notes}</p>"
        )

    def as_latex(self) -> str:
        """Return the summary as LaTeX, for the booktabs package."""
        title = f"\\textbf{{{escaping.latex(self.report.title)}}}"
        body = "\n\n\\medskip\n".join(
            [title, *(table.as_latex_tabular(False) for table in self.tables)]
        )
        notes = "".join(f"\n\\noindent {escaping.latex(note)}\n" for note in self._notes)
        return f"\\begin{{center}}\n{body}\n\\end{{center}}\n{notes}"

    def as_csv(self) -> str:
        """Return the summary as CSV."""
        return "\n".join(
            [*(table.as_csv() for table in self.tables), _csv([[n] for n in self._notes])]
        )
