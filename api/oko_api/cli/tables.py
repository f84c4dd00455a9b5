"""The lines of a table, for a pipe or for a terminal of some width."""

from collections.abc import Sequence
from textwrap import indent

from oko.text import one_line

Rows = Sequence[Sequence[str]]
"""The headings, and then the cells of each row."""

_GAP = "  "
_LEAST_CUT = 30
_LEAST_CUT_IN_A_PIPE = 40


def width_of(rows: Rows) -> int:
    return _last_column_at(rows) + max(len(row[-1]) for row in rows)


def for_pipe(rows: Rows, width: int, *, whole: bool) -> list[str]:
    """Returns one line for each row, however long."""
    room = max(_LEAST_CUT_IN_A_PIPE, width - _last_column_at(rows))
    return _aligned(rows if whole else _cut(rows, room))


def for_terminal(rows: Rows, width: int, *, whole: bool) -> list[str]:
    """Returns the headings, and then each row. Columns with no room go on a line beneath."""
    room = width - _last_column_at(rows)
    if width_of(rows) <= width or (room >= _LEAST_CUT and not whole):
        return _aligned(_cut(rows, room))
    if len(rows[0]) == 1:
        return _aligned(rows if whole else _cut(rows, _LEAST_CUT))
    fitting = (n for n in range(1, len(rows[0])) if width_of([row[:n] for row in rows]) <= width)
    count = max(fitting, default=1)
    above = _aligned([row[:count] for row in rows])
    beneath = for_terminal([row[count:] for row in rows], width - len(_GAP), whole=whole)
    return [f"{a}\n{indent(b, _GAP)}".rstrip() for a, b in zip(above, beneath, strict=True)]


def _widths(rows: Rows) -> list[int]:
    return [max(map(len, column)) for column in zip(*rows, strict=True)]


def _last_column_at(rows: Rows) -> int:
    return sum(width + len(_GAP) for width in _widths(rows)[:-1])


def _cut(rows: Rows, room: int) -> Rows:
    return [[*row[:-1], one_line(row[-1], room)] for row in rows]


def _aligned(rows: Rows) -> list[str]:
    widths = _widths(rows)
    return [_GAP.join(map(str.ljust, row, widths)).rstrip() for row in rows]
