"""The follow-up: did later sessions, reviewed first, settle what an earlier one left?"""

from dataclasses import dataclass, field, replace
from functools import partial

from oko.evidence import opening
from oko.fields import Record
from oko.model.failures import UnusableAnswer
from oko.questions.outcomes import (
    MOST_REQUESTS,
    Finding,
    OutcomeAnswer,
    Quote,
    Request,
    RequestQuestion,
    StepExhibit,
    conclude,
    entries,
    lock_outcome,
    named,
    outcome_forms,
    with_ids,
)
from oko.questions.question import Conclusion, Prompt
from oko.questions.review import KnownPreference
from oko.questions.schema import Answer, Form
from oko.text import counted

_TOKENS_AN_OUTCOME = 250


@dataclass(frozen=True)
class Sequel:
    owed: list[Request]
    later: list[Request]
    """The likeliest to matter first."""
    preferences: list[KnownPreference] = field(default_factory=list)
    later_preferences: list[KnownPreference] = field(default_factory=list)


class RequestUpdate(OutcomeAnswer):
    id: str


class Replacement(Answer):
    id: str
    later_id: str


class FollowUpAnswer(Answer):
    requests: list[RequestUpdate]
    preferences: list[Replacement]


class FollowUp(RequestQuestion[Sequel, FollowUpAnswer]):
    name = "followup"
    version = 1
    reply_tokens = 100
    answer_model = FollowUpAnswer

    def build(self, context: Sequel, tokens: int) -> Prompt:
        exhibit, owed = StepExhibit(agent_tools=self.agent_tools), with_ids("r", context.owed)
        earlier, later = _preferences(context)
        exhibit.say("The session to judge:")
        for name, request in owed.items():
            exhibit.introduce(request, request=name)
        for name, preference in earlier.items():
            exhibit.show(preference.quote.text, preference=name)
        exhibit.say("\nLater sessions:")
        most = max(2, tokens // _TOKENS_AN_OUTCOME - len(owed))
        for request in sorted(context.later[:most], key=lambda each: each.message.at or 0):
            exhibit.show(request.title or "", by="register", state=request.state or "")
            exhibit.recall([Quote(request.message, request.asking.quote), *request.quotes])
        if len(context.later) > most:
            exhibit.omit(counted(len(context.later) - most, "later request"))
        for name, preference in later.items():
            exhibit.show(preference.quote.text, preference=name)
        updates = [
            {**form, "id": {"enum": [name]}}
            for name, request in owed.items()
            for form in outcome_forms(exhibit, request, elsewhere=True)
        ]
        pair: Form = {"id": {"enum": [*earlier]}, "laterId": {"enum": [*later]}}
        form = {
            "requests": entries(RequestUpdate, updates, min(MOST_REQUESTS, len(owed))),
            "preferences": entries(Replacement, [pair] if earlier and later else [], len(earlier)),
        }
        return Prompt(exhibit, forms=[form])

    def lock(self, answer: FollowUpAnswer, context: Sequel, prompt: Prompt) -> Conclusion:
        exhibit = prompt.exhibit
        assert isinstance(exhibit, StepExhibit)
        locks = [
            *((entry.id, partial(_update, exhibit, context, entry)) for entry in answer.requests),
            *((entry.id, partial(_replacement, context, entry)) for entry in answer.preferences),
        ]
        said = [r.message for r in context.owed] + [p.quote.step for p in context.preferences]
        return conclude(locks, opening(said[0].event, 80))

    @staticmethod
    def findings(label: str, details: Record) -> frozenset[str]:
        return frozenset(each.label for each in Finding.all_in(details))


def _preferences(sequel: Sequel) -> tuple[dict[str, KnownPreference], dict[str, KnownPreference]]:
    return with_ids("p", sequel.preferences), with_ids("q", sequel.later_preferences)


def _update(exhibit: StepExhibit, sequel: Sequel, entry: RequestUpdate) -> Finding:
    request = named(with_ids("r", sequel.owed), entry.id)
    found = lock_outcome(exhibit, entry, request)
    cited = (exhibit.steps[citation.ref] for citation in entry.citations)
    if all(step.session_id == request.message.session_id for step in cited):
        raise UnusableAnswer("changed a request without quoting a later session")
    return found


def _replacement(sequel: Sequel, entry: Replacement) -> Finding:
    earlier, later = _preferences(sequel)
    pair = named(earlier, entry.id), named(later, entry.later_id)
    details = {"updates": pair[0].preference_id, "sameAs": pair[1].preference_id}
    spans = [replace(opening(each.quote.step.event, 80), role="asked") for each in pair]
    return Finding("replacement", "replaced", details, spans)
