"""What a session did in a stretch of its transcript, each entry with its place."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime

from oko.commits import Reported, directory_of, reported_commits
from oko.events import SEND_KEY, SENDER_KEY, Event, EventType, Sender, stored_text
from oko.lake.tail import Mark
from oko.text import one_line
from oko.times import rfc3339

_LINE_CHARACTERS = 300


@dataclass(frozen=True)
class Place:
    id: str
    """The record's id, else its time."""
    at: datetime
    record: str | None
    call: str | None


@dataclass(frozen=True)
class Said:
    place: Place
    text: str


@dataclass(frozen=True)
class Prompt(Said):
    sender: str
    """`operator`, the session that sent it, or `agent` where none is recorded."""
    send: str | None


@dataclass(frozen=True)
class Command:
    place: Place
    tool: str | None
    input: str


@dataclass(frozen=True)
class Failure(Command):
    error: str


@dataclass(frozen=True)
class Commit(Reported):
    place: Place
    directory: str | None


@dataclass(frozen=True)
class Turn:
    place: Place
    until: datetime
    seconds: float
    calls: int
    ended: bool


@dataclass
class Activity:
    places: list[str] = field(default_factory=list)
    prompts: list[Prompt] = field(default_factory=list)
    commands: list[Command] = field(default_factory=list)
    commits: list[Commit] = field(default_factory=list)
    failed: list[Failure] = field(default_factory=list)
    waits: list[Said] = field(default_factory=list)
    decisions: list[Said] = field(default_factory=list)
    to_operator: list[Said] = field(default_factory=list)
    turns: list[Turn] = field(default_factory=list)


class Digester:
    def __init__(self, marks: Mapping[int, Mark], since: datetime, waits: re.Pattern[str]) -> None:
        self._marks, self._since, self._waits = marks, since, waits
        self._activity = Activity()
        self._calls: dict[str | None, tuple[Event, str | None]] = {}
        """Calls that await a result, by id, each with the directory that it names."""
        self._said_since_call: list[Said] = []
        self._in_turn = False

    def digest(self, events: Iterable[Event]) -> Activity:
        for event in events:
            mark = self._marks.get(event.line, Mark(None, None, None))
            if event.type is EventType.TOOL_CALL:  # its result may fall inside the window
                self._calls[event.call_id] = event, directory_of(event.text, mark.directory)
            if event.at and event.at >= self._since and event.sender is not Sender.HARNESS:
                self._add(
                    event, Place(mark.id or rfc3339(event.at), event.at, mark.id, event.call_id)
                )
        self._end_turn()
        activity = self._activity
        entries = (
            activity.prompts,
            activity.commands,
            activity.commits,
            activity.failed,
            activity.waits,
            activity.decisions,
            activity.to_operator,
            activity.turns,
        )
        places = sorted(
            (entry.place for kind in entries for entry in kind), key=lambda place: place.at
        )
        return replace(activity, places=[*dict.fromkeys(place.id for place in places)])

    def _add(self, event: Event, place: Place) -> None:
        activity = self._activity
        if event.sender is Sender.GESTURE:
            return
        if event.type is EventType.USER:
            self._end_turn()
            sender, send = event.extra.get(SENDER_KEY, event.sender), event.extra.get(SEND_KEY)
            activity.prompts.append(
                Prompt(place, stored_text(event), str(sender), str(send) if send else None)
            )
        if not self._in_turn:
            activity.turns.append(Turn(place, place.at, 0, 0, ended=False))
            self._in_turn = True
        turn, is_call = activity.turns[-1], event.type is EventType.TOOL_CALL
        until = max(turn.until, place.at)
        seconds = (until - turn.place.at).total_seconds()
        activity.turns[-1] = replace(turn, until=until, seconds=seconds, calls=turn.calls + is_call)
        if event.type is EventType.ASSISTANT:
            self._said_since_call.append(Said(place, stored_text(event)))
        elif is_call:
            activity.decisions += self._said_since_call
            self._said_since_call = []
            activity.commands.append(Command(place, event.tool_name, first_line(event)))
        elif event.type is EventType.TOOL_RESULT:
            self._result(event, place)

    def _result(self, event: Event, place: Place) -> None:
        activity, text = self._activity, stored_text(event)
        call, directory = self._calls.pop(event.call_id, (Event(line=0), None))
        output = text.partition("\nOutput:")[2] or text
        if event.is_error:
            error = one_line(output, _LINE_CHARACTERS)
            activity.failed.append(Failure(place, call.tool_name, first_line(call), error))
        activity.commits += [
            Commit(**vars(reported), place=place, directory=directory)
            for reported in reported_commits(call.text, text)
        ]
        announced = (
            line for line in output.splitlines() if self._waits.search(line[:_LINE_CHARACTERS])
        )
        activity.waits += [
            Said(place, one_line(line, _LINE_CHARACTERS)) for line in dict.fromkeys(announced)
        ]

    def _end_turn(self) -> None:
        activity = self._activity
        if self._in_turn:
            activity.turns[-1] = replace(activity.turns[-1], ended=bool(self._said_since_call))
        activity.to_operator += self._said_since_call
        self._said_since_call, self._in_turn = [], False


def first_line(call: Event) -> str:
    """Summarises a call in one line: its first, or the path if it takes named arguments."""
    lines = stored_text(call).strip().splitlines() or [""]
    files = (line for line in lines if line.startswith(("file_path: ", "path: ")))
    is_named_argument = lines[0].partition(" ")[0].endswith(":")
    return one_line(next(files, lines[0]) if is_named_argument else lines[0], _LINE_CHARACTERS)
