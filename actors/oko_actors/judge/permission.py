"""Whether a job may still make a call: some pass wants it, and can afford it."""

from oko_actors.passes import stop
from oko_actors.workplace import GiveBack, Workplace
from oko_store import jobs, passes
from oko_store.database import Connection, Lock, lock
from oko_store.jobs import Job


class JobPermission:
    def __init__(self, place: Workplace, job: Job) -> None:
        self._place, self._job = place, job
        self._charged: list[str] = []
        self._reserved = 0

    def check(self) -> None:
        self._wanted_by()

    def reserve(self, tokens: int) -> None:
        wanted = self._wanted_by()
        limited = [pass_id for pass_id, has_limit in wanted.items() if has_limit]
        self._charged = [pass_id for pass_id in limited if self._charge(pass_id, tokens)]
        self._reserved = tokens
        if len(limited) - len(self._charged) == len(wanted):
            raise GiveBack

    def settle(self, tokens: int) -> None:
        def correct(connection: Connection) -> None:
            for pass_id in self._charged:
                passes.commit_tokens(connection, pass_id, tokens - self._reserved, forced=True)

        if self._charged:
            self._place.database.run(correct)

    def _wanted_by(self) -> dict[str, bool]:
        place = self._place
        wanted = place.database.run(lambda c: jobs.wanted_by(c, self._job), atomic=False)
        if place.stopping.is_set() or not wanted:
            raise GiveBack
        return wanted

    def _charge(self, pass_id: str, tokens: int) -> bool:
        """Ends the pass if it cannot afford the call."""

        def charge(connection: Connection) -> bool:
            lock(connection, Lock.PLANNING)
            if passes.commit_tokens(connection, pass_id, tokens, forced=False):
                return True
            work = passes.get(connection, pass_id)
            if work and not work.ended_at:
                stop(connection, work, "capped", f"--max-tokens {work.max_tokens}")
            return False

        return self._place.database.run(charge)
