"""The lesson: what one rule would have prevented these incidents, unless the file has it?"""

import re
from dataclasses import dataclass
from typing import Literal

from oko.events import Sender, StoredEvent
from oko.model.exchange import estimate_tokens
from oko.model.failures import UnusableAnswer
from oko.questions.exhibit import Exhibit
from oko.questions.outline import fitted
from oko.questions.question import Conclusion, Prompt, Question
from oko.questions.schema import GIVEN, NULL, PHRASE, Answer, Citation, Form, Offers
from oko.refusals import Refusal
from oko.rule_files import checked_rule

NEW_RULE, ALREADY_STATED = "new_rule", "already_stated"
LEAST_INCIDENTS, MOST_INCIDENTS = 2, 6

_REFS, _FILE_REF, _LABEL = ("citations", "ref"), ("existingRule", "ref"), ("label",)
_LEAST_WORDS = 4
_FORMS: dict[str, Form] = {
    NEW_RULE: {"existingRule": NULL, "label": {"enum": [NEW_RULE]}, "rule": PHRASE},
    ALREADY_STATED: {"existingRule": GIVEN, "label": {"enum": [ALREADY_STATED]}, "rule": NULL},
}


@dataclass(frozen=True)
class Incident:
    title: str
    message: StoredEvent


@dataclass(frozen=True)
class LessonContext:
    shape: str
    incidents: list[Incident]
    file: StoredEvent
    """What the product's instruction files say."""


class LessonAnswer(Answer):
    citations: list[Citation]
    existing_rule: Citation | None
    label: Literal["new_rule", "already_stated"]
    rule: str | None


class Lesson(Question[LessonContext, LessonAnswer]):
    name = "lesson"
    version = 1
    reply_tokens = 200
    answer_model = LessonAnswer

    def build(self, context: LessonContext, tokens: int) -> Prompt:
        exhibit, refs, file_refs = Exhibit(), [], []
        if context.file.text.strip():
            exhibit.say("The product's instruction file:")
            text = most_alike(context.file.text, context.shape, tokens * 3 // 5)
            file_refs.append(exhibit.offer(context.file, text, by="file"))
            if text != context.file.text:
                exhibit.omit("the lines of the file that are least like the mistake")
        exhibit.say("\nThe mistake to judge:")
        exhibit.show(context.shape, by="register")
        spoken = [each for each in context.incidents if each.message.sender is Sender.OPERATOR]
        for number, incident in enumerate(spoken, 1):
            exhibit.say(f"\nIncident {number}:")
            exhibit.show(incident.title, by="register")
            text = fitted(incident.message.text, tokens // (3 * len(spoken)))
            refs.append(exhibit.offer(incident.message, text, by="operator"))
        labels = [*_FORMS] if file_refs else [NEW_RULE]
        offers: Offers = {_REFS: refs, _FILE_REF: file_refs, _LABEL: labels}
        return Prompt(exhibit, offers, [_FORMS[label] for label in labels])

    def lock(self, answer: LessonAnswer, context: LessonContext, prompt: Prompt) -> Conclusion:
        spans = [prompt.exhibit.lock(each, prompt.offers[_REFS]) for each in answer.citations]
        if len({span.event_id for span in spans}) < LEAST_INCIDENTS:
            raise UnusableAnswer("cited the operator's words from fewer than two incidents")
        if answer.label == ALREADY_STATED:
            if answer.existing_rule is None:
                raise UnusableAnswer(f"answered {ALREADY_STATED} without quoting the file")
            stated = prompt.exhibit.lock(answer.existing_rule, prompt.offers[_FILE_REF])
            return Conclusion(ALREADY_STATED, {"rule": stated.quote}, [*spans, stated])
        if answer.existing_rule:
            raise UnusableAnswer("drafted a second rule beside the one that it quoted")
        return Conclusion(
            NEW_RULE, {"rule": _checked_draft(answer.rule or "", context.file.text)}, spans
        )


def most_alike(text: str, words: str, tokens: int) -> str:
    """Keeps as many lines as fit, in order, preferring those that share the words' stems."""
    if estimate_tokens(text) <= tokens:
        return text
    lines, wanted, kept = text.splitlines(), _stems(words), []
    for number in sorted(range(len(lines)), key=lambda n: -len(wanted & _stems(lines[n]))):
        if lines[number].strip() and (size := estimate_tokens(lines[number]) + 1) <= tokens:
            kept.append(number)
            tokens -= size
    return "\n".join(lines[number] for number in sorted(kept))


def _stems(text: str) -> set[str]:
    return {word[:4] for word in re.findall(r"\w{3,}", text.casefold())}


def _checked_draft(text: str, file: str) -> str:
    try:
        rule = checked_rule(text)
    except Refusal as refusal:
        raise UnusableAnswer(f"drafted an unusable rule: {refusal}") from None
    if len(rule.split()) < _LEAST_WORDS and rule.isascii():
        raise UnusableAnswer(f'drafted "{rule}", which is too vague to follow')
    if rule.casefold().rstrip(".") in " ".join(file.casefold().split()):
        raise UnusableAnswer(f"drafted a rule that the file has, which is {ALREADY_STATED}")
    return rule
