"""Keeping to the limits on tokens and cost: which sessions may start, and which calls."""

import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from itertools import chain

import psycopg

from oko.model.exchange import Request
from oko.model.prices import PricedCall, cannot_limit, price
from oko.model.services import Service
from oko.model.spending import Spend
from oko_actors.engine import allowances
from oko_actors.engine.allowances import Allowance, first_short
from oko_actors.engine.worker import GiveBack, Worker
from oko_store.database import Connection, Lock, lock
from oko_store.fleet import jobs, pass_sessions, passes, planning, routines
from oko_store.fleet.jobs import Job, Payer
from oko_store.fleet.pass_sessions import PassSession
from oko_store.fleet.passes import Pass
from oko_store.judging import calls

# About twice what real sessions cost. Too high only makes a tight budget take them one by one.
_TOKENS_A_JOB, _TOKENS_AN_EVENT, _TOKENS_A_SESSION = 8000, 50, 16_000
# Held for each call until the model has shown how long it thinks about that question.
_UNMEASURED_REASONING_TOKENS = 2000
_RETRY_SECONDS = 0.1


class Spent(Exception):
    """The pass can start nothing more. The message names the limit."""


def affordable(
    connection: Connection, work: Pass, started: Sequence[PassSession], wanted: list[PassSession]
) -> list[PassSession]:
    """Returns the first of the wanted sessions that would take nothing from a newer one.

    So a budget buys whole sessions. They are priced as the pass's calls have been so far.
    """
    so_far = passes.committed(connection, work.id)
    own = allowances.of_pass(work, so_far)
    day = routines.limits(connection) if work.unattended else None
    sharing = pass_sessions.started_unattended(connection) if day else []
    allowed: list[PassSession] = []
    for session in wanted:
        if not _fits(session, [*started, *allowed], own, so_far):
            break
        if day:
            daily = allowances.of_day(day, is_backlog=session.is_backlog)
            newer = [other for other in sharing if other.active_at > session.active_at] + allowed
            if spent := next((each for each in daily if _buys_no_call(each, so_far)), None):
                if started or newer:
                    break
                raise Spent(spent.name)
            if not _fits(session, newer, daily, so_far):
                break
        allowed.append(session)
    return allowed


def _fits(
    session: PassSession, newer: list[PassSession], limits: list[Allowance], so_far: Spend
) -> bool:
    """The newest session always starts, and spends what there is."""
    tokens = sum(
        _TOKENS_A_SESSION + _TOKENS_A_JOB * each.jobs + _TOKENS_AN_EVENT * each.events
        for each in (session, *newer)
    )
    return not newer or first_short(limits, so_far.scaled_to(tokens)) is None


def _buys_no_call(limit: Allowance, so_far: Spend) -> bool:
    call = so_far.scaled_to(_TOKENS_A_JOB).counted_in(limit.unit)
    return call is not None and call > 0 and limit.left <= min(call, limit.whole / 10)


class JobBudget:
    """The `Permission` of a job's calls: some pass must want the job, and be able to pay."""

    def __init__(self, worker: Worker, job: Job, service: Service) -> None:
        self._worker, self._job, self._service = worker, job, service
        self._charged: list[str] = []
        self._day: date | None = None
        self._expected = self._reserved = Spend()

    def check(self) -> None:
        self._payers()

    def covers(self, request: Request) -> bool:
        """Whether every limit has room for the request. It reserves nothing."""

        def limits(connection: Connection) -> list[Allowance]:
            works = passes.running_for_job(connection, self._job.id)
            own = (allowances.of_pass(w, passes.committed(connection, w.id)) for w in works)
            return [*chain(*own), *self._daily(connection, works)]

        self._estimate(request)
        return first_short(self._worker.database.run(limits), self._expected) is None

    def reserve(self, request: Request) -> None:
        """Charges an estimate to each limit that applies, and caps the passes that cannot pay.

        The daily budget pays unless a person's pass does.
        """
        self._charged, self._day = [], None
        while any(each.has_limit or each.unattended for each in self._payers()):
            self._estimate(request)
            if self._worker.database.run(self._charge):
                return
            time.sleep(_RETRY_SECONDS)

    def settle(self, made: list[PricedCall]) -> None:
        """Replaces the estimate by what the calls cost."""
        difference = sum((Spend.of(sum(call.tokens), call.cost) for call in made), -self._reserved)

        def correct(connection: Connection) -> None:
            for pass_id in self._charged:
                passes.commit(connection, pass_id, difference)
            if self._day:
                routines.charge(connection, difference, self._day)
            jobs.set_reservation(connection, self._job, held=False)

        if self._charged:
            with suppress(psycopg.OperationalError):  # the estimate stands, and the answer is kept
                self._worker.database.run(correct)

    def _estimate(self, request: Request) -> None:
        def with_output(tokens: int) -> Spend:
            return Spend.of(request.tokens + tokens, price(self._service, request.tokens, tokens))

        ratio = self._worker.database.run(
            lambda connection: calls.output_ratio(connection, self._service.asked, self._job.kind),
            atomic=False,
        )
        output = round(request.reply_tokens * (ratio or 1))
        self._expected = with_output(output)
        self._reserved = with_output(output + (0 if ratio else _UNMEASURED_REASONING_TOKENS))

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
            own = allowances.of_pass(work, passes.committed(connection, work.id))
            if self._can_pay(connection, [work], own, is_alone=work.id not in in_flight):
                paying.append(work)
        if daily := self._daily(connection, paying):
            if not self._can_pay(connection, paying, daily, is_alone=not any(in_flight.values())):
                return False
            self._day = routines.charge(connection, self._reserved)
        self._charged = [work.id for work in paying if work.has_limit or self._day]
        for pass_id in self._charged:
            passes.commit(connection, pass_id, self._reserved)
        jobs.set_reservation(connection, self._job, held=bool(self._charged))
        return bool(paying)

    def _daily(self, connection: Connection, payers: list[Pass]) -> list[Allowance]:
        """Returns the daily budget's limits, or none if a person's pass pays."""
        if not (payers and all(work.unattended for work in payers)):
            return []
        session = pass_sessions.of_job(connection, payers[0].id, self._job.id)
        is_backlog = bool(session and session.is_backlog)
        return allowances.of_day(routines.limits(connection), is_backlog=is_backlog)

    def _can_pay(
        self, connection: Connection, payers: list[Pass], limits: list[Allowance], *, is_alone: bool
    ) -> bool:
        """Caps the payers if they cannot, and no call in flight could give something back."""
        short = first_short(limits, self._expected if is_alone else self._reserved)
        if short and is_alone:
            for work in payers:
                self._cap(connection, work, short)
        return short is None

    def _cap(self, connection: Connection, work: Pass, limit: Allowance) -> None:
        """Lets the pass make no more calls. It ends after its stages that ask no model."""
        cause = limit.name
        if self._expected.counted_in(limit.unit) is None:
            cause = cannot_limit(self._service, limit.flag)
            passes.note_failure(connection, work.id, cause, unusable=False, refused=False)
        passes.end_sessions(connection, work.id, cause)
        planning.drop_unasked(connection, work)
