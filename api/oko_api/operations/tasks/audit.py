"""`oko rulings unlinked`: does every operator message belong to a task or a defect?"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from oko.lake.discovery import discover_roots, lake_exports
from oko.lake.own_words import OWN_RUNTIME
from oko.lake.timeline import LAKE
from oko.settings import Settings
from oko.text import counted
from oko_api.filters import Filters
from oko_api.operations.fleet.starting import PassRequest, after_pass
from oko_api.operations.fleet.waiting import OnProgress
from oko_api.operations.sessions.failed_sessions import (
    FailedSession,
    failed_sessions,
    refusal_of,
    runtime_of,
)
from oko_store.fleet.jobs import INTAKE
from oko_store.tasks import audit
from oko_store.tasks.audit import Audited, MessageStart, ReadingCoverage, unread_in


@dataclass(frozen=True)
class AuditCounts:
    audited: int
    linked: int
    unlinked: int


@dataclass(frozen=True)
class LeftOut:
    session_key: str
    messages: int


@dataclass(frozen=True)
class Audit(AuditCounts):
    by_runtime: dict[str, AuditCounts]
    uncovered: list[MessageStart]
    failed_sessions: list[FailedSession]
    lake_only: bool
    left_out: list[LeftOut]
    """The indexed messages that were not audited, because the Lake does not hold them."""
    coverage: ReadingCoverage
    refusal: str | None


def audit_request(settings: Settings, filters: Filters) -> PassRequest:
    """Asks for the indexing before an audit. An audit of a whole Lake reads the Lake alone."""
    exports = lake_exports(settings) if filters.session is None else None
    files = discover_roots([(LAKE, exports)]) if exports else None
    return PassRequest("rulings unlinked", [INTAKE], filters, files=files)


def audit_links(settings: Settings, request: PassRequest, on_progress: OnProgress | None) -> Audit:
    with after_pass(settings, request, on_progress) as (ended, connection):
        work = ended.work
        failed = failed_sessions(connection, ended)
        found = audit.messages_in(connection, work.scope)
        coverage = unread_in(connection, work.scope)
    # What was said to Oko itself has its record already: the ask, or the ruling.
    found = [m for m in found if work.session_key or runtime_of(m.session_key) != OWN_RUNTIME]
    lake_only = request.files is not None
    outside = Counter(m.session_key for m in found if lake_only and not m.is_in_lake)
    found = [message for message in found if message.is_in_lake or not lake_only]
    for key, session in groupby(found, lambda message: message.session_key):
        if cause := next(_reasons_to_distrust(list(session)), None):
            failed.append(FailedSession(key, None, cause))
    refused = {session.session_key for session in failed}
    audited = [message for message in found if message.session_key not in refused]
    uncovered = [
        MessageStart(m.message_id, m.session_key, m.ordinal, m.at, m.kind, m.text)
        for m in audited
        if not m.is_covered
    ]
    causes = (refusal_of(failed) or work.refusal, _unlinked(len(uncovered)))
    return Audit(
        **vars(_counts_of(audited)),
        by_runtime={
            runtime: _counts_of([m for m in audited if runtime_of(m.session_key) == runtime])
            for runtime in sorted({runtime_of(message.session_key) for message in audited})
        },
        uncovered=uncovered,
        failed_sessions=failed,
        lake_only=lake_only,
        left_out=[LeftOut(key, messages) for key, messages in outside.items()],
        coverage=coverage,
        refusal=". Also, ".join(filter(None, causes)) or None,
    )


def _reasons_to_distrust(session: list[Audited]) -> Iterator[str]:
    """Yields each reason why this session's links cannot be trusted."""
    alike = Counter(message.likeness for message in session if message.likeness)
    with_defect = {message.likeness for message in session if message.reflected}
    for message in session:
        place = f"message #{message.ordinal}"
        if lost := message.lost_defect:
            yield (
                f"{place} is linked to {lost}, which is no longer registered; "
                f"`oko tasks link {message.message_id} {lost} --remove` drops the link"
            )
        is_twin = alike[message.likeness or ""] > 1
        if is_twin and message.likeness in with_defect and not message.is_tied:
            yield (
                f"{place} has the same time and words as another, so neither is given the other's "
                f"defect; say what it belongs to with `oko tasks link {message.message_id} TARGET`"
            )


def _counts_of(messages: list[Audited]) -> AuditCounts:
    linked = sum(message.is_covered for message in messages)
    return AuditCounts(len(messages), linked, len(messages) - linked)


def _unlinked(count: int) -> str | None:
    if not count:
        return None
    return (
        f"{counted(count, 'message')} of yours with no task or defect; `oko tasks link` each, or "
        "make it a task with `oko tasks kind`, then run `oko tasks derive --all --write`"
    )
