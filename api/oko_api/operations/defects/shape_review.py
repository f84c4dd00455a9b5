"""`oko defects shape-review`: where else does the construct that a repair replaced stand?"""

from dataclasses import dataclass, replace

from oko.evidence import whole
from oko.git import Revision
from oko.questions.construct import Construct, in_old_line
from oko.questions.shape import Shape
from oko.refusals import Refusal
from oko.settings import Settings
from oko_actors.registers.executors import product_at
from oko_actors.registers.mechanisms import refresh_mechanism
from oko_actors.stages.reconcile import Reconcile
from oko_api.filters import Filters
from oko_api.operations.connection import changing, product_named, registers
from oko_api.operations.defects.revisions import revision_named
from oko_api.operations.fleet.starting import PassRequest, run_pass
from oko_api.operations.fleet.waiting import OnProgress
from oko_api.operations.naming import defect_named, task_named
from oko_store.database import Connection
from oko_store.defects import defects, repairs
from oko_store.defects.defect_lists import Defect
from oko_store.defects.repairs import Review
from oko_store.fleet.jobs import SETTLEMENT
from oko_store.judging import judgments, subjects
from oko_store.judging.judgments import NewJudgment, StoredJudgment
from oko_store.judging.subjects import Subject
from oko_store.sessions import events, records
from oko_store.tasks.task_lists import Task

_COMMAND = "defects shape-review"


@dataclass(frozen=True)
class Reviewer:
    """Someone who names the construct in the model's place."""

    by: str
    construct: str | None
    """None if the repair replaced nothing that could stand elsewhere."""


@dataclass(frozen=True)
class ShapeReview(Review):
    revision: str
    shape: str | None
    judged_by: str
    other_instances: list[str]
    task: Task | None


def review_shape(
    settings: Settings,
    name: str,
    revision_name: str,
    reviewer: Reviewer | None,
    on_progress: OnProgress | None,
    *,
    other_product: bool = False,
) -> ShapeReview:
    def run_stages(stages: list[str], filters: Filters) -> str | None:
        with run_pass(settings, PassRequest(_COMMAND, stages, filters), on_progress) as ended:
            return ended.work.refusal

    with registers(settings) as connection:
        defect = defect_named(connection, name)
        revision = revision_named(connection, settings, revision_name)
        if defect.state in ("withdrawn", "dismissed"):
            raise Refusal(f"{defect.id} is {defect.state}; `oko defects reopen` it first")
        own = product_at(connection, settings, str(revision.checkout.path))
        if own != defect.product and not other_product:
            raise Refusal(
                f"{revision} is a commit of {own}, so the source of {defect.product}, which has "
                f"{defect.id}, would not be swept; give a commit of {defect.product}, or "
                f"--other-product if the repair does lie in {own}"
            )
        if not (reviewer or defects.may_be_sent(connection, [defect.id])):
            raise Refusal(
                f"{defect.id} is of an excluded folder or repository, so no model is shown its "
                "repair; name what it replaced with --construct"
            )
        with connection.transaction():
            subject = _ask_about_diff(connection, defect, revision, reviewer)
        if defect.shape_id is None:
            cause = run_stages([Shape.name, SETTLEMENT], Filters(defect.session_key))
            if defect_named(connection, defect.id).shape_id is None:
                raise Refusal(f"the mistake behind {defect.id} is not named yet: {cause}")
        if (judgment := _judgment(connection, subject)) is None:
            cause = run_stages([Construct.name], Filters(records.session_key(subject.key)))
            if (judgment := _judgment(connection, subject)) is None:
                raise Refusal(
                    f"{revision} has no construct yet: {cause}; or name it with --construct"
                )
        review = _search_commit(defect, revision, judgment)
        with changing(settings) as locked:
            defect = defect_named(locked, defect.id)
            task_id = _keep(locked, defect, revision, review)
        if task_id and task_named(connection, task_id).state == "ready":
            run_stages([Reconcile.name], Filters(product=defect.product))
        return ShapeReview(
            **vars(review),
            revision=str(revision),
            shape=defect.shape,
            judged_by=judgment.author,
            other_instances=defects.open_like(connection, defect.id),
            task=task_named(connection, task_id) if task_id else None,
        )


def _ask_about_diff(
    connection: Connection, defect: Defect, revision: Revision, reviewer: Reviewer | None
) -> Subject:
    if not (diff := revision.checkout.diff(revision.commit)).strip():
        raise Refusal(f"{revision} changes nothing; name the commit that holds the repair")
    product_id, _ = product_named(connection, str(defect.product))
    key, about = f"{defect.id}-{revision.commit[:12]}", {"defect": defect.id}
    subject = records.ask_about(connection, Construct.name, key, product_id, diff, about)
    if reviewer:
        event = events.load(connection, int(subject.fingerprint))
        span = in_old_line(reviewer.construct, event) if reviewer.construct else whole(event)
        if span is None:
            raise Refusal(
                f"the diff of {revision} shows no old line that holds that construct; "
                "give four or more characters of one line that the repair replaced or kept"
            )
        label, construct = ("construct", span.quote) if reviewer.construct else ("none", None)
        given = NewJudgment(Construct.version, label, {"construct": construct}, [span], reviewer.by)
        judgments.add(connection, subject, given)
    return subject


def _judgment(connection: Connection, subject: Subject) -> StoredJudgment | None:
    now = subjects.find(connection, Construct.name, subject.key)
    return judgments.get(connection, now.judgment_id) if now and now.judgment_id else None


def _search_commit(defect: Defect, revision: Revision, judgment: StoredJudgment) -> Review:
    checkout, commit, construct = revision.checkout, revision.commit, judgment.details["construct"]
    parent = checkout.parent(commit)
    before = checkout.paths_with(construct, parent) if construct and parent else []
    present = checkout.paths_with(construct, commit) if construct else []
    if construct and not before:  # the diff that was quoted has its secrets masked
        raise Refusal(
            f'"{construct}" is nowhere in the parent of {revision}; name another with --construct'
        )
    found = sorted({*before, *present})
    return Review(
        defect.id, checkout.name, commit, judgment.id, construct, found, present, present, commit
    )


def _keep(connection: Connection, defect: Defect, revision: Revision, review: Review) -> str | None:
    """Stores the review, looks for the shape's earlier constructs, and returns its task's id."""
    checkout, reviews = revision.checkout, repairs.reviews_of(connection, str(defect.shape_id))
    if not any((r.judgment_id, r.defect_id) == (review.judgment_id, defect.id) for r in reviews):
        found = f"{len(review.paths_found)} found, {len(review.paths_present)} still present"
        defects.record(connection, defect, "reviewed", f"at {revision}: {found}")
        repairs.keep_review(connection, review)
    for earlier in repairs.reviews_of(connection, str(defect.shape_id)):
        is_behind = earlier.repository == checkout.name and earlier.swept_commit != review.commit
        if (
            earlier.construct
            and is_behind
            and checkout.contains(review.commit, earlier.swept_commit)
        ):
            left = checkout.paths_with(earlier.construct, review.commit)
            repairs.keep_review(
                connection, replace(earlier, paths_remaining=left, swept_commit=review.commit)
            )
    mechanism = refresh_mechanism(connection, str(defect.shape_id))
    return mechanism.task_id if mechanism else None
