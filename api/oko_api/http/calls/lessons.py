"""Lessons, approvals, the brief and the report."""

from typing import Annotated

from pydantic import Field

from oko.refusals import Refusal
from oko.settings import Settings
from oko.times import typed_time
from oko_api.filters import Filters
from oko_api.http.calls.defects import Reasoned
from oko_api.http.calls.passes import Capped, start
from oko_api.http.registry import operation
from oko_api.http.requests import Given, Id, Named, Paged, Signed, Time, Words
from oko_api.operations.fleet.starting import Detached
from oko_api.operations.lessons import approvals, drafting, effects, lessons
from oko_api.operations.lessons.approvals import Approval
from oko_api.operations.lessons.effects import Effect
from oko_api.operations.lessons.lessons import Lesson
from oko_api.operations.reports import brief, report
from oko_api.operations.reports.brief import Brief
from oko_api.operations.reports.report import Report


class OfProduct(Given):
    product: Id | None = None


class ProductListing(Paged, OfProduct):
    @property
    def filters(self) -> Filters:
        return Filters(product=self.product, skip=self.offset)


class ApprovalListing(ProductListing):
    all: bool = False


class Proposing(Capped, OfProduct):
    shape: Id | None = None


class Preview(Named):
    text: Words | None = None


class Approving(Signed, Preview):
    pass


class BriefFor(Given):
    product: Id
    max_tokens: Annotated[int, Field(ge=100, le=100_000)] = 1500


class Period(OfProduct):
    since: Time | None = None


@operation("lessons.propose")
def propose(settings: Settings, given: Proposing) -> Detached:
    """Draft a rule against each repeated shape, for approval."""
    prepared = drafting.prepare(settings, given.shape, given.product, None)
    if not prepared.shapes:
        causes = (f"{each.shape}: {each.cause}" for each in prepared.skipped[:5])
        raise Refusal("; ".join(causes) or "no open mistake has been seen in two sessions")
    return start(settings, prepared.order, given)


@operation("lessons.list")
def list_lessons(settings: Settings, given: ProductListing) -> list[Lesson]:
    """List lessons, newest first."""
    return lessons.list_lessons(settings, given.filters, given.limit)


@operation("lessons.show")
def show_lesson(settings: Settings, given: Named) -> Lesson:
    """A lesson with its quotes and its effect."""
    return lessons.show_lesson(settings, given.id)


@operation("lessons.retire")
def retire(settings: Settings, given: Reasoned) -> Lesson:
    """Take a lesson out of its file."""
    return lessons.retire_lesson(settings, given.id, given.reason, given.by)


@operation("lessons.effects")
def list_effects(settings: Settings, given: OfProduct) -> list[Effect]:
    """The rates before and after each applied lesson and each closed class."""
    return effects.list_effects(settings, given.product)


@operation("approvals.list")
def list_approvals(settings: Settings, given: ApprovalListing) -> list[Approval]:
    """List the pending proposals, or all."""
    return approvals.list_approvals(
        settings, given.filters, given.limit, only_pending=not given.all
    )


@operation("approvals.show")
def show_approval(settings: Settings, given: Preview) -> Approval:
    """Exactly what a proposal would change, with its own text or with the given one."""
    return approvals.show_approval(settings, given.id, given.text)


@operation("approvals.approve")
def approve(settings: Settings, given: Approving) -> Approval:
    """Apply a proposal, once."""
    return approvals.approve(settings, given.id, given.text, given.by)


@operation("approvals.reject")
def reject(settings: Settings, given: Reasoned) -> Approval:
    """Decline a proposal."""
    return approvals.reject(settings, given.id, given.reason, given.by)


@operation("brief")
def product_brief(settings: Settings, given: BriefFor) -> Brief:
    """A product's standing corrections and open tasks, within a budget."""
    return brief.brief(settings, given.product, None, given.max_tokens)


@operation("report")
def period_report(settings: Settings, given: Period) -> Report:
    """A period's work and mistakes, beside the period before. A week by default."""
    return report.report(settings, given.since or typed_time("7d"), given.product)
