"""Which runtimes can be read on this machine, as the Lake or the built-in reader reports them."""

from dataclasses import dataclass

from oko.fields import Record, fields_of, name_of
from oko.lake.command import PROGRAM, UPGRADE, LakeCommand, LakeRefusal
from oko.lake.discovery import NATIVE_READERS, Discovery, adopted_roots, native_roots, source_id
from oko.refusals import Refusal
from oko.settings import Settings

BUILT_IN = "built-in"


@dataclass(frozen=True)
class RuntimeSources:
    runtime: str
    available: bool
    mode: str
    roots: list[str]
    source_ids: list[str]
    selected: bool
    files: int
    error: str | None
    reader: str
    """`transcript-lake` or `built-in`."""


def list_sources(settings: Settings) -> list[RuntimeSources]:
    lake = LakeCommand.find(settings)
    if lake is None:
        return [_built_in(settings, runtime) for runtime in NATIVE_READERS]
    try:
        rows = lake.ask("sources")
    except LakeRefusal as refusal:
        # It fails when any one runtime does, and still prints them all.
        rows = refusal.printed
        if not (isinstance(rows, list) and any(fields_of(row).get("error") for row in rows)):
            raise
    if not (isinstance(rows, list) and all(name_of(fields_of(r).get("runtime")) for r in rows)):
        raise Refusal(f"`{PROGRAM} sources` printed no list of runtimes; {UPGRADE}")
    return [_from_lake(row) for row in rows]


def sources_of(settings: Settings, runtime: str) -> RuntimeSources:
    listed = {row.runtime: row for row in list_sources(settings)}
    if runtime in listed:
        return listed[runtime]
    refusal = f"Transcript Lake does not read {runtime}; it reads {', '.join(listed)}"
    if LakeCommand.find(settings) is None:
        refusal += f". That is the list of Oko's built-in stand-in; install {PROGRAM} for more"
    raise Refusal(refusal)


def _built_in(settings: Settings, runtime: str) -> RuntimeSources:
    found, patterns = Discovery(), NATIVE_READERS[runtime].patterns
    own = (root for reader, root in native_roots(settings) if reader == runtime)
    files = sum(1 for root in own for _ in found.paths_in(root, runtime, patterns))
    roots = [root for root in found.roots if root.exists()]
    error = next((f"{unread.path}: {unread.cause}" for unread in found.unread), None)
    return RuntimeSources(
        runtime=runtime,
        available=bool(roots),
        mode="error" if error else "transcripts",
        roots=list(map(str, roots)),
        source_ids=[source_id(runtime, root) for root in roots],
        selected=runtime in dict(adopted_roots(settings)),
        files=files,
        error=error,
        reader=BUILT_IN,
    )


def _from_lake(row: Record) -> RuntimeSources:
    def names(key: str) -> list[str]:
        values = row.get(key)
        return [name_of(value) or "" for value in values] if isinstance(values, list) else []

    return RuntimeSources(
        runtime=name_of(row["runtime"]) or "",
        available=row.get("available") is True,
        mode=name_of(row.get("mode")) or "transcripts",
        roots=names("roots"),
        source_ids=names("sourceIds"),
        selected=row.get("selected") is True,
        files=row["files"] if type(row.get("files")) is int else 0,
        error=name_of(row.get("error")),
        reader=PROGRAM,
    )
