"""`oko lake adopt`: taking up one runtime's folder, and indexing what comes of it."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from oko.fields import Record
from oko.lake.adoption import adopt_into_lake, inspect
from oko.lake.command import LakeCommand
from oko.lake.discovery import Discovery, discover_roots, exports_in, keep_root, source_id
from oko.lake.listing import RuntimeSources, list_sources, sources_of
from oko.lake.timeline import LAKE
from oko.refusals import Refusal
from oko.settings import Settings
from oko_api.filters import Filters
from oko_api.operations.declaration import Id, Local, Name, operation
from oko_api.operations.fleet.starting import PassRequest, after_pass
from oko_api.operations.fleet.waiting import OnProgress
from oko_store.fleet import passes
from oko_store.fleet.jobs import INTAKE
from oko_store.sessions import sessions
from oko_store.sessions.sessions import Catalogue

_NARROWED = (
    "Transcript Lake's live stream now follows this root alone; what it stored from others stays."
)


@dataclass(frozen=True)
class Receipt:
    """Counts, never contents. The first three count files, and the next two count lines."""

    status: str
    source_id: str
    runtime: str
    root: str
    reader: str
    imported: int
    unchanged: int
    conflicting: int
    rejected: int
    pending: int
    unknown_types: dict[str, int]
    catalogue: Catalogue
    notice: str | None


@dataclass(frozen=True)
class _Indexed:
    results: list[Record]
    rejected: int
    catalogue: Catalogue

    def count(self, key: str) -> int:
        return sum(bool(result.get(key)) for result in self.results)


@operation("lake.sources")
def sources(settings: Settings) -> list[RuntimeSources]:
    """The runtimes that can be read on the server's machine."""
    return list_sources(settings)


@operation("lake.adopt")
def adopt(
    settings: Settings,
    source: Name,
    root: Id,
    skip_malformed: bool = False,
    progress: Local[OnProgress | None] = None,
) -> Receipt:
    """Adopt one discovered root, and answer once it is indexed."""
    listed, folder = sources_of(settings, source), Path(root)
    with suppress(RuntimeError):  # `~name`, where no user has that name
        folder = folder.expanduser()
    folder = folder.absolute()
    lake = LakeCommand.find(settings)
    if lake is None:
        return _adopt_built_in(settings, listed, folder, skip_malformed, progress)
    if skip_malformed:
        raise Refusal(
            "--skip-malformed is for the built-in reader, and Transcript Lake is installed; "
            "it takes a root whole or not at all, so leave the flag out"
        )
    receipt = adopt_into_lake(lake, source, folder)
    exports = discover_roots([(LAKE, exports_in(Path(receipt.data_dir)))])
    indexed = _index(settings, exports, progress)
    return Receipt(
        **receipt.model_dump(include={"status", "source_id", "root", "imported", "unchanged"}),
        runtime=source,
        reader=listed.reader,
        conflicting=receipt.conflicting,
        rejected=receipt.rejected + indexed.rejected,
        pending=receipt.pending_incomplete_lines,
        unknown_types={},
        catalogue=indexed.catalogue,
        notice=_NARROWED,
    )


def _adopt_built_in(
    settings: Settings,
    listed: RuntimeSources,
    root: Path,
    skip_malformed: bool,
    progress: OnProgress | None,
) -> Receipt:
    runtime = listed.runtime
    # As listed, since a file under another spelling of its folder would be a new source.
    discovered = next((Path(r) for r in listed.roots if Path(r).resolve() == root.resolve()), None)
    if discovered is None:
        raise Refusal(
            f"{root} is not a discovered {runtime} transcript root; "
            f"`oko lake sources` lists {', '.join(listed.roots) or f'none for {runtime}'}"
        )
    found = discover_roots([(runtime, discovered)])
    inspection = inspect(found, runtime, skip_malformed=skip_malformed)
    indexed = _index(settings, found, progress)
    keep_root(settings, (runtime, discovered))
    imported = indexed.count("events")
    return Receipt(
        status="adopted" if imported else "unchanged",
        source_id=source_id(runtime, discovered),
        runtime=runtime,
        root=str(discovered.resolve()),
        reader=listed.reader,
        imported=imported,
        unchanged=len(found.files) - imported,
        conflicting=indexed.count("conflicts"),
        **vars(inspection),
        catalogue=indexed.catalogue,
        notice=None,
    )


def _index(settings: Settings, found: Discovery, progress: OnProgress | None) -> _Indexed:
    request = PassRequest("lake adopt", [INTAKE], Filters(), files=found)
    with after_pass(settings, request, progress) as (ended, connection):
        report = ended.report_intake(connection)
        if cause := ended.work.refusal or next((file.cause for file in report.unread), None):
            raise Refusal(f"the source was not indexed whole: {cause}")
        done = passes.ended_jobs(connection, ended.work.id, [INTAKE], "done")
        results = [job.result for job in done if job.result]
        return _Indexed(results, report.rejected, sessions.catalogue(connection))
