"""The labelled cases that ship with Oko, as the contexts that its questions take."""

import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from importlib.resources import files
from itertools import count, takewhile

from oko.events import EventType, Sender, StoredEvent
from oko.fields import Record
from oko.steps import Step

_SPEAKERS = {
    "you": (EventType.USER, Sender.OPERATOR),
    "agent": (EventType.ASSISTANT, Sender.AGENT),
    "gesture": (EventType.USER, Sender.GESTURE),
    "harness": (EventType.USER, Sender.HARNESS),
}
_PLACED = re.compile(r"(.+) (\d+(?:\|\d+)*)")
_QUALIFIED = re.compile(r"(\w+) \w+ ([\d|]+)")
_RECEIPT = "ok: The file has been updated."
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

    def scored(self, findings: frozenset[str]) -> frozenset[str]:
        """Spells each finding as the label that it meets, and leaves out the unlabelled."""
        labels = {form: label for label in self.expected for form in _forms_of(label)}
        ignored = {form for label in self.unlabelled for form in _forms_of(label)} - {*labels}
        unqualified = {*labels, *ignored} - {_plain(f) for f in labels if _plain(f) != f}
        ignored |= {f for f in findings if _plain(f) != f and _plain(f) in unqualified}
        return frozenset(labels.get(finding, finding) for finding in findings - ignored)


@dataclass(frozen=True)
class Scene:
    before: list[StoredEvent]
    message: StoredEvent
    after: list[StoredEvent]


def kind_of(label: str) -> str:
    """A label without its message numbers: `fault` for `fault 3`."""
    return placed[1] if (placed := _PLACED.fullmatch(label)) else label


def _plain(label: str) -> str:
    """A label without its qualifier: `fault 3` for `fault noticed 3`."""
    return " ".join(parts.groups()) if (parts := _QUALIFIED.fullmatch(label)) else label


def _forms_of(label: str) -> list[str]:
    placed = _PLACED.fullmatch(label)
    return [f"{placed[1]} {number}" for number in placed[2].split("|")] if placed else [label]


def labelled_cases(examples: Mapping[str, Callable[[Record], object]]) -> list[Case]:
    """Loads the cases of these questions, each with the function that builds its context.

    A question's key in a table gives the right findings, or gives them for each message number.
    `fault 3|5` is met by either number, and a label that ends in `?` is neither right nor wrong.
    `fault noticed 3` expects `fault 3` as well, and `fault 3` alone leaves the qualifier unscored.
    """
    cases = []
    for name, table in _tables():
        for question in (question for question in examples if question in table):
            given = table[question]
            for number, labels in given.items() if isinstance(given, dict) else [(None, given)]:
                optional = {label for label in labels if label.endswith("?")}
                required = frozenset(labels) - optional
                case = Case(
                    f"{name}#{number}" if number else name,
                    question,
                    examples[question](table | {"number": number}),
                    required.union(map(_plain, required)),
                    frozenset(label.removesuffix("?") for label in optional),
                )
                cases.append(case)
    return cases


def _tables() -> Iterator[tuple[str, Record]]:
    """Yields each table with its name. What stands above a file's first holds for all of them."""
    for file in sorted((files("oko.evaluation") / "labelled").iterdir(), key=lambda f: f.name):
        entries = tomllib.loads(file.read_text("utf-8"))
        shared = {key: entry for key, entry in entries.items() if not isinstance(entry, dict)}
        for name in (name for name in entries if name not in shared):
            yield f"{file.name.removesuffix('.toml')}/{name}", shared | entries[name]


def session_of(case: Record) -> list[Step]:
    """Parses a case's session: a step on each line, continued by the lines that are indented.

    A message is written `you 3: …`, so that labels can be checked against it by eye. An edit that
    has no result gets a receipt.
    """
    written = re.split(r"\n+(?=\S)", case["session"].strip())
    session, numbers = [], count(1)
    for step, following in zip(written, [*written[1:], ""], strict=True):
        who, _, text = step.replace("\n  ", "\n").partition(": ")
        if who.startswith("you") and who != f"you {next(numbers)}":
            raise ValueError(f"a message is misnumbered: {step}")
        session.append(f"{kind_of(who)}: {text}")
        if who in ("Edit", "Write") and following.partition(":")[0] not in _IS_ERROR:
            session.append(_RECEIPT)
    return steps_of(session)


def split_at_message(case: Record) -> tuple[list[Step], Step, list[Step]]:
    """Returns the steps before the case's message, that message, and the steps after it."""
    steps = session_of(case)
    index = [step.message_id for step in steps].index(case["number"])
    return steps[:index], steps[index], steps[index + 1 :]


def scene_of(case: Record) -> Scene:
    """Returns a message with a turn on each side: from its session, or as the case lists them."""
    if "session" in case:
        earlier, said, later = split_at_message(case)
        start = max((i for i, step in enumerate(earlier) if step.message_id), default=0)
        turn = takewhile(lambda step: not step.message_id, later)
        return Scene([s.event for s in earlier[start:]], said.event, [s.event for s in turn])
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
    """Parses a step, which begins with a speaker, a tool's name, or `ok` or `error`."""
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
