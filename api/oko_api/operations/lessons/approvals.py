"""Approvals: the only way from a proposal to a change outside Oko's own folders."""

from dataclasses import dataclass, replace

from oko.masking import mask
from oko.questions.lesson import LEAST_INCIDENTS
from oko.refusals import NotFound, Refusal
from oko.rule_files import RuleFile, checked_rule
from oko.settings import Settings
from oko_actors.stages.lesson import why_no_lesson
from oko_api.operations.connection import changing, registers, retry_on_deadlock, scope_of
from oko_api.operations.declaration import Count, Id, Name, ProductFilters, Words, operation
from oko_api.operations.lessons.lessons import file_of, lesson_named
from oko_api.operations.naming import full_id
from oko_api.operations.supervision.delivery import Outgoing, deliver
from oko_api.operations.supervision.scorecards import opening_for
from oko_api.operations.supervision.sending import Draft, record_send
from oko_store.database import Connection
from oko_store.defects import mechanisms, shapes
from oko_store.judging.judgments import Evidence
from oko_store.lessons import approvals, lessons
from oko_store.lessons.approvals import LESSON, Decision, StoredApproval
from oko_store.lessons.lessons import StoredLesson
from oko_store.scope import Scope


@dataclass(frozen=True)
class Approval(StoredApproval):
    """While it is pending, `change` is what approving it would do now."""

    stale: str | None
    """Why it cannot be approved as it stands."""
    evidence: list[Evidence]


@operation("approvals.list")
def list_approvals(
    settings: Settings, filters: ProductFilters, limit: Count | None = None, all: bool = False
) -> list[Approval]:
    """List the pending proposals, or all."""
    with registers(settings) as connection:
        scope = scope_of(connection, filters)
        found = approvals.newest_first(connection, scope, only_pending=not all, limit=limit)
        return [_with_preview(connection, settings, each, None) for each in found]


@operation("approvals.show")
def show_approval(settings: Settings, id: Id, text: Words | None = None) -> Approval:
    """Exactly what a proposal would change, with its own text or with the given one."""
    with registers(settings) as connection:
        return _with_preview(connection, settings, _stored(connection, id), text)


def approval_named(connection: Connection, settings: Settings, name: str) -> Approval:
    return _with_preview(connection, settings, _stored(connection, name), None)


@operation("approvals.approve")
def approve(
    settings: Settings, id: Id, text: Words | None = None, by: Name = "operator"
) -> Approval:
    """Apply a proposal, once."""
    with changing(settings) as connection:
        pending, outgoing = _pending(connection, id), None
        if pending.kind == LESSON:
            _apply_lesson(connection, settings, pending, text or pending.text, by)
        else:
            outgoing = _record_send(connection, settings, pending, text or pending.text, by)
    if outgoing:
        deliver(settings, outgoing)
    return show_approval(settings, pending.id)


@operation("approvals.reject")
@retry_on_deadlock
def reject(
    settings: Settings, id: Id, reason: Words | None = None, by: Name = "operator"
) -> Approval:
    """Decline a proposal."""
    with changing(settings) as connection:
        pending = _pending(connection, id)
        approvals.decide(
            connection, pending.id, Decision("rejected", by, mask(reason or "") or None)
        )
        if pending.kind == LESSON:
            lessons.reject(connection, pending.subject)
        return approval_named(connection, settings, pending.id)


def _apply_lesson(
    connection: Connection, settings: Settings, pending: StoredApproval, text: str, by: str
) -> None:
    lesson, rule = lesson_named(connection, pending.subject), checked_rule(text)
    now, before, after = _planned_edit(connection, settings, pending, lesson, rule)
    approvals.decide(connection, pending.id, Decision("approved", by, change=before.diff(after)))
    approvals.follow_own_edit(connection, before.digest, after.digest)
    lessons.apply(connection, lesson.id, rule)
    now.replace_with(after)  # last, so that its failure undoes the rest


def _require_still_needed(connection: Connection, lesson: StoredLesson) -> None:
    """Refuses a lesson whose defects were dismissed, or shape merged, since it was drafted."""
    siblings = lessons.newest_first(connection, Scope(), named=lesson.shape_id or lesson.id)
    cause = why_no_lesson([each for each in siblings if each.state == "applied"], [])
    if len(lessons.incidents_of(connection, lesson.defects)) < LEAST_INCIDENTS:
        cause = "fewer than two of its incidents still stand"
    if cause:
        raise Refusal(f"{lesson.id} is no longer needed, so reject it: {cause}")


def _planned_edit(
    connection: Connection,
    settings: Settings,
    pending: StoredApproval,
    lesson: StoredLesson,
    rule: str,
) -> tuple[RuleFile, RuleFile, RuleFile]:
    """Returns the file as it is, as it was when proposed, and with the rule; or refuses the edit.

    The first two differ if an earlier approval was killed between its write and its commit.
    """
    _require_still_needed(connection, lesson)
    now = file_of(settings, lesson)
    without = now.without_rule(lesson.mark)
    was_created = now.has_rule(lesson.mark) and not without.text
    for before in (without, replace(without, exists=now.exists and not was_created)):
        if before.digest == pending.target_state:
            return now, before, before.with_rule(rule, lesson.mark)
    raise Refusal(
        f"{pending.target} has changed since {pending.id} was proposed, and was left as it is; "
        f"`oko lessons propose {lesson.shape_id}` reads it again"
    )


def _record_send(
    connection: Connection, settings: Settings, pending: StoredApproval, text: str, by: str
) -> Outgoing:
    message = Draft(_as_sent(connection, settings, pending, text), None, None, "instruction")
    outgoing = record_send(connection, settings, pending.target, message, None)
    decision = Decision("approved", by, change=mask(outgoing.text), send_id=outgoing.id)
    approvals.decide(connection, pending.id, decision)
    return outgoing


def _as_sent(connection: Connection, settings: Settings, pending: StoredApproval, text: str) -> str:
    standing = {each.task: each.state for each in approvals.assignments(connection)}
    if standing.get(pending.subject) != pending.target_state:
        raise Refusal(
            f"{pending.subject} has been moved, claimed or closed since {pending.id} was proposed; "
            "`oko routines run dispatch` proposes what is due now"
        )
    return f"{opening_for(connection, settings, pending.target)}\n\n{text}"


def _with_preview(
    connection: Connection, settings: Settings, stored: StoredApproval, text: str | None
) -> Approval:
    lesson = lesson_named(connection, stored.subject) if stored.kind == LESSON else None
    change, stale, text = stored.change, None, text or stored.text
    if stored.state == "pending":
        rule = checked_rule(text) if lesson else text
        try:
            if lesson:
                _, before, after = _planned_edit(connection, settings, stored, lesson, rule)
                change = before.diff(after)
            else:
                change = _as_sent(connection, settings, stored, text)
        except Refusal as refusal:
            stale = str(refusal)
    evidence = lesson.evidence if lesson else _evidence_of_task(connection, stored.subject)
    return Approval(**vars(replace(stored, change=change)), stale=stale, evidence=evidence)


def _evidence_of_task(connection: Connection, task_id: str) -> list[Evidence]:
    mechanism = mechanisms.find(connection, task_id)
    return shapes.ranked(connection, Scope(), mechanism.shape_id)[0].evidence if mechanism else []


def _pending(connection: Connection, name: str) -> StoredApproval:
    found = _stored(connection, name)
    if found.state != "pending":
        raise Refusal(f"{found.id} is already {found.state}; `oko approvals list` shows what waits")
    return found


def _stored(connection: Connection, name: str) -> StoredApproval:
    """Finds an approval by its id or number, or a lesson's latest by the lesson's id."""
    if name.startswith("lesson-"):
        name = lesson_named(connection, name).approval or name
    for found in approvals.newest_first(connection, Scope(), named=full_id("approval", name)):
        return found
    raise NotFound(f"no approval is named {name}; `oko approvals list --all` shows them")
