"""When a shape needs a mechanism, what that task still owes, and who should own it."""

from collections.abc import Sequence
from dataclasses import dataclass

from oko.executors import Presence
from oko.labels import OPEN_DEFECT_STATES
from oko.refusals import Refusal


@dataclass(frozen=True)
class Instance:
    defect: str
    state: str
    session_key: str


@dataclass(frozen=True)
class ShapeProgress:
    instances: list[Instance]
    paths_found: list[str]
    paths_remaining: list[str]
    most_paths_of_construct: int

    @property
    def needs_mechanism(self) -> bool:
        sessions = {instance.session_key for instance in self.instances}
        return len(sessions) > 1 or self.most_paths_of_construct > 1

    @property
    def unrepaired(self) -> list[str]:
        still_open = (i for i in self.instances if i.state in OPEN_DEFECT_STATES)
        return [
            *(f"A released repair of {instance.defect}" for instance in still_open),
            *(f"The construct's removal from {path}" for path in self.paths_remaining),
        ]

    @property
    def is_built(self) -> bool:
        """Whether every repair is in the source, so that a journey can go through it."""
        return not self.paths_remaining and all(i.state != "open" for i in self.instances)

    def owed(self, *, has_journey: bool) -> list[str]:
        return self.unrepaired + ([] if has_journey else ["A real journey through the mechanism"])


@dataclass(frozen=True)
class Executor:
    session: str
    presence: Presence
    product: str | None
    """The one whose checkout it works in."""
    tasks: int
    """How many open ones it owns."""

    def works_in(self, product: str | None) -> bool:
        return bool(self.presence.alive and self.product and self.product == product)


def choose_owner(executors: Sequence[Executor], product: str, owner: str | None = None) -> str:
    """Keeps a live owner in the product, else takes the least busy executor.

    Refuses if none is eligible, or if the state of one that might be is unreadable.
    """
    if any(each.session == owner and each.works_in(product) for each in executors):
        return str(owner)
    for each in sorted(executors, key=lambda executor: executor.session != owner):
        is_elsewhere = each.product not in (None, product) and each.session != owner
        if each.presence.unreadable and not is_elsewhere:
            raise Refusal(each.presence.unreadable)
    if eligible := [each for each in executors if each.works_in(product)]:
        return min(eligible, key=lambda executor: (executor.tasks, executor.session)).session
    raise Refusal(f"no live executor works in {product}; `oko sessions role adopt` adds one")
