"""Asks whether each complaint shows a fault of the agent's, and records the defects."""

from oko.evaluation.cases import scene_of
from oko.fields import Record
from oko.questions.outline import Excerpt
from oko.questions.reflection import Reflection, ReflectionContext
from oko_actors.engine.stage import ChangedSession
from oko_actors.registers.defects import DefectStage
from oko_store.database import Connection
from oko_store.defects import defects, reflections
from oko_store.judging import subjects
from oko_store.judging.subjects import Asking
from oko_store.sessions import events, turns


class ReflectionStage(DefectStage[ReflectionContext]):
    question, title, counted_as = Reflection, "Reflecting", ("", "reflected on")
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
        )

    def example(self, case: Record) -> ReflectionContext:
        scene = scene_of(case)
        request, before = next(iter(scene.before), None), Excerpt(scene.before[1:])
        return ReflectionContext(request, before, scene.message, Excerpt(scene.after), {})


STAGE = ReflectionStage()
