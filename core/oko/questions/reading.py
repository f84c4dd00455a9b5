"""The reading: what an operator message is to the ledger, and whether it shows frustration."""

from dataclasses import dataclass

from oko.events import StoredEvent
from oko.evidence import whole
from oko.fields import Record
from oko.labels import Frustration, Kind
from oko.masking import mask
from oko.model.exchange import Choice
from oko.questions.exhibit import Exhibit
from oko.questions.outline import ending, fitted
from oko.questions.question import Conclusion, Prompt, Question
from oko.questions.schema import Answer
from oko.subjects import NewSubject, Turn

_CONTEXT_TOKENS = 110


@dataclass(frozen=True)
class ReadingContext:
    message: StoredEvent
    previous_answer: str | None


class ReadingAnswer(Answer):
    kind: Kind
    frustration: Frustration
    confidence: float | None = None


class Reading(Question[ReadingContext, ReadingAnswer]):
    name = "reading"
    version = 1
    reply_tokens = 25
    most_in_batch = 25
    answer_model = ReadingAnswer

    @staticmethod
    def subject(turn: Turn) -> NewSubject:
        return NewSubject(turn.message_id, turn.message_id, turn.message_id)

    def build(self, context: ReadingContext, tokens: int) -> Prompt:
        exhibit = Exhibit()
        if context.previous_answer:
            exhibit.say("Context only, the end of the agent's previous answer:")
            exhibit.show(ending(mask(context.previous_answer), _CONTEXT_TOKENS), by="agent")
        exhibit.say("\nThe message to read:")
        text = fitted(context.message.text, tokens - _CONTEXT_TOKENS)
        exhibit.show(text, by="operator")
        if text != context.message.text:
            exhibit.omit("the middle of the message")
        return Prompt(exhibit)

    def choices(self) -> dict[str, Choice]:
        asks = self.definition["decisions"]
        return {
            key: Choice(f"{asks[key]} {asks['data']}", self.definition[table])
            for key, table in (("kind", "kinds"), ("frustration", "frustration"))
        }

    def lock(self, answer: ReadingAnswer, context: ReadingContext, prompt: Prompt) -> Conclusion:
        stated = answer.confidence is not None and 0 <= answer.confidence <= 1
        details = {
            "frustrated": answer.frustration == "frustrated",
            "confidence": answer.confidence if stated else None,
        }
        return Conclusion(answer.kind, details, [whole(context.message)])

    @staticmethod
    def findings(label: str, details: Record) -> frozenset[str]:
        return frozenset([label, "frustrated"] if details["frustrated"] else [label])

    def explain(self, invalid_field: str) -> str | None:
        return {
            "kind": "answered no kind this reading offers",
            "frustration": "answered no frustration choice this reading offers",
        }.get(invalid_field)
