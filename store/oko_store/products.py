"""The products that sessions work on. Names that differ only in case are one product."""

from oko_store.database import Connection, column, value


def ensure(connection: Connection, name: str) -> int:
    # Taking the greatest spelling makes the name independent of which session is read first.
    query = """
        INSERT INTO products AS p (name) VALUES (%s)
        ON CONFLICT (lower(name)) DO UPDATE SET name = greatest(p.name COLLATE "C", excluded.name)
        RETURNING id
    """
    return int(value(connection, query, (name,)))


def names(connection: Connection) -> list[str]:
    return column(connection, "SELECT name FROM products ORDER BY lower(name)")
