"""The reflection: does this message, with the work around it, show a fault of the agent's?"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from oko.events import StoredEvent
from oko.fields import Record
from oko.labels import ReflectionLabel
from oko.model.failures import UnusableAnswer
from oko.questions.dismissals import Dismissal, show_dismissals
from oko.questions.exhibit import Exhibit
from oko.questions.outline import Excerpt, fitted, offer_fitted, outline
from oko.questions.question import Conclusion, Prompt, Question
from oko.questions.schema import NULL, PHRASE, Answer, Citation, Form, Offers
from oko.subjects import NewSubject, Turn
from oko.text import one_line, storable

TITLE_CHARACTERS = 200
NO_FAULT: Form = {"label": {"enum": ["aligned"]}, "title": NULL, "sameAs": NULL}

_OPERATOR_REF = ("operatorCitation", "ref")
_AGENT_REF = ("agentCitation", "ref")
_LABEL = ("label",)
_SAME_AS = ("sameAs",)
_COMPLAINTS = ("correction", "refusal", "frustration")

IN_MESSAGE = "fault-in-"
"""With a message's event id, it stands for the defect that the message will turn out to show."""


@dataclass(frozen=True)
class ReflectionContext:
    request: StoredEvent | None
    """The operator message that led to the work before this one."""
    before: Excerpt
    message: StoredEvent
    after: Excerpt
    recent_defects: dict[str, str]
    """Titles by id."""
    dismissals: list[Dismissal] = field(default_factory=list)


class ReflectionAnswer(Answer):
    operator_citation: Citation
    agent_citation: Citation | None
    label: ReflectionLabel
    title: str | None
    same_as: str | None


class Reflection(Question[ReflectionContext, ReflectionAnswer]):
    name = "reflection"
    version = 1
    reply_tokens = 100
    most_in_batch = 6
    answer_model = ReflectionAnswer

    @staticmethod
    def subject(turn: Turn) -> NewSubject:
        fingerprint = f"{turn.before}/{turn.after}"
        return NewSubject(turn.message_id, fingerprint, turn.message_id, is_open=turn.is_last)

    def together(self, contexts: Sequence[ReflectionContext]) -> list[ReflectionContext]:
        """Lets a complaint repeat an earlier one of its batch, which has no defect yet."""
        shown: list[ReflectionContext] = []
        earlier: dict[str, str] = {}
        for context in contexts:
            shown.append(replace(context, recent_defects=context.recent_defects | earlier))
            words = fitted(context.message.text, 30)
            earlier[f"{IN_MESSAGE}{context.message.id}"] = f"Any fault that you find in: {words}"
        return shown

    def build(self, context: ReflectionContext, tokens: int) -> Prompt:
        exhibit, acts = Exhibit(), []
        if context.recent_defects:
            exhibit.say("Defects already recorded in this session:")
            for defect_id, title in context.recent_defects.items():
                exhibit.show(title, defect=defect_id)
        show_dismissals(exhibit, context.dismissals, tokens // 10)
        if context.request or context.before.events:
            exhibit.say("\nBefore the message:")
            if context.request:
                exhibit.show(fitted(context.request.text, tokens // 12), by="operator")
            acts += outline(exhibit, context.before, tokens // 4)
        labels = ["aligned", *(_COMPLAINTS if acts else ())]
        exhibit.say("\nThe message to judge:")
        message = offer_fitted(exhibit, context.message, tokens * 2 // 5, "message", by="operator")
        if context.after.events:
            exhibit.say("\nAfter the message:")
            later = outline(exhibit, context.after, tokens // 6)
            acts += later
            labels += ["divergence"] if later else []
        exhibit.say(f"\nJudge the operator's message {message}, as one of {', '.join(labels)}.")
        offers: Offers = {
            _OPERATOR_REF: [message],
            _AGENT_REF: acts,
            _LABEL: labels,
            _SAME_AS: [*context.recent_defects],
        }
        faults: list[Form] = [{"label": {"enum": labels[1:]}, "title": PHRASE}] if acts else []
        return Prompt(exhibit, offers, [NO_FAULT, *faults])

    def lock(
        self, answer: ReflectionAnswer, context: ReflectionContext, prompt: Prompt
    ) -> Conclusion:
        spans = [prompt.exhibit.lock(answer.operator_citation, prompt.offers[_OPERATOR_REF])]
        if answer.agent_citation:
            act = prompt.exhibit.lock(answer.agent_citation, prompt.offers[_AGENT_REF])
            spans = [replace(spans[0], role="proof"), replace(act, role="claim")]
        if answer.same_as and answer.same_as not in context.recent_defects:
            raise UnusableAnswer(f"named {one_line(answer.same_as, 40)}, which is no defect shown")
        if answer.label not in prompt.offers[_LABEL]:
            side = "before" if answer.label in _COMPLAINTS else "after"
            raise UnusableAnswer(f"answered {answer.label}, though no work {side} it is shown")
        if answer.label != "aligned" and not answer.agent_citation:
            raise UnusableAnswer(f"answered {answer.label} without quoting the agent's act")
        if answer.label != "aligned" and (answer.title or "").strip().lower() in ("", answer.label):
            raise UnusableAnswer(f"answered {answer.label} without a title")
        title = storable(one_line(answer.title or "", TITLE_CHARACTERS))
        details = {"title": title, "sameAs": answer.same_as or None}
        return Conclusion(answer.label, {} if answer.label == "aligned" else details, spans)

    @staticmethod
    def findings(label: str, details: Record) -> frozenset[str]:
        """Scores every fault as `defect`, since the four labels for one overlap."""
        return frozenset([] if label == "aligned" else ["defect"])
