"""`python -m oko_api.cli.reference > docs/reference.md`: every command, from its own help."""

import inspect
from collections.abc import Iterator
from importlib.resources import files

import click

from oko_api.cli.contents import GROUPS
from oko_api.cli.examples import examples_of
from oko_api.cli.results import Row, result_rows
from oko_api.cli.root import oko

_OPENING = files("oko_api.cli").joinpath("conventions.txt").read_text("utf-8").strip()
_RESULTS = """\
`[Task]` is a list of that record, and `{name: Task}` an object whose keys are data. A record can be
null. `--dry-run` and `--detach` print the same for every pass."""
# Explained once, and only named under each command.
_SHARED = ("--json", "--by", "--limit", "--dry-run", "--detach", "--socket")


def reference() -> str:
    root, blocks = click.Context(oko, info_name="oko"), []
    shared: dict[str, tuple[str, str]] = {}
    for heading, group in GROUPS.items():
        blocks.append(f"## {heading}")
        for context in (leaf for name in group for leaf in leaves(root, name)):
            blocks += _described(context, shared)
    table = _table(sorted(shared.values()))
    return "\n\n".join([_OPENING, "Many commands take these:", table, *blocks, *_results()]) + "\n"


def leaves(parent: click.Context, name: str) -> Iterator[click.Context]:
    assert isinstance(parent.command, click.Group)
    command = parent.command.get_command(parent, name)
    assert command is not None
    context = click.Context(command, parent, name)
    if isinstance(command, click.Group):
        for inner in command.list_commands(context):
            yield from leaves(context, inner)
    else:
        yield context


def _described(context: click.Context, shared: dict[str, tuple[str, str]]) -> list[str]:
    command, path, own, also = context.command, context.command_path, [], []
    for option in (each for each in command.params if isinstance(each, click.Option)):
        record, flag = option.get_help_record(context), option.opts[0]
        if record and flag in _SHARED and shared.setdefault(flag, record) == record:
            also.append(f"`{flag}`")
        elif record:
            own.append(record)
    arguments = command.collect_usage_pieces(context)[1:]
    blocks = [
        f"### `{' '.join([path, *arguments])}`",
        inspect.cleandoc(command.help or ""),
        "\n".join(["```sh", *examples_of(path.removeprefix("oko ")), "```"]),
        _table(own) if own else "",
        f"It takes {', '.join(also)}." if also else "",
    ]
    return [*filter(None, blocks)]


def _table(options: list[tuple[str, str]]) -> str:
    cells = ([text.replace("|", "\\|") for text in option] for option in options)
    rows = (f"| `{flags}` | {meaning} |" for flags, meaning in cells)
    return "\n".join(["| Flag | Meaning |", "|---|---|", *rows])


def _results() -> list[str]:
    root = click.Context(oko, info_name="oko")
    found = (leaf for name in oko.list_commands(root) for leaf in leaves(root, name))
    results, records = result_rows(each.command_path.removeprefix("oko ") for each in found)
    tables = _rows(("Command", "Prints"), results), _rows(("Record", "Keys"), records)
    return ["## JSON results", _RESULTS, *tables]


def _rows(headings: Row, rows: list[Row]) -> str:
    return "\n".join(f"| {left} | {right} |" for left, right in [headings, ("---", "---"), *rows])


if __name__ == "__main__":
    click.echo(reference(), nl=False)
