"""Whether a job may still make a call: some pass wants it, and can afford it."""

from datetime import date

from oko_actors.passes import over_budget, stop
from oko_actors.workplace import GiveBack, Workplace
from oko_store.database import Connection, Lock, lock
from oko_store.fleet import jobs, passes, routines
from oko_store.fleet.jobs import Job, Wanter


class JobPermission:
    def __init__(self, place: Workplace, job: Job) -> None:
        self._place, self._job = place, job
        self._charged: list[str] = []
        self._day: date | None = None
        self._reserved = 0

    def check(self) -> None:
        self._wanted_by()

    def reserve(self, tokens: int) -> None:
        """A call that a person's pass wants too is not charged to the daily budget."""
        wanted, self._reserved, self._day = self._wanted_by(), tokens, None
        attended = [each for each in wanted if not each.unattended]
        limited = [each.pass_id for each in attended if each.has_limit]
        self._charged = [pass_id for pass_id in limited if self._charge(pass_id)]
        if self._charged or len(limited) < len(attended):
            return
        self._day = self._charge_day([each.pass_id for each in wanted if each.unattended])
        if self._day is None:
            raise GiveBack

    def settle(self, tokens: int) -> None:
        def correct(connection: Connection) -> None:
            for pass_id in self._charged:
                passes.commit_tokens(connection, pass_id, tokens - self._reserved, forced=True)
            if self._day:
                routines.correct(connection, self._day, tokens - self._reserved)

        if self._charged or self._day:
            self._place.database.run(correct)

    def _wanted_by(self) -> list[Wanter]:
        place = self._place
        wanted = place.batched(jobs.wanted_by, self._job, patience=0.02)  # it may hold a slot
        if place.stopping.is_set() or not wanted:
            raise GiveBack
        return wanted

    def _charge(self, pass_id: str) -> bool:
        """Ends the pass if it cannot afford the call."""

        def charge(connection: Connection) -> bool:
            lock(connection, Lock.PLANNING)
            if passes.commit_tokens(connection, pass_id, self._reserved, forced=False):
                return True
            work = passes.get(connection, pass_id)
            if work and not work.ended_at:
                stop(connection, work, "capped", f"--max-tokens {work.max_tokens}")
            return False

        return self._place.database.run(charge)

    def _charge_day(self, pass_ids: list[str]) -> date | None:
        """Ends the passes if the day cannot afford the call."""

        def end_passes(connection: Connection) -> None:
            lock(connection, Lock.PLANNING)
            for work in passes.in_state(connection, "running"):
                if work.id in pass_ids:
                    stop(connection, work, "capped", over_budget(routines.limits(connection)))

        run = self._place.database.run
        if pass_ids and (day := run(lambda c: routines.reserve(c, self._reserved), atomic=False)):
            return day
        run(end_passes)
        return None
