"""From what a person types to the message, task, defect or shape that they mean."""

from oko.refusals import NotFound, Refusal
from oko_api.filters import MessageName
from oko_api.operations.connection import product_named, stored_session
from oko_store.database import Connection
from oko_store.defects import defect_lists, shapes
from oko_store.defects.defect_lists import Defect
from oko_store.scope import Scope
from oko_store.sessions import messages
from oko_store.tasks import task_lists
from oko_store.tasks.task_lists import Task


def message_named(connection: Connection, name: str) -> str:
    """Finds a message's id by a unique prefix of it."""
    found = messages.ids_starting(connection, name) if name else []
    if not found:
        raise NotFound(f"no message is named {name}; `oko messages list` shows their ids")
    if len(found) > 1:
        raise Refusal(f"{name} starts more than one message's id; give more of it")
    return found[0]


def message_of(connection: Connection, given: MessageName) -> str:
    if given.ordinal is None:
        return message_named(connection, given.name)
    key = stored_session(connection, given.name)
    if found := messages.id_at(connection, key, given.ordinal):
        return found
    raise NotFound(
        f"{key} has no message #{given.ordinal}; `oko messages list --session {key}` shows them"
    )


def task_named(connection: Connection, name: str) -> Task:
    """Finds a task by a unique prefix of its id, with or without `task-`."""
    prefix = name.removeprefix("task-")
    found = task_lists.ids_starting(connection, f"task-{prefix}") if prefix else []
    if not found:
        raise NotFound(f"no task is named {name}; `oko tasks list` shows them")
    if len(found) > 1 and found[0] != f"task-{prefix}":
        raise Refusal(f"{name} starts more than one task's id; give more of it")
    return task_lists.newest_first(connection, Scope(), task_id=found[0])[0]


def defect_named(connection: Connection, name: str) -> Defect:
    defect_id = full_id("defect", name)
    for found in defect_lists.newest_first(connection, Scope(), named=defect_id):
        if found.id == defect_id:
            return found
    raise NotFound(f"no defect is named {name}; `oko defects list` shows them")


def shape_named(connection: Connection, name: str, product: str | None = None) -> str:
    """Finds a shape's id by its id, number or name."""
    found = _shapes_named(connection, name, product)
    if len(found) > 1:
        raise Refusal(f"several repositories have that mistake; give one id of {', '.join(found)}")
    return found[0]


def habit_named(connection: Connection, name: str, product: str | None = None) -> str:
    """As `shape_named`, but a name that several products have gives the oldest of their shapes."""
    return _shapes_named(connection, name, product)[0]


def _shapes_named(connection: Connection, name: str, product: str | None) -> list[str]:
    product_id = None if product is None else product_named(connection, product)[0]
    if found := shapes.named(connection, full_id("shape", name), product_id):
        return found
    raise NotFound(f"no mistake is named {name}; `oko shapes list` shows them")


def full_id(kind: str, name: str) -> str:
    """Returns `defect-12` for a defect that was given as `12`, and any other name as it is."""
    return f"{kind}-{name}" if name.isdigit() else name


def number_in(name: str, most_digits: int = 17) -> int | None:
    """Returns the number that the name spells, if it is short enough for a bigint."""
    return int(name) if name.isascii() and name.isdigit() and len(name) <= most_digits else None
