"""The verdict: was a task done? Only the operator or a tool can show that it was."""

import re
from dataclasses import dataclass, field

from oko.events import EventType, Sender, StoredEvent
from oko.evidence import Span
from oko.fields import Record
from oko.labels import Basis, VerdictLabel
from oko.ledger import VERDICT_VERSION
from oko.model.exchange import Schema
from oko.model.failures import UnusableAnswer
from oko.questions.echoes import is_echo, printed_words
from oko.questions.exhibit import Exhibit
from oko.questions.outline import Work, fitted, tool_label
from oko.questions.question import Conclusion, Prompt, Question
from oko.questions.schema import GIVEN, NULL, PHRASE, Answer, Citation, Form, Offers
from oko.questions.task_outline import agents_own_results, chosen_texts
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


@dataclass(frozen=True)
class VerdictContext:
    request: StoredEvent
    work: Work
    """From the request to the next task, with its steering."""
    later: list[StoredEvent] = field(default_factory=list)
    linked: list[StoredEvent] = field(default_factory=list)
    """Messages that were linked to the task, each followed by its work."""
    corrections: frozenset[int] = frozenset()
    """The events, in `work` and `linked`, that were read as corrections."""
    one_offs: list[tuple[str, StoredEvent]] = field(default_factory=list)
    """Each finding's category and call."""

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
        asked = fitted(context.request.text, tokens // 4)
        refs = {context.request.id: exhibit.offer(context.request, asked, by="operator")}
        if asked != context.request.text:
            exhibit.omit("the middle of the request")
        texts = chosen_texts(context.events, tokens * 2 // 3)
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
        if breach := _breach(answer, reason, missing):
            raise UnusableAnswer(f"answered {answer.verdict} {breach}")
        if answer.verdict == "done" and not self._is_proven(spans, context):
            after = "the operator's last correction" if context.corrections else "the request"
            raise UnusableAnswer(
                f"answered done without quoting an operator message or a tool result later than "
                f"{after}; an agent's own claim proves nothing"
            )
        if answer.basis == "contradicted" and cited == {context.request.id}:
            raise UnusableAnswer("answered contradicted, and quoted only the request")
        details = {"basis": answer.basis, "reason": reason, "missing": [*dict.fromkeys(missing)]}
        return Conclusion(answer.verdict, details, spans)

    @staticmethod
    def findings(label: str, details: Record) -> frozenset[str]:
        return frozenset([label])

    def _is_proven(self, spans: list[Span], context: VerdictContext) -> bool:
        """A result can hold real output beside an echo."""
        events, provable = context.events, self._proofs(context)
        proofs = {event.id: event for event in events if event.id in provable}
        return any(
            proof.sender is Sender.OPERATOR or not is_echo(span.quote, printed_words(proof, events))
            for span in spans
            if (proof := proofs.get(span.event_id))
        )

    def _claims(self, context: VerdictContext) -> set[int]:
        tools = {name.lower() for name in self.definition["agent_tools"]}
        return agents_own_results(context.events, tools)

    def _proofs(self, context: VerdictContext) -> set[int]:
        """A later statement of the operator's takes precedence, so a correction voids the rest."""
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


def _breach(answer: VerdictAnswer, reason: str, missing: list[str]) -> str | None:
    """What the answer lacks of the reply contract."""
    is_done = answer.verdict == "done"
    breaches = {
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
    return next((breach for breach, is_breached in breaches.items() if is_breached), None)
