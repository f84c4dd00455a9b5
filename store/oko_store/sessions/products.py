"""The products that sessions work on. Names that differ only in case are one product."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from oko.products import Product, resolve_product
from oko_store.database import Connection, column, rows, value
from oko_store.scope import ACTIVE_IN_SCOPE, Scope


@dataclass(frozen=True)
class ProductEntry:
    name: str
    sessions: int
    open_defects: int
    folders: list[str]
    """Those that the operator mapped to it."""
    merged: list[str]


def ensure(connection: Connection, name: str) -> int:
    # Taking the greatest spelling makes the name independent of which session is read first.
    query = """
        INSERT INTO products AS p (name) VALUES (%s)
        ON CONFLICT (lower(name)) DO UPDATE SET name = greatest(p.name COLLATE "C", excluded.name)
        RETURNING coalesce(merged_into, id)
    """
    return int(value(connection, query, (name,)))


def find(connection: Connection, name: str) -> tuple[int, str] | None:
    """The id and name of the product, or of the one that it was merged into."""
    query = """
        SELECT p.id, p.name FROM products named
        JOIN products p ON p.id = coalesce(named.merged_into, named.id)
        WHERE lower(named.name) = lower(%s)
    """
    return connection.execute(query, (name,)).fetchone()


def of_directory(
    connection: Connection, directory: str | None, remote: str | None, user_home: Path
) -> Product:
    """Resolves a directory's product, following the operator's map and merges."""
    query = "SELECT folder, name FROM product_map JOIN products p ON p.id = product_id"
    product = resolve_product(
        directory, remote, user_home, dict(connection.execute(query).fetchall())
    )
    known = find(connection, product.name)
    if known and known[1].lower() != product.name.lower():
        return Product(known[1], product.reason)
    return product


def names(connection: Connection) -> list[str]:
    query = "SELECT name FROM products WHERE merged_into IS NULL ORDER BY lower(name)"
    return column(connection, query)


def entries(
    connection: Connection, since: datetime | None = None, until: datetime | None = None
) -> list[ProductEntry]:
    """Lists the products. A period counts its own sessions, and keeps to products with any."""
    query = f"""
        SELECT * FROM (
            SELECT name,
                   (SELECT count(*) FROM sessions s
                    WHERE product_id = p.id AND {ACTIVE_IN_SCOPE}) AS sessions,
                   (SELECT count(*) FROM defects
                    WHERE product_id = p.id AND state IN ('open', 'repaired')) AS open_defects,
                   ARRAY(SELECT folder FROM product_map
                         WHERE product_id = p.id ORDER BY 1) AS folders,
                   ARRAY(SELECT name FROM products WHERE merged_into = p.id ORDER BY 1) AS merged
            FROM products p WHERE merged_into IS NULL) product
        WHERE sessions > 0 OR %(all_time)s ORDER BY sessions DESC, lower(name)
    """
    values = Scope(since=since, until=until).values(all_time=not (since or until))
    return rows(connection, ProductEntry, query, values)


def map_folder(connection: Connection, folder: str, product_id: int | None) -> bool:
    """Maps a folder to a product, or with None unmaps it. Returns whether it was mapped."""
    was_mapped = connection.execute("DELETE FROM product_map WHERE folder = %s", (folder,)).rowcount
    if product_id:
        connection.execute("INSERT INTO product_map VALUES (%s, %s)", (folder, product_id))
    return bool(was_mapped)


def merge(connection: Connection, product_id: int, into: int) -> None:
    """Merges a product into another. The caller moves its shapes."""
    for statement in (
        "UPDATE products SET merged_into = %(into)s WHERE %(id)s IN (id, merged_into)",
        "UPDATE product_map SET product_id = %(into)s WHERE product_id = %(id)s",
        "UPDATE sessions SET product_id = %(into)s WHERE product_id = %(id)s",
        "UPDATE defects SET product_id = %(into)s WHERE product_id = %(id)s",
        "UPDATE lessons SET product_id = %(into)s WHERE product_id = %(id)s",
        "UPDATE approvals SET product_id = %(into)s WHERE product_id = %(id)s",
        "UPDATE charges SET product_id = %(into)s WHERE product_id = %(id)s",
    ):
        connection.execute(statement, {"id": product_id, "into": into})


def known_directories(connection: Connection) -> list[str]:
    """Lists where checkouts may be: mapped folders, then roles', repairs' and sessions'."""
    query = """
        SELECT directory FROM (
            SELECT folder AS directory, 1 AS rank, now() AS at FROM product_map
            UNION ALL SELECT cwd, 2, since FROM roles
            UNION ALL SELECT checkout, 3, at FROM repairs
            UNION ALL SELECT directory, 4, active_at FROM sessions) known
        WHERE directory IS NOT NULL GROUP BY 1 ORDER BY min(rank), max(at) DESC
    """
    return column(connection, query)
