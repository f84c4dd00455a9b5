"""A task's work as its verdict sees it: unlike a turn's outline, it shows what the tools said."""

from collections.abc import Container, Iterator

from oko.events import EventType, Sender, StoredEvent
from oko.model.exchange import estimate_tokens
from oko.questions.echoes import is_echo, printed_words
from oko.questions.outline import TOKENS_AROUND_EVENT, fitted, step_line
from oko.text import one_line

_LAST_RESULTS = 4
_EARLIER_RESULT_CHARACTERS = 120


def chosen_texts(events: list[StoredEvent], tokens: int) -> dict[int, str]:
    """What to show of each event, by its id. An event that is left out has no entry."""
    texts: dict[int, str] = {}
    for event, text in _most_telling_first(events, tokens):
        cost = estimate_tokens(text) + TOKENS_AROUND_EVENT
        if event.id not in texts and cost <= tokens:
            texts[event.id] = text
            tokens -= cost
    return texts


def agents_own_results(events: list[StoredEvent], agent_tools: Container[str]) -> set[int]:
    """Results that only hand back an agent's words: a subagent's report, a to-do list, an echo."""
    calls = [event for event in events if event.type is EventType.TOOL_CALL]

    def is_own(result: StoredEvent) -> bool:
        output = result.text.partition("\nOutput:")[2] or result.text
        makers = [result, *(call for call in calls if call.call_id == result.call_id)]
        is_agent_tool = any((maker.tool_name or "").lower() in agent_tools for maker in makers)
        return is_agent_tool or is_echo(output, printed_words(result, makers))

    return {e.id for e in events if e.type is EventType.TOOL_RESULT and is_own(e)}


def _most_telling_first(
    events: list[StoredEvent], tokens: int
) -> Iterator[tuple[StoredEvent, str]]:
    newest_first = events[::-1]
    answers = [event for event in newest_first if event.type is EventType.ASSISTANT]
    said = [event for event in newest_first if event.sender is Sender.OPERATOR]
    results = [event for event in newest_first if event.type is EventType.TOOL_RESULT]
    yield from ((event, fitted(event.text, tokens // 16)) for event in said[:4])
    yield from ((event, fitted(event.text, tokens // 8)) for event in answers[:1])
    yield from ((event, fitted(event.text, tokens // 24)) for event in results[:_LAST_RESULTS])
    yield from ((event, fitted(event.text, tokens // 40)) for event in said)
    for event in newest_first:
        if event.type is not EventType.TOOL_RESULT:
            yield event, step_line(event) or ""
        else:  # an outcome is usually stated last
            ending = event.text[-_EARLIER_RESULT_CHARACTERS:]
            yield event, "…" * (ending != event.text) + one_line(ending, len(ending))
