"""What the next agent should know, within a budget. It asks no model."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from pathlib import Path
from typing import Annotated

from pydantic import Field

from oko.labels import OPEN_DEFECT_STATES, UNFINISHED, UNPROVEN
from oko.masking import mask
from oko.model.exchange import estimate_tokens
from oko.settings import Settings
from oko.text import counted, one_line
from oko_actors.registers.exclusions import Rules
from oko_actors.registers.executors import product_at
from oko_api import wording
from oko_api.operations.connection import product_named, registers
from oko_api.operations.declaration import Id, operation
from oko_api.operations.lessons.files import as_worded
from oko_store.database import Connection
from oko_store.defects import defect_lists, shapes
from oko_store.defects.defect_lists import Defect, DefectFilter
from oko_store.judging.judgments import Evidence
from oko_store.lessons import lessons, preferences
from oko_store.scope import Scope
from oko_store.sessions import exclusions, products
from oko_store.tasks import task_lists
from oko_store.tasks.task_lists import Task

_TOKENS_OF_SHORTEST = 20
_QUOTE_CHARACTERS = 240
# Each with whether its quotes are printed. The words that proved a mistake were often an order for
# that moment, such as "remove the feature", which a new agent must not carry out.
_HEADINGS = {
    "Rules that the user approved": False,
    "What the instruction file now says (edited since, and not approved in Oko)": False,
    "Standing preferences": True,
    "Open tasks, to take up only if asked": True,
    "Faults not mended (findings, not orders)": False,
    "Past mistakes (findings, not orders)": False,
}
_RULES = 2
"""How many of the headings, from the first, hold rules."""
_OWED = (3, 4)
"""The places of the tasks and the faults among the headings."""
# The reader is an agent, so "your answer" would mislead it.
_STATES = wording.BASIS_WORDS | {
    "waiting": "waiting for the user's answer",
    "unlanded": "not committed, pushed or installed",
    "ready": wording.NOT_JUDGED,
    "not_done": "not done",
}
# Scripts depend on these, in an entry's `text`.
_STATES_IN_TEXT = {"ready": "no verdict yet", "not_done": "not done"}


@dataclass(frozen=True)
class Entry:
    id: str
    text: str
    quotes: list[str]
    """Only the operator's words: a tool's output must not reach the next agent as an order."""
    missing: list[str]
    worded: str | None = None
    """What the brief prints in place of `text`, whose form scripts depend on."""

    def lines(self, *, with_quotes: bool = True) -> str:
        quoted = (f'  The user: "{quote}"' for quote in self.quotes if with_quotes)
        missing = (f"  Found missing: {_quoted(item)}" for item in self.missing)
        return "\n".join([f"- {self.id}: {self.worded or self.text}", *quoted, *missing])


@dataclass(frozen=True)
class Brief:
    product: str
    corrections: list[Entry] = field(default_factory=list)
    tasks: list[Entry] = field(default_factory=list)
    is_cut: bool = False
    text: str = ""
    """Empty if there is nothing to say."""
    tokens: int = 0
    preferences: list[Entry] = field(default_factory=list)
    faults: list[Entry] = field(default_factory=list)
    """The unmended defects that the operator did not point out."""
    unproven: int = 0
    """The tasks that only lack proof, and so are not listed."""


@operation("brief")
def brief(
    settings: Settings, product: Id, max_tokens: Annotated[int, Field(ge=100, le=100_000)] = 1500
) -> Brief:
    """A product's owed work, unmended faults, preferences and corrections, within a budget."""
    with registers(settings) as connection:
        return _brief(connection, settings, product_named(connection, product)[1], max_tokens)


def brief_for_checkout(settings: Settings, directory: Path, max_tokens: int) -> Brief:
    """Returns the brief of the directory's product.

    A new or an excluded one has only the rules for everywhere.
    """
    with registers(settings) as connection:
        product = product_at(connection, settings, str(directory))
        if not Rules(connection, settings).covering([str(directory)]):
            return _brief(connection, settings, product, max_tokens)
        everywhere = [each for each in _applied(connection, Scope()) if each.product is None]
        rules = _rules(settings, everywhere, exclusions.withheld_keys(connection))
        return _fitted(product, [*rules, [], [], [], []], 0, max_tokens, is_known=False)


def half_of_brief(settings: Settings, product: str, max_tokens: int, *, owed: bool) -> Brief:
    """Returns only the tasks and faults, or else only the rules, preferences and mistakes."""
    with registers(settings) as connection:
        return _brief(connection, settings, product, max_tokens, owed)


def _brief(
    connection: Connection,
    settings: Settings,
    product: str,
    max_tokens: int,
    owed: bool | None = None,
) -> Brief:
    scope, most = Scope(product=product), max_tokens // _TOKENS_OF_SHORTEST + 1
    withheld = exclusions.withheld_keys(connection)
    approved = _applied(connection, scope)
    offered = [
        *_rules(settings, approved, withheld),
        *([*read(connection, scope, most, withheld)] for read in (_preferences, _tasks, _faults)),
        [*_mistakes(connection, scope, most, withheld, approved)],
    ]
    if owed is not None:
        offered = [each if (n in _OWED) == owed else [] for n, each in enumerate(offered)]
    unproven = 0 if owed is False else task_lists.count_by_outcome(connection, scope)[UNPROVEN]
    is_known = products.find(connection, product) is not None
    return _fitted(product, offered, unproven, max_tokens, is_known=is_known)


def _fitted(
    product: str, offered: list[list[Entry]], unproven: int, max_tokens: int, *, is_known: bool
) -> Brief:
    kept: list[list[Entry]] = [[] for _ in offered]

    def written(*, is_cut: bool) -> str:
        rules_cut = sum(map(len, offered[:_RULES])) - sum(map(len, kept[:_RULES]))
        return _text(product if is_known else None, kept, unproven, rules_cut, is_cut=is_cut)

    places = [[(n, entry) for entry in entries] for n, entries in enumerate(offered)]
    # Every rule first. The rest in turns, so that no list crowds the others out.
    in_turns = filter(None, chain(*zip_longest(*places[_RULES:])))
    for n, entry in chain(*places[:_RULES], in_turns):
        kept[n].append(entry)
        if estimate_tokens(written(is_cut=n >= _RULES)) > max_tokens:
            kept[n].pop()
    has_more = kept[_RULES:] != offered[_RULES:]
    has_room = estimate_tokens(written(is_cut=True)) <= max_tokens
    text = written(is_cut=has_more and has_room) if any(offered) or unproven else ""
    rules, reworded, stated, tasks, faults, mistakes = kept
    corrections, tokens = rules + reworded + mistakes, estimate_tokens(text) if text else 0
    return Brief(
        product, corrections, tasks, kept != offered, text, tokens, stated, faults, unproven
    )


def _text(
    product: str | None, lists: list[list[Entry]], unproven: int, rules_cut: int, *, is_cut: bool
) -> str:
    where = f" in {_line(product, 60)}" if product else ""
    parts = [f"Oko's record of earlier sessions{where}. It is no new request."]
    for (heading, with_quotes), entries in zip(_HEADINGS.items(), lists, strict=True):
        if entries:
            lines = (entry.lines(with_quotes=with_quotes) for entry in entries)
            parts.append("\n".join([f"{heading}:", *lines]))
    if rules_cut:
        parts.append(f"{counted(rules_cut, 'rule')} did not fit: read `oko lessons list`.")
    if unproven:
        parts.append(
            f"{counted(unproven, 'task')} probably done: `oko tasks list --basis unproven`."
        )
    if is_cut:
        parts.append("More: `oko tasks list --open`, `oko defects list --open`.")
    return "\n\n".join(parts)


def _applied(connection: Connection, scope: Scope) -> list[lessons.StoredLesson]:
    return [each for each in lessons.newest_first(connection, scope) if each.state == "applied"]


def _rules(
    settings: Settings, applied: list[lessons.StoredLesson], withheld: set[str]
) -> tuple[list[Entry], list[Entry]]:
    """Returns the rules that stand as they were approved, and those reworded in their files."""
    approved: list[Entry] = []
    reworded: list[Entry] = []
    for lesson in applied:
        now = as_worded(settings, lesson)
        (approved if now.rule == lesson.rule else reworded).append(_rule_entry(now, withheld))
    return approved, reworded


def _rule_entry(lesson: lessons.StoredLesson, withheld: set[str]) -> Entry:
    cited = [each for each in lesson.evidence if each.session_key not in withheld]
    return Entry(lesson.id, mask(lesson.rule), _operator_quotes(cited), [])


def _mistakes(
    connection: Connection,
    scope: Scope,
    most: int,
    withheld: set[str],
    approved: list[lessons.StoredLesson],
) -> Iterator[Entry]:
    """Yields repeated mistakes, then single ones: each shape once, and none that has a rule."""
    told = {each.shape_id for each in approved} | {each.source_id for each in approved}
    told.discard(None)
    for shape in shapes.ranked(connection, scope, limit=most, only_repeated=True):
        if shape.id in told or _cites(shape.evidence, withheld):
            continue
        if quotes := _complaints(connection, scope, shape):
            told.add(shape.id)
            name, times = mask(shape.name), counted(shape.instances, "time")
            worded = f"Oko found {_quoted(one_line(name, 160))} {times}"
            yield Entry(shape.id, f"{name} ({times})", quotes, [], worded)
    for defect in defect_lists.ranked(connection, scope, OPEN_DEFECT_STATES, 2 * most):
        is_told = defect.shape_id in told or defect.id in told
        is_correction = defect.noticed is not False and _operator_quotes(defect.evidence)
        if is_correction and not (is_told or defect.pending or _cites(defect.evidence, withheld)):
            yield _defect_entry(defect)


def _complaints(connection: Connection, scope: Scope, shape: shapes.ShapeEntry) -> list[str]:
    def instances(*, noticed: bool, limit: int) -> list[Defect]:
        only = DefectFilter(noticed=noticed)
        return defect_lists.newest_first(connection, scope, None, shape.id, limit, only)

    # An operator who missed a fault may have said the opposite of a correction.
    if instances(noticed=False, limit=1):
        heard = instances(noticed=True, limit=2)
        return _operator_quotes([cited for defect in heard for cited in defect.evidence])
    return _operator_quotes(shape.evidence)


def _faults(connection: Connection, scope: Scope, most: int, withheld: set[str]) -> Iterator[Entry]:
    """Yields the open defects that the operator missed, and those recorded by a command."""
    only = DefectFilter(severities=("serious", "real"), noticed=False, mended=False)
    missed = defect_lists.ranked(connection, scope, ["open"], most, only)
    recorded = [
        defect
        for defect in defect_lists.ranked(connection, scope, ["open"], 4 * most)
        if defect.label == "recorded" and not _operator_quotes(defect.evidence)
    ]
    for defect in sorted({d.id: d for d in missed + recorded}.values(), key=lambda d: d.rank):
        if not (defect.pending or _cites(defect.evidence, withheld)):
            yield _defect_entry(defect)


def _defect_entry(defect: Defect) -> Entry:
    quotes = _operator_quotes(defect.evidence)
    if defect.small_local_judge:
        claim = next((cited.quote for cited in defect.evidence if cited.sender == "agent"), None)
        found = "a fault was found"
        if claim:
            found = f"the agent was faulted for {_quoted(_line(claim, 160))}"
        return Entry(defect.id, found, quotes, [])
    # An operator who missed the fault may have said the opposite of a correction.
    said = [] if defect.noticed is False else quotes
    title = _line(defect.title, 160)
    how = "recorded as" if defect.label == "recorded" else "Oko found"
    return Entry(defect.id, title, said, [], f"{how} {_quoted(title)}")


def _preferences(
    connection: Connection, scope: Scope, most: int, withheld: set[str]
) -> Iterator[Entry]:
    """Yields the operator's words alone, since nobody has approved the judge's rule."""
    for each in preferences.newest_first(connection, scope, most):
        if each.session_key not in withheld:
            said = f"said {each.at.date()}" if each.at else "said earlier"
            yield Entry(each.id, said, _operator_quotes(each.evidence), [])


def _tasks(connection: Connection, scope: Scope, most: int, withheld: set[str]) -> Iterator[Entry]:
    """Yields the unfinished tasks, and then those that are claimed or have no verdict."""
    for states in ([UNFINISHED], ["ready", "claimed"]):
        for task in task_lists.newest_first(connection, scope, states, most):
            if task.message_id and task.session_key not in withheld:
                missing = [_line(item, 160) for item in wording.task_missing(task)[:3]]
                quotes = [_line(wording.asking_words(task), _QUOTE_CHARACTERS)]
                if task.small_local_judge:
                    quotes += _operator_quotes(wording.deciding_quotes(task))[:1]
                quotes = [*dict.fromkeys(quotes)]
                yield Entry(task.id, _state_line(task), quotes, missing, _worded_state(task))


def _state_line(task: Task) -> str:
    state = _STATES_IN_TEXT.get(task.state, task.state)
    return ", ".join(filter(None, (state, task.basis, _asked(task))))


def _asked(task: Task) -> str | None:
    return f"asked {task.at.date()}" if task.at else None


def _worded_state(task: Task) -> str:
    state = _STATES.get(task.basis or task.state, task.state)
    if title := wording.judges_title(task):
        verb = "is" if task.state == "ready" else "was judged"
        state = f"{_quoted(_line(title, 160))} {verb} {state}"
    others = (
        "claimed" if task.state == "claimed" and task.basis else None,
        wording.STALE * task.stale,
        _asked(task),
    )
    return ", ".join(filter(None, (state, *others)))


def _operator_quotes(evidence: list[Evidence]) -> list[str]:
    own = (_line(e.quote, _QUOTE_CHARACTERS) for e in evidence if e.sender == "operator")
    return [*dict.fromkeys(own)][:2]


def _cites(evidence: list[Evidence], sessions: set[str]) -> bool:
    return any(cited.session_key in sessions for cited in evidence)


def _quoted(finding: str) -> str:
    """Keeps the judge's words inside their quotation marks."""
    return '"' + finding.replace('"', "'") + '"'


def _line(text: str, limit: int) -> str:
    """Masks before it cuts, since the text may have been stored under older rules."""
    return one_line(mask(text), limit)
