"""Checking the evidence lock again, for data that was restored or changed with its triggers off."""

from dataclasses import dataclass

from oko_store.database import Connection, rows, value


@dataclass(frozen=True)
class Breach:
    judgment_id: int | None
    event_id: int | None
    defect: str | None
    cause: str


def count_citations(connection: Connection) -> int:
    return int(value(connection, "SELECT count(*) FROM citations"))


def breaches(connection: Connection) -> list[Breach]:
    query = """
        SELECT c.judgment_id, c.event_id,
               (SELECT defect_id FROM defect_evidence WHERE judgment_id = c.judgment_id) AS defect,
               CASE WHEN e.id IS NULL THEN 'the cited event is gone'
                    ELSE 'the quote is not the text of its event' END AS cause
        FROM citations c LEFT JOIN events e ON e.id = c.event_id
        WHERE substr(e.text, c.start + 1, length(c.quote)) IS DISTINCT FROM c.quote
        UNION ALL
        SELECT id, NULL, NULL, 'the judgment has no citation' FROM judgments j
        WHERE NOT EXISTS (SELECT FROM citations WHERE judgment_id = j.id)
        UNION ALL
        SELECT NULL, NULL, id, 'the defect has no evidence' FROM defects d
        WHERE NOT EXISTS (SELECT FROM defect_evidence WHERE defect_id = d.id)
        ORDER BY 1, 2, 3
    """
    return rows(connection, Breach, query)
