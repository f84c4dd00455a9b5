"""Keeping to `--max-tokens` and the daily budget: which sessions may start, and which calls."""

import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import date

import psycopg

from oko_actors.engine.worker import GiveBack, Worker
from oko_store.database import Connection, Lock, lock
from oko_store.fleet import jobs, pass_sessions, passes, planning, routines
from oko_store.fleet.jobs import Job, Payer
from oko_store.fleet.pass_sessions import PassSession
from oko_store.fleet.passes import Pass
from oko_store.fleet.routines import Limits

# About twice what real sessions cost. Too high only makes a tight budget take them one by one.
_TOKENS_A_JOB, _TOKENS_AN_EVENT, _TOKENS_A_SESSION = 8000, 50, 16_000
_RETRY_SECONDS = 0.1


class Spent(Exception):
    """The pass can start nothing more. The message names the limit."""


def affordable(
    connection: Connection, work: Pass, started: Sequence[PassSession], wanted: list[PassSession]
) -> list[PassSession]:
    """Returns the first of the wanted sessions that would not take tokens from a newer one.

    So a budget buys whole sessions. Unattended passes give old history only half of each day's
    tokens, or the first tick of the day would leave none for the work done later that day.
    """
    own_left = passes.position(connection, work.id).tokens_left
    day = routines.limits(connection) if work.unattended else None
    sharing = pass_sessions.started_unattended(connection) if day else []
    allowed: list[PassSession] = []
    for session in wanted:
        if own_left is not None and not _fits(session, [*started, *allowed], own_left):
            break
        if day:
            left = _ceiling(day, is_backlog=session.is_backlog) - day.spent_today
            newer = [other for other in sharing if other.active_at > session.active_at] + allowed
            if left <= min(_TOKENS_A_JOB, day.daily_tokens // 10):  # too little for a call
                if started or newer:
                    break
                raise Spent(_daily_limit(day, is_backlog=session.is_backlog))
            if not _fits(session, newer, left):
                break
        allowed.append(session)
    return allowed


def _fits(session: PassSession, newer: list[PassSession], tokens: int) -> bool:
    """The newest session always starts, and spends what there is."""
    return not newer or tokens >= sum(
        _TOKENS_A_SESSION + _TOKENS_A_JOB * each.jobs + _TOKENS_AN_EVENT * each.events
        for each in (session, *newer)
    )


def _ceiling(day: Limits, *, is_backlog: bool) -> int:
    return day.daily_tokens // 2 if is_backlog else day.daily_tokens


def _daily_limit(day: Limits, *, is_backlog: bool) -> str:
    half = ", of which older sessions get half" if is_backlog else ""
    change = "`oko routines set --daily-tokens` changes it"
    return f"the daily budget of {day.daily_tokens:,} tokens{half}; {change}"


class JobBudget:
    """The `Permission` of a job's calls: some pass must want the job, and be able to pay."""

    def __init__(self, worker: Worker, job: Job) -> None:
        self._worker, self._job = worker, job
        self._charged: list[str] = []
        self._day: date | None = None
        self._reserved = 0

    def check(self) -> None:
        self._payers()

    def reserve(self, tokens: int) -> None:
        """Charges the estimate to each limit that applies, and caps the passes that cannot pay.

        The daily budget pays unless a person's pass does.
        """
        self._reserved, self._charged, self._day = tokens, [], None
        while any(each.has_limit or each.unattended for each in self._payers()):
            if self._worker.database.run(self._charge):
                return
            time.sleep(_RETRY_SECONDS)

    def settle(self, tokens: int) -> None:
        """Replaces the estimate by what the call cost."""

        def correct(connection: Connection) -> None:
            for pass_id in self._charged:
                passes.commit_tokens(connection, pass_id, tokens - self._reserved)
            if self._day:
                routines.correct(connection, self._day, tokens - self._reserved)
            jobs.set_reservation(connection, self._job, held=False)

        if self._charged or self._day:
            with suppress(psycopg.OperationalError):  # the estimate stands, and the answer is kept
                self._worker.database.run(correct)

    def _payers(self) -> list[Payer]:
        payers = self._worker.batched(jobs.payers, self._job, patience=0.02)  # it may hold a slot
        if self._worker.stopping.is_set() or not payers:
            raise GiveBack
        return payers

    def _charge(self, connection: Connection) -> bool:
        """Returns false to try again, once the calls in flight have corrected their estimates."""
        lock(connection, Lock.PLANNING)
        self._charged, self._day = [], None
        jobs.set_reservation(connection, self._job, held=False)
        in_flight = jobs.passes_with_reservations(connection)
        paying = []
        for work in passes.running_for_job(connection, self._job.id):
            left = passes.position(connection, work.id).tokens_left
            if left is None or left >= self._reserved:
                paying.append(work)
            elif work.id not in in_flight:
                self._cap(connection, [work], f"--max-tokens {work.max_tokens}")
        if paying and all(work.unattended for work in paying):
            day = routines.limits(connection)
            session = pass_sessions.of_job(connection, paying[0].id, self._job.id)
            is_backlog = bool(session and session.is_backlog)
            ceiling = _ceiling(day, is_backlog=is_backlog)
            self._day = routines.reserve(connection, self._reserved, ceiling)
            if self._day is None:
                if not any(in_flight.values()):
                    self._cap(connection, paying, _daily_limit(day, is_backlog=is_backlog))
                return False
        self._charged = [work.id for work in paying if work.max_tokens is not None]
        for pass_id in self._charged:
            passes.commit_tokens(connection, pass_id, self._reserved)
        jobs.set_reservation(connection, self._job, held=bool(self._charged or self._day))
        return bool(paying)

    def _cap(self, connection: Connection, capped: list[Pass], limit: str) -> None:
        """Lets these passes make no more calls. They end after their stages that ask no model."""
        for work in capped:
            passes.end_sessions(connection, work.id, limit)
            planning.drop_unasked(connection, work)
