"""Cuts a session into the windows that it is reviewed in, and makes its tasks from its readings."""

from oko.model.declaration import chosen_service
from oko.questions.review import Review
from oko_actors.engine.backend import Backend
from oko_actors.engine.stage import ChangedSession, SessionStage
from oko_actors.registers.ledger import derive
from oko_actors.registers.reviews import cut_windows, settle_calm_messages, take_back_retired
from oko_store.database import Connection, Lock, lock
from oko_store.fleet.jobs import LINKAGE, Job
from oko_store.fleet.passes import Pass
from oko_store.fleet.planning import Wanted
from oko_store.judging import windows
from oko_store.tasks import linkage


class Derive(SessionStage):
    name, title, queue = "derive", "Finding tasks", LINKAGE

    def session_changed(self, connection: Connection, session: ChangedSession) -> None:
        linkage.fall_behind(connection, linkage.DERIVED, session.id)

    def wanted(self, backend: Backend, work: Pass, *, is_last_round: bool) -> Wanted:
        return linkage.DERIVED.behind(work.scope, _rules(_review_and_size(backend)[1]))

    def apply(self, connection: Connection, backend: Backend, job: Job) -> None:
        review, tokens = _review_and_size(backend)
        if session := linkage.catch_up(connection, linkage.DERIVED, job.subject, _rules(tokens)):
            cuts = cut_windows(connection, session, review, tokens)
            lock(connection, Lock.MESSAGES)
            windows.store(connection, session, cuts)
            take_back_retired(connection, session)
            derive(connection, session)
            settle_calm_messages(connection, session)


def _review_and_size(backend: Backend) -> tuple[Review, int]:
    """Returns the review, and the size of window that the chosen judge can read."""
    review = Review.load(backend.settings.home)
    return review, review.window_tokens(chosen_service(backend.settings))


def _rules(tokens: int) -> str:
    return f"{Review.version}.{tokens}"


STAGE = Derive()
