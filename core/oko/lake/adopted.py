"""The roots that the built-in reader has adopted. Every later run reads them too."""

import hashlib
import json
from pathlib import Path

from filelock import FileLock

from oko.files import private_folder, write_private
from oko.refusals import Refusal
from oko.settings import Settings

Root = tuple[str, Path]
"""A runtime and one of its folders."""


def source_id(runtime: str, root: Path) -> str:
    """The id that Transcript Lake would give this root."""
    digest = hashlib.sha256(runtime.encode() + b"\0" + bytes(root.resolve())).hexdigest()
    return f"{runtime}:{digest[:24]}"


def adopted_roots(settings: Settings) -> list[Root]:
    path = settings.home / "sources.json"
    try:
        entries = json.loads(path.read_bytes())["sources"]
        return [(str(entry["runtime"]), Path(entry["root"])) for entry in entries]
    except FileNotFoundError:
        return []
    except (ValueError, LookupError, TypeError):
        raise Refusal(f"{path} is damaged; remove it, and adopt your sources again") from None


def keep_root(settings: Settings, adopted: Root) -> None:
    with FileLock(private_folder(settings.home) / "sources.lock"):
        roots = sorted({*adopted_roots(settings), adopted})
        entries = [{"runtime": runtime, "root": str(root)} for runtime, root in roots]
        write_private(settings.home / "sources.json", json.dumps({"sources": entries}, indent=2))
