"""Which agent, and which model, has fewer defects, as far as the judged messages can tell."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from oko.effects import LEAST_MESSAGES, Rate
from oko.lake.own_words import OWN_RUNTIME
from oko_api.wording import agent_name
from oko_store.scope import RECORD_RUNTIME
from oko_store.supervision.scores import Counts


@dataclass(frozen=True)
class Entry:
    name: str
    title: str
    defects: Rate
    """Against its judged messages."""
    not_done: Rate
    """Against its decided tasks."""
    is_ranked: bool
    """Whether it has enough judged messages to be compared."""


@dataclass(frozen=True)
class Comparison:
    entries: list[Entry]
    """The ranked ones by their rate of defects, and then the rest by name."""
    conclusion: str


def of_runtimes(counts: Iterable[Counts]) -> Comparison:
    agents = (each for each in counts if each.runtime not in (OWN_RUNTIME, RECORD_RUNTIME))
    return _compare(agents, lambda each: each.runtime, agent_name, "agent")


def of_models(counts: Iterable[Counts]) -> Comparison:
    return _compare(counts, lambda each: each.model, str, "model")


def _compare(
    counts: Iterable[Counts],
    name_of: Callable[[Counts], str | None],
    title_of: Callable[[str], str],
    noun: str,
) -> Comparison:
    groups: dict[str, list[Counts]] = defaultdict(list)
    for each in counts:
        if name := name_of(each):
            groups[name].append(each)
    entries = [_entry(name, title_of(name), own) for name, own in sorted(groups.items())]
    ranked = sorted((e for e in entries if e.is_ranked), key=lambda e: e.defects.per_hundred or 0)
    return Comparison(ranked + [e for e in entries if not e.is_ranked], _conclusion(ranked, noun))


def _entry(name: str, title: str, counts: list[Counts]) -> Entry:
    defects = Rate.of(sum(c.defects for c in counts), sum(c.messages for c in counts))
    not_done = Rate.of(sum(c.not_done for c in counts), sum(c.verdicts for c in counts))
    return Entry(name, title, defects, not_done, defects.messages >= LEAST_MESSAGES)


def _conclusion(ranked: list[Entry], noun: str) -> str:
    if len(ranked) < 2:
        needed = f"two {noun}s with {LEAST_MESSAGES} judged messages each"
        return f"Too early to compare: that takes {needed}."
    clear = []
    for entry in ranked:
        highest = entry.defects.high or 0
        if worse := [other.title for other in ranked if (other.defects.low or 0) > highest]:
            clear.append(f"{entry.title} has fewer defects a message than {' and '.join(worse)}.")
    return " ".join(clear) or f"No {noun} has clearly fewer defects: the ranges overlap."
