"""What waits on the operator, by id alone, which is quick enough for a status line."""

from dataclasses import dataclass, replace

from oko_store.database import Connection
from oko_store.defects import defect_lists
from oko_store.lessons import approvals
from oko_store.scope import PRODUCT_ID, Scope
from oko_store.tasks import task_lists

ASK, WAITING, OWED, FAULT, PROPOSAL = "ask", "waiting", "owed", "fault", "proposal"


@dataclass(frozen=True)
class Need:
    kind: str
    id: str
    product: str | None
    """None for what belongs to no one product, and so is in the scope of each."""


def ranked(connection: Connection, scope: Scope) -> list[Need]:
    """Lists what needs the operator whatever the scope's period, each kind's most urgent first."""
    scope = replace(scope, since=None, until=None, skip=0)
    tasks = task_lists.unfinished_ids(connection, scope)
    faults = defect_lists.unmended_ids(connection, scope)
    proposals = approvals.newest_first(connection, scope, only_pending=True)
    return [
        *(Need(ASK, *ask) for ask in _open_asks(connection, scope)),
        *(Need(WAITING if waits else OWED, name, product) for name, product, waits in tasks),
        *(Need(FAULT, *fault) for fault in faults),
        *(Need(PROPOSAL, each.id, each.product) for each in proposals),
    ]


def _open_asks(connection: Connection, scope: Scope) -> list[tuple[str, str | None]]:
    """An ask belongs to the product of its subject, or else of the session that put it."""
    query = f"""
        SELECT a.id, p.name FROM asks a LEFT JOIN products p ON p.id = coalesce(
            (SELECT s.product_id FROM tasks t JOIN messages m ON m.id = t.message_id
             JOIN sessions s ON s.id = m.session_id WHERE t.id = a.subject),
            (SELECT product_id FROM defects WHERE id = a.subject),
            (SELECT product_id FROM sessions WHERE key = a.asked_by))
        WHERE a.answer IS NULL
          AND (%(product)s::text IS NULL OR p.id IS NULL OR p.id = {PRODUCT_ID})
        ORDER BY a.asked_at DESC
    """
    return connection.execute(query, scope.values(), prepare=False).fetchall()
