"""The policy on one-off repairs: their categories, and which calls are looked at."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from oko.harmless_calls import HarmlessCalls
from oko.questions.definitions import Definition, load_definition
from oko.refusals import Refusal

ONE_OFF = "oneoff"
ONE_OFF_VERSION = 2


@dataclass(frozen=True)
class Category:
    name: str
    policy: str
    owner: str
    """The product operation that should do this instead."""
    examples: list[str]


@dataclass(frozen=True)
class Policy:
    categories: dict[str, Category]
    read_only_tools: list[str]
    harmless: HarmlessCalls
    gate: str

    @classmethod
    def load(cls, home: Path) -> Self:
        return cls.of(load_definition(ONE_OFF, home))

    @classmethod
    def of(cls, definition: Definition) -> Self:
        categories = {
            name: _category(name, table) for name, table in definition["categories"].items()
        }
        tools = sorted(name.lower() for name in definition["read_only_tools"])
        return cls(categories, tools, HarmlessCalls.of(definition), definition["gate"].strip())

    @property
    def detector(self) -> str:
        """A version that changes with the categories and read-only tools, not with the wording."""
        covered = repr((sorted(self.categories), self.read_only_tools)).encode()
        return f"{ONE_OFF_VERSION}.{hashlib.sha256(covered).hexdigest()[:6]}"


def _category(name: str, table: Definition) -> Category:
    if not re.fullmatch(r"[a-z][a-z0-9_-]{0,59}", name):
        raise Refusal(f"the one-off category `{name}` must be named in a-z, 0-9, _ and -")
    return Category(name, " ".join(table["policy"].split()), table["owner"], table["examples"])
