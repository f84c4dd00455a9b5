"""Any fact, beside the stretch of transcript that it quotes."""

from collections.abc import Callable
from dataclasses import dataclass, field

from oko.labels import SMALL_LOCAL_ORIGINS
from oko.one_offs import Policy
from oko.refusals import NotFound
from oko.settings import Settings
from oko_api import wording
from oko_api.operations.connection import registers
from oko_api.operations.declaration import Id, Offset, Serial, operation
from oko_api.operations.lessons.lessons import lesson_named
from oko_api.operations.lessons.preferences import preference_named
from oko_api.operations.naming import defect_named, number_in, shape_named, task_named
from oko_api.operations.sessions.catalogue import Passage, passage_around
from oko_store.database import Connection
from oko_store.defects import mechanisms, one_offs, shapes
from oko_store.judging import judgments, subjects
from oko_store.judging.judgments import Evidence
from oko_store.scope import Scope
from oko_store.sessions import events, messages
from oko_store.sessions.events import Focus
from oko_store.sessions.messages import Message

_INSTANCES_OF_SHAPE = 10


@dataclass(frozen=True)
class Finding:
    id: str
    kind: str
    """`task`, `defect`, `shape`, `lesson`, `preference`, `oneoff` or `message`."""
    title: str
    state: str
    evidence: list[Evidence]
    judged_by: str | None = None
    small_local_judge: bool = False
    reason: str | None = None
    missing: list[str] = field(default_factory=list)
    pending_cause: str | None = None
    event_id: int | None = None
    """What it is about, for one that has no quote yet."""
    message: Message | None = None
    heading: str | None = None
    """What a page shows, where that is not `title`."""
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class QuotedFinding:
    finding: Finding
    quote: Evidence | None
    passage: Passage | None


@operation("evidence.show")
def show_evidence(
    settings: Settings, id: Id, event: Serial | None = None, start: Offset = 0
) -> QuotedFinding:
    """A finding or a message, with the transcript around a quote.

    The quote is the one at `event` and `start`, or else the first.
    """
    with registers(settings) as connection:
        finding = _FINDERS.get(id.partition("-")[0], _message)(connection, settings, id)
        chosen = (
            each for each in finding.evidence if (each.event_id, each.start) == (event, start)
        )
        quote = next(chosen, None) or next(iter(finding.evidence), None)
        focus = Focus(quote.event_id, quote.start) if quote else None
        focus = focus or (Focus(finding.event_id) if finding.event_id else None)
        return QuotedFinding(finding, quote, passage_around(connection, focus) if focus else None)


def _task(connection: Connection, settings: Settings, name: str) -> Finding:
    task = task_named(connection, name)
    mechanism = mechanisms.find(connection, task.id)
    instances = _shape(connection, settings, mechanism.shape_id).evidence if mechanism else []
    return Finding(
        task.id,
        "task",
        task.request,
        task.basis if task.state == "not_done" and task.basis else task.state,
        task.evidence + [cited for cited in instances if cited not in task.evidence],
        task.judged_by,
        task.small_local_judge,
        task.reason,
        task.missing,
        task.pending_cause,
        subjects.event_of(connection, task.message_id or task.id),
        heading=wording.task_title(task),
        notes=[wording.STALE] * task.stale + [f"part of {task.part_of}"] * bool(task.part_of),
    )


def _defect(connection: Connection, _settings: Settings, name: str) -> Finding:
    defect = defect_named(connection, name)
    return Finding(
        defect.id,
        "defect",
        defect.title,
        defect.state,
        defect.evidence,
        defect.judged_by,
        defect.small_local_judge,
        pending_cause="its evidence has changed since it was judged" if defect.pending else None,
        heading=wording.defect_title(defect),
        notes=wording.defect_traits(defect),
    )


def _shape(connection: Connection, _settings: Settings, name: str) -> Finding:
    [shape] = shapes.ranked(connection, Scope(), shape_named(connection, name))
    # A list quotes either the shape's newest instances or its whole habit's, and links here.
    both = (shape, shapes.whole_habit(connection, shape.id))
    newest = dict.fromkeys(j for each in both for j in each.judgment_ids[:_INSTANCES_OF_SHAPE])
    cited = judgments.evidence(connection, [*newest])
    quotes = [quote for own in cited.values() for quote in own]
    every = len({j for each in both for j in each.judgment_ids})
    cut = [f"quotes the newest {len(newest)} of {every:,} incidents"] * (every > len(newest))
    state = "repeated" if shape.repeated else "single"
    return Finding(shape.id, "shape", shape.name, state, quotes, notes=cut)


def _lesson(connection: Connection, _settings: Settings, name: str) -> Finding:
    lesson = lesson_named(connection, name)
    judge = lesson.judged_by, lesson.small_local_judge
    return Finding(lesson.id, "lesson", lesson.rule, lesson.state, lesson.evidence, *judge)


def _preference(connection: Connection, _settings: Settings, name: str) -> Finding:
    found = preference_named(connection, name)
    judge = found.judged_by, found.small_local_judge
    return Finding(
        found.id, "preference", found.quote, found.state, found.evidence, *judge, found.rule
    )


def _one_off(connection: Connection, settings: Settings, name: str) -> Finding:
    number, detector = number_in(name.removeprefix("oneoff-")), Policy.load(settings.home).detector
    place = events.place_of(connection, number) if number else None
    for found in one_offs.newest_first(connection, Scope(place[0]), detector) if place else ():
        if found.id == name:
            cited = judgments.evidence(connection, [found.judgment_id])[found.judgment_id]
            quotes = [quote for quote in cited if quote.event_id == number]
            judge = found.judged_by, found.small_local_judge
            return Finding(name, "oneoff", found.summary, found.outcome, quotes, *judge)
    raise NotFound(f"no current one-off repair is named {name}; `oko oneoff list` shows them")


def _message(connection: Connection, _settings: Settings, name: str) -> Finding:
    if (event_id := subjects.event_of(connection, name)) is None:
        raise NotFound(
            f"no finding or message is named {name}; its session may have been forgotten"
        )
    current = [j for j in judgments.current_of(connection, name) if j.question != "verdict"]
    cited = judgments.evidence(connection, [judgment.id for judgment in reversed(current)])
    quotes = {(q.event_id, q.start, q.quote): q for own in cited.values() for q in own}
    return Finding(
        name,
        "message",
        "; ".join(f"{j.question}: {j.label}" for j in current).capitalize() or "Not judged yet",
        "judged" if current else "pending",
        [*quotes.values()],
        ", ".join(dict.fromkeys(judgment.judged_by for judgment in current)) or None,
        any(judgment.service in SMALL_LOCAL_ORIGINS for judgment in current),
        next(
            filter(None, (j.details.get("reason") or j.details.get("title") for j in current)), None
        ),
        event_id=event_id,
        message=next(iter(messages.oldest_first(connection, Scope(message_id=name))), None),
    )


_FINDERS: dict[str, Callable[[Connection, Settings, str], Finding]] = {
    "task": _task,
    "defect": _defect,
    "shape": _shape,
    "lesson": _lesson,
    "preference": _preference,
    "oneoff": _one_off,
}
