"""Approvals: the only way from a proposal to a change outside Oko's own folders."""

from dataclasses import dataclass, replace
from typing import Annotated

from oko.guards.guard import KINDS, Guard, checked
from oko.masking import mask
from oko.refusals import NotFound, Refusal
from oko.rule_files import RuleFile, replace_all, typed_rule
from oko.settings import Settings
from oko_actors.registers.backtests import Backtest, backtest
from oko_actors.stages.lesson import lessons_from, why_no_lesson
from oko_api.operations.connection import changing, registers, retry_on_deadlock, scope_of
from oko_api.operations.declaration import (
    Count,
    Id,
    Name,
    ProductFilters,
    Time,
    Words,
    one_of,
    operation,
)
from oko_api.operations.lessons.files import is_still_stated, read_files
from oko_api.operations.lessons.in_force import rewrite_guards
from oko_api.operations.lessons.lessons import lesson_named, refuse_duplicate
from oko_api.operations.naming import full_id
from oko_api.operations.supervision.delivery import Outgoing, deliver
from oko_api.operations.supervision.scorecards import opening_for
from oko_api.operations.supervision.sending import Draft, record_send
from oko_store.database import Connection
from oko_store.defects import mechanisms, shapes
from oko_store.judging.judgments import Evidence
from oko_store.lessons import approvals, lessons
from oko_store.lessons.approvals import LESSON, Decision, StoredApproval
from oko_store.lessons.lessons import SHAPE, USER, StoredLesson
from oko_store.scope import Scope

_MOST_HITS = 20
NO_GUARD = "none"
GuardChoice = Annotated[str, one_of(*KINDS, NO_GUARD)]


@dataclass(frozen=True)
class Approval(StoredApproval):
    """While it is pending, `change` is what approving it would do now."""

    stale: str | None
    """Why it cannot be approved as it stands."""
    evidence: list[Evidence]
    paths: list[str]
    """The files that a lesson's rule goes into. There are none if they already say it."""
    guard: Guard | None
    backtest: Backtest | None
    """What the guard would have done in stored history, while the proposal is pending."""

    @property
    def action(self) -> str:
        """What it does, in words that its files or its target complete."""
        if self.kind != LESSON:
            return "send a message to"
        if self.target == lessons.NO_FILE:
            return "add a rule that has no file yet"
        return "add a rule to" if self.paths else "add a guard for a rule of"


@dataclass(frozen=True)
class _Edit:
    now: RuleFile
    before: RuleFile
    """As it was proposed on. An approval killed before its commit leaves `now` different."""
    after: RuleFile


@operation("approvals.list")
def list_approvals(
    settings: Settings,
    filters: ProductFilters,
    limit: Count | None = None,
    all: bool = False,
    until: Time | None = None,
) -> list[Approval]:
    """List the pending proposals, or all."""
    with registers(settings) as connection:
        scope = scope_of(connection, filters)
        found = approvals.newest_first(
            connection, scope, only_pending=not all, limit=limit, before=until
        )
        previews = (_with_preview(connection, settings, each, None) for each in found)
        return [_with_backtest(connection, each, each.guard) for each in previews]


@operation("approvals.show")
def show_approval(
    settings: Settings,
    id: Id,
    text: Words | None = None,
    guard_kind: GuardChoice | None = None,
    guard_pattern: Words | None = None,
) -> Approval:
    """Exactly what a proposal would change, with its own text and guard or with the given ones."""
    with registers(settings) as connection:
        preview = _with_preview(connection, settings, _stored(connection, id), text)
        guard = _chosen_guard(preview.guard, preview.kind, guard_kind, guard_pattern)
        return _with_backtest(connection, preview, guard)


def approval_named(connection: Connection, settings: Settings, name: str) -> Approval:
    """Finds a proposal, without running its backtest."""
    return _with_preview(connection, settings, _stored(connection, name), None)


@operation("approvals.approve")
def approve(
    settings: Settings,
    id: Id,
    text: Words | None = None,
    by: Name = "operator",
    guard_kind: GuardChoice | None = None,
    guard_pattern: Words | None = None,
) -> Approval:
    """Apply a proposal, once. A guard replaces the proposed one, and the kind `none` drops it."""
    with changing(settings) as connection:
        pending, outgoing = _pending(connection, id), None
        lesson = lesson_named(connection, pending.subject) if pending.kind == LESSON else None
        proposed = lesson.guard if lesson else None
        guard = _chosen_guard(proposed, pending.kind, guard_kind, guard_pattern)
        if lesson:
            chosen = replace(lesson, rule=_rule_of(lesson, text or pending.text), guard=guard)
            _apply_lesson(connection, settings, pending, chosen, by)
        else:
            outgoing = _record_send(connection, settings, pending, text or pending.text, by)
    if guard:
        rewrite_guards(settings)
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


def guard_from(kind: str | None, pattern: str | None) -> Guard | None:
    if kind == NO_GUARD or not (kind or pattern):
        return None
    if not (kind and pattern):
        raise Refusal("a guard needs both its kind and its command or path")
    return checked(kind, pattern)


def _chosen_guard(
    proposed: Guard | None, approval_kind: str, kind: str | None, pattern: str | None
) -> Guard | None:
    guard = guard_from(kind, pattern) if kind or pattern else proposed
    if guard and approval_kind != LESSON:
        raise Refusal("only a lesson can have a guard, and this proposal is a send")
    return guard


def _rule_of(lesson: StoredLesson, text: str) -> str:
    if lesson.is_stated:
        if text.split() != lesson.rule.split():
            raise Refusal(f"{lesson.id} adds only a guard; reword its rule in {lesson.path}")
        return lesson.rule
    if "[masked:" in text:
        raise Refusal("the rule holds the marker of a masked secret; reword it")
    return typed_rule(text)


def _apply_lesson(
    connection: Connection,
    settings: Settings,
    pending: StoredApproval,
    lesson: StoredLesson,
    by: str,
) -> None:
    if lesson.is_stated and not lesson.guard:
        raise Refusal(f"{lesson.path} already says it, so with no guard, reject {pending.id}")
    refuse_duplicate(connection, lesson.product, lesson.rule, lesson.guard)
    edits = _planned_edits(connection, settings, pending, lesson)
    approvals.decide(connection, pending.id, Decision("approved", by, change=_diff(edits)))
    for edit in edits:
        approvals.follow_own_edit(connection, edit.before.digest, edit.after.digest)
    lessons.apply(connection, lesson.id, lesson.rule, lesson.guard)
    # Last, so that its failure undoes the rest.
    replace_all([(edit.now, edit.after) for edit in edits])


def _require_still_needed(connection: Connection, lesson: StoredLesson) -> None:
    """Refuses a lesson whose source was dismissed, or shape merged, since it was drafted."""
    if lesson.source == USER:
        return
    siblings = lessons_from(connection, lesson.source, lesson.source_id or lesson.id)
    # One product's rule does not make a rule for everywhere needless.
    covering = (each for each in siblings if each.product in (None, lesson.product))
    cause = why_no_lesson([each for each in covering if each.state == "applied"], [])
    if lesson.source == SHAPE:
        if len(lessons.standing(connection, lesson.defects)) < min(2, len(lesson.defects)):
            cause = "fewer than two of its incidents still stand"
    elif not lessons.source_stands(connection, lesson):
        cause = f"{lesson.source_id} no longer stands"
    if cause:
        raise Refusal(f"{lesson.id} is no longer needed, so reject it: {cause}")


def _planned_edits(
    connection: Connection, settings: Settings, pending: StoredApproval, lesson: StoredLesson
) -> list[_Edit]:
    _require_still_needed(connection, lesson)
    if lesson.is_stated:
        if is_still_stated(settings, lesson) is False:
            raise Refusal(
                f"the line that {pending.id} would guard has gone from {lesson.path}; "
                f"`oko lessons {_again(lesson)}` proposes the rule with its guard"
            )
        return []
    if lesson.path == lessons.NO_FILE:
        raise Refusal(lessons.how_to_place(lesson))
    proposed_on = zip(read_files(settings, lesson), pending.target_state.split(), strict=True)
    return [_planned_edit(pending, lesson, now, digest) for now, digest in proposed_on]


def _planned_edit(
    pending: StoredApproval, lesson: StoredLesson, now: RuleFile, digest: str
) -> _Edit:
    without = now.without_rule(lesson.mark)
    was_created = now.has_rule(lesson.mark) and not without.text
    for before in (without, replace(without, exists=now.exists and not was_created)):
        if before.digest == digest:
            return _Edit(now, before, before.with_rule(lesson.rule, lesson.mark))
    raise Refusal(
        f"{now.path} has changed since {pending.id} was proposed, and was left as it is; "
        f"`oko lessons {_again(lesson)}` reads it again"
    )


def _again(lesson: StoredLesson) -> str:
    return "add" if lesson.source == USER else f"propose {lesson.source_id}"


def _diff(edits: list[_Edit]) -> str | None:
    return "\n".join(edit.before.diff(edit.after) for edit in edits) or None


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
    change, stale = stored.change, None
    if stored.state == "pending":
        # A bad text that is given is refused, but a stored one must not keep the list from showing.
        rule = _rule_of(lesson, text) if lesson and text else stored.text
        try:
            if lesson:
                worded = replace(lesson, rule=_rule_of(lesson, rule))
                change = _diff(_planned_edits(connection, settings, stored, worded))
            else:
                change = _as_sent(connection, settings, stored, text or stored.text)
        except Refusal as refusal:
            stale = str(refusal)
    # A lesson that was drafted again no longer holds what its earlier proposals had.
    latest = lesson if lesson and lesson.approval == stored.id else None
    return Approval(
        **vars(replace(stored, change=change)),
        stale=stale,
        evidence=lesson.evidence if lesson else _evidence_of_task(connection, stored.subject),
        paths=[]
        if not lesson or lesson.is_stated
        else (latest.paths if latest else [stored.target]),
        guard=latest.guard if latest else None,
        backtest=None,
    )


def _with_backtest(connection: Connection, approval: Approval, guard: Guard | None) -> Approval:
    if approval.state != "pending":
        return approval
    if not guard:
        return replace(approval, guard=None)
    lesson = lesson_named(connection, approval.subject)
    tested = backtest(connection, guard, lesson.product, lesson.defects, _MOST_HITS)
    return replace(approval, guard=guard, backtest=tested)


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
