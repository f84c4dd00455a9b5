"""The executors as they are right now, each with the product whose checkout it works in."""

from oko.executors import EXECUTOR, Role, presence_of
from oko.mechanisms import Executor
from oko.settings import Settings
from oko_store import owners, products, roles
from oko_store.database import Connection


def observe_executors(connection: Connection, settings: Settings) -> list[Executor]:
    busy = owners.open_tasks_by_owner(connection)
    return [
        observe(connection, settings, role, busy.get(role.session, 0))
        for role in roles.at(connection).values()
        if role.role == EXECUTOR
    ]


def observe(connection: Connection, settings: Settings, role: Role, tasks: int = 0) -> Executor:
    presence = presence_of(role, settings.host)
    product = product_at(connection, settings, presence.cwd) if presence.cwd else None
    return Executor(role.session, presence, product, tasks)


def product_at(connection: Connection, settings: Settings, directory: str) -> str:
    """As the register spells it."""
    name = products.of_directory(connection, directory, None, settings.user_home).name
    return known[1] if (known := products.find(connection, name)) else name
