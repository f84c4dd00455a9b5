"""Repairs of defects, and the shape reviews that come before them."""

from dataclasses import dataclass
from datetime import datetime

from oko.git import Revision
from oko_store.database import Connection, insert_into, rows


@dataclass(frozen=True)
class Review:
    defect_id: str
    repository: str
    commit: str
    judgment_id: int
    construct: str | None
    paths_found: list[str]
    """In the commit or its parent."""
    paths_present: list[str]
    """In the commit."""
    paths_remaining: list[str]
    """In `swept_commit`."""
    swept_commit: str


@dataclass(frozen=True)
class Repair:
    defect_id: str
    repository: str
    checkout: str
    commit: str
    detail: str
    repaired_by: str | None
    at: datetime
    released_in: str | None
    reopened_at: datetime | None


_REVIEW = ", ".join(Review.__dataclass_fields__)
_REPAIR = ", ".join(Repair.__dataclass_fields__)


def keep_review(connection: Connection, review: Review) -> None:
    values = ", ".join(f"%({name})s" for name in Review.__dataclass_fields__)
    query = f"""
        INSERT INTO reviews ({_REVIEW}) VALUES ({values})
        ON CONFLICT (defect_id, commit) DO UPDATE SET ({_REVIEW}) = ({values})
    """
    connection.execute(query, vars(review))


def reviews_of(connection: Connection, name: str) -> list[Review]:
    """Lists the reviews of a defect, or of all the defects of a shape."""
    query = f"""
        SELECT {_REVIEW} FROM reviews
        WHERE defect_id IN (SELECT id FROM defects WHERE %s IN (id, shape_id)) ORDER BY id
    """
    return rows(connection, Review, query, (name,))


def add(
    connection: Connection,
    defect_id: str,
    revision: Revision,
    detail: str,
    by: str | None,
    model: str | None,
) -> None:
    values = {
        "defect_id": defect_id,
        "repository": revision.checkout.name,
        "checkout": str(revision.checkout.path),
        "commit": revision.commit,
        "detail": detail,
        "repaired_by": by,
        "model": model,
    }
    connection.execute(insert_into("repairs", values), values)


def of_defect(connection: Connection, defect_id: str) -> list[Repair]:
    query = f"SELECT {_REPAIR} FROM repairs WHERE defect_id = %s ORDER BY id"
    return rows(connection, Repair, query, (defect_id,))


def unreleased(connection: Connection, product_id: int | None) -> list[Repair]:
    query = f"""
        SELECT {_REPAIR} FROM repairs WHERE reopened_at IS NULL AND defect_id IN (
            SELECT id FROM defects
            WHERE state = 'repaired' AND product_id = coalesce(%s, product_id)) ORDER BY id
    """
    return rows(connection, Repair, query, (product_id,))


def release(connection: Connection, defect_id: str, release_name: str) -> None:
    query = "UPDATE repairs SET released_in = %s WHERE defect_id = %s AND reopened_at IS NULL"
    connection.execute(query, (release_name, defect_id))


def withdraw(connection: Connection, defect_id: str) -> None:
    query = "UPDATE repairs SET reopened_at = now() WHERE defect_id = %s AND reopened_at IS NULL"
    connection.execute(query, (defect_id,))
