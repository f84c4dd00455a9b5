"""Reading the operator's standing preferences, and dismissing one."""

from oko.refusals import NotFound
from oko.settings import Settings
from oko_api.operations.connection import registers, scope_of
from oko_api.operations.declaration import Count, Id, ListFilters, Name, operation
from oko_api.operations.naming import full_id
from oko_store.database import Connection
from oko_store.lessons import preferences
from oko_store.lessons.preferences import Preference
from oko_store.scope import Scope


@operation("preferences.list")
def list_preferences(
    settings: Settings, filters: ListFilters, limit: Count | None = None, all: bool = False
) -> list[Preference]:
    """List the standing preferences, newest first, or all of them."""
    with registers(settings) as connection:
        scope = scope_of(connection, filters)
        return preferences.newest_first(connection, scope, limit, only_standing=not all)


@operation("preferences.dismiss")
def dismiss_preference(
    settings: Settings, id: Id, undo: bool = False, by: Name = "operator"
) -> Preference:
    """Keep a preference out of the brief, or undo that."""
    with registers(settings) as connection, connection.transaction():
        named = preference_named(connection, id)
        preferences.dismiss(connection, named.id, None if undo else by)
        return preference_named(connection, named.id)


def preference_named(connection: Connection, name: str) -> Preference:
    named = full_id("preference", name)
    for found in preferences.newest_first(connection, Scope(), only_standing=False, named=named):
        return found
    raise NotFound(f"no preference is named {name}; `oko preferences list --all` shows them")
