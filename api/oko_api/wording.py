"""What the commands, the brief and the pages show of a task, a defect or a day's budget.

A small local judge writes poor sentences, so its quotes stand in for them.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from oko.effects import LEAST_MESSAGES, Rate
from oko.labels import UNPROVEN
from oko.model.bills import dollars
from oko.text import counted, one_line

if TYPE_CHECKING:
    from oko_api.operations.reports.needs import NeedCounts
    from oko_store.defects.defect_lists import Defect
    from oko_store.fleet.routines import Limits
    from oko_store.judging.judgments import Evidence
    from oko_store.tasks.task_lists import Task, TaskChange

_AGENT_NAMES = {
    "claude": "Claude Code",
    "gemini": "Gemini CLI",
    "opencode": "OpenCode",
    "copilot": "Copilot CLI",
    "omp": "OMP",
    "pi": "pi",
    "kimi": "Kimi Code",
}
BASIS_WORDS = {
    "contradicted": "not done",
    "interrupted": "interrupted",
    "waiting": "waiting for your answer",
    "unlanded": "never landed",
    UNPROVEN: "probably done",
}
SEVERITY_MEANINGS = {
    "minor": "cost a moment",
    "real": "cost rework, or misled",
    "serious": "lost data, shipped harm, or defied a repeated order",
}
SEVERITY_HELP = " ".join(f"A {name} one {cost}." for name, cost in SEVERITY_MEANINGS.items())
NOT_JUDGED = "not judged yet"
ANY_REPOSITORY = "Any repository"
STALE = "stale, to be judged again"

_STATE_WORDS = BASIS_WORDS | {"ready": NOT_JUDGED, "pending": NOT_JUDGED, "not_done": "not done"}
_QUESTION_WORDS = {
    "reflection": "corrections",
    "shape": "repeated mistakes",
    "oneoff": "one-off repairs",
    "followup": "follow-up",
}
_QUEUE_WORDS = {
    "intake": "indexing",
    "judge": "judging",
    "linkage": "linking",
    "settlement": "recording",
}
_QUOTE_IN_TITLE = 70


def asking_words(task: Task) -> str:
    """Returns the part of the message that asked for this, or else all of it."""
    asked = (cited.quote for cited in task.evidence if cited.role == "asked" and not task.part_of)
    return next(asked, task.request)


def judges_title(task: Task) -> str | None:
    return None if task.small_local_judge or task.part_of else task.title


def task_title(task: Task) -> str:
    return judges_title(task) or asking_words(task)


def title_or_quote(task: Task) -> str:
    return judges_title(task) or f'"{one_line(asking_words(task), 200)}"'


def has_verdict(task: Task) -> bool:
    return task.judged_by is not None and task.state != "ready"


def need_counts(counts: NeedCounts) -> str:
    nouns = {
        "question": counts.questions,
        "unfinished task": counts.tasks,
        "fault": counts.faults,
        "proposal": counts.proposals,
    }
    return ", ".join(counted(count, noun) for noun, count in nouns.items() if count)


def state_words(state: str) -> str:
    """Returns a finding's state, or a task's basis, in a person's words."""
    return _STATE_WORDS.get(state, state)


def state_counts(counts: Mapping[str, int]) -> str:
    said = (f"{count:,} {state_words(state)}" for state, count in counts.items() if count)
    return ", ".join(said) or "none"


def prevention_state(state: str) -> str:
    """`state_words` for a task to prevent a repeated mistake, which no model judges."""
    return "open" if state == "ready" else state_words(state)


def question_words(question: str) -> str:
    """Returns what the judge is asked about."""
    return _QUESTION_WORDS.get(question, question)


def queue_words(queue: str) -> str:
    """Returns what the jobs of a queue do."""
    return _QUEUE_WORDS.get(queue, queue)


def who(name: str) -> str:
    """Returns who said or did something, as the person who reads it would say."""
    return "you" if name == "operator" else name


def task_state(task: Task) -> str:
    state = (state_words if task.message_id else prevention_state)(task.state)
    if task.pending_cause and not task.stale:
        return ", ".join(dict.fromkeys((state, NOT_JUDGED if task.message_id else "waiting")))
    basis = BASIS_WORDS.get(task.basis or "")
    if task.state == "not_done":
        state = basis or state
    claimed = basis if task.state == "claimed" else None
    return ", ".join(filter(None, (state, claimed, "marked" * task.marked, STALE * task.stale)))


def task_reason(task: Task) -> str | None:
    return None if task.small_local_judge else task.reason


def first_of(items: list[str], most: int) -> list[str]:
    """Returns the first items, and a count of the others. A single other is shown instead."""
    others = len(items) - most
    return [*items[:most], f"and {others:,} more"] if others > 1 else items


def task_missing(task: Task) -> list[str]:
    return [] if task.small_local_judge else task.missing


def change_reason(task: Task, change: TaskChange) -> str | None:
    return None if task.small_local_judge and change.by == task.judged_by else change.reason


def deciding_quotes(task: Task) -> list[Evidence]:
    """Returns what the verdict rests on. There is none before one, or for a mark against it."""
    quotes_a_verdict = any(cited.role == "asked" for cited in task.evidence)
    if (task.marked and not quotes_a_verdict) or (task.pending_cause and not task.stale):
        return []
    return [cited for cited in task.evidence if cited.role != "asked"] or task.evidence


def only_lacks_proof(task: Task) -> bool:
    return task.state == "not_done" and task.basis == UNPROVEN


def unproven_count(count: int) -> str:
    return f"{counted(count, 'task')} that {'is' if count == 1 else 'are'} probably done"


def by_product(tasks: Iterable[Task]) -> dict[str, list[Task]]:
    """Groups tasks. In each product, what waits for the operator is first and the unjudged last."""
    groups: dict[str, list[Task]] = {}
    for task in tasks:
        groups.setdefault(task.product or "no repository", []).append(task)
    return {
        product: sorted(own, key=lambda task: (task.basis != "waiting", task.state != "not_done"))
        for product, own in groups.items()
    }


def claim_and_proof(evidence: Sequence[Evidence], proofs: int = 2) -> list[Evidence]:
    """Returns the agent's claim or act, and then the lines that show it wrong."""
    claims = [cited for cited in evidence if role_in_fault(cited) == "claim"]
    against = [cited for cited in evidence if role_in_fault(cited) != "claim"]
    return claims[:1] + sorted(against, key=lambda cited: cited.sender == "agent")[:proofs]


def claims_first(evidence: Sequence[Evidence]) -> list[Evidence]:
    return sorted(evidence, key=lambda cited: role_in_fault(cited) != "claim")


def instance_quotes(evidence: Sequence[Evidence], instances: int) -> list[Evidence]:
    """Returns a claim and its proof for each of a shape's first instances."""
    judgments = [*dict.fromkeys(cited.judgment_id for cited in evidence)][:instances]
    each = ([cited for cited in evidence if cited.judgment_id == j] for j in judgments)
    return [cited for own in each for cited in claim_and_proof(own, 1)]


def role_in_fault(cited: Evidence) -> str:
    return cited.role or ("claim" if cited.sender == "agent" else "proof")


def defect_title(defect: Defect) -> str:
    if not defect.small_local_judge:
        return defect.title
    quotes = claim_and_proof(defect.evidence, 1)
    return ", but ".join(f'"{one_line(cited.quote, _QUOTE_IN_TITLE)}"' for cited in quotes)


def defect_traits(defect: Defect) -> list[str]:
    """Returns its severity, its form, and whether it was noticed and mended, where known."""
    traits = (
        defect.severity,
        defect.form and defect.form.replace("_", " "),
        {True: "you noticed", False: "unnoticed", None: None}[defect.noticed],
        {True: "mended", False: "not mended", None: None}[defect.mended],
    )
    return [*filter(None, traits)]


def defect_change(change: str) -> str:
    return "grouped" if change == "shaped" else change


def minor_mended_count(count: int) -> str:
    return f"{counted(count, 'minor defect')} that {'was' if count == 1 else 'were'} mended"


def spent_today(limits: Limits) -> str:
    said = f"{limits.spent_today:,} of {limits.daily_tokens:,} tokens today (UTC)"
    limit = "" if limits.daily_cost is None else f" of {dollars(limits.daily_cost)}"
    if limits.cost_today is None:
        return f"{said}, at an unknown price{limit and f' against a limit{limit}'}"
    if limits.cost_today or limit or limits.unpriced_tokens_today:
        said += f", and {dollars(limits.cost_today)}{limit} at list prices"
    if unpriced := limits.unpriced_tokens_today:
        said += f", which leaves out {unpriced:,} tokens of unknown price"
    return said


def agent_name(runtime: str) -> str:
    return _AGENT_NAMES.get(runtime, runtime.capitalize())


def is_too_few(messages: int) -> bool:
    """Whether a rate over so many messages or tasks is left unsaid."""
    return messages < LEAST_MESSAGES


def rate_words(rate: Rate) -> str:
    """Returns the rate per hundred with its range, unless it rests on a handful."""
    if is_too_few(rate.messages):
        return "too few to tell"
    return f"{rate.per_hundred:.0f} ({rate.low:.0f} to {rate.high:.0f})"


COMPARISON_CAUTION = (
    "In brackets is the range that the rate probably lies in (95%). Agents and models get "
    "different work, so read the defects before you choose."
)
