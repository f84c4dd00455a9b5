"""Checking every stored citation again."""

from dataclasses import dataclass

from oko.settings import Settings
from oko_api.operations.connection import registers
from oko_store import verification
from oko_store.verification import Breach


@dataclass(frozen=True)
class Verification:
    citations: int
    verified: int
    failed: list[Breach]


def verify_evidence(settings: Settings) -> Verification:
    with registers(settings) as connection, connection.transaction():
        connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        citations = verification.count_citations(connection)
        failed = verification.breaches(connection)
    return Verification(citations, citations - sum(bool(b.event_id) for b in failed), failed)
