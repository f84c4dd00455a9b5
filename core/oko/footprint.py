"""The files that Oko writes in its home and its cache, which can hold other things too."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from oko.refusals import Refusal

_HEX = "[0-9a-f]"
_SIGNS_OF_A_HOME = (
    f"hosts/{_HEX * 16}",
    "services/lock",
    "plugins/lock",
    "api-token.lock",
    "sources.lock",
    "judge-provider.json",
    "logs/hook-fault.txt",
    "demo-home/sessions/claude",
)
# Not what the user writes there: `definitions`, `prices.toml` and `environment`.
_HOME_FILES = (
    *("api-token", "firings.jsonl", "guards.json", "judge-health.json", "sources.json"),
    *("notify.json", "notify.lock"),
    *("typing.lock", ".draft-????????", "marks/ended.lock", "marks/ended/*:*", "marks/inbox/*:*"),
    *(f"logs/{name}.log" for name in ("postgres", "valkey", "judge", "workers")),
    *(f"services/judge/{name}" for name in ("users.lock", "start.lock", "server.json")),
    *("services/sockets", "services/oko-*/.s.PGSQL.*", "services/oko-*/valkey.sock"),
    *("services/valkey/valkey.pid", f"usage-limits/{_HEX * 12}"),
    *_SIGNS_OF_A_HOME[:-1],
)
# Each folder is Oko's whole, if it has the sign beside it. Not `replaced-*`, which no backup holds.
_HOME_FOLDERS = {
    "services/postgres": "PG_VERSION",
    "services/postgres.new.[0-9]*": ".",
    "demo-home": "sessions/claude",
    "restore-????????": "store.dump",
}
_LEFT_EMPTY = ("services/judge", "services/valkey", "marks/ended", "marks/inbox", "usage-limits")
_PROGRAMS = ("postgresql-[0-9]*", "valkey", "llama.cpp-[0-9]*")


def is_a_home(folder: Path) -> bool:
    # The link is all that is left of a server that was started during a removal, and has died.
    has_link = (folder / "services/sockets").is_symlink()
    return has_link or any(path for sign in _SIGNS_OF_A_HOME for path in folder.glob(sign))


def in_home(home: Path) -> list[Path]:
    if not is_a_home(home):
        return []
    files = (path for each in _HOME_FILES for path in home.glob(each) if not _is_folder(path))
    empty = (home / each for each in _LEFT_EMPTY if _is_empty(home / each))
    return sorted({*files, *empty, *_folders(home, _HOME_FOLDERS)})


def in_cache(cache: Path) -> list[Path]:
    """Each download is known by the lock that was held while it was made."""
    programs = cache / "programs"
    locks = [lock for name in _PROGRAMS for lock in programs.glob(f"{name}.lock")]
    found = [*locks, *(lock.with_suffix("") for lock in locks)]
    found += [programs / "downloads" / each for each in ("index", "packages") if locks]
    found += _folders(programs, {f"llama.cpp-*-for-{_HEX * 12}": "lock"})
    for lock in cache.glob("models/*/*/lock"):
        found += [lock, lock.with_name("model.gguf"), lock.with_name("downloads")]
    return sorted(path for path in found if path.exists())


def others_in(folder: Path, own: list[Path]) -> list[Path]:
    """Returns what would be left of the folder without `own`."""
    holding = {parent for path in own for parent in path.parents}
    left = []
    for path in sorted(folder.iterdir()) if folder.is_dir() else []:
        if path in holding:
            left += others_in(path, own)
        elif path not in own:
            left.append(path)
    return left


def size_of(path: Path) -> int:
    total = 0
    for each in path.rglob("*") if _is_folder(path) else [path]:
        with suppress(OSError):  # a running server's files come and go
            total += each.lstat().st_size
    return total


def remove(folder: Path, own: list[Path]) -> None:
    """Removes the paths, and the folders that this empties. It follows no link among them."""
    # What a home and a store are known by goes last, so that an interrupted removal can be resumed.
    inside = (each for path in own if _is_folder(path) for each in path.iterdir())
    first = [each for each in inside if each.name != "PG_VERSION"]
    for path in [*first, *sorted(own, key=lambda path: not _is_folder(path))]:
        try:
            if _is_folder(path):
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
        except OSError as error:
            raise Refusal(
                f"{path} cannot be removed: {error.strerror}; mend that, and run this again"
            ) from None
    emptied = {each for path in own for each in path.parents if each.is_relative_to(folder)}
    for each in sorted(emptied, reverse=True):
        with suppress(OSError):  # it holds something else, or is a link
            each.rmdir()


def _folders(root: Path, signs: Mapping[str, str]) -> Iterator[Path]:
    for pattern, sign in signs.items():
        yield from (path for path in root.glob(pattern) if path.is_dir() and (path / sign).exists())


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _is_empty(path: Path) -> bool:
    return _is_folder(path) and not any(path.iterdir())
