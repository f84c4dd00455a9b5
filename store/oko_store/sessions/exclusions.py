"""The folders and products that are kept out, and the sessions that they cover."""

import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from oko_store.database import Connection, column, first_row, rows, value

FOLDER, PRODUCT = "folder", "product"
_ASK = "oko:ask-"


@dataclass(frozen=True)
class Rule:
    id: int
    kind: str
    name: str


@dataclass(frozen=True)
class Exclusion:
    kind: str
    """`folder` or `product`."""
    name: str
    stored_sessions: int
    """Those that were stored before it applied, and are not forgotten. They are never sent."""


def rules(connection: Connection) -> list[Rule]:
    """Reading them in a transaction keeps them as they are until it ends."""
    return rows(connection, Rule, "SELECT id, kind, name FROM exclusions ORDER BY id")


def entries(connection: Connection) -> list[Exclusion]:
    query = """
        SELECT kind, name,
               (SELECT count(*) FROM withheld_sessions WHERE exclusion_id = x.id) AS stored_sessions
        FROM exclusions x ORDER BY kind, name
    """
    return rows(connection, Exclusion, query)


def hold(connection: Connection) -> None:
    """Waits for the files that are being read by the present rules, and holds back the next."""
    connection.execute("LOCK TABLE exclusions IN ACCESS EXCLUSIVE MODE")


def add(connection: Connection, kind: str, name: str) -> Rule:
    query = """
        INSERT INTO exclusions (kind, name) VALUES (%s, %s)
        ON CONFLICT (kind, name) DO UPDATE SET name = excluded.name RETURNING id, kind, name
    """
    return rows(connection, Rule, query, (kind, name))[0]


def remove(connection: Connection, rule: Rule) -> None:
    """Drops the rule, and has the files that were left out read again."""
    connection.execute("DELETE FROM exclusions WHERE id = %s", (rule.id,))
    connection.execute("UPDATE sources SET stamp = NULL WHERE session_id IS NULL")


def cover(connection: Connection, rule: Rule, keys: Iterable[str]) -> None:
    query = "INSERT INTO excluded_sessions SELECT unnest(%s::text[]), %s ON CONFLICT DO NOTHING"
    connection.execute(query, (list(keys), rule.id))


def cover_asks(connection: Connection, rule: Rule) -> None:
    """Covers the sessions that hold, or will hold, the answers to the rule's questions.

    Those were put by its sessions, or are about their findings, or a product that it covers whole.
    """
    query = f"""
        WITH own AS (SELECT id, key FROM withheld_sessions WHERE exclusion_id = %(rule)s)
        SELECT '{_ASK}' || id FROM asks
        WHERE asked_by IN (SELECT key FROM own) OR subject IN (
            SELECT t.id FROM tasks t JOIN messages m ON m.id = t.message_id
            WHERE m.session_id IN (SELECT id FROM own)
            UNION ALL SELECT defect_id FROM defect_evidence JOIN subjects q ON q.id = subject_id
            WHERE q.session_id IN (SELECT id FROM own)
            UNION ALL SELECT p.name FROM products p JOIN sessions s ON s.product_id = p.id
            GROUP BY p.id HAVING bool_and(s.id IN (SELECT id FROM own)))
    """
    cover(connection, rule, column(connection, query, {"rule": rule.id}))


def drop_asks(connection: Connection, rule: Rule) -> None:
    query = f"""
        DELETE FROM asks
        WHERE '{_ASK}' || id IN (SELECT key FROM excluded_sessions WHERE exclusion_id = %s)
    """
    connection.execute(query, (rule.id,))


def covering(connection: Connection, key: str) -> Rule | None:
    """Returns a rule that is known to cover the session."""
    query = """
        SELECT id, kind, name FROM exclusions WHERE id IN (
            SELECT exclusion_id FROM excluded_sessions WHERE key = %(key)s
            UNION ALL SELECT exclusion_id FROM withheld_sessions WHERE key = %(key)s)
        ORDER BY id LIMIT 1
    """
    return next(iter(rows(connection, Rule, query, {"key": key})), None)


def of_product(connection: Connection, name: str) -> Rule | None:
    query = "SELECT id, kind, name FROM exclusions WHERE kind = %s AND lower(name) = lower(%s)"
    return first_row(connection, Rule, query, (PRODUCT, name))


def kind_words(kind: str) -> str:
    return "repository" if kind == PRODUCT else kind


def why_left_out(key: str, rule: Rule) -> str:
    undo = f"`oko products exclude --remove {shlex.quote(rule.name)}` lets it back in"
    return f"{key} is of the excluded {kind_words(rule.kind)} {rule.name}; {undo}"


def keys_left_out(connection: Connection, name: str) -> list[str]:
    """Lists the excluded sessions that are not stored, and whose keys hold the name."""
    query = """
        SELECT DISTINCT key FROM excluded_sessions x
        WHERE strpos(key, %s) > 0 AND NOT EXISTS (SELECT FROM sessions WHERE key = x.key)
    """
    return column(connection, query, (name,))


def stored_keys(connection: Connection, rule: Rule) -> list[str]:
    query = "SELECT key FROM withheld_sessions WHERE exclusion_id = %s ORDER BY id"
    return column(connection, query, (rule.id,))


def is_placed(connection: Connection, key: str) -> bool:
    """Whether the session is stored with a directory, which shows that its own file was read."""
    query = "SELECT directory IS NOT NULL FROM sessions WHERE key = %s"
    return bool(value(connection, query, (key,)))


def stored_directories(connection: Connection) -> Iterator[tuple[str, set[str], bytes | None]]:
    """Yields each stored session's key and directories, with a checkpoint that can name more."""
    query = """
        SELECT key, directory, substring(product_reason FROM '^the checkout at (.*)'), checkpoint
        FROM sessions s LEFT JOIN sources f ON f.session_id = s.id
    """
    for key, directory, checkout, checkpoint in connection.execute(query).fetchall():
        yield key, {*filter(None, (directory, checkout))}, checkpoint


def withheld_keys(connection: Connection) -> set[str]:
    return set(column(connection, "SELECT key FROM withheld_sessions"))


def withheld_events(connection: Connection, event_ids: list[int]) -> set[int]:
    """Returns those of the events that no model may be shown."""
    query = """
        SELECT id FROM events
        WHERE id = ANY(%s::bigint[]) AND session_id IN (SELECT id FROM withheld_sessions)
    """
    return set(column(connection, query, (event_ids,)))
