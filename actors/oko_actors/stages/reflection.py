"""Asks whether each complaint shows a fault of the agent's, and records the defects."""

from dataclasses import replace

from oko.evaluation.cases import scene_of
from oko.fields import Record
from oko.questions.outline import Excerpt
from oko.questions.reflection import IN_MESSAGE, Reflection, ReflectionContext
from oko_actors.engine.stage import ChangedSession
from oko_actors.registers.defects import DefectStage
from oko_store.database import Connection
from oko_store.defects import defects, reflections
from oko_store.judging import dismissals, subjects
from oko_store.judging.judgments import StoredJudgment
from oko_store.judging.subjects import Asking, Subject
from oko_store.sessions import events, turns


class ReflectionStage(DefectStage[ReflectionContext]):
    question, title = Reflection, "Checking corrections"
    asking = Asking(
        # A complaint can repeat an earlier one, which the judge can say only once that is recorded.
        lane="s.id",
        only=reflections.IS_NOT_FOR_REVIEW,
        when_named=reflections.WAS_SETTLED_BY_REVIEW,
    )

    def session_changed(self, connection: Connection, session: ChangedSession) -> None:
        new = [*map(Reflection.subject, session.turns)]
        subjects.refresh(connection, self.name, session.id, new, are_all=session.has_all_turns)

    def load(self, connection: Connection, key: str) -> ReflectionContext:
        position = turns.position_of(connection, key)
        request, before = turns.before(connection, position)
        return ReflectionContext(
            request=request,
            before=before,
            message=events.load(connection, position.event_id),
            after=turns.after(connection, position),
            recent_defects=defects.recent_titles(connection, key),
            dismissals=dismissals.recent(connection, position.session_id, with_preferences=False),
        )

    def settle(self, connection: Connection, subject: Subject, judgment: StoredJudgment) -> None:
        if (named := judgment.details.get("sameAs") or "").startswith(IN_MESSAGE):
            same = {"sameAs": self._defect_in(connection, int(named.removeprefix(IN_MESSAGE)))}
            judgment = replace(judgment, details=judgment.details | same)
        super().settle(connection, subject, judgment)

    def _defect_in(self, connection: Connection, event_id: int) -> str | None:
        """Returns an earlier message's defect. Their settlements can come in either order."""
        key = reflections.message_at(connection, event_id)
        earlier = subjects.find(connection, self.name, key, for_update=True) if key else None
        if earlier is None:
            return None
        self.catch_up(connection, earlier)
        return defects.of_subject(connection, earlier.id)

    def example(self, case: Record) -> ReflectionContext:
        scene = scene_of(case)
        request, before = next(iter(scene.before), None), Excerpt(scene.before[1:])
        return ReflectionContext(request, before, scene.message, Excerpt(scene.after), {})


STAGE = ReflectionStage()
