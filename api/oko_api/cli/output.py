"""Everything that reaches the terminal passes through here, and loses its control characters."""

import re
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from itertools import groupby
from typing import Any, TextIO, TypeVar

import click

from oko.lake.naming import short_key
from oko.refusals import Refusal
from oko.text import duration, one_line, printable
from oko_api.cli import tables
from oko_api.cli.spreadsheet import as_csv

T = TypeVar("T")

_FORM = "oko.form"
_COMMAND_LINE = re.compile(r" *(\$|oko|cd) ")
_json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")


class JsonCommand(click.Command):
    """A command that takes `--json`, and whose result `show` prints in the form asked for."""

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        if not any("--json" in each.opts for each in self.params):  # some have `--json/--plain`
            _json_option(self)

    def invoke(self, ctx: click.Context) -> Any:
        as_json, form = ctx.params.pop("as_json"), ctx.params.pop("form", None)
        if as_json and form not in (None, "json"):
            raise click.UsageError("give --json or --format, not both", ctx)
        ctx.meta[_FORM] = "json" if as_json else form or "text"
        return super().invoke(ctx)


class JsonGroup(click.Group):
    command_class = JsonCommand


def chosen_form() -> str:
    """Returns "text", or what the running command's `--json` or `--format` asks for."""
    return str(click.get_current_context().meta[_FORM])


def show(result: T, as_text: Callable[[T], None], *, refusal: str | None = None) -> None:
    """Prints the result. With a `refusal`, the command then fails for that reason."""
    if chosen_form() == "json":
        print_json(result)
    else:
        as_text(result)
    if refusal:
        raise Refusal(refusal)


def show_each(results: list[T], named: int, as_text: Callable[[T], None]) -> None:
    """Prints a result for each id. The JSON is a list only if several ids were `named`."""
    if chosen_form() == "json":
        print_json(results if named > 1 else results[0])
    else:
        for result in results:
            as_text(result)


def show_list(found: list[T], record: type[T], as_text: Callable[[list[T]], None]) -> None:
    if chosen_form() == "csv":
        write_document(as_csv(record, found))
    else:
        show(found, as_text)


def write_document(text: str) -> None:
    """Writes a file's contents, free of control characters, in UTF-8 whatever the locale."""
    click.echo(text.encode(), nl=False)


def print_json(result: object) -> None:
    from oko import documents

    click.echo(documents.as_json(result, indent=2 if sys.stdout.isatty() else None))


def say(text: str = "", *, bold: bool = False, dim: bool = False) -> None:
    """Prints text, which on a terminal breaks between words."""
    say_verbatim(_fitted(text, sys.stdout), bold=bold, dim=dim)


def say_verbatim(text: str, *, bold: bool = False, dim: bool = False) -> None:
    """`say` for what is copied or approved as it stands: it gains no line break."""
    click.echo(click.style(_encodable(text), bold=bold or None, dim=dim or None))


def wrapped(line: str, width: int) -> str:
    """Breaks a line under its own indent. A command stays whole, so it can be copied."""
    if len(line) <= width or _COMMAND_LINE.match(line):
        return line
    indent = " " * (len(line) - len(line.lstrip(" ")))
    bound = re.sub("`oko [^`]*`", lambda command: command[0].replace(" ", "\0"), line)
    return textwrap.fill(
        bound,
        width,
        subsequent_indent=indent and f"{indent}  ",
        break_long_words=False,
        break_on_hyphens=False,
    ).replace("\0", " ")


def say_marked(pieces: Iterable[tuple[str, bool]]) -> None:
    """`say` with the marked pieces in bold."""
    shown = [(_encodable(text), mark) for text, mark in pieces]
    # Breaking a line changes only its spaces, so the other characters keep their order.
    marks = (mark for text, mark in shown for each in text if not each.isspace())
    fitted = _fitted("".join(text for text, _ in shown), sys.stdout)
    runs = groupby(fitted, lambda each: not each.isspace() and next(marks))
    click.echo("".join(click.style("".join(run), bold=mark or None) for mark, run in runs))


def note(text: str) -> None:
    """Prints progress, which is no part of the result, to stderr."""
    click.echo(_fitted(text, sys.stderr), err=True)


def is_interactive() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def complain(text: str) -> None:
    note(f"oko: {text}")


def table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], empty: str, *, whole: bool = False
) -> None:
    """Prints the rows, with the last column cut to the terminal unless it is wanted `whole`."""
    cells = _cells(headings, rows)
    if len(cells) == 1:
        say(empty)
        return
    if width := _columns(sys.stdout):
        first, *others = tables.for_terminal(cells, width, whole=whole)
    else:
        width = shutil.get_terminal_size((160, 24)).columns
        first, *others = tables.for_pipe(cells, width, whole=whole)
    say(first, dim=True)
    for line in others:
        say(line)


def fits(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> bool:
    """Whether each row of the table gets one whole line, as it always does in a pipe."""
    width = _columns(sys.stdout)
    return not width or tables.width_of(_cells(headings, rows)) <= width


def facts(pairs: dict[str, object]) -> None:
    for name, value in pairs.items():
        if value is not None:
            say(f"{name}: {cell(value)}")


def cell(value: object) -> str:
    if isinstance(value, datetime):
        return value.astimezone().strftime("%Y-%m-%d %H:%M")
    return "-" if value is None else one_line(str(value), 2000)


def day(moment: datetime) -> str:
    return moment.astimezone().strftime("%Y-%m-%d")


def age(moment: datetime) -> str:
    seconds = (datetime.now(UTC) - moment).total_seconds()
    return "just now" if seconds < 120 else f"{duration(seconds)} ago"


def place_of(session_key: str | None, ordinal: int | None) -> str | None:
    """Names a message by its session and ordinal, or returns None if there is no message."""
    return f"{short_key(session_key)} #{ordinal}" if session_key and ordinal else None


def _cells(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> tables.Rows:
    return [headings, *([cell(value) for value in row] for row in rows)]


def _columns(stream: TextIO) -> int:
    """Returns the terminal's width, or 0 for a pipe or a terminal that tells none."""
    return shutil.get_terminal_size((0, 0)).columns if stream.isatty() else 0


def _fitted(text: str, stream: TextIO) -> str:
    text, width = printable(text), _columns(stream)
    return "\n".join(wrapped(line, width) for line in text.split("\n")) if width else text


def _encodable(text: str) -> str:
    encoding = sys.stdout.encoding or "utf-8"
    return printable(text).encode(encoding, "replace").decode(encoding)
