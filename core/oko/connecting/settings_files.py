"""Taking Oko's entries out of an agent program's JSON and TOML files, and nothing else."""

import json
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Self

from oko.fields import Record, fields_of
from oko.files import write_private
from oko.refusals import Refusal

Keys = tuple[str, ...]
"""The way to an entry. A key can be a glob."""


@dataclass(frozen=True)
class Original:
    """A file as it was before Oko was connected."""

    text: str
    mode: int

    @classmethod
    def of(cls, path: Path) -> Self | None:
        if not path.exists():
            return None
        read(path)
        return cls(path.read_bytes().decode(), path.stat().st_mode & 0o7777)


def read(path: Path) -> Record:
    """Returns what the file holds, which is nothing if it is absent."""
    try:
        return _parsed(path, path.read_bytes().decode())
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError) as error:
        raise Refusal(f"{path} cannot be read: {error}; mend it, and try again") from None


def value_at(document: object, keys: Keys) -> object:
    for key in keys:
        document = fields_of(document).get(key)
    return document


def remove_entries(
    path: Path, entries: Sequence[Keys], original: Original | None, blank: Record
) -> None:
    """Removes the entries, and each table that is left empty and that the original lacked.

    If nothing else has changed, the original comes back byte for byte. If there was none, a file
    that is empty, or is the program's `blank`, goes.
    """
    if not path.exists():
        return
    now, before = read(path), _parsed(path, original.text) if original else blank
    wanted = now
    for keys in entries:
        wanted = _without(wanted, keys, before)
    target = path.resolve()  # a link into the user's dotfiles stays a link
    text, mode = target.read_bytes().decode(), target.stat().st_mode & 0o7777
    left = text if wanted == now else _rewritten(path, text, now, wanted)
    if original is None and wanted == blank and not _comments(left):
        target.unlink()
        return
    # A program can drop an empty table of the user's along with Oko's entry in it.
    is_unchanged = (
        wanted | {k: v for k, v in before.items() if v == {} and k not in wanted} == before
    )
    if original and is_unchanged and _comments(left) <= _comments(original.text):
        left, mode = original.text, original.mode
    if left != text:
        write_private(target, left)
    if target.stat().st_mode & 0o7777 != mode:
        target.chmod(mode)


def _parsed(path: Path, text: str) -> Record:
    text = text.removeprefix("\ufeff")
    document = tomllib.loads(text) if path.suffix == ".toml" else json.loads(text.strip() or "{}")
    if not isinstance(document, dict):
        raise ValueError("it holds no JSON object")
    return document


def _without(table: Record, keys: Keys, before: Record) -> Record:
    left = dict(table)
    for key in (key for key in table if fnmatchcase(key, keys[0])):
        if len(keys) == 1:
            del left[key]
        elif isinstance(table[key], dict):
            left[key] = _without(table[key], keys[1:], fields_of(before.get(key)))
            if not left[key] and key not in before:
                del left[key]
    return left


def _comments(text: str) -> set[str]:
    return {line.partition("#")[2].strip() for line in text.splitlines() if "#" in line}


def _rewritten(path: Path, text: str, now: Record, wanted: Record) -> str:
    if path.suffix != ".toml":
        return json.dumps(wanted, indent=2, ensure_ascii=False) + "\n"
    # By lines, since tomlkit deletes with a table the comments that stand above the next one.
    kept, is_wanted = [], True
    for line in text.splitlines(keepends=True):
        if keys := _header(line):
            is_wanted = value_at(now, keys) is None or value_at(wanted, keys) is not None
        if is_wanted or line.lstrip().startswith("#"):
            kept.append(line)
    left = "".join(kept)
    with suppress(ValueError):
        if _filled(_parsed(path, left)) == _filled(wanted):
            return left
    raise Refusal(f"Oko cannot edit {path} safely; delete its entries that name oko, and try again")


def _filled(table: Record) -> Record:
    """Returns the table without its empty tables."""
    inner = {k: _filled(v) if isinstance(v, dict) else v for k, v in table.items()}
    return {key: value for key, value in inner.items() if value != {}}


def _header(line: str) -> Keys:
    """Returns the keys of the TOML table that the line opens, if it opens one."""
    try:
        table = tomllib.loads(line) if line.lstrip().startswith("[") else {}
    except ValueError:
        return ()
    keys = []
    while isinstance(table, dict) and table:
        [(key, table)] = table.items()
        keys.append(key)
    return tuple(keys)
