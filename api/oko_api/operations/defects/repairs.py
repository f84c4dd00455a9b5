"""A repair's course: recorded at a commit, audited, and closed once a release carries it."""

from dataclasses import dataclass, replace
from pathlib import Path

from oko.git import Checkout, Revision
from oko.masking import mask
from oko.mechanisms import Executor, choose_owner
from oko.refusals import Refusal
from oko.settings import Settings
from oko_actors.registers.executors import observe_executors
from oko_actors.registers.mechanisms import follow_defect
from oko_api.operations.connection import changing, product_named, registers, retry_on_deadlock
from oko_api.operations.defects.defects import DefectDetail, detail_of, require_open, require_owner
from oko_api.operations.defects.revisions import revision_named
from oko_api.operations.defects.signals import why_class_stays_open
from oko_api.operations.naming import defect_named
from oko_api.operations.supervision.roles import executor_named, session_or_role
from oko_store.database import Connection
from oko_store.defects import defects, mechanisms, repairs
from oko_store.defects.repairs import Repair
from oko_store.sessions import products, sessions
from oko_store.supervision import charges


@dataclass(frozen=True)
class Carried:
    id: str
    release: str
    closed: bool
    cause: str | None
    """Why a class defect stays open all the same."""


@dataclass(frozen=True)
class CarriedTask:
    task: str
    closed: bool
    missing: list[str]


@dataclass(frozen=True)
class Released:
    product: str
    carried: list[Carried]
    waiting: list[str]
    """Repairs that no release holds yet."""
    tasks: list[CarriedTask]
    unreadable: list[str]


@dataclass(frozen=True)
class Audited:
    id: str
    title: str
    product: str | None
    revision: str
    repaired_by: str | None
    auditor: str | None = None
    """A live executor in that product, other than the one that made the repair."""
    pending_cause: str | None = None
    on_head: bool | None = None
    paths_present: list[str] | None = None
    """Where the reviewed construct stands at the checkout's HEAD."""
    unreadable: str | None = None


@retry_on_deadlock
def record_repair(
    settings: Settings, name: str, revision_name: str, detail: str, session: str | None, by: str
) -> DefectDetail:
    with changing(settings) as connection:
        defect = detail_of(connection, name)
        revision = revision_named(connection, settings, revision_name)
        if defect.state in ("repaired", "closed") and defect.repaired_in == str(revision):
            return defect  # callers retry
        require_open(defect)
        if session is not None:
            by = session = session_or_role(connection, settings, session)
            require_owner(defect, session)
        if all(review.commit != revision.commit for review in defect.reviews):
            raise Refusal(
                f"{defect.id} has no review at {revision}; run "
                f"`oko defects shape-review {defect.id} --revision {revision}` first"
            )
        repairs.add(
            connection,
            defect.id,
            revision,
            mask(detail),
            *_repairer(connection, revision, session or defect.owner),
        )
        note = f"in {revision}: {mask(detail)}"
        defects.record(connection, defect, "repaired", note, state="repaired", by=by)
        follow_defect(connection, defect.id)
        return detail_of(connection, defect.id)


@retry_on_deadlock
def released(
    settings: Settings, product: str, revision_name: str | None, *, close: bool, tasks: bool
) -> Released:
    """Reports which repairs a release carries. A release is the given revision, or else any tag."""
    with changing(settings) as connection:
        product_id, product = product_named(connection, product)
        release = revision_named(connection, settings, revision_name) if revision_name else None
        report = Released(product, [], [], [], [])
        waiting = [
            (defect_named(connection, r.defect_id), r)
            for r in repairs.unreleased(connection, product_id)
        ]
        # A class defect waits on its members, which this very release may close.
        for defect, repair in sorted(waiting, key=lambda pair: pair[0].signal is not None):
            try:
                name = _release_with(repair, release)
            except Refusal as refusal:
                report.unreadable.append(f"{defect.id}: {refusal}")
                continue
            if name is None:
                report.waiting.append(defect.id)
                continue
            cause = (
                why_class_stays_open(connection, settings, str(defect.shape_id))
                if defect.signal
                else None
            )
            if closes := close and cause is None:
                repairs.release(connection, defect.id, name)
                defects.record(connection, defect, "closed", f"released in {name}", state="closed")
                follow_defect(connection, defect.id)
            report.carried.append(Carried(defect.id, name, closes, cause))
        carried = {each.id for each in report.carried} if tasks else set()
        for shape_id in sorted(
            {str(defect.shape_id) for defect, _ in waiting if defect.id in carried}
        ):
            if task := mechanisms.find(connection, shape_id):
                report.tasks.append(CarriedTask(task.task_id, task.state == "done", task.missing))
        return report


def audit_repairs(settings: Settings, session: str | None, product: str | None) -> list[Audited]:
    """Checks the unreleased repairs of every product, of one, or of a session's own."""
    with registers(settings) as connection:
        executors, product_id = observe_executors(connection, settings), None
        if session is not None:
            executors = [executor_named(connection, settings, session)]
            if (own := products.find(connection, str(executors[0].product))) is None:
                return []
            product_id = own[0]
        elif product is not None:
            product_id, _ = product_named(connection, product)
        return [
            _audit(connection, r, executors) for r in repairs.unreleased(connection, product_id)
        ]


def _repairer(
    connection: Connection, revision: Revision, named: str | None
) -> tuple[str | None, str | None]:
    """Returns the session and the model that a release will credit."""
    for author in charges.authors(connection, [revision.commit]):
        if named in (None, author.session):
            return author.session, author.model
    return named, named and sessions.last_model(connection, named)


def _release_with(repair: Repair, release: Revision | None) -> str | None:
    if release:
        return str(release) if release.checkout.contains(release.commit, repair.commit) else None
    checkout = Checkout(Path(repair.checkout))
    return checkout.first_tag_with(checkout.commit(repair.commit))


def _audit(connection: Connection, repair: Repair, executors: list[Executor]) -> Audited:
    defect, checkout = detail_of(connection, repair.defect_id), Checkout(Path(repair.checkout))
    entry = Audited(
        defect.id, defect.title, defect.product, str(defect.repaired_in), repair.repaired_by
    )
    others = [executor for executor in executors if executor.session != repair.repaired_by]
    try:
        entry = replace(entry, auditor=choose_owner(others, str(defect.product)))
    except Refusal as refusal:
        entry = replace(entry, pending_cause=f"but for whoever repaired it, {refusal}")
    construct = next((r.construct for r in defect.reviews if r.commit == repair.commit), None)
    try:
        head = checkout.commit("HEAD")
        present = checkout.paths_with(construct, head) if construct else []
        return replace(entry, on_head=checkout.contains(head, repair.commit), paths_present=present)
    except Refusal as refusal:
        return replace(entry, unreadable=str(refusal))
