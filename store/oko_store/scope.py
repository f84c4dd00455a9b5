"""Which messages a list or a pass covers."""

from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from oko.labels import SMALL_LOCAL_ORIGINS


@dataclass(frozen=True)
class Scope:
    session_key: str | None = None
    product: str | None = None
    since: datetime | None = None
    message_id: str | None = None
    until: datetime | None = None
    """This and the rest narrow lists only."""
    runtime: str | None = None
    agent_model: str | None = None
    skip: int = 0

    @property
    def is_named(self) -> bool:
        """Whether it names a session or a message, which is then judged ahead of any bulk pass."""
        return bool(self.session_key or self.message_id)

    def values(self, **others: object) -> dict[str, Any]:
        return asdict(self) | {"named": self.is_named} | others


RECORD_RUNTIME = "oko-record"

IS_TRANSCRIPT = f"s.runtime <> '{RECORD_RUNTIME}'"
PRODUCT_ID = (
    "(SELECT coalesce(merged_into, id) FROM products WHERE lower(name) = lower(%(product)s))"
)

SESSION_IN_SCOPE = f"""
    (%(session_key)s::text IS NULL OR s.key = %(session_key)s)
    AND (%(product)s::text IS NULL OR s.product_id = {PRODUCT_ID})
    AND (%(runtime)s::text IS NULL OR s.runtime = %(runtime)s)
"""
"""A condition on `sessions s`."""

PAGE = "LIMIT %(limit)s OFFSET %(skip)s"

BY_SMALL_LOCAL_JUDGE = f"coalesce(j.service = ANY(ARRAY{SMALL_LOCAL_ORIGINS}), false)"
"""A condition on `judgments j`."""


def may_be_sent(session_id: str) -> str:
    """A condition that whatever gathers text for a model must put on the text's session."""
    return f"{session_id} NOT IN (SELECT id FROM withheld_sessions)"


def in_period(time: str) -> str:
    return f"""
        (%(since)s::timestamptz IS NULL OR {time} >= %(since)s)
        AND (%(until)s::timestamptz IS NULL OR {time} < %(until)s)
    """


def of_model(model: str) -> str:
    return f"(%(agent_model)s::text IS NULL OR {model} = %(agent_model)s)"


def quoted_model(judgment: str) -> str:
    """SQL for the model whose act the judgment quotes."""
    return f"""(SELECT e.model FROM citations c JOIN events e ON e.id = c.event_id
                WHERE c.judgment_id = {judgment} AND e.sender = 'agent' LIMIT 1)"""


ACTIVE_IN_SCOPE = f"""
    {SESSION_IN_SCOPE} AND (%(since)s::timestamptz IS NULL OR s.active_at >= %(since)s)
    AND (%(until)s::timestamptz IS NULL OR coalesce(s.first_at, s.active_at) < %(until)s)
    AND (%(agent_model)s::text IS NULL
         OR s.id IN (SELECT session_id FROM messages WHERE model = %(agent_model)s))
    AND ({IS_TRANSCRIPT} OR s.key = %(session_key)s)
"""
"""A condition on `sessions s`, for work on whole sessions. A record counts only if named."""

# True of any session with a message in the period, which can then be read from those few.
_IS_RECENT = "(s.active_at >= %(since)s OR s.last_at >= %(since)s)"
_MESSAGE_OF_ANY_MODEL = f"""
    {SESSION_IN_SCOPE} AND {in_period("coalesce(m.dated, s.active_at)")}
    AND (%(since)s::timestamptz IS NULL OR {_IS_RECENT})
    AND (%(message_id)s::text IS NULL OR m.id IS NULL OR m.id = %(message_id)s)
"""
MESSAGE_IN_SCOPE = f"{_MESSAGE_OF_ANY_MODEL} AND {of_model('m.model')}"
"""A condition on `messages m` and `sessions s`. With no message, the session decides."""

# Postgres drops an outer join that nothing reads, which an unfiltered total depends on.
WITH_SESSION = "LEFT JOIN sessions s ON s.id = m.session_id"
ALWAYS_MESSAGE_IN_SCOPE = f"""
    {SESSION_IN_SCOPE} AND {in_period("m.dated")} AND {of_model("m.model")}
    AND (%(message_id)s::text IS NULL OR m.id = %(message_id)s)
"""
"""`MESSAGE_IN_SCOPE` where each row has a message. It can use the indexes of `messages`."""


def fault_in_scope(judgment: str) -> str:
    """`MESSAGE_IN_SCOPE` for a fault, whose model is the one that it quotes."""
    return f"{_MESSAGE_OF_ANY_MODEL} AND {of_model(quoted_model(judgment))}"


def may_be_recent(scope: Scope, defect: str) -> str:
    """A condition that follows from `fault_in_scope`, and spares reading the older defects."""
    recent = f"""
        SELECT defect_id FROM defect_evidence JOIN subjects q ON q.id = subject_id
        JOIN sessions s ON s.id = q.session_id WHERE {_IS_RECENT}
    """
    return f"{defect} = ANY(ARRAY({recent}))" if scope.since else "true"
