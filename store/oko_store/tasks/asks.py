"""Questions that agents put to the operator."""

from dataclasses import dataclass, field
from datetime import datetime

from oko_store.database import Connection, first_row, insert_into, rows


@dataclass(frozen=True)
class NewAsk:
    asked_by: str = field(metadata={"alias": "from"})
    subject: str
    question: str
    detail: str | None
    choices: list[str]


@dataclass(frozen=True)
class Ask(NewAsk):
    id: str
    asked_at: datetime
    answer: str | None
    answered_on: str | None
    answered_at: datetime | None
    message_id: str | None


def add(connection: Connection, new: NewAsk) -> Ask:
    return rows(connection, Ask, insert_into("asks", vars(new)) + " RETURNING *", vars(new))[0]


def get(connection: Connection, ask_id: str, *, for_update: bool = False) -> Ask | None:
    query = "SELECT * FROM asks WHERE id = %s" + (" FOR UPDATE" if for_update else "")
    return first_row(connection, Ask, query, (ask_id,))


def newest_first(
    connection: Connection, only_open: bool, limit: int | None, before: datetime | None = None
) -> list[Ask]:
    query = """
        SELECT * FROM asks WHERE (answer IS NULL OR NOT %s)
          AND asked_at < coalesce(%s::timestamptz, 'infinity') ORDER BY asked_at DESC LIMIT %s
    """
    return rows(connection, Ask, query, (only_open, before, limit))


def answered_and_not_kept(connection: Connection) -> list[Ask]:
    query = """
        SELECT * FROM asks WHERE answer IS NOT NULL AND message_id IS NULL
        ORDER BY answered_at FOR UPDATE SKIP LOCKED
    """
    return rows(connection, Ask, query)


def answer(connection: Connection, ask_id: str, text: str, place: str) -> Ask:
    query = """
        UPDATE asks SET answer = %s, answered_on = %s, answered_at = now() WHERE id = %s RETURNING *
    """
    return rows(connection, Ask, query, (text, place, ask_id))[0]


def record_kept(connection: Connection, ask_id: str, message_id: str) -> None:
    connection.execute("UPDATE asks SET message_id = %s WHERE id = %s", (message_id, ask_id))
