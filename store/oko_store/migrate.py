"""Forward-only migrations, applied by whichever command gets there first."""

from importlib.resources import files
from importlib.resources.abc import Traversable

from oko.refusals import Refusal
from oko_store.database import Connection, Lock, column, lock, value

_OLDEST_POSTGRES = 14


def migrate(connection: Connection) -> str:
    """Brings the database up to date, and returns its id."""
    known = _packaged()
    if _applied(connection, known) != set(known):
        _check_server(connection)
        with connection.transaction():
            lock(connection, Lock.MIGRATIONS)
            connection.execute(
                "CREATE TABLE IF NOT EXISTS oko_migrations"
                " (name text PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now())"
            )
            for name in sorted(set(known) - _applied(connection, known)):
                connection.execute(known[name].read_bytes())
                connection.execute("INSERT INTO oko_migrations (name) VALUES (%s)", (name,))
    return str(value(connection, "SELECT id FROM store"))


def _packaged() -> dict[str, Traversable]:
    scripts = (files("oko_store") / "migrations").iterdir()
    return {script.name[:-4]: script for script in scripts if script.name.endswith(".sql")}


def _applied(connection: Connection, known: dict[str, Traversable]) -> set[str]:
    if value(connection, "SELECT to_regclass('oko_migrations')") is None:
        return set()
    applied = set(column(connection, "SELECT name FROM oko_migrations"))
    if newer := sorted(applied - set(known)):
        raise Refusal(
            f"this database was written by a newer Oko: it has migration {newer[-1]}, and this "
            f"Oko knows them up to {max(known)}; upgrade Oko. Nothing was changed"
        )
    return applied


def _check_server(connection: Connection) -> None:
    if connection.info.server_version < _OLDEST_POSTGRES * 10_000:
        raise Refusal(f"Oko needs Postgres {_OLDEST_POSTGRES} or later; upgrade the server")
    if (encoding := value(connection, "SHOW server_encoding")) != "UTF8":
        raise Refusal(
            f"the database's encoding is {encoding}, and quotes are checked in characters; "
            "give Oko one made with `CREATE DATABASE oko ENCODING 'UTF8' TEMPLATE template0`"
        )
