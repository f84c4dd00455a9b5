"""A mechanism task as it stood before and after a decision, so that an undo can put it back."""

from collections.abc import Iterator
from contextlib import contextmanager

from oko.fields import Record
from oko_store.database import Connection
from oko_store.defects import mechanisms
from oko_store.defects.mechanisms import Mechanism
from oko_store.judging import triage
from oko_store.tasks import owners


@contextmanager
def watching(connection: Connection, name: str | None) -> Iterator[Record]:
    """Gives the states `before` and `after` the block, of the task with that id or shape."""
    states: Record = {"before": _state(connection, name)}
    yield states
    states["after"] = _state(connection, name)


def restore(connection: Connection, states: Record) -> bool:
    """Puts the task back as it was, unless it has changed since. Returns whether it did."""
    before = states["before"]
    if not before or _state(connection, before["row"]["shape_id"]) != states["after"]:
        return False
    mechanism = Mechanism(**before["row"])
    mechanisms.save(connection, mechanism)
    triage.keep_only_notes(connection, mechanism.task_id, before["notes"])
    held = owners.holding(connection, mechanism.task_id)
    owners.swap(connection, held, before["owner"], claimed=before["claimed"])
    return True


def _state(connection: Connection, name: str | None) -> Record | None:
    if not (name and (mechanism := mechanisms.find(connection, name))):
        return None
    held = owners.holding(connection, mechanism.task_id)
    notes = triage.task_notes(connection, mechanism.task_id)
    return {"row": vars(mechanism), "owner": held.owner, "claimed": held.claimed, "notes": notes}
