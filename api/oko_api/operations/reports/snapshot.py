"""Totals from what is already judged. Nothing here asks a model."""

from collections import Counter
from dataclasses import dataclass

from oko.labels import KINDS
from oko.settings import Settings
from oko_api.operations.connection import registers, scope_of
from oko_api.operations.declaration import Count, ListFilters, TotalFilters, operation
from oko_api.operations.defects.listing import LISTED_STATES
from oko_api.operations.defects.one_offs import one_off_report
from oko_store.defects import defect_lists
from oko_store.sessions import messages, sessions
from oko_store.sessions.messages import Message
from oko_store.tasks import task_lists
from oko_store.tasks.audit import ReadingCoverage, unread_in


@dataclass(frozen=True)
class Snapshot:
    sessions: int
    messages: int
    read: int
    kinds: dict[str, int]
    frustrated: int
    tasks: dict[str, int]
    defects: dict[str, int]
    one_offs: int
    pending_sessions: int
    """Those whose one-off repairs are not counted."""
    coverage: ReadingCoverage


@dataclass(frozen=True)
class FrustrationScan:
    read: int
    frustrated: int
    messages: list[Message]
    coverage: ReadingCoverage


@operation("stats.snapshot")
def snapshot(settings: Settings, filters: TotalFilters) -> Snapshot:
    """Totals of what is already judged."""
    with registers(settings) as connection:
        scope = scope_of(connection, filters)
        readings, unread = messages.count_readings(connection, scope), unread_in(connection, scope)
        found = defect_lists.newest_first(connection, scope, LISTED_STATES)
        states = Counter(defect.state for defect in found if not defect.pending)
        repairs = one_off_report(connection, settings, scope, limit=0)
        read = sum(count.messages for count in readings)
        return Snapshot(
            sessions=sessions.count(connection, scope),
            messages=read + unread.remaining,
            read=read,
            kinds=dict.fromkeys(KINDS, 0) | {count.kind: count.messages for count in readings},
            frustrated=sum(count.frustrated for count in readings),
            tasks=task_lists.count_by_state(connection, scope),
            defects={state: states[state] for state in LISTED_STATES},
            one_offs=repairs.total,
            pending_sessions=repairs.pending_sessions,
            coverage=unread,
        )


@operation("frustration.scan")
def scan_frustration(
    settings: Settings, filters: ListFilters, limit: Count | None = None
) -> FrustrationScan:
    """The messages that were read as frustrated."""
    with registers(settings) as connection:
        scope = scope_of(connection, filters)
        readings = messages.count_readings(connection, scope)
        return FrustrationScan(
            read=sum(count.messages for count in readings),
            frustrated=sum(count.frustrated for count in readings),
            messages=messages.oldest_first(connection, scope, limit=limit, only_frustrated=True),
            coverage=unread_in(connection, scope),
        )
