"""One-off repairs: their report, and the policy on them."""

from collections import Counter
from dataclasses import dataclass

from oko.gate import HARMLESS, GateAnswer, check_examples, refusal_of_harmless
from oko.one_offs import ONE_OFF, Category, Policy
from oko.refusals import NotFound, Refusal
from oko.settings import Settings
from oko_api.operations.connection import registers, scope_of
from oko_api.operations.declaration import Count, ListFilters, Name, operation
from oko_store.database import Connection
from oko_store.defects import one_offs
from oko_store.defects.one_offs import OneOffFinding, PendingSession
from oko_store.scope import Scope


@dataclass(frozen=True)
class CategoryCount:
    category: str
    findings: int
    sessions: int
    owner: str


@dataclass(frozen=True)
class OneOffReport:
    findings: list[OneOffFinding]
    total: int
    ran: int
    refused: int
    unrecorded: int
    without_commit: int
    by_category: list[CategoryCount]
    """The most repeated first."""
    pending_sessions: int
    pending: list[PendingSession]
    detector: str


@operation("oneoff.list")
def list_one_offs(
    settings: Settings,
    filters: ListFilters,
    category: Name | None = None,
    without_commit: bool = False,
    limit: Count | None = None,
) -> OneOffReport:
    """One-off repairs with their outcomes, and the sessions that are pending."""
    with registers(settings) as connection:
        scope = scope_of(connection, filters)
        return one_off_report(connection, settings, scope, category, without_commit, limit)


def one_off_report(
    connection: Connection,
    settings: Settings,
    scope: Scope,
    category: str | None = None,
    without_commit: bool = False,
    limit: int | None = None,
) -> OneOffReport:
    policy = Policy.load(settings.home)
    if category not in (None, *policy.categories):
        known = ", ".join(policy.categories)
        raise NotFound(f"no category is named {category}; the policy declares {known}")
    found = [
        finding
        for finding in one_offs.newest_first(connection, scope, policy.detector)
        if category in (None, finding.category)
        and not (without_commit and finding.followed_by_commit)
    ]
    outcomes = Counter(finding.outcome for finding in found)
    pending = one_offs.pending_sessions(connection, scope, policy.detector)
    return OneOffReport(
        findings=found[scope.skip :][:limit],
        total=len(found),
        ran=outcomes["ran"],
        refused=outcomes["refused"],
        unrecorded=outcomes["unrecorded"],
        without_commit=sum(not finding.followed_by_commit for finding in found),
        by_category=_by_category(found, policy),
        pending_sessions=len(pending),
        pending=pending,
        detector=policy.detector,
    )


def _by_category(found: list[OneOffFinding], policy: Policy) -> list[CategoryCount]:
    counts = [
        CategoryCount(name, len(own), len({f.session_key for f in own}), category.owner)
        for name, category in policy.categories.items()
        if (own := [finding for finding in found if finding.category == name])
    ]
    return sorted(counts, key=lambda count: (count.sessions, count.findings), reverse=True)


@dataclass(frozen=True)
class GateCheck:
    gate: str
    examples: list[GateAnswer]
    refusal: str | None


@operation("oneoff.categories")
def categories(settings: Settings) -> list[Category]:
    """The declared categories of one-off repair."""
    return [*Policy.load(settings.home).categories.values()]


def check_gate(settings: Settings, gate: str | None) -> GateCheck:
    policy = Policy.load(settings.home)
    if not (gate := gate or policy.gate):
        path = settings.home / "definitions" / f"{ONE_OFF}.toml"
        raise Refusal(f'no gate is declared; give --gate, or set gate = "COMMAND" in {path}')
    answers = check_examples(policy, gate)
    refusal = None
    if failed := [answer for answer in answers if answer.outcome == "failed"]:
        refusal = f"the gate gave no decision: {failed[0].detail}"
    elif passed := sum(answer.outcome != "refused" for answer in answers):
        refusal = f"the gate did not refuse {passed} of {len(answers)} examples"
    elif reason := refusal_of_harmless(gate):
        refusal = f"the gate refuses even `{HARMLESS}`, so check its command: {reason}"
    return GateCheck(gate, answers, refusal)
