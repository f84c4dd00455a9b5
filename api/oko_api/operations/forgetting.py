"""Forgetting a session, and allowing one back."""

from dataclasses import dataclass

from oko.lake.naming import session_named
from oko.settings import Settings
from oko_api.operations.connection import registers, stored_session
from oko_store import forgetting
from oko_store.forgetting import Forgotten


@dataclass(frozen=True)
class Allowed:
    session_key: str


def session_key(settings: Settings, name: str) -> str:
    with registers(settings) as connection:
        return stored_session(connection, name)


def forget_session(settings: Settings, name: str) -> Forgotten:
    with registers(settings) as connection, connection.transaction():
        return forgetting.forget(connection, stored_session(connection, name))


def allow_session(settings: Settings, name: str) -> Allowed:
    """The next run reads it again, if a source still has it."""
    with registers(settings) as connection, connection.transaction():
        key = session_named(name, forgetting.keys(connection))
        forgetting.allow_again(connection, key)
    return Allowed(key)
