"""Reading the operator's standing preferences, and dismissing one."""

from oko.masking import mask
from oko.refusals import NotFound, Refusal
from oko.settings import Settings
from oko_api.operations.connection import registers, scope_of
from oko_api.operations.declaration import Count, Id, Ids, ListFilters, Name, Words, operation
from oko_api.operations.naming import full_id
from oko_store.database import Connection
from oko_store.judging import triage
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
    settings: Settings,
    id: Id,
    undo: bool = False,
    by: Name = "operator",
    reason: Words | None = None,
) -> Preference:
    """Keep a preference out of the brief, or undo that."""
    return dismiss_preferences(settings, (id,), undo, by, reason)[0]


@operation("preferences.dismiss_many")
def dismiss_preferences(
    settings: Settings,
    ids: Ids,
    undo: bool = False,
    by: Name = "operator",
    reason: Words | None = None,
) -> list[Preference]:
    """Dismiss several preferences or bring them back, or none if one is refused."""
    if undo and reason:
        raise Refusal("only a dismissal has a reason; leave it out to bring a preference back")
    with registers(settings) as connection, connection.transaction():
        found = (preference_named(connection, name) for name in ids)
        named = {preference.id: preference.state for preference in found}
        for each in sorted(named):
            preferences.dismiss(connection, each, None if undo else by, reason and mask(reason))
        if not undo:
            changed = (each for each, state in named.items() if state != "dismissed")
            triage.add(connection, "dismiss", dict.fromkeys(changed))
        return [preference_named(connection, each) for each in named]


def preference_named(connection: Connection, name: str) -> Preference:
    named = full_id("preference", name)
    for found in preferences.newest_first(connection, Scope(), only_standing=False, named=named):
        return found
    raise NotFound(f"no preference is named {name}; `oko preferences list --all` shows them")
