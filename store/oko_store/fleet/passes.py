"""Passes: requests for work, and how far each has come."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

from psycopg.types.json import Jsonb

from oko.fields import Record
from oko.model.services import Service
from oko.model.spending import Spend
from oko.processes import Process
from oko_store.database import Connection, column, rows, value
from oko_store.scope import Scope


@dataclass(frozen=True)
class Pass:
    id: str
    command: str
    state: str
    stages: list[str]
    stage: str | None
    session_key: str | None
    product: str | None
    since: datetime | None
    message_id: str | None
    job_limit: int | None
    service: str | None
    model_route: str | None
    model: str | None
    batches: bool
    rejudge: bool
    max_tokens: int | None
    max_cost: float | None
    answers: Record | None
    routine: str | None
    unattended: bool
    host: str
    refusal: str | None
    not_asked: str | None
    """Why it asks no more, such as the limit that it reached."""
    started_at: datetime
    ended_at: datetime | None

    @property
    def scope(self) -> Scope:
        return Scope(self.session_key, self.product, self.since, self.message_id)

    @property
    def has_limit(self) -> bool:
        return self.max_tokens is not None or self.max_cost is not None


@dataclass(frozen=True)
class NewPass:
    command: str
    stages: list[str]
    scope: Scope
    job_limit: int | None = None
    service: str | None = None
    model_route: str | None = None
    model: str | None = None
    batches: bool = False
    rejudge: bool = False
    max_tokens: int | None = None
    max_cost: float | None = None
    routine: str | None = None
    unattended: bool = False

    def asking(self, service: Service | None) -> Self:
        if service is None:
            return self
        return replace(
            self,
            service=service.name,
            model_route=service.route,
            model=service.asked,
            batches=service.takes_batches,
        )


@dataclass(frozen=True)
class Position:
    """How far a pass has come."""

    planned: int
    by_session: bool | None
    not_asked: str | None
    """The limit that ended its questions, while its other stages go on."""


@dataclass(frozen=True)
class JobCount:
    kind: str
    state: str
    jobs: int


@dataclass(frozen=True)
class EndedJob:
    kind: str
    subject: str
    result: Record | None
    cause: str | None


_COLUMNS = ", ".join(Pass.__dataclass_fields__)
_JOBS_OF_PASS = "pass_jobs JOIN jobs j ON j.id = job_id WHERE pass_id = %s"
_ENDED_JOBS = f"SELECT j.kind, j.subject, j.result, j.cause FROM {_JOBS_OF_PASS}"


def create(
    connection: Connection,
    request: NewPass,
    state: str,
    host: str,
    waiter: Process | None,
    answers: Record,
) -> Pass:
    query = f"""
        INSERT INTO passes (command, state, stages, session_key, product, since, message_id,
                            job_limit, service, model_route, model, rejudge, max_tokens, host, pid,
                            process_started, routine, unattended, answers, max_cost, batches)
        VALUES (%(command)s, %(state)s, %(stages)s, %(session_key)s, %(product)s, %(since)s,
                %(message_id)s, %(job_limit)s, %(service)s, %(model_route)s, %(model)s, %(rejudge)s,
                %(max_tokens)s, %(host)s, %(pid)s, %(started)s, %(routine)s, %(unattended)s,
                %(answers)s, %(max_cost)s, %(batches)s)
        RETURNING {_COLUMNS}
    """
    process = vars(waiter) if waiter else {"pid": None, "started": None}
    values = request.scope.values(**vars(request), **process, state=state, host=host)
    values["answers"] = Jsonb(answers) if answers else None
    return rows(connection, Pass, query, values)[0]


def get(connection: Connection, pass_id: str) -> Pass | None:
    return next(iter(_where(connection, "id = %s", pass_id)), None)


def newest_first(
    connection: Connection, limit: int | None, skip: int = 0, before: datetime | None = None
) -> list[Pass]:
    is_early = "started_at < coalesce(%s::timestamptz, 'infinity')"
    return _where(
        connection, f"{is_early} ORDER BY number DESC LIMIT %s OFFSET %s", before, limit, skip
    )


def last_of_routine(connection: Connection, name: str, *, ended: bool = False) -> Pass | None:
    condition = "routine = %s AND ended_at IS NOT NULL" if ended else "routine = %s"
    return next(iter(_where(connection, f"{condition} ORDER BY number DESC LIMIT 1", name)), None)


def last_routine_end(connection: Connection) -> datetime | None:
    query = "SELECT max(ended_at) FROM passes WHERE routine IS NOT NULL"
    ended: datetime | None = column(connection, query)[0]
    return ended


def in_state(connection: Connection, state: str) -> list[Pass]:
    return _where(connection, "state = %s ORDER BY number", state)


def running_for_job(connection: Connection, job_id: int) -> list[Pass]:
    """Returns the running passes that have the job, and have not reached a limit."""
    has_job = "id IN (SELECT pass_id FROM pass_jobs WHERE job_id = %s)"
    return _where(connection, f"state = 'running' AND not_asked IS NULL AND {has_job}", job_id)


def waiters(connection: Connection, host: str) -> dict[str, Process]:
    query = """
        SELECT id, pid, process_started FROM passes
        WHERE state = 'running' AND host = %s AND pid IS NOT NULL
    """
    return {row[0]: Process(*row[1:]) for row in connection.execute(query, (host,))}


def awaited(connection: Connection) -> list[str]:
    """Returns the running passes that a command waits for."""
    return column(connection, "SELECT id FROM passes WHERE state = 'running' AND pid IS NOT NULL")


def ready_to_advance(connection: Connection) -> list[str]:
    """Returns the running passes that go by session, or whose current stage is over."""
    query = """
        SELECT id FROM passes p WHERE state = 'running' AND (by_session OR NOT EXISTS (
            SELECT FROM jobs j WHERE ended_at IS NULL AND EXISTS (
                SELECT FROM pass_jobs WHERE pass_id = p.id AND job_id = j.id OFFSET 0) OFFSET 0))
        ORDER BY number
    """
    return column(connection, query)


def take_up_queued(connection: Connection, service: Service) -> None:
    connection.execute(
        "UPDATE passes SET state = 'running', service = %s, model_route = %s, model = %s,"
        " batches = %s WHERE state = 'queued'",
        (service.name, service.route, service.asked, service.takes_batches),
    )


def commit(connection: Connection, pass_id: str, spend: Spend) -> None:
    query = """
        UPDATE passes
        SET committed_tokens = committed_tokens + %s, committed_cost = committed_cost + %s
        WHERE id = %s
    """
    connection.execute(query, (spend.tokens, spend.cost, pass_id))


def committed(connection: Connection, pass_id: str) -> Spend:
    """Returns what it has spent under a limit, and what its calls in flight are expected to."""
    query = "SELECT committed_tokens AS tokens, committed_cost AS cost FROM passes WHERE id = %s"
    return rows(connection, Spend, query, (pass_id,))[0]


def position(connection: Connection, pass_id: str) -> Position:
    query = "SELECT planned, by_session, not_asked FROM passes WHERE id = %s"
    return rows(connection, Position, query, (pass_id,))[0]


def enter_stage(connection: Connection, pass_id: str, planned: int) -> None:
    """Records that this many stages have been planned for the pass's whole scope."""
    query = """
        UPDATE passes SET planned = %(planned)s, stage = stages[%(planned)s],
                          failures_in_a_row = 0, refusals_in_a_row = 0
        WHERE id = %(id)s
    """
    connection.execute(query, {"planned": planned, "id": pass_id})


def show_stage(connection: Connection, pass_id: str, stage: str) -> None:
    """Sets the stage that people see, while sessions are in different ones."""
    connection.execute("UPDATE passes SET stage = %s WHERE id = %s", (stage, pass_id))


def start_sessions(connection: Connection, pass_id: str) -> None:
    connection.execute("UPDATE passes SET by_session = true WHERE id = %s", (pass_id,))


def end_sessions(connection: Connection, pass_id: str, limit: str | None = None) -> None:
    """Records that the sessions are through, or that this limit ends its calls."""
    query = "UPDATE passes SET by_session = false, not_asked = %s WHERE id = %s"
    connection.execute(query, (limit, pass_id))


def end(
    connection: Connection,
    pass_id: str,
    state: str,
    refusal: str | None,
    not_asked: str | None = None,
) -> None:
    """Ends the pass. A refusal that it already has is kept, since the first cause is reported."""
    query = """
        UPDATE passes SET state = %s, refusal = coalesce(refusal, %s), not_asked = %s,
                          ended_at = now()
        WHERE id = %s
    """
    connection.execute(query, (state, refusal, not_asked, pass_id))


def note_failure(
    connection: Connection, pass_id: str, cause: str, *, unusable: bool, refused: bool
) -> tuple[int, int]:
    """Keeps the pass's first cause, and returns how many items since the last good answer had
    unusable answers, and how many were refused."""
    query = """
        UPDATE passes SET refusal = coalesce(refusal, %s),
                          failures_in_a_row = failures_in_a_row + %s::int,
                          refusals_in_a_row = refusals_in_a_row + %s::int
        WHERE id = %s RETURNING failures_in_a_row, refusals_in_a_row
    """
    [(failures, refusals)] = connection.execute(query, (cause, unusable, refused, pass_id))
    return failures, refusals


def note_success(connection: Connection, job_ids: list[int]) -> None:
    connection.execute(
        """
        UPDATE passes SET failures_in_a_row = 0, refusals_in_a_row = 0
        WHERE state = 'running' AND failures_in_a_row + refusals_in_a_row > 0
          AND id IN (SELECT pass_id FROM pass_jobs WHERE job_id = ANY(%s::bigint[]))
        """,
        (job_ids,),
    )


def has_open_jobs(connection: Connection, pass_id: str) -> bool:
    return _has_job(connection, pass_id, "j.ended_at IS NULL")


def has_jobs_landing(connection: Connection, pass_id: str) -> bool:
    """Whether a call is still in flight, or an answer unsettled, after the pass was stopped."""
    is_landing = "j.ended_at IS NULL AND (j.state = 'running' OR j.route = 'settlement')"
    return _has_job(connection, pass_id, is_landing)


def job_counts(connection: Connection, pass_id: str) -> list[JobCount]:
    query = f"SELECT j.kind, j.state, count(*) AS jobs FROM {_JOBS_OF_PASS} GROUP BY 1, 2"
    return rows(connection, JobCount, query, (pass_id,))


def ended_jobs(
    connection: Connection, pass_id: str, kinds: list[str], state: str
) -> list[EndedJob]:
    query = f"{_ENDED_JOBS} AND j.kind = ANY(%s) AND j.state = %s ORDER BY j.id"
    return rows(connection, EndedJob, query, (pass_id, kinds, state))


def failed_jobs(connection: Connection, pass_id: str) -> list[EndedJob]:
    query = f"{_ENDED_JOBS} AND j.state = 'failed' ORDER BY j.id"
    return rows(connection, EndedJob, query, (pass_id,))


def has_done_jobs(connection: Connection, pass_id: str) -> bool:
    return _has_job(connection, pass_id, "j.state = 'done'")


def unanswered_questions(connection: Connection, pass_id: str) -> dict[str, str | None]:
    """Returns each question that was asked, with a cause if new subjects failed and no call of
    that question was answered."""
    query = """
        SELECT j.kind, CASE WHEN NOT bool_or(j.result IS NOT NULL)
                            THEN min(j.cause) FILTER (WHERE q.failures = 1) END
        FROM pass_jobs JOIN jobs j ON j.id = job_id
        JOIN subjects q ON q.question = j.kind AND q.key = j.subject
        WHERE pass_id = %s AND (j.result IS NOT NULL OR j.state = 'failed' AND q.failures = 1)
        GROUP BY j.kind
    """
    return dict(connection.execute(query, (pass_id,)).fetchall())


def end_queued_within(connection: Connection, work: Pass) -> None:
    """Ends the queued passes whose work this one has done."""
    for queued in in_state(connection, "queued"):
        if set(queued.stages) <= set(work.stages) and work.scope in (queued.scope, Scope()):
            end(connection, queued.id, "done", None)


def _has_job(connection: Connection, pass_id: str, condition: str) -> bool:
    query = f"SELECT EXISTS (SELECT FROM {_JOBS_OF_PASS} AND {condition})"
    return bool(value(connection, query, (pass_id,)))


def _where(connection: Connection, condition: str, *parameters: object) -> list[Pass]:
    return rows(connection, Pass, f"SELECT {_COLUMNS} FROM passes WHERE {condition}", parameters)
