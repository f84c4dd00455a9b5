"""The lesson: what one rule, and what guard, would have prevented these incidents?"""

import re
from dataclasses import dataclass, field, replace
from typing import Literal

from oko.events import EventType, Sender, StoredEvent
from oko.evidence import Span
from oko.fields import Record
from oko.guards.acts import act_of_stored
from oko.guards.guard import CHECK_BEFORE_FINISH, checked
from oko.guards.matching import stops
from oko.model.exchange import estimate_tokens
from oko.model.failures import Unprovable, UnusableAnswer
from oko.questions.exhibit import Exhibit
from oko.questions.outline import TOKENS_AROUND_EVENT, fitted, tool_label
from oko.questions.question import Conclusion, Judgment, Prompt, Question
from oko.questions.schema import (
    GIVEN,
    NULL,
    PHRASE,
    Answer,
    Citation,
    Form,
    Offers,
    strict_schema,
)
from oko.refusals import Refusal
from oko.rule_files import checked_rule
from oko.text import one_line, storable

NEW_RULE, ALREADY_STATED = "new_rule", "already_stated"
SAME_LESSON, NO_RULE = "same_lesson", "no_rule"
MOST_INCIDENTS = 8

_REFS, _FILE_REF = ("citations", "ref"), ("existingRule", "ref")
_SAME_AS, _LABEL = ("sameAs",), ("label",)
_LEAST_WORDS, _MOST_WORDS = 4, 45
_EDITED_PATH = re.compile(r"^(?:file_path|filePath|path): .+", re.MULTILINE)
_REASON_CHARACTERS = 300
_CITED_TOKENS, _NEARBY_TOKENS = 400, 70


class GuardAnswer(Answer):
    kind: Literal["stop_command", "protect", "check_before_finish"]
    pattern: str


class LessonAnswer(Answer):
    citations: list[Citation]
    existing_rule: Citation | None
    same_as: str | None
    label: Literal["new_rule", "already_stated", "same_lesson", "no_rule"]
    rule: str | None
    reason: str | None
    guard: GuardAnswer | None


_BLANK: Form = dict.fromkeys(("existingRule", "sameAs", "rule", "reason", "guard"), NULL)
_SHORT_GUARD = {
    "properties": strict_schema(GuardAnswer)["properties"]
    | {"pattern": {"type": "string", "pattern": r'^[^\x00-\x1f"\\]{2,60}$'}}
}
_FORMS: dict[str, list[Form]] = {
    NEW_RULE: [{"rule": PHRASE}, {"rule": PHRASE, "guard": _SHORT_GUARD}],
    ALREADY_STATED: [{"existingRule": GIVEN}, {"existingRule": GIVEN, "guard": _SHORT_GUARD}],
    SAME_LESSON: [{"sameAs": GIVEN}],
    NO_RULE: [{"reason": PHRASE}],
}


@dataclass(frozen=True)
class Shown:
    """A message of the operator's, or a call of the agent's."""

    event: StoredEvent
    is_cited: bool = True
    """The finding rests on it, or on its result. Any other only lay nearby."""
    quote: str = ""


@dataclass(frozen=True)
class Incident:
    title: str
    steps: list[Shown]
    is_serious: bool = False
    directory: str | None = None
    checks: list[str] = field(default_factory=list)
    """The commands of its session that look like tests, linters or builds."""


@dataclass(frozen=True)
class LessonContext:
    title: str
    incidents: list[Incident]
    """For a preference, the one occasion on which it was stated."""
    file: StoredEvent
    """What the instruction files say."""
    lessons: dict[str, str] = field(default_factory=dict)
    """The rules that are applied or proposed, by id."""
    is_preference: bool = False
    is_everywhere: bool = False


class Lesson(Question[LessonContext, LessonAnswer]):
    name = "lesson"
    version = 2
    reply_tokens = 260
    answer_model = LessonAnswer

    def build(self, context: LessonContext, tokens: int) -> Prompt:
        if not context.incidents:
            raise Unprovable("none of its incidents may be shown to a model any more")
        exhibit = Exhibit()
        file_refs, lesson_ids = _show_rules(exhibit, context, tokens * 2 // 5)
        tokens -= estimate_tokens(exhibit.render())
        where = "every product" if context.is_everywhere else "this product only"
        exhibit.say(f"\nThe rule would hold in {where}.")
        exhibit.say(f"The {'preference' if context.is_preference else 'mistake'} to judge:")
        exhibit.show(context.title, by="register")
        refs = []
        for number, incident in enumerate(context.incidents, 1):
            heading = f"Incident {number}" + ", which was serious" * incident.is_serious
            exhibit.say("\nWhere it was said:" if context.is_preference else f"\n{heading}:")
            if incident.title != context.title:
                exhibit.show(incident.title, by="register")
            refs += _show_steps(exhibit, incident, tokens // len(context.incidents))
        possible = {ALREADY_STATED: bool(file_refs), SAME_LESSON: bool(lesson_ids)}
        labels = [label for label in _FORMS if possible.get(label, True)]
        offers: Offers = {_REFS: refs, _FILE_REF: file_refs, _SAME_AS: lesson_ids, _LABEL: labels}
        forms = [
            {**_BLANK, "label": {"enum": [label]}, **form}
            for label in labels
            for form in _FORMS[label]
        ]
        return Prompt(exhibit, offers, forms)

    def lock(self, answer: LessonAnswer, context: LessonContext, prompt: Prompt) -> Conclusion:
        spans = [prompt.exhibit.lock(each, prompt.offers[_REFS]) for each in answer.citations]
        if not spans:
            raise UnusableAnswer("cited no message and no call")
        if answer.label == NO_RULE:
            if not (reason := storable(one_line(answer.reason or "", _REASON_CHARACTERS))):
                raise UnusableAnswer(f"answered {NO_RULE} without a reason")
            return Conclusion(NO_RULE, {"reason": reason}, spans)
        if answer.label == SAME_LESSON:
            if answer.same_as not in prompt.offers[_SAME_AS]:
                raise UnusableAnswer(f"answered {SAME_LESSON} without the id of a lesson shown")
            return Conclusion(SAME_LESSON, {"sameAs": answer.same_as}, spans)
        if answer.label == ALREADY_STATED:
            if answer.existing_rule is None:
                raise UnusableAnswer(f"answered {ALREADY_STATED} without quoting the file")
            spans.append(prompt.exhibit.lock(answer.existing_rule, prompt.offers[_FILE_REF]))
            rule = spans[-1].quote
        elif answer.existing_rule or answer.same_as:
            raise UnusableAnswer("drafted a second rule beside the one that it named")
        else:
            _require_enough(spans, context)
            rule = _checked_draft(answer.rule or "", context)
        guard, complaint = _checked_guard(answer.guard, context)
        return Conclusion(answer.label, {"rule": rule, **guard}, spans, complaint=complaint)

    def join(self, first: Judgment, second: Judgment) -> Judgment:
        """The second answer is whole. If it gives up its guard, that is kept for the record."""
        if second.label != first.label or second.complaint or second.details["guard"]:
            return second
        refused = {"guardRefused": first.details["guardRefused"]}
        return replace(second, details=second.details | refused)

    @staticmethod
    def findings(label: str, details: Record) -> frozenset[str]:
        is_guarded = details.get("guard") and not details.get("guardRefused")
        return frozenset([label, details["guard"]["kind"]] if is_guarded else [label])


def may_be_shown(event: StoredEvent) -> bool:
    """The agent's own words are not, since they often repeat what a tool said."""
    is_call = event.sender is Sender.AGENT and event.type is EventType.TOOL_CALL
    return bool(event.text.strip()) and (is_call or event.sender is Sender.OPERATOR)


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


def _show_rules(
    exhibit: Exhibit, context: LessonContext, tokens: int
) -> tuple[list[str], list[str]]:
    """Shows the file and the other lessons. Returns the file's ref, and the lessons' ids."""
    words, refs = " ".join([context.title, *(each.title for each in context.incidents)]), []
    listed = "\n".join(f"{name} {one_line(rule, 400)}" for name, rule in context.lessons.items())
    listed = most_alike(listed, words, tokens // 2)
    if context.file.text.strip():
        exhibit.say("The instruction file:")
        text = most_alike(context.file.text, words, tokens - estimate_tokens(listed))
        refs.append(exhibit.offer(context.file, text, by="file"))
        if text != context.file.text:
            exhibit.omit("the lines of the file that are least like the mistake")
    ids = [line.partition(" ")[0] for line in listed.splitlines()]
    if ids:
        exhibit.say("\nThe lessons that are applied or proposed:")
    for name in ids:
        exhibit.show(context.lessons[name], by="register", lesson=name)
    return refs, ids


def _show_steps(exhibit: Exhibit, incident: Incident, tokens: int) -> list[str]:
    """Shows the cited steps, and as many of the latest others as fit. Returns their refs."""
    steps = [step for step in incident.steps if may_be_shown(step.event)]
    cited = [step for step in steps if step.is_cited]
    share = min(_CITED_TOKENS, tokens * 2 // (3 * max(1, len(cited))))
    texts = {step.event.id: _around_quote(step, share) for step in cited}
    checks = "\n".join(incident.checks)
    tokens -= sum(estimate_tokens(text) + TOKENS_AROUND_EVENT for text in texts.values())
    for step in reversed([step for step in steps if not step.is_cited]):
        path = _EDITED_PATH.search(step.event.text) if step.event.tool_name else None
        text = fitted(path[0] if path else step.event.text, _NEARBY_TOKENS)
        if (tokens := tokens - estimate_tokens(text) - TOKENS_AROUND_EVENT) >= 0 or not texts:
            texts[step.event.id] = text
    refs = []
    for step in (step for step in steps if step.event.id in texts):
        is_said = step.event.sender is Sender.OPERATOR
        who = {"by": "operator"} if is_said else {"by": "agent", "call": tool_label(step.event)}
        marked = {"evidence": "yes"} if step.is_cited else {}
        refs.append(exhibit.offer(step.event, texts[step.event.id], **who, **marked))
    if checks and estimate_tokens(checks) <= tokens:
        exhibit.say("Checks that the agent ran at some time in that session:")
        exhibit.show(checks, by="agent")
    return refs


def _around_quote(step: Shown, tokens: int) -> str:
    """Fits the step's text, and never cuts out the words that the finding quotes."""
    text, start = fitted(step.event.text, tokens), step.event.text.find(step.quote)
    if step.quote in text or start < 0:
        return text
    start = max(0, start - len(text) // 4)
    return f"…{step.event.text[start : start + len(text)]}…"


def _require_enough(spans: list[Span], context: LessonContext) -> None:
    """A rule against a habit rests on two of its incidents, or on a serious one."""
    ids = {span.event_id for span in spans}
    cited = [each for each in context.incidents if any(s.event.id in ids for s in each.steps)]
    if len(cited) < min(2, len(context.incidents)) and not any(each.is_serious for each in cited):
        raise UnusableAnswer(
            f"cited fewer than two incidents; if no one rule fits two, that is {NO_RULE}"
        )


def _checked_draft(text: str, context: LessonContext) -> str:
    try:
        rule = checked_rule(text)
    except Refusal as refusal:
        raise UnusableAnswer(f"drafted an unusable rule: {refusal}") from None
    if len(rule.split()) < _LEAST_WORDS and rule.isascii():
        raise UnusableAnswer(f'drafted "{rule}", which is too vague to follow')
    if len(rule.split()) > _MOST_WORDS:
        raise UnusableAnswer(f"drafted a rule of {len(rule.split())} words, which is too long")
    plain = rule.casefold().rstrip(".")
    if plain in " ".join(context.file.text.casefold().split()):
        raise UnusableAnswer(f"drafted a rule that the file has, which is {ALREADY_STATED}")
    for name, other in context.lessons.items():
        if plain in other.casefold():
            raise UnusableAnswer(f"drafted the rule of {name}, which is {SAME_LESSON}")
    return rule


def _checked_guard(given: GuardAnswer | None, context: LessonContext) -> tuple[Record, str]:
    """Returns the details to keep of a guard, and what to tell the judge if it will not do.

    Only the backtest, on settlement, decides whether a well-formed guard is proposed.
    """
    if given is None:
        return {"guard": None}, ""
    named = f"{given.kind} `{storable(one_line(given.pattern, 100))}`"
    again = "answer again in full, with a guard that does not have this fault, or with null"
    try:
        guard = checked(given.kind, given.pattern)
    except Refusal as refusal:
        cause = f"{named} is unusable: {storable(str(refusal))}"
        return {"guard": None, "guardRefused": cause}, f"drafted a guard, and {cause}; {again}"
    if guard.kind == CHECK_BEFORE_FINISH and context.is_everywhere:
        cause = f"{named} would hold agents back in products that have no such check"
        return {"guard": None, "guardRefused": cause}, f"drafted a guard, and {cause}; {again}"
    details: Record = {"guard": {"kind": guard.kind, "pattern": guard.pattern}}
    acts = (
        act_of_stored(step.event.tool_name, step.event.text, incident.directory)
        for incident in context.incidents
        for step in incident.steps
        if step.event.type is EventType.TOOL_CALL
    )
    if context.is_preference or guard.kind == CHECK_BEFORE_FINISH:
        return details, ""
    if any(stops(guard, act) for act in acts):
        return details, ""
    cause = f"{named} matches no call of its incidents"
    return details | {"guardRefused": cause}, f"drafted a guard, and {cause}; {again}"
