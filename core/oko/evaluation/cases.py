"""The labelled cases that ship with Oko, as the contexts that its questions take."""

import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.resources import files
from itertools import count

from oko.events import EventType, Sender, StoredEvent
from oko.fields import Record
from oko.questions.one_off import OneOff, Step
from oko.questions.outline import Work
from oko.questions.reading import Reading, ReadingContext
from oko.questions.reflection import Reflection, ReflectionContext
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
    """A table of a file is a case for each question that it has a key for."""
    cases = []
    for file in sorted((files("oko.evaluation") / "labelled").iterdir(), key=lambda f: f.name):
        for name, table in tomllib.loads(file.read_text("utf-8")).items():
            case_id, scene = f"{file.name.removesuffix('.toml')}/{name}", _scene(table)
            cases += [
                Case(case_id, question, context_of(scene), frozenset(table[question]))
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


def _reading(scene: _Scene) -> ReadingContext:
    answers = [event.text for event in scene.before if event.type is EventType.ASSISTANT]
    return ReadingContext(scene.message, answers[-1] if answers else None)


def _reflection(scene: _Scene) -> ReflectionContext:
    request, before = next(iter(scene.before), None), Work(scene.before[1:])
    return ReflectionContext(request, before, scene.message, Work(scene.after), {})


def _one_off(scene: _Scene) -> list[Step]:
    results = {e.call_id: e for e in scene.after if e.type is EventType.TOOL_RESULT}
    calls = (event for event in scene.after if event.type is EventType.TOOL_CALL)
    return [Step(scene.message, call, results.get(call.call_id)) for call in calls]


def _verdict(scene: _Scene) -> VerdictContext:
    return VerdictContext(scene.message, Work(scene.after))


_CONTEXTS: dict[str, Callable[[_Scene], object]] = {
    Reading.name: _reading,
    Reflection.name: _reflection,
    OneOff.name: _one_off,
    Verdict.name: _verdict,
}
