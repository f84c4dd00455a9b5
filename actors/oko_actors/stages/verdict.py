"""Asks whether each task was done."""

from oko.evaluation.cases import scene_of
from oko.fields import Record
from oko.lake.discovery import records_results
from oko.questions.outline import Excerpt
from oko.questions.verdict import Verdict, VerdictContext
from oko_actors.engine.stage import ChangedSession, QuestionStage
from oko_actors.registers.verdicts import refresh_verdicts
from oko_store.database import Connection
from oko_store.judging import subjects
from oko_store.sessions import events, sessions, turns


class VerdictStage(QuestionStage[VerdictContext]):
    question, title, counted_as = Verdict, "Verifying tasks", ("task", "verified")

    def session_changed(self, connection: Connection, session: ChangedSession) -> None:
        refresh_verdicts(connection, session.id)

    def load(self, connection: Connection, key: str) -> VerdictContext:
        about = subjects.about(connection, self.name, key)
        named = {key, about["last"], *about["later"], *about["linked"], *about["corrections"]}
        positions = {name: turns.position_of(connection, name) for name in named}
        calls = [call for call, _ in about["oneOffs"]]
        loaded = events.by_id(
            connection, [*calls, *(position.event_id for position in positions.values())]
        )
        linked = []
        for position in (positions[name] for name in about["linked"]):
            linked += [
                loaded[position.event_id],
                *turns.through(connection, position, position).events,
            ]
        return VerdictContext(
            request=loaded[positions[key].event_id],
            work=turns.through(connection, positions[key], positions[about["last"]]),
            later=[loaded[positions[name].event_id] for name in about["later"]],
            linked=linked,
            corrections=frozenset(positions[name].event_id for name in about["corrections"]),
            one_offs=[(category, loaded[call]) for call, category in about["oneOffs"]],
            records_results=_records_results(connection, positions[key].session_id),
        )

    def example(self, case: Record) -> VerdictContext:
        scene = scene_of(case)
        return VerdictContext(scene.message, Excerpt(scene.after))


def as_if_a_task(connection: Connection, message_id: str) -> VerdictContext:
    """Loads what a verdict would see if this message opened a task, and the next one another."""
    position = turns.position_of(connection, message_id)
    return VerdictContext(
        events.load(connection, position.event_id),
        turns.through(connection, position, position),
        records_results=_records_results(connection, position.session_id),
    )


def _records_results(connection: Connection, session_id: int) -> bool:
    return records_results(sessions.key_of(connection, session_id).partition(":")[0])


STAGE = VerdictStage()
