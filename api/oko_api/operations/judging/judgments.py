"""Judgments with the calls that they came of, and checking their citations again."""

from dataclasses import dataclass

from oko.refusals import NotFound
from oko.settings import Settings
from oko_api.operations.connection import registers
from oko_api.operations.declaration import Id, operation
from oko_api.operations.naming import message_named, number_in
from oko_store.database import Connection
from oko_store.defects import defect_lists
from oko_store.judging import calls, judgments
from oko_store.judging.calls import StoredCall
from oko_store.judging.judgments import Breach, Evidence, JudgmentRecord
from oko_store.scope import Scope


@dataclass(frozen=True)
class JudgmentDetail(JudgmentRecord):
    evidence: list[Evidence]


@dataclass(frozen=True)
class JudgmentsAndCalls:
    judgments: list[JudgmentDetail]
    calls: list[StoredCall]


@operation("judgments.show")
def show_judgments(settings: Settings, id: Id) -> JudgmentsAndCalls:
    """What was sent to the model and answered, for a judgment, defect, task or message."""
    with registers(settings) as connection:
        found = _named(connection, id)
        if found is None:
            message_id = message_named(connection, id.removeprefix("task-"))
            found = judgments.of_message(connection, message_id)
            made = calls.of_subjects(connection, message_id)
        else:
            made = [
                call
                for judgment in found
                for call in calls.of_subjects(connection, judgment.subject)
                if call.judgment_id == judgment.id
            ]
        cited = judgments.evidence(connection, [judgment.id for judgment in found])
    return JudgmentsAndCalls([JudgmentDetail(**vars(j), evidence=cited[j.id]) for j in found], made)


def _named(connection: Connection, name: str) -> list[JudgmentRecord] | None:
    """Finds a defect's judgments, or one by its number. Returns None for any other name."""
    if name.startswith("defect-"):
        defects = defect_lists.newest_first(connection, Scope(), named=name)
        ids = [judgment_id for defect in defects for judgment_id in defect.judgment_ids]
    elif (number := number_in(name, most_digits=15)) is not None:  # a message's id is longer
        ids = [number]
    else:
        return None
    if found := list(filter(None, (judgments.record(connection, each) for each in ids))):
        return found
    raise NotFound(f"no judgment is named {name}; `oko defects show` gives a defect's judgments")


@dataclass(frozen=True)
class Verification:
    citations: int
    verified: int
    failed: list[Breach]


@operation("evidence.verify")
def verify_evidence(settings: Settings) -> Verification:
    """Check every stored citation again."""
    with registers(settings) as connection, connection.transaction():
        connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        citations = judgments.count_citations(connection)
        failed = judgments.breaches(connection)
    return Verification(citations, citations - sum(bool(b.event_id) for b in failed), failed)
