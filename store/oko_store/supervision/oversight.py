"""What was done about a session from outside: readings of it, and interruptions."""

from dataclasses import dataclass
from datetime import datetime

from oko.refusals import Refusal
from oko_store.database import Connection, first_row, insert_into, rows


@dataclass(frozen=True)
class Reading:
    session: str
    read_by: str
    text: str
    places: list[str]
    since: datetime
    until: datetime
    at: datetime


@dataclass(frozen=True)
class Interruption:
    at: datetime
    session: str
    by: str
    how: str
    reason: str | None
    state: str | None = None
    tool: str | None = None
    input: str | None = None
    since: datetime | None = None
    seconds: float | None = None
    shape: str | None = None
    norm: float | None = None


def keep(connection: Connection, entry: Reading | Interruption) -> None:
    register = "session_readings" if isinstance(entry, Reading) else "interruptions"
    connection.execute(insert_into(register, vars(entry)), vars(entry))


def last_reading(connection: Connection, session: str) -> Reading | None:
    query = f"""
        SELECT {", ".join(Reading.__dataclass_fields__)} FROM session_readings
        WHERE session = %s ORDER BY id DESC LIMIT 1
    """
    return first_row(connection, Reading, query, (session,))


def interruptions(connection: Connection, session: str, since: datetime) -> list[Interruption]:
    untimed = "SELECT id FROM interruptions WHERE session = %s AND isfinite(at) IS NOT true"
    for (number,) in connection.execute(untimed, (session,)):
        raise Refusal(
            f"interruption {number} of {session} is kept with no readable time; mend its row"
        )
    query = f"""
        SELECT {", ".join(Interruption.__dataclass_fields__)} FROM interruptions
        WHERE session = %s AND at >= %s ORDER BY id
    """
    return rows(connection, Interruption, query, (session, since))
