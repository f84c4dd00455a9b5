"""Everything that reaches the terminal passes through here, and loses its control characters."""

import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import TypeVar

import click

from oko.lake.naming import short_key
from oko.text import one_line, printable
from oko_api.cli.spreadsheet import as_csv

T = TypeVar("T")


def show(result: T, as_json: bool, as_text: Callable[[T], None]) -> None:
    if as_json:
        print_json(result)
    else:
        as_text(result)


def show_list(
    found: list[T], record: type[T], form: str, as_text: Callable[[list[T]], None]
) -> None:
    if form == "csv":
        write_document(as_csv(record, found))
    else:
        show(found, form == "json", as_text)


def write_document(text: str) -> None:
    """Writes a file's contents, free of control characters, in UTF-8 whatever the locale."""
    click.echo(text.encode(), nl=False)


def print_json(result: object) -> None:
    from oko import documents

    click.echo(documents.as_json(result, indent=2 if sys.stdout.isatty() else None))


def say(text: str = "", *, bold: bool = False, dim: bool = False) -> None:
    click.echo(click.style(_encodable(text), bold=bold or None, dim=dim or None))


def note(text: str) -> None:
    """Prints progress, which is no part of the result, to stderr."""
    click.echo(printable(text), err=True)


def is_interactive() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def complain(text: str) -> None:
    click.echo(f"oko: {printable(text)}", err=True)


def table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], empty: str, *, whole: bool = False
) -> None:
    """Prints the rows, with the last column cut to the terminal unless it is wanted `whole`."""
    cells = [[cell(value) for value in row] for row in rows]
    if not cells:
        say(empty)
        return
    widths = [max(map(len, column)) for column in zip(headings, *cells, strict=True)][:-1]
    room = max(40, shutil.get_terminal_size((160, 24)).columns - sum(widths) - 2 * len(widths))
    for number, row in enumerate([list(headings), *cells]):
        padded = (text.ljust(width) for text, width in zip(row, widths, strict=False))
        say(
            "  ".join([*padded, row[-1] if whole else one_line(row[-1], room)]).rstrip(),
            dim=number == 0,
        )


def facts(pairs: dict[str, object]) -> None:
    for name, value in pairs.items():
        if value is not None:
            say(f"{name}: {cell(value)}")


def cell(value: object) -> str:
    if isinstance(value, datetime):
        return value.astimezone().strftime("%Y-%m-%d %H:%M")
    return "-" if value is None else one_line(str(value), 2000)


def place_of(session_key: str | None, ordinal: int | None) -> str | None:
    """Names a message by its session and ordinal, or returns None if there is no message."""
    return f"{short_key(session_key)} #{ordinal}" if session_key and ordinal else None


def _encodable(text: str) -> str:
    encoding = sys.stdout.encoding or "utf-8"
    return printable(text).encode(encoding, "replace").decode(encoding)
