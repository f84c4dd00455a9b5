"""The verdict: where does one request stand? Asked only where no review has said, or on request."""

from dataclasses import dataclass, replace

from oko.questions.narrative import within
from oko.questions.outcomes import (
    NO_RESULTS,
    TITLE_CHARACTERS,
    OutcomeAnswer,
    Request,
    RequestQuestion,
    StepExhibit,
    lock_outcome,
    outcome_forms,
    sentence,
)
from oko.questions.question import Conclusion, Prompt
from oko.questions.schema import SHORT_PHRASE
from oko.steps import Step
from oko.text import counted


@dataclass(frozen=True)
class VerdictContext:
    request: Request
    steps: list[Step]
    """The turns of its messages, and the operator's later words, in order."""
    records_results: bool = True


class VerdictAnswer(OutcomeAnswer):
    title: str


class Verdict(RequestQuestion[VerdictContext, VerdictAnswer]):
    name = "verdict"
    version = 2
    reply_tokens = 150
    answer_model = VerdictAnswer

    def build(self, context: VerdictContext, tokens: int) -> Prompt:
        exhibit, request = StepExhibit(agent_tools=self.agent_tools), context.request
        exhibit.say("The request to judge:")
        exhibit.narrate(within([request.message], self.agent_tools, tokens // 4)[0])
        if request.title:
            exhibit.say("Of what it asks, judge only:")
            exhibit.show(request.title, by="register")
        lines, dropped = within(context.steps, self.agent_tools, tokens * 2 // 3)
        exhibit.say("\nWhat followed:")
        if dropped:
            exhibit.omit(counted(dropped, "earlier step"))
        exhibit.narrate(lines)
        if not context.records_results:
            exhibit.say(f"\n{NO_RESULTS} A call with no result may have worked or failed.")
        forms = [{**form, "title": SHORT_PHRASE} for form in outcome_forms(exhibit, request)]
        return Prompt(exhibit, forms=forms)

    def lock(self, answer: VerdictAnswer, context: VerdictContext, prompt: Prompt) -> Conclusion:
        assert isinstance(prompt.exhibit, StepExhibit)
        title = context.request.title or sentence(answer.title, TITLE_CHARACTERS) or None
        request = replace(context.request, title=title)
        found = lock_outcome(
            prompt.exhibit, answer, request, records_results=context.records_results
        )
        as_of = max(step.at or 0 for step in prompt.exhibit.steps.values())
        return Conclusion(found.label, found.details | {"asOf": as_of}, found.spans)
