"""What a session did in a stretch of its transcript, and what it is doing right now."""

import re
import statistics
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from oko.commits import Reported, directory_of, quiet_commits, reported_commits
from oko.events import (
    REPORT_KEY,
    SEND_KEY,
    SENDER_KEY,
    Event,
    EventType,
    Sender,
    output_of,
    stored_text,
)
from oko.guards.acts import ACTING_TOOLS, act_of_stored
from oko.lake.tail import Mark, Tail
from oko.lake.transcript import Transcript
from oko.masking import mask
from oko.text import one_line, storable
from oko.times import rfc3339

_LINE_CHARACTERS = 300
_SHORT_RESULT = 6000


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
class Edited:
    place: Place
    path: str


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
    inherited: int = 0
    """How many of its prompts and calls were copied from a session that it continues."""


class Digester:
    def __init__(
        self,
        marks: Mapping[int, Mark],
        since: datetime,
        waits: re.Pattern[str],
        directory: Callable[[], str | None] = lambda: None,
    ) -> None:
        """`directory` gives the session's own, as far as its transcript has been read."""
        self._directory = directory
        self.untimed = 0
        """How many steps have no time of their own, and were given the last one before them."""
        self.edited: dict[str, Edited] = {}
        """The last edit of each file, by path."""
        self._marks, self._since, self._waits = marks, since, waits
        self._activity = Activity()
        self._calls: dict[str | None, tuple[Event, str | None]] = {}
        """Calls that await a result, by id, each with the directory of its record."""
        self._said_since_call: list[Said] = []
        self._in_turn = False

    def digest(self, events: Iterable[Event]) -> Activity:
        last: datetime | None = None
        for event in events:
            mark = self._marks.get(event.line, Mark(None, None, None))
            if event.type is EventType.TOOL_CALL:  # its result may fall inside the window
                self._calls[event.call_id] = event, mark.directory
            # An early Codex gives only its header a time.
            last = event.at or last or next((m.at for m in self._marks.values() if m.at), None)
            if event.sender is Sender.HARNESS:
                continue
            self.untimed += event.at is None
            if last and last >= self._since:
                self._add(event, Place(mark.id or rfc3339(last), last, mark.id, event.call_id))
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
        cited = [entry.place for kind in entries for entry in kind]
        cited += [edit.place for edit in self.edited.values()]
        places = sorted(cited, key=lambda place: place.at)
        return replace(activity, places=[*dict.fromkeys(place.id for place in places)])

    def _add(self, event: Event, place: Place) -> None:
        activity = self._activity
        if event.sender is Sender.GESTURE or REPORT_KEY in event.extra:
            return
        if event.copied and event.type in (EventType.USER, EventType.TOOL_CALL):
            activity.inherited += 1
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
        activity.turns[-1] = Turn(turn.place, until, seconds, turn.calls + is_call, ended=False)
        if event.type is EventType.ASSISTANT:
            self._said_since_call.append(Said(place, stored_text(event)))
        elif is_call:
            activity.decisions += self._said_since_call
            self._said_since_call = []
            activity.commands.append(Command(place, event.tool_name, first_line(event)))
        elif event.type is EventType.TOOL_RESULT:
            self._result(event, place)

    def _result(self, event: Event, place: Place) -> None:
        call, start = self._calls.pop(event.call_id, (Event(line=0), None))
        if (call.tool_name or "").lower() in ACTING_TOOLS:
            self._changes(call, event, place, start)
        if self._is_unremarkable(event):  # most are, and need not be masked
            return
        activity, text = self._activity, stored_text(event)
        output = output_of(text)
        if event.is_error:
            error = one_line(output, _LINE_CHARACTERS)
            activity.failed.append(Failure(place, call.tool_name, first_line(call), error))
        # A command's output can be recorded twice: as it was polled, and whole.
        known = {commit.revision for commit in activity.commits}
        activity.commits += [
            Commit(**vars(reported), place=place, directory=directory_of(call.text, start))
            for reported in reported_commits(call.text, text)
            if reported.revision not in known
        ]
        activity.waits += [
            Said(place, one_line(line, _LINE_CHARACTERS)) for line in self._waits_in(output)
        ]

    def _changes(self, call: Event, result: Event, place: Place, start: str | None) -> None:
        """Adds what only the call itself tells: its edits, and the commits that git kept quiet."""
        own = self._directory()
        act = act_of_stored(call.tool_name, call.text, start or own)
        self._activity.commits += [
            Commit(None, made.revision, _shown(made.subject), place, directory_of(call.text, start))
            for made in quiet_commits(act, output_of(result.text), has_failed=bool(result.is_error))
        ]
        for edit in () if result.is_error else act.edits:
            # Outside the checkout, a shell command mostly writes logs and scratch files.
            if act.files or edit.path.startswith(f"{own}/"):
                path = _shown(edit.path)
                self.edited[path] = Edited(place, path)

    def _is_unremarkable(self, result: Event) -> bool:
        """Whether a short result shows no failure, commit or wait."""
        if result.is_error or len(result.text) > _SHORT_RESULT:
            return False
        return "] " not in result.text and not self._waits_in(output_of(result.text))

    def _waits_in(self, output: str) -> list[str]:
        lines = dict.fromkeys(output.splitlines())
        return [line for line in lines if self._waits.search(line[:_LINE_CHARACTERS])]

    def _end_turn(self) -> None:
        activity = self._activity
        if self._in_turn:
            activity.turns[-1] = replace(activity.turns[-1], ended=bool(self._said_since_call))
        activity.to_operator += self._said_since_call
        self._said_since_call, self._in_turn = [], False


def _shown(text: str) -> str:
    return mask(storable(text))


def first_line(call: Event) -> str:
    """Summarises a call in one line: its first, or the path if it takes named arguments."""
    lines = stored_text(call).strip().splitlines() or [""]
    files = (line for line in lines if line.startswith(("file_path: ", "path: ")))
    is_named_argument = lines[0].partition(" ")[0].endswith(":")
    return one_line(next(files, lines[0]) if is_named_argument else lines[0], _LINE_CHARACTERS)


IDLE, AWAITING_MODEL, IN_CALL = "idle", "awaiting the model", "in a call"

_RECORDS = 2000
_NEVER = datetime.max.replace(tzinfo=UTC)


@dataclass(frozen=True)
class CurrentActivity:
    state: str
    since: datetime
    tool: str | None = None
    input: str | None = None
    shape: str | None = None
    norm: float | None = None
    """The median seconds of the session's recent calls of that shape."""


def current_activity(transcript: Transcript) -> CurrentActivity | None:
    """Works out whether the session is idle, in a call or awaiting the model. None if unknown."""
    last: CurrentActivity | None = None
    running: dict[str | None, CurrentActivity] = {}
    seconds: dict[str | None, list[float]] = {}
    for event in Tail(transcript, _NEVER, _RECORDS).events():
        is_error_notice = event.type is EventType.ASSISTANT  # with which a harness ends the turn
        if event.at is None or (event.sender is Sender.HARNESS and not is_error_notice):
            continue
        if REPORT_KEY in event.extra:
            continue
        if event.type is EventType.TOOL_CALL:
            running[event.call_id] = _call(event, event.at)
        elif event.type is EventType.TOOL_RESULT:
            last = CurrentActivity(AWAITING_MODEL, event.at)
            if call := running.pop(event.call_id, None):
                seconds.setdefault(call.shape, []).append((event.at - call.since).total_seconds())
        else:
            running.clear()
            is_prompt = event.type is EventType.USER and event.sender is not Sender.GESTURE
            last = CurrentActivity(AWAITING_MODEL if is_prompt else IDLE, event.at)
    for call in running.values():
        alike = seconds.get(call.shape)
        return replace(call, norm=statistics.median(alike) if alike else None)
    return last


def _call(event: Event, at: datetime) -> CurrentActivity:
    line = first_line(event)
    word = line.partition(" ")[0]
    shape = " ".join(filter(None, (event.tool_name, None if word.endswith(":") else word)))
    return CurrentActivity(IN_CALL, at, event.tool_name, line, shape)
