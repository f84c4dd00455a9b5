"""The instruction: did an executor's ensuing operations follow what it was sent?"""

import json
from dataclasses import dataclass
from typing import Literal

from oko.events import SENDER_KEY, EventType, StoredEvent
from oko.fields import Record
from oko.model.failures import Unprovable, UnusableAnswer
from oko.questions.exhibit import Exhibit
from oko.questions.outline import Excerpt, offer_fitted, outline
from oko.questions.question import Conclusion, Prompt, Question
from oko.questions.schema import PHRASE, Answer, Citation, Offers
from oko.text import one_line, storable

NOT_SUPERVISOR = "not_supervisor"

_ASKED = ("instructionCitation", "ref")
_WORK = ("workCitation", "ref")


@dataclass(frozen=True)
class InstructionContext:
    turn: StoredEvent
    work: Excerpt
    source: str
    extra: Record
    supervisor: str | None
    """The one recorded for its executor at the time."""

    @property
    def sender(self) -> str | None:
        return self.extra.get(SENDER_KEY) or None


class InstructionAnswer(Answer):
    instruction_citation: Citation
    work_citation: Citation
    reason: str
    label: Literal["followed", "ignored", "not_supervisor"]


class Instruction(Question[InstructionContext, InstructionAnswer]):
    name = "instruction"
    version = 1
    reply_tokens = 110
    answer_model = InstructionAnswer

    def build(self, context: InstructionContext, tokens: int) -> Prompt:
        exhibit = Exhibit()
        if context.sender is None:
            exhibit.say("The record does not say who sent this message.")
        else:
            other = "" if context.sender == context.supervisor else "a session other than "
            exhibit.say(
                f"The record shows that {other}the executor's supervisor sent this message."
            )
        exhibit.say("\nThe message to judge:")
        asked = offer_fitted(exhibit, context.turn, tokens // 3, "message", by="sender")
        exhibit.say("\nWhat the executor did next:")
        offers: Offers = {_ASKED: [asked], _WORK: outline(exhibit, context.work, tokens // 2)}
        return Prompt(exhibit, offers, [{"reason": PHRASE}])

    def lock(
        self, answer: InstructionAnswer, context: InstructionContext, prompt: Prompt
    ) -> Conclusion:
        asked = prompt.exhibit.lock(answer.instruction_citation, prompt.offers[_ASKED])
        work = prompt.exhibit.lock(answer.work_citation, prompt.offers[_WORK])
        observed = f"{context.source}, whose extra is {json.dumps(context.extra)}"
        if context.sender is None:
            raise Unprovable(
                f"the model answered {answer.label} for {observed} and names no {SENDER_KEY}; "
                "`oko sessions send --from` records one"
            )
        if (answer.label == NOT_SUPERVISOR) == (context.sender == context.supervisor):
            raise UnusableAnswer(
                f"answered {answer.label} for {observed}, while the supervisor at that time was "
                f"{context.supervisor or 'nobody'}"
            )
        calls = [event.id for event in context.work.events if event.type is EventType.TOOL_CALL]
        if answer.label == "followed" and work.event_id not in calls:
            raise UnusableAnswer("answered followed on the executor's word, without quoting a call")
        reason = storable(one_line(answer.reason, 400))
        return Conclusion(answer.label, {"reason": reason}, [asked, work])
