"""What a stage is. Each feature implements one of these classes in `oko_actors.stages`."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Generic

from oko.fields import Record
from oko.model.declaration import HOW_TO_CHOOSE
from oko.questions.question import ContextT, Question
from oko.refusals import Refusal
from oko.subjects import Turn
from oko_store.database import Connection
from oko_store.fleet import jobs, planning
from oko_store.fleet.jobs import INTAKE, JUDGE, Job
from oko_store.fleet.passes import NewPass, Pass
from oko_store.fleet.planning import Wanted
from oko_store.judging import judgments, subjects
from oko_store.judging.judgments import StoredJudgment
from oko_store.judging.subjects import Asking, Subject

if TYPE_CHECKING:
    from oko_actors.engine.backend import Backend


def intake_route(host: str) -> str:
    """Returns the intake queue of the one host that has these files and processes."""
    return f"{INTAKE}.{hashlib.sha256(host.encode()).hexdigest()[:12]}"


def judge_route(model_route: str) -> str:
    """Returns the judge queue of the workers that have this model, and may be given its text."""
    return f"{JUDGE}.{model_route}"


def queue_of(route: str) -> str:
    return route.partition(".")[0]


@dataclass(frozen=True)
class Outcome:
    result: Record | None = None
    cause: str | None = None
    """Fails the job, while its changes are kept."""


@dataclass(frozen=True)
class ChangedSession:
    id: int
    key: str
    turns: list[Turn]
    has_all_turns: bool = True
    """False if they are only the last ones, and the others have not changed."""


class Stage:
    """One step of a pass: which jobs it needs, and how one of them is done."""

    name: str
    title: ClassVar[str]
    """What the progress bar says."""
    queue: ClassVar[str]
    other_kinds: ClassVar[tuple[str, ...]] = ()
    """The kinds of job that it does, besides the one that has its name."""

    def route(self, host: str, model_route: str | None) -> str | None:
        """Returns where its jobs go. None for a question when no model was chosen."""
        return intake_route(host) if self.queue == INTAKE else self.queue

    def plan(self, connection: Connection, backend: Backend, work: Pass) -> None:
        """Makes its jobs for the pass's whole scope. By default that is a single one."""
        planning.add_jobs(connection, work, self.name, self.queue, planning.listed({self.name: ""}))

    def perform(self, backend: Backend, job: Job) -> None:
        """Does a job and ends it, in one transaction."""

        def apply_and_end(connection: Connection) -> None:
            outcome = self.apply(connection, backend, job) or Outcome()
            jobs.end(connection, job, outcome.result, outcome.cause)

        backend.database.run(apply_and_end)

    def apply(self, connection: Connection, backend: Backend, job: Job) -> Outcome | None:
        """Makes a job's changes. A `Refusal` undoes them, and fails the job with its message."""
        raise NotImplementedError

    def session_changed(self, connection: Connection, session: ChangedSession) -> None:
        """Brings its subjects in line with a session whose events or messages have changed."""

    def before_pass(self, connection: Connection, backend: Backend) -> Record:
        """Runs as a pass with this stage is made. What it returns is the pass's `answers`."""
        return {}

    def after_pass(self, connection: Connection, work: Pass) -> None:
        """Runs as a pass with this stage ends, however it ends."""


class SessionStage(Stage):
    """A stage that each session can go through by itself."""

    def wanted(self, backend: Backend, work: Pass, *, is_last_round: bool) -> Wanted:
        """Selects its jobs, with `planning.IN_SESSIONS` among the conditions."""
        raise NotImplementedError

    def plan(self, connection: Connection, backend: Backend, work: Pass) -> None:
        self.plan_sessions(connection, backend, work, None)

    def plan_sessions(
        self, connection: Connection, backend: Backend, work: Pass, sessions: list[int] | None
    ) -> set[int]:
        """Makes the jobs of these sessions, or of all, and returns the sessions that got any."""
        wanted = self.wanted(backend, work, is_last_round=sessions is None)
        if route := self.route(work.host, work.model_route):
            return planning.add_jobs(connection, work, self.name, route, wanted, sessions)
        if not planning.subjects_of(connection, wanted):
            return set()
        unserved = "no running worker takes `judge` jobs with a model; start one, unless "
        raise Refusal(unserved + HOW_TO_CHOOSE if work.unattended else HOW_TO_CHOOSE)


class QuestionStage(SessionStage, Generic[ContextT]):
    """A stage that asks the judge one question about each of its pending subjects."""

    queue = JUDGE
    question: type[Question[ContextT, Any]]
    asking: ClassVar[Asking] = Asking()

    def __init__(self) -> None:
        self.name = self.question.name

    def load(self, connection: Connection, key: str) -> ContextT:
        """Loads what the question sees about a subject."""
        raise NotImplementedError

    def load_many(self, connection: Connection, keys: list[str]) -> list[ContextT]:
        return [self.load(connection, key) for key in keys]

    def example(self, case: Record) -> ContextT:
        """Builds what the question sees about a labelled case."""
        raise NotImplementedError

    def is_settled(self, connection: Connection, subject: Subject, label: str) -> bool:
        """Whether this answer is in force as soon as it is stored, with no settlement job."""
        return False

    def route(self, host: str, model_route: str | None) -> str | None:
        return judge_route(model_route) if model_route else None

    def wanted(self, backend: Backend, work: Pass, *, is_last_round: bool) -> Wanted:
        return self.to_ask(work, with_failed=is_last_round and not work.unattended)

    def to_ask(self, work: Pass | NewPass, *, with_failed: bool) -> Wanted:
        version = self.question.version
        asking = self.asking
        if work.batches and self.question.most_in_batch > 1:
            asking = replace(asking, lane=f"coalesce({asking.lane}, s.id)")
        return subjects.to_ask(work, self.name, version, asking, with_failed=with_failed)


class SettledStage(QuestionStage[ContextT]):
    """A question whose answers change a register."""

    def settle(self, connection: Connection, subject: Subject, judgment: StoredJudgment) -> None:
        """Brings the registers in line with the subject's current judgment."""
        raise NotImplementedError

    def catch_up(self, connection: Connection, subject: Subject) -> None:
        """Settles the subject's current judgment, unless that has been done."""
        if subject.judgment_id and subject.judgment_id != subject.settled_id:
            self.settle(connection, subject, judgments.get(connection, subject.judgment_id))
            subjects.mark_settled(connection, subject)
