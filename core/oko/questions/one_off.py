"""The one-off question: which of these calls repaired state by hand, and which made a commit?"""

from dataclasses import dataclass
from functools import cached_property

from oko.events import StoredEvent, output_of
from oko.evidence import Span, locate, opening
from oko.fields import Record
from oko.model.exchange import BYTES_PER_TOKEN, estimate_tokens
from oko.model.failures import UnusableAnswer
from oko.one_offs import ONE_OFF, ONE_OFF_VERSION, Policy
from oko.questions.exhibit import Exhibit
from oko.questions.outline import fitted, tool_label
from oko.questions.question import Conclusion, Prompt, Question
from oko.questions.schema import Answer, Citation, Form, Offers
from oko.text import counted, one_line, storable

_COVERED = ("covered",)
_CALL = ("findings", "citation", "ref")
_CATEGORY = ("findings", "category")
_COMMIT = ("commits", "ref")
_COMMIT_WORD = "commit"
_REQUEST_CHARACTERS = 240
_RESULT_CHARACTERS = 100
_SUMMARY_CHARACTERS = 200


@dataclass(frozen=True)
class Step:
    request: StoredEvent | None
    call: StoredEvent
    result: StoredEvent | None
    """None also where a reused id leaves it unclear which result is this call's."""
    directory: str | None = None
    """The session's."""

    @property
    def outcome(self) -> str:
        if self.result is None:
            return "unrecorded"
        return "refused" if self.result.is_error else "ran"

    @property
    def may_have_committed(self) -> bool:
        return self.outcome == "ran" and _COMMIT_WORD in self.call.text


class Finding(Answer):
    citation: Citation
    summary: str
    category: str | None


class OneOffAnswer(Answer):
    covered: list[str]
    findings: list[Finding]
    commits: list[Citation] | None


class OneOff(Question[list[Step], OneOffAnswer]):
    name = ONE_OFF
    version = ONE_OFF_VERSION
    reply_tokens = 200
    answer_model = OneOffAnswer

    @cached_property
    def policy(self) -> Policy:
        return Policy.of(self.definition)

    def meanings(self) -> dict[str, dict[str, str]]:
        return {"categories": {c.name: c.policy for c in self.policy.categories.values()}}

    def build(self, context: list[Step], tokens: int) -> Prompt:
        """Shows every call that is not harmless. A small budget shortens each, and drops none."""
        context = self._worth_showing(context)
        exhibit, request, calls, commits, shortened = Exhibit(), None, [], [], 0
        share = _fair_share([step.call.text for step in context], tokens // 2)
        width = max(20, int(tokens // 6 // len(context) * BYTES_PER_TOKEN))
        exhibit.say("The calls to judge:")
        for step in context:
            if step.request and step.request != request:
                request = step.request
                exhibit.show(
                    one_line(request.text, min(_REQUEST_CHARACTERS, width * 3)), by="operator"
                )
            text = fitted(step.call.text, share)
            shortened += text != step.call.text
            calls.append(exhibit.offer(step.call, text, by="agent", call=tool_label(step.call)))
            if step.result and step.may_have_committed:
                commits.append(
                    exhibit.offer(step.result, fitted(step.result.text, share), by="tool")
                )
            elif step.result:
                tags = {"outcome": "failed"} if step.result.is_error else {}
                output = output_of(step.result.text)
                exhibit.show(one_line(output, min(_RESULT_CHARACTERS, width)), by="tool", **tags)
        if shortened:
            exhibit.omit(f"the middle of {counted(shortened, 'call')}")
        exhibit.say(f"\nJudge the calls {', '.join(calls)}.")
        exhibit.say(
            f"Only these results can be cited in commits: {', '.join(commits)}."
            if commits
            else "No result can be cited, so commits is null."
        )
        offers: Offers = {_COVERED: calls, _CALL: calls, _COMMIT: commits}
        form: Form = {
            "covered": dict.fromkeys(("minItems", "maxItems"), len(calls)),
            "findings": {"maxItems": len(calls)},
        }
        return Prompt(exhibit, {**offers, _CATEGORY: [*self.policy.categories]}, [form])

    def lock(self, answer: OneOffAnswer, context: list[Step], prompt: Prompt) -> Conclusion:
        calls = prompt.offers[_COVERED]
        if mismatched := sorted(set(answer.covered) ^ set(calls), key=lambda ref: ref not in calls):
            problem = "left out the call" if mismatched[0] in calls else "covered what is no call:"
            raise UnusableAnswer(f"{problem} {one_line(mismatched[0], 40)}")
        steps = {event.id: step for step in context for event in (step.call, step.result) if event}
        spans, findings, commits = [], {}, set()
        for finding in answer.findings:
            span = prompt.exhibit.lock(finding.citation, calls)
            if finding.category is not None:
                findings[span.event_id] = self._finding_record(finding, span, steps[span.event_id])
                spans.append(span)
        for citation in answer.commits or ():
            span = prompt.exhibit.lock(citation, prompt.offers[_COMMIT])
            call = steps[span.event_id].call
            commits.add(call.id)
            spans += filter(None, (span, locate(_COMMIT_WORD, call)))
        first = context[0].call
        details = {"findings": [*findings.values()], "commits": sorted(commits)}
        # An answer that finds nothing cites where its window begins.
        spans = spans or [opening(first, 80)]
        return Conclusion("found" if findings else "none", details, spans)

    @staticmethod
    def findings(label: str, details: Record) -> frozenset[str]:
        categories = [finding["category"] for finding in details["findings"]]
        return frozenset([*categories, "commit"] if details["commits"] else categories)

    def _worth_showing(self, steps: list[Step]) -> list[Step]:
        """Leaves out the harmless calls, which a window that was cut under other rules can hold."""
        is_harmless = self.policy.harmless.includes
        shown = [s for s in steps if not is_harmless(s.call.tool_name, s.call.text, s.directory)]
        # Only an answer can replace the window's last one, and an answer needs a call.
        return shown or [min(steps, key=lambda step: len(step.call.text))]

    def _finding_record(self, finding: Finding, span: Span, step: Step) -> Record:
        if finding.category not in self.policy.categories:
            raise UnusableAnswer(
                f"named {one_line(str(finding.category), 60)}, which is no category"
            )
        return {
            "call": span.event_id,
            "start": span.start,
            "category": finding.category,
            "summary": storable(one_line(finding.summary, _SUMMARY_CHARACTERS)),
            "outcome": step.outcome,
        }


def _fair_share(texts: list[str], tokens: int) -> int:
    """The most tokens that each text may take, if short ones leave their rest to the long ones."""
    sizes = sorted(map(estimate_tokens, texts))
    for number, size in enumerate(sizes):
        if size > (share := tokens // (len(sizes) - number)):
            return share
        tokens -= size
    return max(sizes[-1], 150)
