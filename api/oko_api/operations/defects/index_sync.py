"""The pass that indexes, and finds one-off repairs."""

from dataclasses import dataclass

from oko.settings import Settings
from oko_api.operations.declaration import PassFilters, operation
from oko_api.operations.defects.one_offs import OneOffReport, one_off_report
from oko_api.operations.fleet.starting import PassRequest, after_pass
from oko_api.operations.fleet.waiting import OnProgress
from oko_api.operations.sessions.indexing import IntakeReport
from oko_store.judging import calls
from oko_store.judging.calls import Usage
from oko_store.tasks.audit import ReadingCoverage, unread_in


@dataclass(frozen=True)
class SyncReport(OneOffReport):
    pass_id: str
    intake: IntakeReport
    coverage: ReadingCoverage
    usage: dict[str, Usage]
    refusal: str | None


@operation("index.sync")
def sync_request(filters: PassFilters, rejudge: bool = False) -> PassRequest:
    """Index, and find one-off repairs."""
    return PassRequest.of("index sync", filters, rejudge=rejudge)


def sync(settings: Settings, request: PassRequest, on_progress: OnProgress | None) -> SyncReport:
    with after_pass(settings, request, on_progress) as (ended, connection):
        work = ended.work
        return SyncReport(
            **vars(one_off_report(connection, settings, work.scope)),
            pass_id=work.id,
            intake=ended.report_intake(connection),
            coverage=unread_in(connection, work.scope),
            usage=calls.usage(connection, work.id),
            refusal=work.refusal,
        )
