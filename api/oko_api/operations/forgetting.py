"""Forgetting a session, and allowing one back."""

from dataclasses import dataclass

from oko.lake.naming import session_named
from oko.settings import Settings
from oko_actors.settlement.shapes import refresh_mechanism
from oko_api.operations.connection import registers, stored_session
from oko_store import forgetting, shapes
from oko_store.forgetting import Forgotten


@dataclass(frozen=True)
class Allowed:
    session_key: str


def session_key(settings: Settings, name: str) -> str:
    with registers(settings) as connection:
        return stored_session(connection, name)


def forget_session(settings: Settings, name: str) -> Forgotten:
    with registers(settings) as connection, connection.transaction():
        forgotten = forgetting.forget(connection, stored_session(connection, name))
        for shape_id in shapes.drop_unused(connection):
            refresh_mechanism(connection, shape_id)
        return forgotten


def allow_session(settings: Settings, name: str) -> Allowed:
    """The next run reads it again, if a source still has it."""
    with registers(settings) as connection, connection.transaction():
        key = session_named(name, forgetting.keys(connection))
        forgetting.allow_again(connection, key)
    return Allowed(key)
