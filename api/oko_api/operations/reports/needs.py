"""What needs the operator, by repository and whatever the period."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from oko_store.database import Connection
from oko_store.defects import defect_lists
from oko_store.defects.defect_lists import Defect
from oko_store.lessons import approvals
from oko_store.lessons.approvals import StoredApproval
from oko_store.reports import needs
from oko_store.reports.needs import ASK, FAULT, OWED, PROPOSAL, WAITING, Need
from oko_store.scope import Scope
from oko_store.sessions import exclusions
from oko_store.tasks import asks, task_lists
from oko_store.tasks.asks import Ask
from oko_store.tasks.task_lists import Task

T = TypeVar("T")

_SHOWN_OF_A_KIND, _SHOWN_IN_ONE_REPOSITORY = 2, 5
_REPOSITORIES_SHOWN = 6


@dataclass(frozen=True)
class NeedCounts:
    questions: int
    """Open asks, and the tasks that wait for an answer."""
    tasks: int
    faults: int
    proposals: int

    @property
    def total(self) -> int:
        return self.questions + self.tasks + self.faults + self.proposals


@dataclass(frozen=True)
class RepositoryNeeds:
    """The counts are whole. The lists hold the first few, and only in the first repositories."""

    product: str | None
    counts: NeedCounts
    asks: list[Ask]
    waiting: list[Task]
    owed: list[Task]
    faults: list[Defect]
    proposals: list[StoredApproval]
    excluded_tasks: list[str]
    """The listed tasks that cannot be resumed, as their sessions are excluded."""

    @property
    def listed(self) -> int:
        return len([*self.asks, *self.waiting, *self.owed, *self.faults, *self.proposals])


def counts_of(found: Iterable[Need]) -> NeedCounts:
    kinds = Counter(need.kind for need in found)
    return NeedCounts(kinds[ASK] + kinds[WAITING], kinds[OWED], kinds[FAULT], kinds[PROPOSAL])


def needs_in(connection: Connection, scope: Scope) -> list[RepositoryNeeds]:
    """Lists repositories in the order of their most urgent need."""
    groups: dict[str | None, list[Need]] = {}
    for need in needs.ranked(connection, scope):
        groups.setdefault(need.product, []).append(need)
    most = _SHOWN_OF_A_KIND if len(groups.keys() - {None}) > 1 else _SHOWN_IN_ONE_REPOSITORY
    shown: dict[tuple[str | None, str], list[str]] = {}
    for own in [*groups.values()][:_REPOSITORIES_SHOWN]:
        for need in own:
            if len(ids := shown.setdefault((need.product, need.kind), [])) < most:
                ids.append(need.id)
    wanted = [name for ids in shown.values() for name in ids]
    tasks, faults = task_lists.by_id(connection, wanted), defect_lists.by_id(connection, wanted)
    asked = {each.id: each for each in asks.newest_first(connection, only_open=True, limit=None)}
    proposed = {
        each.id: each for each in approvals.newest_first(connection, scope, only_pending=True)
    }

    withheld = exclusions.withheld_keys(connection)
    excluded = [task for task in tasks.values() if task.session_key in withheld]

    def first(product: str | None, kind: str, records: Mapping[str, T]) -> list[T]:
        # One can be settled between the two reads.
        return [records[name] for name in shown.get((product, kind), ()) if name in records]

    return [
        RepositoryNeeds(
            product,
            counts_of(own),
            first(product, ASK, asked),
            first(product, WAITING, tasks),
            first(product, OWED, tasks),
            first(product, FAULT, faults),
            first(product, PROPOSAL, proposed),
            [task.id for task in excluded if task.product == product],
        )
        for product, own in groups.items()
    ]
