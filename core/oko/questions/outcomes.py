"""What the questions about requests share: showing a request, and locking its outcome."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, Self, TypeVar

from oko.events import Sender
from oko.evidence import Span, as_shown, opening
from oko.fields import Record
from oko.labels import BASES, Basis
from oko.model.exchange import Schema
from oko.model.failures import UnusableAnswer
from oko.questions.definitions import load_definition
from oko.questions.exhibit import Exhibit
from oko.questions.narrative import Line, tags_of
from oko.questions.question import AnswerT, Conclusion, ContextT, Judgment, Question
from oko.questions.schema import (
    PHRASE,
    SHORT_PHRASE,
    Answer,
    Citation,
    Form,
    citation_of,
    strict_schema,
    with_forms,
)
from oko.steps import Step
from oko.text import one_line, storable

State = Literal["done", "dropped", Basis]
KnownT = TypeVar("KnownT")

NO_RESULTS = "This runtime records no tool results, so only the operator's words can prove a task."

# As many as a small judge has room for in one reply.
MOST_REQUESTS = 3
TITLE_CHARACTERS = 160
_SENTENCE_CHARACTERS = 600
_QUOTE_CHARACTERS, _NAME_CHARACTERS = 240, 80
_BARE_REF = re.compile(r"e\d+")


@dataclass(frozen=True)
class Quote:
    step: Step
    text: str


@dataclass(frozen=True)
class Request:
    """A request, as it stood before the steps that are being judged."""

    message: Step
    key: str | None = None
    """Its task's id without `task-`. None for one that an answer opens."""
    asked: Span | None = None
    title: str | None = None
    state: str | None = None
    missing: list[str] = field(default_factory=list)
    quotes: list[Quote] = field(default_factory=list)
    complaints: list[Step] = field(default_factory=list)
    """The messages about it that were read as corrections."""

    @property
    def asking(self) -> Span:
        span = self.asked or opening(self.message.event, _QUOTE_CHARACTERS)
        return replace(span, role="asked")


@dataclass(frozen=True)
class Finding:
    """One of an answer's findings, which becomes a judgment of its own."""

    kind: str
    label: str
    details: Record
    spans: list[Span]

    @classmethod
    def all_in(cls, details: Record) -> list[Self]:
        return [
            cls(**found | {"spans": [Span(**span) for span in found["spans"]]})
            for found in details["findings"]
        ]

    @property
    def identity(self) -> tuple[object, ...]:
        """Equal for two answers about one thing. Two new findings can share their words."""
        first = self.spans[0]
        new = first.event_id, first.start, self.details.get("title")
        return self.kind, self.details.get("updates") or new

    def is_named_in(self, refusal: Conclusion) -> bool:
        name = self.details.get("title") or self.details.get("rule") or ""
        return f'in "{one_line(name, _NAME_CHARACTERS)}"' in refusal.complaint


class OutcomeAnswer(Answer):
    citations: list[Citation]
    reason: str
    state: State
    missing: list[str]


@dataclass
class StepExhibit(Exhibit):
    """An exhibit that knows the step behind each ref."""

    agent_tools: frozenset[str] = frozenset()
    steps: dict[str, Step] = field(default_factory=dict)

    def narrate(self, lines: Iterable[Line]) -> None:
        for line in lines:
            self.steps[self.offer(line.step.event, line.text, **line.tags)] = line.step

    def recall(self, quotes: Iterable[Quote]) -> None:
        """Shows earlier quotes, so that they can be cited again."""
        for quote in quotes:
            text = one_line(as_shown(quote.text, quote.step.event), _QUOTE_CHARACTERS)
            tags = tags_of(replace(quote.step, kind=None), self.agent_tools)
            self.narrate([Line(quote.step, text, tags)])

    def introduce(self, request: Request, /, **tags: str) -> None:
        """Shows a request. One that owes nothing is only named."""
        is_open = request.state not in ("done", "dropped", "unproven")
        owed = f" Missing: {'; '.join(request.missing)}" if is_open and request.missing else ""
        state = {"state": request.state} if request.state else {}
        self.show(one_line((request.title or "") + owed, _SENTENCE_CHARACTERS), **tags, **state)
        if is_open or not request.title:
            self.recall([Quote(request.message, request.asking.quote)])
        if is_open:
            self.recall(request.quotes)

    def cite(self, citation: Citation, role: str | None = None) -> tuple[Step, Span]:
        span = self.lock(citation, [*self.steps])
        return self.steps[citation.ref], replace(span, role=role)

    def refs(self, is_wanted: Callable[[Step], object]) -> list[str]:
        return [ref for ref, step in self.steps.items() if is_wanted(step)]


class RequestQuestion(Question[ContextT, AnswerT]):
    """A question that says where requests stand. Its definition includes the verdict's."""

    @classmethod
    def load(cls, home: Path) -> Self:
        return cls(load_definition("verdict", home) | load_definition(cls.name, home))

    @cached_property
    def agent_tools(self) -> frozenset[str]:
        return frozenset(name.lower() for name in self.definition["agent_tools"])

    def join(self, first: Judgment, second: Judgment) -> Judgment:
        kept = Finding.all_in(first.details)
        known = {finding.identity for finding in kept}
        # A judge that repeats its whole answer may reword a title, but keeps to its events.
        quoted = {(finding.kind, finding.spans[0].event_id) for finding in kept}
        kept += [
            each
            for each in Finding.all_in(second.details)
            if each.identity not in known
            and ((each.kind, each.spans[0].event_id) not in quoted or each.is_named_in(first))
        ]
        details = second.details | {"findings": [*map(asdict, kept)]}
        return replace(second, details=details, spans=first.spans + second.spans)


def conclude(
    locks: Iterable[tuple[str, Callable[[], Finding | None]]], anchor: Span, **details: object
) -> Conclusion:
    """Locks each named finding by itself, and keeps those that hold. `anchor` is always cited."""
    kept: dict[object, Finding] = {}
    refused = []
    for name, lock in locks:
        try:
            if finding := lock():
                kept.setdefault((finding.identity, *finding.spans), finding)
        except UnusableAnswer as unusable:
            refused.append(storable(f'{unusable}, in "{one_line(name, _NAME_CHARACTERS)}"'))
    again = (
        "Its other entries are stored. Answer only these again, under the same titles, "
        "or leave out what is not so."
    )
    return Conclusion(
        "partly_reviewed" if refused else "reviewed",
        {"findings": [*map(asdict, kept.values())], "refused": refused, **details},
        [anchor, *(span for finding in kept.values() for span in finding.spans)],
        complaint=f"{'; and '.join(refused)}. {again}" if refused else "",
    )


def lock_outcome(
    exhibit: StepExhibit, answer: OutcomeAnswer, request: Request, *, records_results: bool = True
) -> Finding:
    """Returns the request's verdict, or raises `UnusableAnswer` with the rule that it breaks."""
    cited = [exhibit.cite(citation) for citation in answer.citations]
    reason, *missing = map(sentence, (answer.reason, *answer.missing))
    label = "not_done" if answer.state in BASES else answer.state
    if rule := _broken_rule(label, answer, reason, missing):
        raise UnusableAnswer(f"answered {answer.state} {rule}")
    later = [(step, span) for step, span in cited if step.follows(request.message)]
    if label == "done" and not any(
        _can_prove(exhibit, step, request) and not step.is_echo(span.quote) for step, span in later
    ):
        after = "the last correction about it" if request.complaints else "the request"
        raise UnusableAnswer(
            f"answered done without quoting an operator message or a tool result later than "
            f"{after}; an agent's own claim proves nothing"
        )
    if label == "dropped" and not any(step.event.sender is Sender.OPERATOR for step, _ in later):
        raise UnusableAnswer("answered dropped without quoting the operator's later words")
    if answer.state == "contradicted" and {s.event.id for s, _ in cited} == {
        request.message.event.id
    }:
        raise UnusableAnswer("answered contradicted, and quoted only the request")
    details = {
        "updates": request.key,
        "message": request.message.message_id,
        "title": request.title,
        "basis": answer.state if label == "not_done" else None,
        "reason": reason if records_results else f"{reason} ({NO_RESULTS})",
        "missing": [*dict.fromkeys(missing)],
        "asOf": max(step.at or 0 for step, _ in cited),
    }
    return Finding("request", label, details, [request.asking, *(span for _, span in cited)])


def outcome_forms(exhibit: StepExhibit, request: Request, *, elsewhere: bool = False) -> list[Form]:
    """The outcomes that a grammar allows for a request, each with only the refs that can show it.

    With `elsewhere`, those are of other sessions than the request's.
    """
    message = request.message

    def later(is_wanted: Callable[[Step], object]) -> list[str]:
        return exhibit.refs(
            lambda step: (
                step.follows(message)
                and not (elsewhere and step.session_id == message.session_id)
                and is_wanted(step)
            )
        )

    over, owed = {"maxItems": 0}, few(SHORT_PHRASE)
    since = later(lambda step: True)
    options = [
        (["done"], later(lambda step: _can_prove(exhibit, step, request)), over),
        (["dropped"], later(lambda step: step.event.sender is Sender.OPERATOR), over),
        ([*BASES], since, owed),
    ]
    if not (since or elsewhere):
        options.append((["interrupted"], [*exhibit.steps], owed))
    return [
        {
            "citations": few(citation_of(refs)),
            "reason": PHRASE,
            "state": {"enum": states},
            "missing": missing,
        }
        for states, refs, missing in options
        if refs
    ]


def few(item: Schema) -> Schema:
    """The grammar of a list of one or two."""
    return {"minItems": 1, "maxItems": 2, "items": item}


def entries(model: type[Answer], forms: Sequence[Form], most: int) -> Schema:
    """The grammar of a list of up to this many entries, each in one of these forms."""
    return {"items": with_forms(strict_schema(model), forms), "maxItems": most if forms else 0}


def sentence(text: str, limit: int = _SENTENCE_CHARACTERS) -> str:
    return storable(one_line(text, limit))


def with_ids(prefix: str, known: Sequence[KnownT]) -> dict[str, KnownT]:
    """Names what is carried, by ids that cost few tokens and are the same in any store."""
    return {f"{prefix}{number}": each for number, each in enumerate(known, 1)}


def named(known: dict[str, KnownT], name: str) -> KnownT:
    if name not in known:
        raise UnusableAnswer(f"named {one_line(name, 40)}, which is no id shown for that list")
    return known[name]


def _can_prove(exhibit: StepExhibit, step: Step, request: Request) -> bool:
    return step.can_prove(exhibit.agent_tools) and all(map(step.follows, request.complaints))


def _broken_rule(label: str, answer: OutcomeAnswer, reason: str, missing: list[str]) -> str | None:
    rules = {
        "with no citation": not answer.citations,
        "with a blank reason": not reason,
        "with a blank missing item": not all(missing),
        "with an event's ref where a missing item should be named": any(
            map(_BARE_REF.fullmatch, missing)
        ),
        "with items still missing": label != "not_done" and missing,
        "with no missing item": label == "not_done" and not missing,
    }
    return next((rule for rule, is_broken in rules.items() if is_broken), None)
