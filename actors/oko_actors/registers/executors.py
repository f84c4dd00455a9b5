"""The executors as they are right now, each with the product whose checkout it works in."""

from dataclasses import replace

from oko.digest import current_activity
from oko.executors import EXECUTOR, Presence, Role, presence_of
from oko.lake.discovery import own_file
from oko.mechanisms import Executor
from oko.refusals import Refusal
from oko.settings import Settings
from oko_store.database import Connection
from oko_store.sessions import products
from oko_store.supervision import roles
from oko_store.supervision.roles import Sighting
from oko_store.tasks import owners


def observe_executors(connection: Connection, settings: Settings) -> list[Executor]:
    busy = owners.open_tasks_by_owner(connection)
    return [
        observe(connection, settings, role, busy.get(role.session, 0))
        for role in roles.at(connection).values()
        if role.role == EXECUTOR
    ]


def observe(connection: Connection, settings: Settings, role: Role, tasks: int = 0) -> Executor:
    if role.host != settings.host and (seen := roles.recent_sighting(connection, role)):
        presence = Presence(seen.alive, seen.cwd, seen.unreadable)
        return Executor(role.session, presence, seen.product, tasks)
    presence = presence_of(role, settings.host)
    product = product_at(connection, settings, presence.cwd) if presence.cwd else None
    return Executor(role.session, presence, product, tasks)


def sight(connection: Connection, settings: Settings, role: Role) -> Sighting:
    """Observes an adopted session, and reads the end of its transcript if it is alive."""
    if role.host != settings.host and (reported := roles.recent_sighting(connection, role)):
        return reported
    executor = observe(connection, settings, role)
    seen = Sighting(role.session, **vars(executor.presence), product=executor.product)
    try:
        doing = current_activity(own_file(settings, role.session).open()) if seen.alive else None
    except (OSError, Refusal) as error:
        return replace(seen, transcript_unread=str(error))
    return replace(seen, state=doing.state, since=doing.since) if doing else seen


def product_at(connection: Connection, settings: Settings, directory: str) -> str:
    """Returns the product that the directory belongs to, as the register spells it."""
    name = products.of_directory(connection, directory, None, settings.user_home).name
    return known[1] if (known := products.find(connection, name)) else name
