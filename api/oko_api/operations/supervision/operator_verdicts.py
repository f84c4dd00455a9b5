"""The operator's `verdict:worst` rulings, each with the model of the answer that it judges."""

from dataclasses import dataclass
from datetime import datetime

from oko.lake.spoken import OWN_RUNTIME
from oko.times import rfc3339
from oko_store.database import Connection
from oko_store.scope import Scope
from oko_store.supervision import scores
from oko_store.tasks import rulings
from oko_store.tasks.rulings import Ruling


@dataclass(frozen=True)
class OperatorVerdict:
    ruling: str
    session: str
    ordinal: int
    said: str
    said_at: datetime | None
    model: str | None
    answered_at: datetime | None
    unread: str | None
    message_id: str


def standing_verdicts(connection: Connection) -> list[OperatorVerdict]:
    return [
        _attributed(connection, ruling)
        for ruling in rulings.oldest_first(connection, Scope())
        if not ruling.superseded_by and any(s.startswith("verdict:worst:") for s in ruling.subjects)
    ]


def _attributed(connection: Connection, ruling: Ruling) -> OperatorVerdict:
    key, call = ruling.session, scores.call_before(connection, ruling.message_id)
    said_at, unread = _time(ruling.said_at), None
    if key.startswith(f"{OWN_RUNTIME}:"):
        unread = (
            f"session {key} has no measured transcript for the answer judged at {said_at}; "
            "the words were given to Oko itself"
        )
    elif call is None:
        unread = f"session {key} made no model call before the verdict at {said_at}"
    elif call.model is None:
        unread = f"session {key} model call {call.call} at {_time(call.at)} names no model"
    model, answered_at = (call.model, call.at) if call and not unread else (None, None)
    return OperatorVerdict(
        ruling.id,
        key,
        ruling.ordinal,
        ruling.said,
        ruling.said_at,
        model,
        answered_at,
        unread,
        ruling.message_id,
    )


def _time(moment: datetime | None) -> str:
    return rfc3339(moment) if moment else "an unrecorded time"
