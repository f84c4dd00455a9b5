"""A question's prose: packaged TOML, with any of its texts overridden by the operator's copy."""

import tomllib
from importlib.resources import files
from pathlib import Path
from typing import Any

from oko.refusals import Refusal

Definition = dict[str, Any]


def load_definition(name: str, home: Path) -> Definition:
    packaged = tomllib.loads((files("oko.questions") / "prose" / f"{name}.toml").read_text("utf-8"))
    path = home / "definitions" / f"{name}.toml"
    try:
        return _overridden(packaged, tomllib.loads(path.read_text("utf-8-sig")), path)
    except FileNotFoundError:
        return packaged
    except (OSError, ValueError) as error:
        raise Refusal(f"{path} cannot be read: {error}; mend or remove it") from None


def _overridden(packaged: Definition, overrides: Definition, path: Path) -> Definition:
    merged = dict(packaged)
    for key, value in overrides.items():
        if key not in packaged:
            raise Refusal(f"{path} sets `{key}`, where it can set only {', '.join(packaged)}")
        if type(value) is not type(packaged[key]):
            raise Refusal(f"{path} must give `{key}` as a {type(packaged[key]).__name__}")
        merged[key] = _overridden(packaged[key], value, path) if isinstance(value, dict) else value
    return merged
