"""Giving a defect its shape, and keeping that shape's mechanism task true. Hold `Lock.DEFECTS`."""

from dataclasses import replace

from oko_store.database import Connection
from oko_store.defects import defects, mechanisms, shapes
from oko_store.defects.mechanisms import NOT_RECONCILED, Mechanism
from oko_store.tasks import owners


def give_shape(
    connection: Connection, defect: defects.StoredDefect, product_id: int, name: str | None
) -> None:
    shape_id = shapes.ensure(connection, product_id, name) if name else None
    defects.place(connection, defect.id, product_id, shape_id)
    if shape_id != defect.shape_id:
        defects.record(connection, defect, "shaped", f"as {shape_id}")
        for changed in filter(None, (defect.shape_id, shape_id)):
            refresh_mechanism(connection, changed)


def follow_defect(connection: Connection, defect_id: str) -> None:
    """Brings a defect's shape and mechanism task in line, after its title or state changed."""
    defects.queue_shape(connection, defect_id)
    if (defect := defects.find(connection, defect_id)) and defect.shape_id:
        refresh_mechanism(connection, defect.shape_id)


def refresh_mechanism(connection: Connection, shape_id: str) -> Mechanism | None:
    """Opens, reopens, closes or drops the shape's one task. It chooses no owner."""
    progress, was = shapes.progress(connection, shape_id), mechanisms.find(connection, shape_id)
    members = [instance.defect for instance in progress.instances]
    if was is None:
        if not (progress.needs_mechanism and progress.unrepaired):
            return None
        was = replace(mechanisms.create(connection, shape_id), members=members)
        owners.note(connection, was.task_id, "opened", f"for {', '.join(members)}")
    now = replace(
        was,
        members=members,
        paths_found=progress.paths_found,
        paths_remaining=progress.paths_remaining,
    )
    if new := [member for member in members if member not in was.members]:
        now = replace(now, journey_id=None, dropped_by=None)
        owners.note(connection, was.task_id, "new instance", ", ".join(new))
    if now.journey_id and not progress.is_built:
        now = replace(now, journey_id=None)
        rule = "a journey counts only after every repair; record another then"
        owners.note(connection, was.task_id, "journey set aside", rule)
    owed = progress.owed(has_journey=now.journey_id is not None)
    state = (
        "dropped" if now.dropped_by or not progress.needs_mechanism else "ready" if owed else "done"
    )
    now = replace(now, state=state, missing=owed if state == "ready" else [])
    if state != was.state:
        now = replace(now, pending_cause=NOT_RECONCILED if state == "ready" else None)
        why = "its mistake is no longer repeated" if not progress.needs_mechanism else None
        owners.note(
            connection,
            was.task_id,
            state,
            why or next(iter(now.missing), None),
            now.dropped_by or "oko",
        )
        held = owners.holding(connection, was.task_id, for_update=True)
        owners.swap(connection, held, held.owner, claimed=False)
    mechanisms.save(connection, now)
    return now
