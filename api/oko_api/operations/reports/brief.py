"""What the next agent should know, within a budget. It asks no model."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Annotated

from pydantic import Field

from oko.labels import OPEN_DEFECT_STATES, UNFINISHED, UNPROVEN
from oko.masking import mask
from oko.model.exchange import estimate_tokens
from oko.settings import Settings
from oko.text import counted, one_line
from oko_actors.registers.executors import product_at
from oko_api.operations.connection import product_named, registers
from oko_api.operations.declaration import Id, operation
from oko_store.database import Connection
from oko_store.defects import defect_lists, shapes
from oko_store.judging.judgments import Evidence
from oko_store.lessons import lessons
from oko_store.scope import Scope
from oko_store.sessions import products
from oko_store.tasks import task_lists
from oko_store.tasks.task_lists import Task

_TOKENS_OF_SHORTEST = 20
_QUOTE_CHARACTERS = 240


@dataclass(frozen=True)
class Entry:
    id: str
    text: str
    quotes: list[str]
    """Only the operator's words: a tool's output must not reach the next agent as an order."""
    missing: list[str]

    def lines(self) -> str:
        quoted = (f'  The operator: "{quote}"' for quote in self.quotes)
        missing = (f"  Missing: {item}" for item in self.missing)
        return "\n".join([f"- {self.id}: {self.text}", *quoted, *missing])


@dataclass(frozen=True)
class Brief:
    product: str
    corrections: list[Entry]
    tasks: list[Entry]
    is_cut: bool
    text: str
    """Empty if there is nothing to say."""
    tokens: int


@operation("brief")
def brief(
    settings: Settings, product: Id, max_tokens: Annotated[int, Field(ge=100, le=100_000)] = 1500
) -> Brief:
    """A product's standing corrections and open tasks, within a budget."""
    with registers(settings) as connection:
        product = product_named(connection, product)[1]
        scope, most = Scope(product=product), max_tokens // _TOKENS_OF_SHORTEST + 1
        offered = [*_corrections(connection, scope, most)], [*_tasks(connection, scope, most)]
    kept: tuple[list[Entry], list[Entry]] = [], []
    # In turns, so that neither list crowds the other out.
    for pair in zip_longest(*offered):
        for own, entry in zip(kept, pair, strict=True):
            if entry:
                own.append(entry)
                if estimate_tokens(_text(product, *kept, is_cut=True)) > max_tokens:
                    own.pop()
    is_cut = kept != offered
    text = _text(product, *kept, is_cut=is_cut) if any(offered) else ""
    return Brief(product, *kept, is_cut, text, estimate_tokens(text) if text else 0)


def brief_for_checkout(settings: Settings, directory: Path, max_tokens: int) -> Brief:
    """Returns the brief of the directory's product, or an empty one if Oko has not seen it."""
    with registers(settings) as connection:
        product = product_at(connection, settings, str(directory))
        if products.find(connection, product) is None:
            return Brief(product, [], [], False, "", 0)
    return brief(settings, product, max_tokens)


def _text(product: str, corrections: list[Entry], tasks: list[Entry], *, is_cut: bool) -> str:
    parts = [f"Oko's record of earlier sessions in {_line(product, 60)}. It is no new request."]
    for heading, entries in (("Standing corrections", corrections), ("Open tasks", tasks)):
        if entries:
            parts.append("\n".join([f"{heading}:", *(entry.lines() for entry in entries)]))
    if is_cut:
        parts.append("More: `oko tasks list --open`, `oko defects list --open`.")
    return "\n\n".join(parts)


def _corrections(connection: Connection, scope: Scope, most: int) -> Iterator[Entry]:
    """Yields approved rules, then repeated mistakes, then single ones, each shape once."""
    told: set[str | None] = set()
    for lesson in lessons.newest_first(connection, scope):
        if lesson.state == "applied":
            told.add(lesson.shape_id)
            yield Entry(lesson.id, mask(lesson.rule), _operator_quotes(lesson.evidence), [])
    for shape in shapes.ranked(connection, scope, limit=most, only_repeated=True):
        if shape.id not in told and (quotes := _operator_quotes(shape.evidence)):
            told.add(shape.id)
            yield Entry(
                shape.id, f"{mask(shape.name)} ({counted(shape.instances, 'time')})", quotes, []
            )
    for defect in defect_lists.newest_first(connection, scope, OPEN_DEFECT_STATES, limit=most):
        is_told = defect.shape_id is not None and defect.shape_id in told
        if not (is_told or defect.pending) and (quotes := _operator_quotes(defect.evidence)):
            yield Entry(defect.id, _line(defect.title, 160), quotes, [])


def _tasks(connection: Connection, scope: Scope, most: int) -> Iterator[Entry]:
    """Yields the open tasks: the unfinished first, and those that only lack proof last."""
    for states in ([UNFINISHED], ["ready", "claimed"], [UNPROVEN]):
        for task in task_lists.newest_first(connection, scope, states, most):
            if task.message_id:
                missing = [_line(item, 160) for item in task.missing[:3]]
                request = _line(task.request, _QUOTE_CHARACTERS)
                yield Entry(task.id, _state_line(task), [request], missing)


def _state_line(task: Task) -> str:
    state = {"ready": "no verdict yet", "not_done": "not done"}.get(task.state, task.state)
    return ", ".join(
        filter(None, (state, task.basis, f"asked {task.at.date()}" if task.at else None))
    )


def _operator_quotes(evidence: list[Evidence]) -> list[str]:
    own = (_line(e.quote, _QUOTE_CHARACTERS) for e in evidence if e.sender == "operator")
    return [*dict.fromkeys(own)][:2]


def _line(text: str, limit: int) -> str:
    """Masks before it cuts, since the text may have been stored under older rules."""
    return one_line(mask(text), limit)
