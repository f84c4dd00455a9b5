"""Observations of the judge."""

from oko.model.health import JudgeHealth
from oko_store.database import Connection, first_row, insert_into, rows

_COLUMNS = "healthy, service, refusal, observed_by, observed_at"


def record(
    connection: Connection, service: str, observed_by: str, refusal: str | None
) -> JudgeHealth:
    query = f"""
        INSERT INTO oko_judge_health (healthy, service, refusal, observed_by)
        VALUES (%s, %s, %s, %s) RETURNING {_COLUMNS}
    """
    return rows(connection, JudgeHealth, query, (refusal is None, service, refusal, observed_by))[0]


def keep(connection: Connection, observed: JudgeHealth) -> None:
    connection.execute(insert_into("oko_judge_health", vars(observed)), vars(observed))


def latest(connection: Connection) -> JudgeHealth | None:
    query = f"SELECT {_COLUMNS} FROM oko_judge_health ORDER BY id DESC LIMIT 1"
    return first_row(connection, JudgeHealth, query)
