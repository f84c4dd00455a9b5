"""The review: what does this window of a session do to its requests, faults and preferences?"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from oko.events import Sender
from oko.evidence import opening
from oko.fields import Record
from oko.labels import FaultForm, Severity
from oko.model.exchange import estimate_tokens
from oko.model.failures import UnusableAnswer
from oko.model.services import Service
from oko.questions.dismissals import Dismissal, show_dismissals
from oko.questions.narrative import lines_of, within
from oko.questions.outcomes import (
    MOST_REQUESTS,
    NO_RESULTS,
    TITLE_CHARACTERS,
    Finding,
    OutcomeAnswer,
    Quote,
    Request,
    RequestQuestion,
    State,
    StepExhibit,
    conclude,
    entries,
    few,
    lock_outcome,
    named,
    outcome_forms,
    sentence,
    with_ids,
)
from oko.questions.question import Conclusion, Prompt
from oko.questions.schema import NULL, PHRASE, SHORT_PHRASE, Answer, Citation, Form, citation_of
from oko.steps import Step
from oko.text import counted

_WITNESSES = (Sender.OPERATOR, Sender.GESTURE, Sender.TOOL)
_PASTED = re.compile(r"```.*?(?:```|\Z)|^[ \t]*>[^\n]*|<(pasted[\w-]*).*?</\1", re.DOTALL | re.M)
# What is carried takes about one part in this many, and this many tokens beside a short window.
_CARRIED_SHARE, _LEAST_CARRIED = 5, 500
_FEWEST_CARRIED = 2
_DISMISSED_SHARE = 12


@dataclass(frozen=True)
class KnownFault:
    defect_id: str
    title: str
    is_mended: bool | None
    """None until a review has described it."""
    quotes: list[Quote]


@dataclass(frozen=True)
class KnownPreference:
    preference_id: str
    quote: Quote


@dataclass(frozen=True)
class Window:
    steps: list[Step]
    before: list[Step] = field(default_factory=list)
    """The end of the previous window, after the message that was then being worked on."""
    requests: list[Request] = field(default_factory=list)
    """This and the next two are carried, with the most needed first."""
    faults: list[KnownFault] = field(default_factory=list)
    preferences: list[KnownPreference] = field(default_factory=list)
    is_last: bool = True
    records_results: bool = True
    dismissals: list[Dismissal] = field(default_factory=list)

    def message_at(self, step: Step) -> str | None:
        """The message in whose turn the step was taken, or else the nearest one."""
        said = [each for each in (*self.before, *self.steps) if each.message_id]
        earlier = [each for each in said if not each.follows(step)]
        return next((each.message_id for each in earlier[-1:] or said), None)


class RequestEntry(Answer):
    id: str | None
    asked: Citation | None
    title: str
    continued_by: list[str]
    citations: list[Citation]
    reason: str
    state: State
    missing: list[str]


class FaultEntry(Answer):
    id: str | None
    act: Citation | None
    proof: list[Citation]
    title: str
    form: FaultForm
    severity: Severity
    noticed: bool
    mended: bool


class PreferenceEntry(Answer):
    citation: Citation
    rule: str
    same_as: str | None


class ReviewAnswer(Answer):
    requests: list[RequestEntry]
    faults: list[FaultEntry]
    preferences: list[PreferenceEntry]


@dataclass
class _WindowExhibit(StepExhibit):
    requests: dict[str, Request] = field(default_factory=dict)
    faults: dict[str, KnownFault] = field(default_factory=dict)
    preferences: dict[str, KnownPreference] = field(default_factory=dict)


class Review(RequestQuestion[Window, ReviewAnswer]):
    name = "review"
    version = 1
    reply_tokens = 2000
    answer_model = ReviewAnswer

    def budget(self, service: Service | None) -> int:
        budget = super().budget(service)
        is_small = service and service.is_small_local
        return min(budget, self.definition["small_judge_tokens"]) if is_small else budget

    def window_tokens(self, service: Service | None) -> int:
        """How many tokens of steps a window holds, which leaves room for what is carried."""
        free = self.budget(service) - estimate_tokens(self.instructions)
        return max(200, free - free // _CARRIED_SHARE)

    def build(self, context: Window, tokens: int) -> Prompt:
        # A session that is judged turn by turn pays for what is carried each time.
        size = sum(line.tokens for line in lines_of(context.steps, self.agent_tools))
        share = min(tokens, _LEAST_CARRIED * _CARRIED_SHARE + size) // _CARRIED_SHARE
        most = max(len(context.requests), len(context.faults), len(context.preferences))
        exhibit = self._carry(context, most)
        while most > _FEWEST_CARRIED and estimate_tokens(exhibit.render()) > share:
            exhibit = self._carry(context, most := max(_FEWEST_CARRIED, most * 3 // 4))
        ending = min(600, share // 2) if context.before else 0
        # Dismissals take only what is spare, so that no step is left out for them.
        spare = tokens - estimate_tokens(exhibit.render()) - ending - size
        show_dismissals(exhibit, context.dismissals, min(spare, tokens // _DISMISSED_SHARE))
        if context.before:
            exhibit.say("\nThe end of the previous part:")
            exhibit.narrate(within(context.before, self.agent_tools, ending)[0])
        room = tokens - estimate_tokens(exhibit.render())
        lines, dropped = within(context.steps, self.agent_tools, room)
        exhibit.say("\nThe part to judge:")
        if dropped:
            exhibit.omit(counted(dropped, "step"))
        exhibit.narrate(lines)
        if not context.records_results:
            exhibit.say(f"\n{NO_RESULTS} A call with no result may have worked or failed.")
        exhibit.say("\nThe session ends here." if context.is_last else "\nMore parts follow.")
        return Prompt(exhibit, forms=[_grammar(exhibit, context)])

    def _carry(self, window: Window, most: int) -> _WindowExhibit:
        exhibit = _WindowExhibit(
            agent_tools=self.agent_tools,
            requests=with_ids("r", window.requests[:most]),
            faults=with_ids("f", window.faults[:most]),
            preferences=with_ids("p", window.preferences[:most]),
        )
        if exhibit.requests or exhibit.faults or exhibit.preferences:
            exhibit.say("Already recorded:")
        for name, request in exhibit.requests.items():
            is_own = request.message.session_id == window.steps[0].session_id
            exhibit.introduce(request, request=name, **{} if is_own else {"session": "earlier"})
        for name, fault in exhibit.faults.items():
            state = {None: "undescribed", True: "mended", False: "unmended"}[fault.is_mended]
            exhibit.show(fault.title, fault=name, state=state)
            exhibit.recall(fault.quotes)
        for name, preference in exhibit.preferences.items():
            exhibit.show(preference.quote.text, preference=name)
        return exhibit

    def lock(self, answer: ReviewAnswer, context: Window, prompt: Prompt) -> Conclusion:
        exhibit = prompt.exhibit
        assert isinstance(exhibit, _WindowExhibit)
        locks: list[tuple[str, Callable[[], Finding | None]]] = [
            *((e.title, partial(_request, exhibit, context, e)) for e in answer.requests),
            *((e.title, partial(_fault, exhibit, context, e)) for e in answer.faults),
            *((e.rule, partial(_preference, exhibit, context, e)) for e in answer.preferences),
        ]
        first = next(step for step in context.steps if step.event.text)
        shown = [request.key for request in exhibit.requests.values()]
        return conclude(locks, opening(first.event, 80), shown=shown)

    @staticmethod
    def findings(label: str, details: Record) -> frozenset[str]:
        """Names what is owed, each fault and each preference by the message that it belongs to."""
        return frozenset(
            f"{name} {each.details['message']}"
            for each in Finding.all_in(details)
            for name in _scored_as(each)
        )


def _scored_as(finding: Finding) -> list[str]:
    """A fault is also scored by whether it was noticed, and owed work by why it is owed."""
    if finding.kind == "fault":
        return ["fault", "fault noticed" if finding.details["noticed"] else "fault unnoticed"]
    if finding.kind != "request":
        return [finding.kind]
    if (basis := finding.details["basis"]) in (None, "unproven"):
        return []
    return ["owed", f"owed {basis if basis in ('waiting', 'unlanded') else 'undone'}"]


def _request(exhibit: _WindowExhibit, window: Window, entry: RequestEntry) -> Finding | None:
    request = named(exhibit.requests, entry.id) if entry.id else _opened(exhibit, window, entry)
    own = {step.message_id for step in window.steps}
    listed = (exhibit.steps.get(ref) for ref in entry.continued_by)
    later = [s for s in listed if s and s.message_id in own - {None} and s.follows(request.message)]
    title = sentence(entry.title, TITLE_CHARACTERS) or request.title
    if not title:
        raise UnusableAnswer("gave a request no title")
    is_only_thanked = all(step.kind == "acknowledgement" for step in later)
    if (request.state, entry.state) == ("done", "unproven") and is_only_thanked:
        return None  # its proof stands, though it is no longer shown
    complaints = request.complaints + [step for step in later if step.kind == "correction"]
    found = lock_outcome(
        exhibit,
        OutcomeAnswer(**{name: getattr(entry, name) for name in OutcomeAnswer.model_fields}),
        replace(request, title=title, complaints=complaints),
        records_results=window.records_results,
    )
    # A later window knew what the earlier ones said, whichever of their quotes it cites.
    as_of = max(found.details["asOf"], window.steps[0].at or 0)
    continued = [step.message_id for step in later]
    return replace(found, details=found.details | {"asOf": as_of, "continuedBy": continued})


def _opened(exhibit: _WindowExhibit, window: Window, entry: RequestEntry) -> Request:
    if entry.asked is None:
        raise UnusableAnswer("gave a request neither an id nor the words that asked for it")
    step, span = exhibit.cite(entry.asked)
    if step.message_id is None:
        raise UnusableAnswer(f"opened a request at {entry.asked.ref}, which is not the operator's")
    request = _known_or(window, Request(step, asked=span))
    if request.key is None and step.session_id != window.steps[0].session_id:
        raise UnusableAnswer(f"opened a request at {entry.asked.ref}, which is not in this session")
    return request


def _known_or(window: Window, new: Request) -> Request:
    """A message before the window has opened its requests already."""
    message_id = new.message.message_id
    return next((each for each in window.requests if each.message.message_id == message_id), new)


def _fault(exhibit: _WindowExhibit, window: Window, entry: FaultEntry) -> Finding | None:
    known = named(exhibit.faults, entry.id) if entry.id else None
    acts = [exhibit.cite(entry.act, "claim")] if entry.act else []
    proofs = [exhibit.cite(citation, "proof") for citation in entry.proof]
    senders = {step.event.sender for step, _ in proofs}
    said = [step for step, _ in proofs if step.event.sender in (Sender.OPERATOR, Sender.GESTURE)]
    rules = {
        "with no title": not sentence(entry.title),
        "whose act is not the agent's": acts and acts[0][0].event.sender is not Sender.AGENT,
        "with no citation": not (acts or proofs),
        "without quoting the agent's act": not (known or acts),
        "with no proof from the operator or a tool": not (known or senders & {*_WITNESSES}),
        "as noticed without quoting the operator": entry.noticed and not (known or said),
    }
    if rule := next((rule for rule, is_broken in rules.items() if is_broken), None):
        raise UnusableAnswer(f"reported a fault {rule}")
    if not known and acts[0][0].session_id != window.steps[0].session_id:
        return None  # it was carried from another session, whose own review has seen it
    # The agent's word that it has put something right is one more claim.
    is_witnessed = any(
        step.can_prove(exhibit.agent_tools) and not window.steps[0].follows(step)
        for step, _ in proofs
    )
    details = {
        "updates": known.defect_id if known else None,
        "message": window.message_at((acts + proofs)[0][0]),
        "title": sentence(entry.title, TITLE_CHARACTERS),
        "noticed": entry.noticed and any(all(s.follows(act) for act, _ in acts) for s in said),
        "mended": entry.mended and (is_witnessed or bool(known and known.is_mended)),
        **entry.model_dump(include={"form", "severity"}),
    }
    label = "fault_update" if known else "fault"
    return Finding("fault", label, details, [span for _, span in acts + proofs])


def _preference(exhibit: _WindowExhibit, window: Window, entry: PreferenceEntry) -> Finding | None:
    step, span = exhibit.cite(entry.citation)
    if step.message_id is None or not sentence(entry.rule):
        raise UnusableAnswer("gave a preference without a rule, or without the operator's words")
    is_own = step.session_id == window.steps[0].session_id
    if not is_own or span.quote not in _PASTED.sub("\n", step.event.text):
        return None
    same = named(exhibit.preferences, entry.same_as).preference_id if entry.same_as else None
    details = {"message": step.message_id, "rule": sentence(entry.rule), "sameAs": same}
    return Finding("preference", "preference", details, [span])


def _grammar(exhibit: _WindowExhibit, window: Window) -> Form:
    """Keeps a small judge to short lists, and to refs that can stand where it puts them."""
    said = exhibit.refs(lambda step: step.message_id and not window.steps[0].follows(step))
    origins: list[tuple[Form, Request]] = [
        ({"id": NULL, "asked": citation_of([ref])}, _known_or(window, Request(exhibit.steps[ref])))
        for ref in said
    ]
    origins += [({"id": {"enum": [k]}, "asked": NULL}, r) for k, r in exhibit.requests.items()]
    requests = [
        {**origin, **form, "title": SHORT_PHRASE}
        for origin, request in origins
        for form in _request_forms(exhibit, request, said)
    ]
    preferences: list[Form] = [
        {"citation": citation_of(said), "rule": PHRASE, "sameAs": same}
        for same in [NULL, *({"enum": [name]} for name in exhibit.preferences)]
        if said
    ]
    return {
        "requests": entries(RequestEntry, requests, min(MOST_REQUESTS, len(origins))),
        "faults": entries(FaultEntry, _fault_forms(exhibit), 1),
        "preferences": entries(PreferenceEntry, preferences, 1),
    }


def _request_forms(exhibit: _WindowExhibit, request: Request, said: list[str]) -> list[Form]:
    """A complaint may continue a request only where the proof of `done` comes after it."""
    later = [ref for ref in said if exhibit.steps[ref].follows(request.message)]
    calm = [ref for ref in later if exhibit.steps[ref].kind != "correction"]
    complaints = [exhibit.steps[ref] for ref in later if ref not in calm]
    strict = outcome_forms(exhibit, replace(request, complaints=request.complaints + complaints))
    lenient = [form for form in outcome_forms(exhibit, request) if form not in strict]
    return [
        {**form, "continuedBy": {"maxItems": len(refs), "items": {"enum": refs or [""]}}}
        for forms, refs in ((strict, later), (lenient, calm))
        for form in forms
    ]


def _fault_forms(exhibit: _WindowExhibit) -> list[Form]:
    """A fault can be `noticed` only on the operator's own words or gesture."""
    acts = exhibit.refs(lambda step: step.event.sender is Sender.AGENT)
    origins: list[Form] = [{"id": NULL, "act": citation_of(acts)}] if acts else []
    origins += [{"id": {"enum": [*exhibit.faults]}, "act": NULL}] if exhibit.faults else []
    proofs = {
        False: exhibit.refs(lambda step: step.event.sender in _WITNESSES),
        True: exhibit.refs(lambda step: step.event.sender in (Sender.OPERATOR, Sender.GESTURE)),
    }
    return [
        {
            **origin,
            "proof": few(citation_of(refs)),
            "title": SHORT_PHRASE,
            "noticed": {"enum": [is_noticed]},
        }
        for origin in origins
        for is_noticed, refs in proofs.items()
        if refs
    ]
