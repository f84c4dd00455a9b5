"""The labelled cases that ship with Oko, as the contexts that its questions take."""

import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.resources import files
from itertools import count

from oko.events import EventType, Sender, StoredEvent
from oko.fields import Record
from oko.steps import Step

_SPEAKERS = {"you": (EventType.USER, Sender.OPERATOR), "agent": (EventType.ASSISTANT, Sender.AGENT)}
_STEPS_A_SESSION = 1000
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
class Scene:
    before: list[StoredEvent]
    message: StoredEvent
    after: list[StoredEvent]


def labelled_cases(examples: Mapping[str, Callable[[Record], object]]) -> list[Case]:
    """Loads the cases of these questions, each with the function that builds its context.

    A table of a file is a case for each question that it has a key for. What stands above a
    file's first table holds for all of them.
    """
    cases = []
    for file in sorted((files("oko.evaluation") / "labelled").iterdir(), key=lambda f: f.name):
        entries = tomllib.loads(file.read_text("utf-8"))
        shared = {key: entry for key, entry in entries.items() if not isinstance(entry, dict)}
        for name in (name for name in entries if name not in shared):
            case_id, table = f"{file.name.removesuffix('.toml')}/{name}", shared | entries[name]
            cases += [
                Case(case_id, question, context_of(table), frozenset(table[question]))
                for question, context_of in examples.items()
                if question in table
            ]
    return cases


def scene_of(case: Record) -> Scene:
    ids = count(1)
    before = [event_of(step, next(ids)) for step in case.get("before", [])]
    message = event_of(f"you: {case['message']}", next(ids))
    return Scene(before, message, [event_of(step, next(ids)) for step in case.get("after", [])])


def steps_of(session: list[str], session_id: int = 0) -> list[Step]:
    """Builds a session from its steps. Messages are numbered from 1, and sessions are in order."""
    steps: list[Step] = []
    numbers = count(1)
    for position, text in enumerate(session, session_id * _STEPS_A_SESSION + 1):
        event = event_of(text, position)
        message_id = str(next(numbers)) if event.sender is Sender.OPERATOR else None
        call = steps[-1].event if steps and event.type is EventType.TOOL_RESULT else None
        steps.append(Step(event, session_id, position, position, message_id, call=call))
    return steps


def event_of(step: str, event_id: int) -> StoredEvent:
    """Parses a step, which begins with `you`, `agent`, a tool's name, or `ok` or `error`."""
    who, _, text = step.partition(": ")
    if who in _SPEAKERS:
        return StoredEvent(event_id, *_SPEAKERS[who], text)
    if who in _IS_ERROR:
        call_id = str(event_id - 1)
        return StoredEvent(
            event_id, EventType.TOOL_RESULT, Sender.TOOL, text, None, call_id, _IS_ERROR[who]
        )
    return StoredEvent(event_id, EventType.TOOL_CALL, Sender.AGENT, text, who, str(event_id))


def record_of(text: str) -> StoredEvent:
    return StoredEvent(1, EventType.USER, Sender.RECORD, text)
