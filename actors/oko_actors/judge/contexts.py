"""Loading what each question needs to see about its subject."""

from collections.abc import Callable

from oko.questions.construct import Construct, ConstructContext
from oko.questions.instruction import Instruction, InstructionContext
from oko.questions.lesson import Incident, Lesson, LessonContext
from oko.questions.observation import Observation, ObservationContext
from oko.questions.one_off import OneOff, Step
from oko.questions.reading import Reading, ReadingContext
from oko.questions.reflection import Reflection, ReflectionContext
from oko.questions.shape import CANDIDATES, Shape, ShapeContext
from oko.questions.verdict import Verdict, VerdictContext
from oko_store.database import Connection
from oko_store.defects import defects, shapes, windows
from oko_store.judging import subjects
from oko_store.sessions import events, turns


def _reading(connection: Connection, message_id: str) -> ReadingContext:
    return _readings(connection, [message_id])[message_id]


def _readings(connection: Connection, message_ids: list[str]) -> dict[str, ReadingContext]:
    found = turns.with_previous_answers(connection, message_ids)
    return {message_id: ReadingContext(*own) for message_id, own in found.items()}


def _reflection(connection: Connection, message_id: str) -> ReflectionContext:
    spot = turns.spot_of(connection, message_id)
    request, before = turns.before(connection, spot)
    return ReflectionContext(
        request=request,
        before=before,
        message=events.load(connection, spot.event_id),
        after=turns.after(connection, spot),
        recent_defects=defects.recent_titles(connection, message_id),
    )


def _one_off(connection: Connection, key: str) -> list[Step]:
    return windows.load(connection, subjects.about(connection, OneOff.name, key)["steps"])


def _verdict(connection: Connection, message_id: str) -> VerdictContext:
    about = subjects.about(connection, Verdict.name, message_id)
    named = {message_id, about["last"], *about["later"], *about["linked"], *about["corrections"]}
    spots = {name: turns.spot_of(connection, name) for name in named}
    calls = [call for call, _ in about["oneOffs"]]
    loaded = events.by_id(connection, [*calls, *(spot.event_id for spot in spots.values())])
    linked = []
    for spot in (spots[name] for name in about["linked"]):
        linked += [loaded[spot.event_id], *turns.through(connection, spot, spot).events]
    return VerdictContext(
        request=loaded[spots[message_id].event_id],
        work=turns.through(connection, spots[message_id], spots[about["last"]]),
        later=[loaded[spots[name].event_id] for name in about["later"]],
        linked=linked,
        corrections=frozenset(spots[name].event_id for name in about["corrections"]),
        one_offs=[(category, loaded[call]) for call, category in about["oneOffs"]],
    )


def _shape(connection: Connection, defect_id: str) -> ShapeContext:
    title, quotes = defects.title(connection, defect_id), defects.quotes(connection, defect_id, 4)
    cited = events.by_id(connection, [event_id for event_id, _ in quotes])
    words = " ".join([title, *(quote for _, quote in quotes)])
    return ShapeContext(
        title,
        [(cited[event_id], quote) for event_id, quote in quotes],
        shapes.likeliest(connection, defect_id, words, CANDIDATES),
    )


def _construct(connection: Connection, key: str) -> ConstructContext:
    about = subjects.about(connection, Construct.name, key)
    return ConstructContext(
        defects.title(connection, about["defect"]), events.load(connection, about["event"])
    )


def _observation(connection: Connection, key: str) -> ObservationContext:
    event_id = subjects.about(connection, Observation.name, key)["event"]
    return ObservationContext(
        events.load(connection, event_id), defects.open_and_like(connection, event_id)
    )


def _instruction(connection: Connection, key: str) -> InstructionContext:
    about = subjects.about(connection, Instruction.name, key)
    return InstructionContext(
        turn=events.load(connection, about["event"]),
        work=turns.following(connection, about["event"], about["end"]),
        source=about["source"],
        extra=about["extra"],
        supervisor=about["supervisor"],
    )


def _lesson(connection: Connection, key: str) -> LessonContext:
    about = subjects.about(connection, Lesson.name, key)
    said = events.by_id(connection, [each["event"] for each in about["incidents"]])
    incidents = [Incident(each["title"], said[each["event"]]) for each in about["incidents"]]
    return LessonContext(about["name"], incidents, events.load(connection, about["event"]))


def as_if_a_task(connection: Connection, message_id: str) -> VerdictContext:
    """What a verdict would see if this message opened a task, and the next one another."""
    spot = turns.spot_of(connection, message_id)
    return VerdictContext(
        events.load(connection, spot.event_id), turns.through(connection, spot, spot)
    )


LOADERS: dict[str, Callable[[Connection, str], object]] = {
    Reading.name: _reading,
    Reflection.name: _reflection,
    OneOff.name: _one_off,
    Verdict.name: _verdict,
    Shape.name: _shape,
    Construct.name: _construct,
    Observation.name: _observation,
    Instruction.name: _instruction,
    Lesson.name: _lesson,
}


def load_contexts(connection: Connection, wanted: list[tuple[str, str]]) -> list[object]:
    """For each question and key. Readings, the most numerous, take one query together."""
    keys = [key for question, key in wanted if question == Reading.name]
    readings = _readings(connection, keys) if keys else {}
    return [
        readings[key] if question == Reading.name else LOADERS[question](connection, key)
        for question, key in wanted
    ]
