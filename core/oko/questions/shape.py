"""The shape: which habit of the agent is this defect an instance of?"""

from dataclasses import dataclass

from oko.events import StoredEvent
from oko.evidence import as_shown
from oko.fields import Record
from oko.model.failures import UnusableAnswer
from oko.questions.exhibit import Exhibit
from oko.questions.outline import fitted
from oko.questions.question import Conclusion, Prompt, Question
from oko.questions.schema import PHRASE, Answer, Citation, Offers
from oko.text import one_line, storable

NAME_CHARACTERS = 120
CANDIDATES = 16

_REF = ("citation", "ref")
_EXISTING = ("existing",)
_LEAST_WORDS = 3
_QUOTE_TOKENS = 40


@dataclass(frozen=True)
class ShapeContext:
    title: str
    evidence: list[tuple[StoredEvent, str]]
    """Each cited event, with its quote."""
    names: list[str]
    """The likeliest shapes of any product."""

    @property
    def candidates(self) -> dict[str, str]:
        """The names, under ids that depend only on their order."""
        return {f"s{number}": name for number, name in enumerate(self.names, 1)}


class ShapeAnswer(Answer):
    citation: Citation
    flaw: str
    existing: str | None


class Shape(Question[ShapeContext, ShapeAnswer]):
    name = "shape"
    version = 2
    reply_tokens = 70
    most_in_batch = 10
    answer_model = ShapeAnswer

    def build(self, context: ShapeContext, tokens: int) -> Prompt:
        exhibit, refs = Exhibit(), []
        exhibit.say("Known shapes:" if context.names else "No shape is known, so existing is null.")
        for shape_id, name in context.candidates.items():
            exhibit.show(name, shape=shape_id)
        exhibit.say("\nThe defect to judge:")
        exhibit.show(context.title, by="register")
        for event, quote in context.evidence:
            text = fitted(as_shown(quote, event), _QUOTE_TOKENS)
            refs.append(exhibit.offer(event, text, by=event.sender))
        offers: Offers = {_REF: refs, _EXISTING: [*context.candidates]}
        return Prompt(exhibit, offers, [{"flaw": PHRASE}])

    def lock(self, answer: ShapeAnswer, context: ShapeContext, prompt: Prompt) -> Conclusion:
        spans = [prompt.exhibit.lock(answer.citation, prompt.offers[_REF])]
        if answer.existing in context.candidates:
            return Conclusion("existing", {"name": context.candidates[answer.existing]}, spans)
        if answer.existing:
            raise UnusableAnswer(
                f"named {one_line(answer.existing, 40)}, which is the id of no shape shown"
            )
        name = storable(one_line(answer.flaw, NAME_CHARACTERS))
        if len(name.split()) < _LEAST_WORDS:
            raise UnusableAnswer(f'named the shape "{name}", which is too vague to act on')
        return Conclusion("new", {"name": name}, spans)

    @staticmethod
    def findings(label: str, details: Record) -> frozenset[str]:
        return frozenset([details["name"] if label == "existing" else label])
