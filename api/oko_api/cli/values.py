"""What the text of a flag or an argument must be, and what it becomes."""

import math
import re
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from oko.refusals import Refusal
from oko.text import storable
from oko.times import typed_time

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
MOST_HOURS = 24 * 365 * 100
_NAME_CHARACTERS = 300


class Label(click.Choice[str]):
    """`not-done` is easier to type, and `not_done` is what JSON shows."""

    def __init__(self, labels: Iterable[str]) -> None:
        super().__init__([label.replace("_", "-") for label in labels])

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return super().convert(value.replace("_", "-"), param, ctx).replace("-", "_")


class Text(click.ParamType[str]):
    """An argument can hold bytes that are not UTF-8, which Postgres would refuse."""

    name = "text"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return storable(value)


class Words(Text):
    """Text that must say something."""

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if not value.strip():
            self.fail("it is blank", param, ctx)
        return super().convert(value.strip(), param, ctx)


class Name(Words):
    """One short line."""

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if len(name := " ".join(value.split())) > _NAME_CHARACTERS:
            self.fail(f"it is longer than {_NAME_CHARACTERS} characters", param, ctx)
        return super().convert(name, param, ctx)


class Count(click.IntRange):
    """A whole number in a range, which the help calls N."""

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return "N"


class Amount(click.FloatRange):
    def __init__(self, most: float) -> None:
        super().__init__(0, most)

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return "N"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if math.isnan(amount := super().convert(value, param, ctx)):
            self.fail("it is not a number", param, ctx)
        return amount


class Dollars(click.ParamType[float | str]):
    """A sum of US dollars, or else one of the given words."""

    name = "usd"

    def __init__(self, *words: str) -> None:
        self._words = words

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value in self._words:
            return value
        if not (given := re.fullmatch(r"\$?([0-9]{1,9}|[0-9]{0,9}\.[0-9]{1,9})", value)):
            self.fail(" or ".join(("give US dollars, such as 2.50", *self._words)), param, ctx)
        return float(given[1])


def imply(name: str, text: str) -> None:
    """Records a value as if its flag had been typed."""
    click.get_current_context().meta[f"oko.typed.{name}"] = text


def typed_text(context: click.Context, option: click.Parameter) -> str | None:
    """Returns a time as it was typed, such as `7d`, or a value that was implied."""
    return context.meta.get(f"oko.typed.{option.name}")


def as_time(context: click.Context, option: click.Parameter, value: str | None) -> datetime | None:
    context.meta[f"oko.typed.{option.name}"] = value
    try:
        return None if value is None else typed_time(value)
    except Refusal as refusal:
        raise click.BadParameter(str(refusal)) from None
