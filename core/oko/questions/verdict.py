"""The verdict: was a task done? Only the operator or a tool can show that it was."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass, field

from oko.events import EventType, Sender, StoredEvent, output_of
from oko.evidence import Span
from oko.labels import Basis, VerdictLabel
from oko.ledger import VERDICT_VERSION
from oko.model.exchange import Schema, estimate_tokens
from oko.model.failures import UnusableAnswer
from oko.questions.exhibit import Exhibit
from oko.questions.outline import (
    TOKENS_AROUND_EVENT,
    Excerpt,
    fitted,
    offer_fitted,
    step_line,
    tool_label,
)
from oko.questions.question import Conclusion, Prompt, Question
from oko.questions.schema import GIVEN, NULL, PHRASE, Answer, Citation, Form, Offers
from oko.text import counted, one_line, storable

_BARE_REF = re.compile(r"e\d+")
_REF = ("citations", "ref")
_VERDICT = ("verdict",)
_ONE_OFFS_SHOWN = 8
_SENTENCE_CHARACTERS = 600
_SPEAKERS = {Sender.OPERATOR: "operator", Sender.GESTURE: "interface", Sender.AGENT: "agent"}
_FEW: Schema = {"minItems": 1, "maxItems": 3}
_FORMS: dict[str, Form] = {
    "done": {
        "citations": _FEW,
        "reason": PHRASE,
        "verdict": {"enum": ["done"]},
        "basis": NULL,
        "missing": {"maxItems": 0},
    },
    "not_done": {
        "citations": _FEW,
        "reason": PHRASE,
        "verdict": {"enum": ["not_done"]},
        "basis": GIVEN,
        "missing": _FEW | {"items": {"type": "string", **PHRASE}},
    },
}

NO_RESULTS = "This runtime records no tool results, so only the operator's words can prove a task."

_LAST_RESULTS = 4
_EARLIER_RESULT_CHARACTERS = 120

# What follows `&&`, `||` or `then` reports another command's outcome.
_UNCONDITIONAL = r"(?:^|[;(]|\b(?:cd [^;&|\n]+|true *)&&)[ \t]*"
_PRINTS = [
    re.compile(form, re.MULTILINE)
    for form in (
        _UNCONDITIONAL + r"""(?:echo|printf) ((?:"[^"]*"|'[^']*'|[^;&|\n"'])*+)""",
        _UNCONDITIONAL + r"""cat +<<-? *["']?\w+["']? *\n((?s:.*))""",
        r"""(?:print|console\.log)\(\\?["']([^"'\n]*)""",
    )
]
_WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class VerdictContext:
    request: StoredEvent
    work: Excerpt
    """From the request to the next task, with its steering."""
    later: list[StoredEvent] = field(default_factory=list)
    linked: list[StoredEvent] = field(default_factory=list)
    """Messages that were linked to the task, each followed by its work."""
    corrections: frozenset[int] = frozenset()
    """The events, in `work` and `linked`, that were read as corrections."""
    one_offs: list[tuple[str, StoredEvent]] = field(default_factory=list)
    """Each finding's category and call."""
    records_results: bool = True
    """Whether the request's runtime records what its calls returned."""

    @property
    def events(self) -> list[StoredEvent]:
        return [*self.work.events, *self.later, *self.linked]


class VerdictAnswer(Answer):
    citations: list[Citation]
    reason: str
    verdict: VerdictLabel
    basis: Basis | None
    missing: list[str]


class Verdict(Question[VerdictContext, VerdictAnswer]):
    name = "verdict"
    version = VERDICT_VERSION
    reply_tokens = 150
    answer_model = VerdictAnswer

    def build(self, context: VerdictContext, tokens: int) -> Prompt:
        exhibit, claims = Exhibit(), self._claims(context)
        exhibit.say("The request to judge:")
        asked = offer_fitted(exhibit, context.request, tokens // 4, "request", by="operator")
        refs = {context.request.id: asked}
        texts = _chosen_texts(context.events, tokens * 2 // 3)
        if dropped := context.work.earlier_events + len(context.events) - len(texts):
            exhibit.omit(counted(dropped, "earlier step"))
        for heading, events in (
            ("What followed:", context.work.events),
            ("The operator's next messages, which move on to another task:", context.later),
            ("Later messages about this request, and what followed them:", context.linked),
        ):
            if shown := [event for event in events if texts.get(event.id)]:
                exhibit.say(f"\n{heading}")
            for event in shown:
                refs[event.id] = exhibit.offer(event, texts[event.id], **_tags(event, claims))
        if context.one_offs:
            exhibit.say("\nCalls in this work that were found to repair state by hand:")
        for category, call in context.one_offs[-_ONE_OFFS_SHOWN:]:
            exhibit.show(one_line(call.text, tokens // 40), category=category)
        if not context.records_results:
            exhibit.say(f"\n{NO_RESULTS} A call with no result may have worked or failed.")
        exhibit.say("\nJudge the request e1. Is any part of it failing, left out or unproven?")
        can_be_done = any(proof in refs for proof in self._proofs(context))
        verdicts = ["done", "not_done"] if can_be_done else ["not_done"]
        offers: Offers = {_REF: [*refs.values()], _VERDICT: verdicts}
        return Prompt(exhibit, offers, [_FORMS[verdict] for verdict in verdicts])

    def lock(self, answer: VerdictAnswer, context: VerdictContext, prompt: Prompt) -> Conclusion:
        spans = [prompt.exhibit.lock(each, prompt.offers[_REF]) for each in answer.citations]
        cited = {span.event_id for span in spans}
        reason, *missing = (
            storable(one_line(text, _SENTENCE_CHARACTERS))
            for text in (answer.reason, *answer.missing)
        )
        if rule := _broken_rule(answer, reason, missing):
            raise UnusableAnswer(f"answered {answer.verdict} {rule}")
        if answer.verdict == "done" and not self._is_proven(spans, context):
            after = "the operator's last correction" if context.corrections else "the request"
            raise UnusableAnswer(
                f"answered done without quoting an operator message or a tool result later than "
                f"{after}; an agent's own claim proves nothing"
            )
        if answer.basis == "contradicted" and cited == {context.request.id}:
            raise UnusableAnswer("answered contradicted, and quoted only the request")
        if not context.records_results:
            reason = f"{reason} ({NO_RESULTS})"
        details = {"basis": answer.basis, "reason": reason, "missing": [*dict.fromkeys(missing)]}
        return Conclusion(answer.verdict, details, spans)

    def _is_proven(self, spans: list[Span], context: VerdictContext) -> bool:
        """Whether a span quotes the operator, or a result's real output and not an echo in it."""
        events, provable = context.events, self._proofs(context)
        proofs = {event.id: event for event in events if event.id in provable}
        return any(
            proof.sender is Sender.OPERATOR
            or not _is_echo(span.quote, _printed_words(proof, events))
            for span in spans
            if (proof := proofs.get(span.event_id))
        )

    def _claims(self, context: VerdictContext) -> set[int]:
        tools = {name.lower() for name in self.definition["agent_tools"]}
        return _agents_own_results(context.events, tools)

    def _proofs(self, context: VerdictContext) -> set[int]:
        """The ids of events that can prove `done`: those after the operator's last correction."""
        proofs: set[int] = set()
        for event in context.events:
            if event.id in context.corrections:
                proofs.clear()
            elif event.sender in (Sender.OPERATOR, Sender.TOOL):
                proofs.add(event.id)
        return proofs - self._claims(context)


def _tags(event: StoredEvent, claims: set[int]) -> dict[str, str]:
    if event.id in claims:
        return {"by": "agent", "through": "tool"}
    if event.type is EventType.TOOL_RESULT:
        return {"by": "tool", "outcome": "failed"} if event.is_error else {"by": "tool"}
    if event.type is EventType.TOOL_CALL:
        return {"by": "agent", "call": tool_label(event)}
    return {"by": _SPEAKERS[event.sender]}


def _broken_rule(answer: VerdictAnswer, reason: str, missing: list[str]) -> str | None:
    """Names the first rule for a verdict that the answer breaks, if any."""
    is_done = answer.verdict == "done"
    rules = {
        "with no citation": not answer.citations,
        "with a blank reason": not reason,
        "with a blank missing item": not all(missing),
        "with an event's ref where a missing item should be named": any(
            map(_BARE_REF.fullmatch, missing)
        ),
        "with items still missing": is_done and missing,
        "with a basis, which only not_done has": is_done and answer.basis,
        "with no missing item": not (is_done or missing),
        "with no basis": not (is_done or answer.basis),
    }
    return next((rule for rule, is_broken in rules.items() if is_broken), None)


def _chosen_texts(events: list[StoredEvent], tokens: int) -> dict[int, str]:
    """Chooses what to show of each event within the budget, tool results included, by id."""
    texts: dict[int, str] = {}
    for event, text in _by_priority(events, tokens):
        cost = estimate_tokens(text) + TOKENS_AROUND_EVENT
        if event.id not in texts and cost <= tokens:
            texts[event.id] = text
            tokens -= cost
    return texts


def _agents_own_results(events: list[StoredEvent], agent_tools: Container[str]) -> set[int]:
    """The ids of results that only repeat an agent: a subagent's report, a to-do list, an echo."""
    calls = [event for event in events if event.type is EventType.TOOL_CALL]

    def is_own(result: StoredEvent) -> bool:
        makers = [result, *(call for call in calls if call.call_id == result.call_id)]
        is_agent_tool = any((maker.tool_name or "").lower() in agent_tools for maker in makers)
        return is_agent_tool or _is_echo(output_of(result.text), _printed_words(result, makers))

    return {e.id for e in events if e.type is EventType.TOOL_RESULT and is_own(e)}


def _by_priority(events: list[StoredEvent], tokens: int) -> Iterator[tuple[StoredEvent, str]]:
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
            ellipsis = "" if ending == event.text else "…"
            yield event, ellipsis + one_line(ending, len(ending))


def _printed_words(result: StoredEvent, events: list[StoredEvent]) -> set[str]:
    """The words that the result's call prints whatever happens, which prove nothing."""
    calls = (e for e in events if e.type is EventType.TOOL_CALL and e.call_id == result.call_id)
    printed = [text for call in calls for form in _PRINTS for text in form.findall(call.text)]
    return set(_WORD.findall(" ".join(printed).replace("\\n", " ")))


def _is_echo(text: str, printed: set[str]) -> bool:
    words = set(_WORD.findall(text))
    return bool(words) and words <= printed
