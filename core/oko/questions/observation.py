"""The observation: does this failure of a machine or a service show a defect?"""

from dataclasses import dataclass
from typing import Literal

from oko.events import StoredEvent
from oko.fields import Record
from oko.model.failures import UnusableAnswer
from oko.questions.exhibit import Exhibit
from oko.questions.outline import offer_fitted
from oko.questions.question import Conclusion, Prompt, Question
from oko.questions.reflection import NO_FAULT, TITLE_CHARACTERS
from oko.questions.schema import PHRASE, Answer, Citation, Offers
from oko.text import one_line, storable

_REF = ("citation", "ref")
_SAME_AS = ("sameAs",)


@dataclass(frozen=True)
class ObservationContext:
    fields: StoredEvent
    open_defects: dict[str, str]
    """The titles of its product's likeliest ones, by id."""


def observation_text(fields: Record) -> str:
    names = ("machine", "service", "operation", "cause", "state")
    return "\n".join(f"{name}: {fields[name]}" for name in names)


class ObservationAnswer(Answer):
    citation: Citation
    label: Literal["defect", "aligned"]
    title: str | None
    same_as: str | None


class Observation(Question[ObservationContext, ObservationAnswer]):
    name = "observation"
    version = 1
    reply_tokens = 70
    answer_model = ObservationAnswer

    def build(self, context: ObservationContext, tokens: int) -> Prompt:
        exhibit = Exhibit()
        if context.open_defects:
            exhibit.say("Open defects of this product:")
        for defect_id, title in context.open_defects.items():
            exhibit.show(title, defect=defect_id)
        exhibit.say("\nThe observation to judge:")
        ref = offer_fitted(exhibit, context.fields, tokens // 2, "observation", by="observer")
        offers: Offers = {_REF: [ref], _SAME_AS: [*context.open_defects]}
        return Prompt(exhibit, offers, [NO_FAULT, {"label": {"enum": ["defect"]}, "title": PHRASE}])

    def lock(
        self, answer: ObservationAnswer, context: ObservationContext, prompt: Prompt
    ) -> Conclusion:
        spans = [prompt.exhibit.lock(answer.citation, prompt.offers[_REF])]
        if answer.label == "aligned":
            return Conclusion(answer.label, {}, spans)
        if answer.same_as and answer.same_as not in context.open_defects:
            raise UnusableAnswer(f"named {one_line(answer.same_as, 40)}, which is no defect shown")
        if not (title := storable(one_line(answer.title or "", TITLE_CHARACTERS))):
            raise UnusableAnswer("answered defect without a title")
        return Conclusion(answer.label, {"title": title, "sameAs": answer.same_as or None}, spans)

    @staticmethod
    def findings(label: str, details: Record) -> frozenset[str]:
        return frozenset([] if label == "aligned" else [label])
