"""The one path that every use of a model takes: build, ask, validate, lock the evidence."""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Generic, TypeVar

from pydantic import ValidationError

from oko.evidence import Span
from oko.fields import Record
from oko.model.exchange import ModelClient, Reply, Request
from oko.model.failures import ItemFailure, TooLong, UnusableAnswer
from oko.questions.definitions import Definition
from oko.questions.exhibit import Exhibit
from oko.questions.schema import Answer, Offers, strict_schema, with_offers
from oko.text import one_line, storable

ATTEMPTS = 3

ContextT = TypeVar("ContextT")
AnswerT = TypeVar("AnswerT", bound=Answer)


@dataclass(frozen=True)
class Turn:
    """An operator message, with digests of the agent's work on each side of it."""

    message_id: str
    before: str
    after: str
    is_last: bool


@dataclass(frozen=True)
class Prompt:
    exhibit: Exhibit
    offers: Offers = field(default_factory=dict)


@dataclass(frozen=True)
class Judgment:
    """A valid answer whose every quote was found in its event."""

    label: str
    details: Record
    spans: list[Span]
    reply: Reply
    left_out: list[str]


class Question(ABC, Generic[ContextT, AnswerT]):
    name: ClassVar[str]
    version: ClassVar[int]
    """Raised by hand when the question's meaning changes."""
    waits_for_closed_work: ClassVar[bool]
    answer_model: type[AnswerT]

    def __init__(self, definition: Definition) -> None:
        self.definition = definition

    @staticmethod
    @abstractmethod
    def fingerprint(turn: Turn) -> str:
        """Changes exactly when the subject's own events do."""

    @abstractmethod
    def build(self, context: ContextT, tokens: int) -> Prompt:
        """What to show, within about this many tokens."""

    @abstractmethod
    def lock(self, answer: AnswerT, context: ContextT, prompt: Prompt) -> list[Span]:
        """The answer's evidence. Raises `UnusableAnswer` if any of it does not hold."""

    def explain(self, invalid_field: str) -> str | None:
        """The refusal for a field, where the question has its own wording."""
        return None

    @cached_property
    def instructions(self) -> str:
        # Local servers enforce the schema without showing it to the model.
        schema = json.dumps(strict_schema(self.answer_model), separators=(",", ":"))
        text = str(self.definition["instructions"]).strip().replace("{schema}", schema)
        for table, meanings in self.definition.items():
            if isinstance(meanings, dict):
                lines = (f"- {label}: {' '.join(says.split())}" for label, says in meanings.items())
                text = text.replace(f"{{{table}}}", "\n".join(lines))
        return text

    def request(self, prompt: Prompt, complaint: str = "") -> Request:
        material = prompt.exhibit.render()
        if complaint:
            material += f"\n\nYour previous answer was refused, because you {complaint}"
        schema = with_offers(strict_schema(self.answer_model), prompt.offers)
        return Request(self.name, self.instructions, material, schema)

    def ask(self, context: ContextT, client: ModelClient) -> Judgment:
        """Asks until an answer is usable, telling the model what was wrong with the last one."""
        tokens, complaint, first_failure = self.definition["budget_tokens"], "", None
        for _ in range(ATTEMPTS):
            prompt = self.build(context, tokens - len(self.instructions) // 4)
            request = self.request(prompt, complaint)
            try:
                reply = client.ask(request)
                return self._judgment(reply, context, prompt)
            except UnusableAnswer as unusable:
                complaint = str(unusable)
                first_failure = first_failure or ItemFailure(f"{reply.model} {unusable}")
            except ItemFailure as failure:
                first_failure = first_failure or failure
                if isinstance(failure, TooLong):
                    tokens = min(tokens, request.tokens) // 2
        assert first_failure is not None
        raise first_failure

    def _judgment(self, reply: Reply, context: ContextT, prompt: Prompt) -> Judgment:
        answer = self._validated(reply.text)
        spans = self.lock(answer, context, prompt)
        label, details = self.conclude(answer)
        return Judgment(label, details, spans, reply, prompt.exhibit.left_out)

    @abstractmethod
    def conclude(self, answer: AnswerT) -> tuple[str, Record]:
        """The label, and whatever else of the answer is kept beside its citations."""

    def _validated(self, text: str) -> AnswerT:
        """Nothing is recovered from prose, a fence or broken JSON."""
        try:
            return self.answer_model.model_validate_json(text)
        except ValidationError as error:
            problem = error.errors()[0]
            place = ".".join(map(str, problem["loc"]))
            if not place:
                cause = f"answered no JSON {self.name}"
            else:
                cause = self.explain(place) or (
                    f"answered a {self.name} whose `{place}` is unusable ({problem['msg']})"
                )
            raise UnusableAnswer(f"{cause}: {storable(one_line(text, 300))}") from None
