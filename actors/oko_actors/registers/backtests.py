"""What a guard would have done, had it been in force over all of the stored history."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

from oko.guards.acts import ACTING_TOOLS, SHELL_TOOLS, Act, act_of_stored
from oko.guards.guard import CHECK_BEFORE_FINISH, STOP_COMMAND, Guard
from oko.guards.matching import has_succeeded, is_unchecked, stops
from oko.masking import mask
from oko_store.database import Connection
from oko_store.lessons import backtests
from oko_store.lessons.backtests import DefectTurn, Placed, Step

_QUOTE_CHARACTERS = 200
_PIECE = re.compile(r"[^\s;&|][^\n;&|]*")


@dataclass(frozen=True)
class Hit:
    """A call, or the answer that finished a turn."""

    quote: str
    session_key: str
    at: datetime | None
    event_id: int
    cited_by: str | None
    """A defect that cites it."""


@dataclass(frozen=True)
class Incident:
    defect: str
    title: str
    quotes: list[Hit]
    """What the guard would have hit. For one that it misses, what the defect cites."""


@dataclass(frozen=True)
class Backtest:
    guard: Guard
    product: str | None
    sessions: int
    tested: int
    """How many calls, or for a check before finishing how many finishes."""
    stopped: list[Incident]
    missed: list[Incident]
    other_count: int
    others: list[Hit]
    """The hits outside the incidents, newest first, up to the limit."""


def backtest(
    connection: Connection,
    guard: Guard,
    product: str | None,
    defect_ids: Iterable[str] = (),
    limit: int | None = None,
) -> Backtest:
    """Tests the guard on a product's sessions, or with None on all of them.

    A defect is stopped by a hit in the turn of an act that it cites.
    """
    directories = backtests.directories(connection, product)
    judge = _finishes if guard.kind == CHECK_BEFORE_FINISH else _calls
    with connection.transaction():
        is_hit = dict(judge(connection, guard, directories))
    hits = backtests.placed(connection, [event for event, hit in is_hit.items() if hit])

    def quoted(event: Placed) -> Hit:
        return _as_hit(event, _quote(guard, event, directories[event.session_id]))

    titles = backtests.titles(connection, list(defect_ids))
    turns = backtests.turns_of(connection, list(titles))
    stopped, missed, counted = [], [], set[object]()
    for defect, title in titles.items():
        own = [turn for turn in turns if turn.defect == defect]
        if inside := [hit for hit in hits if any(_is_in(turn, hit) for turn in own)]:
            stopped.append(Incident(defect, title, [*map(quoted, inside)]))
            counted.update(map(_identity, inside))
        else:
            cited = {turn.event_id: mask(turn.quote) for turn in own}
            events = backtests.placed(connection, list(cited))
            missed.append(Incident(defect, title, [_as_hit(e, cited[e.id]) for e in events]))
    others = [*{_identity(hit): hit for hit in hits if _identity(hit) not in counted}.values()]
    shown = [*map(quoted, others[:limit])]
    return Backtest(
        guard, product, len(directories), len(is_hit), stopped, missed, len(others), shown
    )


def _calls(
    connection: Connection, guard: Guard, directories: dict[int, str | None]
) -> Iterator[tuple[int, bool]]:
    tools = SHELL_TOOLS if guard.kind == STOP_COMMAND else ACTING_TOOLS
    for call in backtests.calls(connection, list(directories), tools):
        act = act_of_stored(call.tool_name, call.text, directories[call.session_id])
        yield call.id, stops(guard, act)


def _finishes(
    connection: Connection, guard: Guard, directories: dict[int, str | None]
) -> Iterator[tuple[int, bool]]:
    """A finish is held back once, so each is judged by the calls since the one before it."""
    steps = backtests.steps(connection, list(directories), ACTING_TOOLS)
    for session, own in groupby(steps, lambda step: step.session_id):
        acts: list[tuple[Act, bool | None]] = []
        awaiting: dict[str | None, int] = {}
        last: Step | None = None
        for step in (*own, None):
            if step is None or step.type == "user":
                if last and last.type == "assistant":
                    yield last.id, is_unchecked(guard, acts)
                    acts, awaiting = [], {}
            elif step.text:
                awaiting[step.call_id] = len(acts)
                acts.append((act_of_stored(step.tool_name, step.text, directories[session]), None))
            elif step.type == "tool_result" and step.call_id in awaiting:
                at = awaiting[step.call_id]
                acts[at] = acts[at][0], has_succeeded(step.is_error)
            last = step


def _is_in(turn: DefectTurn, event: Placed) -> bool:
    return event.session_id == turn.session_id and turn.after < event.position < turn.before


def _identity(event: Placed) -> object:
    """What an event shares with its copy in a fork."""
    return event.at, event.text


def _as_hit(event: Placed, quote: str) -> Hit:
    return Hit(quote, event.session_key, event.at, event.id, event.cited_by)


def _quote(guard: Guard, event: Placed, directory: str | None) -> str:
    """The event's text; of a long call, from the part that the guard matches."""
    text, start = mask(event.text), 0
    if event.tool_name and len(text) > _QUOTE_CHARACTERS:
        for piece in _PIECE.finditer(text):
            if stops(guard, act_of_stored(event.tool_name, piece[0], directory)):
                start = piece.start()
                break
    end = start + _QUOTE_CHARACTERS
    return "…" * (start > 0) + text[start:end] + "…" * (end < len(text))
