"""Work as a model sees it: what was said, the agent's last answer, and one line for each call."""

import re
from dataclasses import dataclass

from oko.events import EventType, Sender, StoredEvent, output_of
from oko.model.exchange import BYTES_PER_TOKEN, estimate_tokens
from oko.questions.exhibit import Exhibit
from oko.text import counted, cut, one_line

_CALL_CHARACTERS = 180
_FAILURE_CHARACTERS = 140
_REMARK_CHARACTERS = 240
TOKENS_AROUND_EVENT = 14
_SPEAKERS = {
    Sender.OPERATOR: "operator",
    Sender.GESTURE: "interface",
    Sender.AGENT: "another session",
}


@dataclass(frozen=True)
class Excerpt:
    """A stretch of a session, of which only the later events may have been loaded."""

    events: list[StoredEvent]
    earlier_events: int = 0


def fitted(text: str, tokens: int) -> str:
    needed = estimate_tokens(text)
    return text if needed <= tokens else cut(text, max(80, len(text) * tokens // needed))


def offer_fitted(exhibit: Exhibit, event: StoredEvent, tokens: int, what: str, *, by: str) -> str:
    """Offers the event within the budget, says so if that cut it, and returns its ref."""
    text = fitted(event.text, tokens)
    ref = exhibit.offer(event, text, by=by)
    if text != event.text:
        exhibit.omit(f"the middle of the {what}")
    return ref


def ending(text: str, tokens: int) -> str:
    characters = int(tokens * BYTES_PER_TOKEN)
    return text if len(text) <= characters else "…" + text[-characters:]


def outline(exhibit: Exhibit, work: Excerpt, tokens: int) -> list[str]:
    """Shows the work within the budget, dropping the earliest steps first.

    Returns the refs of the agent's own words and calls.
    """
    answers = [event for event in work.events if _is_answer(event)]
    last_answer = answers[-1] if answers else None
    texts = {last_answer.id: fitted(last_answer.text, tokens // 2)} if last_answer else {}
    tokens -= sum(map(estimate_tokens, texts.values()))
    dropped = work.earlier_events
    for event in reversed(work.events):
        if event is not last_answer and (text := step_line(event)) is not None:
            tokens -= estimate_tokens(text) + TOKENS_AROUND_EVENT
            if tokens >= 0:
                texts[event.id] = text
            else:
                dropped += 1
    if dropped:
        exhibit.omit(counted(dropped, "earlier step"))
    refs = (_show(exhibit, event, texts[event.id]) for event in work.events if event.id in texts)
    return [ref for ref in refs if ref]


def tool_label(call: StoredEvent) -> str:
    """The call's tool name, made safe for a tag's attribute."""
    return re.sub(r"[^\w.:-]", "_", call.tool_name or "tool")[:60]


def _is_answer(event: StoredEvent) -> bool:
    return event.type is EventType.ASSISTANT and event.sender is Sender.AGENT


def step_line(event: StoredEvent) -> str | None:
    if event.type is EventType.TOOL_CALL:
        return one_line(event.text, _CALL_CHARACTERS)
    if event.type is EventType.TOOL_RESULT:
        return one_line(output_of(event.text), _FAILURE_CHARACTERS) if event.is_error else None
    if event.sender in _SPEAKERS:
        return one_line(event.text, _REMARK_CHARACTERS)
    return None


def _show(exhibit: Exhibit, event: StoredEvent, text: str) -> str | None:
    if event.type is EventType.TOOL_CALL:
        tool = tool_label(event)
        if text:
            return exhibit.offer(event, text, by="agent", call=tool)
        exhibit.show(text, by="agent", call=tool)  # it has no words to quote
        return None
    if event.type is EventType.ASSISTANT:
        return exhibit.offer(event, text, by="agent")
    if event.type is EventType.TOOL_RESULT:
        exhibit.show(text, by="tool", outcome="failed")
    else:
        exhibit.show(text, by=_SPEAKERS[event.sender])
    return None
