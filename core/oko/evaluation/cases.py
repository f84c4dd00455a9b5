"""The labelled cases that ship with Oko, as the contexts that its questions take."""

import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from importlib.resources import files
from itertools import count

from oko.events import SENDER_KEY, EventType, Sender, StoredEvent
from oko.fields import Record
from oko.questions.construct import Construct, ConstructContext
from oko.questions.instruction import Instruction, InstructionContext
from oko.questions.lesson import Incident, Lesson, LessonContext
from oko.questions.observation import Observation, ObservationContext, observation_text
from oko.questions.one_off import OneOff, Step
from oko.questions.outline import Work
from oko.questions.reading import Reading, ReadingContext
from oko.questions.reflection import Reflection, ReflectionContext
from oko.questions.shape import Shape, ShapeContext
from oko.questions.verdict import Verdict, VerdictContext

_SPEAKERS = {"you": (EventType.USER, Sender.OPERATOR), "agent": (EventType.ASSISTANT, Sender.AGENT)}
_IS_ERROR = {"ok": False, "error": True}


@dataclass(frozen=True)
class Case:
    id: str
    question: str
    context: object
    expected: frozenset[str]
    """What `Question.findings` gives for a right answer."""
    unlabelled: frozenset[str] = frozenset()
    """Findings that are neither right nor wrong here."""


@dataclass(frozen=True)
class _Scene:
    before: list[StoredEvent]
    message: StoredEvent
    after: list[StoredEvent]


def packaged_cases() -> list[Case]:
    """A table of a file is a case for each question that it has a key for.

    What stands above a file's first table holds for all of them.
    """
    cases = []
    for file in sorted((files("oko.evaluation") / "labelled").iterdir(), key=lambda f: f.name):
        entries = tomllib.loads(file.read_text("utf-8"))
        shared = {key: entry for key, entry in entries.items() if not isinstance(entry, dict)}
        for name in (name for name in entries if name not in shared):
            case_id, table = f"{file.name.removesuffix('.toml')}/{name}", shared | entries[name]
            cases += [
                Case(case_id, question, context_of(table), frozenset(table[question]))
                for question, context_of in _CONTEXTS.items()
                if question in table
            ]
    return cases


def _scene(table: Record) -> _Scene:
    ids = count(1)
    before = [_event(step, ids) for step in table.get("before", [])]
    message = _event(f"you: {table['message']}", ids)
    return _Scene(before, message, [_event(step, ids) for step in table.get("after", [])])


def _event(step: str, ids: Iterator[int]) -> StoredEvent:
    """A step begins with `you`, `agent`, a tool's name, or `ok` or `error` for its result."""
    event_id, (who, _, text) = next(ids), step.partition(": ")
    if who in _SPEAKERS:
        return StoredEvent(event_id, *_SPEAKERS[who], text)
    if who in _IS_ERROR:
        call_id = str(event_id - 1)
        return StoredEvent(
            event_id, EventType.TOOL_RESULT, Sender.TOOL, text, None, call_id, _IS_ERROR[who]
        )
    return StoredEvent(event_id, EventType.TOOL_CALL, Sender.AGENT, text, who, str(event_id))


def _reading(table: Record) -> ReadingContext:
    scene = _scene(table)
    answers = [event.text for event in scene.before if event.type is EventType.ASSISTANT]
    return ReadingContext(scene.message, answers[-1] if answers else None)


def _reflection(table: Record) -> ReflectionContext:
    scene = _scene(table)
    request, before = next(iter(scene.before), None), Work(scene.before[1:])
    return ReflectionContext(request, before, scene.message, Work(scene.after), {})


def _one_off(table: Record) -> list[Step]:
    scene = _scene(table)
    results = {e.call_id: e for e in scene.after if e.type is EventType.TOOL_RESULT}
    calls = (event for event in scene.after if event.type is EventType.TOOL_CALL)
    return [Step(scene.message, call, results.get(call.call_id)) for call in calls]


def _verdict(table: Record) -> VerdictContext:
    scene = _scene(table)
    return VerdictContext(scene.message, Work(scene.after))


def _shape(table: Record) -> ShapeContext:
    scene = _scene(table)
    known = {f"shape-{number}": name for number, name in enumerate(table["shapes"], 1)}
    return ShapeContext(
        table["title"], [(e, e.text) for e in (scene.message, *scene.before)], known
    )


def _construct(table: Record) -> ConstructContext:
    return ConstructContext(table["title"], _record(table["diff"]))


def _observation(table: Record) -> ObservationContext:
    return ObservationContext(_record(observation_text(table)), {})


def _instruction(table: Record) -> InstructionContext:
    scene, extra = _scene(table), {SENDER_KEY: table["sender"]}
    turn = replace(scene.message, sender=Sender.AGENT)
    return InstructionContext(turn, Work(scene.after), "this case", extra, table["supervisor"])


def _lesson(table: Record) -> LessonContext:
    ids = count(2)
    incidents = [Incident(table["mistake"], _event(f"you: {said}", ids)) for said in table["said"]]
    return LessonContext(table["mistake"], incidents, _record(table["file"]))


def _record(text: str) -> StoredEvent:
    return StoredEvent(1, EventType.USER, Sender.RECORD, text)


_CONTEXTS: dict[str, Callable[[Record], object]] = {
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
