"""A question's prose: packaged TOML, with any of its texts overridden by the operator's copy."""

import tomllib
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from oko.refusals import Refusal

Definition = dict[str, Any]


def load_definition(name: str, home: Path) -> Definition:
    packaged, path = _packaged(name), home / "definitions" / f"{name}.toml"
    try:
        return _overridden(packaged, tomllib.loads(path.read_text("utf-8-sig")), path)
    except FileNotFoundError:
        return packaged
    except (OSError, ValueError) as error:
        raise Refusal(f"{path} cannot be read: {error}; mend or remove it") from None


@cache
def _packaged(name: str) -> Definition:
    return tomllib.loads((files("oko.questions") / "prose" / f"{name}.toml").read_text("utf-8"))


def _overridden(packaged: Definition, overrides: Definition, path: Path) -> Definition:
    merged = dict(packaged)
    for key, value in overrides.items():
        known = packaged.get(key)
        if known is None:
            # A table of tables takes new ones, if they are as complete as its own.
            known = next(iter(packaged.values()))
            if not all(isinstance(table, dict) for table in packaged.values()):
                raise Refusal(f"{path} sets `{key}`, where it can set only {', '.join(packaged)}")
            if not isinstance(value, dict) or set(known) - set(value):
                raise Refusal(f"{path} must give `{key}` as a table with {', '.join(known)}")
        if type(value) is not type(known):
            raise Refusal(f"{path} must give `{key}` as a {type(known).__name__}")
        if isinstance(value, list) and not all(isinstance(item, str) for item in value):
            raise Refusal(f"{path} must give `{key}` as a list of strings")
        merged[key] = _overridden(known, value, path) if isinstance(value, dict) else value
    return merged
