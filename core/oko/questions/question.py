"""The one path that every use of a model takes: build, ask, validate, lock the evidence."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import ClassVar, Generic, Self, TypeVar

from pydantic import ValidationError

from oko.evidence import Span
from oko.fields import Record
from oko.masking import mask
from oko.model.exchange import Asker, Choice, Reply, Request, Schema, estimate_tokens
from oko.model.failures import ItemFailure, TimedOut, TooLong, Unprovable, UnusableAnswer
from oko.model.services import Service
from oko.questions import batches
from oko.questions.definitions import Definition, load_definition
from oko.questions.exhibit import Exhibit
from oko.questions.schema import (
    Answer,
    Form,
    Offers,
    strict_schema,
    with_forms,
    with_offers,
    with_quotes,
)
from oko.text import one_line, storable

# Kept free in a model's window, for its answer and for the error of Oko's estimate.
_WINDOW_RESERVE = 1024
# Halving a budget stops here, where a short message is still shown whole.
_LEAST_BUDGET = 1500
_BATCH_TOKENS = 30_000

ContextT = TypeVar("ContextT")
AnswerT = TypeVar("AnswerT", bound=Answer)


@dataclass(frozen=True)
class Prompt:
    exhibit: Exhibit
    offers: Offers = field(default_factory=dict)
    """Only a grammar holds an answer to these, so `lock` must check them."""
    forms: Sequence[Form] = ()
    """The answers that a grammar allows. In none may an earlier field force the label."""


@dataclass(frozen=True)
class Conclusion:
    """A valid answer whose every quote was found in its event."""

    label: str
    details: Record
    spans: list[Span]
    complaint: str = field(default="", kw_only=True)
    """What was wrong with the findings that it leaves out, where an answer holds several."""


@dataclass(frozen=True)
class Judgment(Conclusion):
    reply: Reply
    left_out: list[str]


@dataclass(frozen=True)
class Batch(Generic[ContextT]):
    request: Request
    contexts: Sequence[ContextT]
    prompts: Sequence[Prompt]


class Question(ABC, Generic[ContextT, AnswerT]):
    name: ClassVar[str]
    version: ClassVar[int]
    """Raised by hand when the question's meaning changes."""
    reply_tokens: ClassVar[int]
    """About how long an answer is."""
    most_in_batch: ClassVar[int] = 1
    """How many subjects one call may ask about, where the judge takes batches."""
    answer_model: type[AnswerT]

    def __init__(self, definition: Definition) -> None:
        self.definition = definition

    @classmethod
    def load(cls, home: Path) -> Self:
        """Returns the question, worded as the operator has it."""
        return cls(load_definition(cls.name, home))

    @abstractmethod
    def build(self, context: ContextT, tokens: int) -> Prompt:
        """Builds the prompt, within about this many tokens."""

    @abstractmethod
    def lock(self, answer: AnswerT, context: ContextT, prompt: Prompt) -> Conclusion:
        """Checks the answer's quotes and returns what to store. Raises `UnusableAnswer`."""

    @staticmethod
    def findings(label: str, details: Record) -> frozenset[str]:
        """What a judgment asserts, as `oko eval` scores it."""
        return frozenset([label])

    def join(self, first: Judgment, second: Judgment) -> Judgment:
        """Adds the answer about a judgment's refused findings to the findings that it kept."""
        raise NotImplementedError

    def explain(self, invalid_field: str) -> str | None:
        """The refusal for a field, where the question has its own wording."""
        return None

    @property
    def schema(self) -> Schema:
        return strict_schema(self.answer_model)

    @cached_property
    def instructions(self) -> str:
        # Local servers enforce the schema without showing it to the model.
        schema = json.dumps(self.schema, separators=(",", ":"))
        text = str(self.definition["instructions"]).strip().replace("{schema}", schema)
        for table, meanings in self.meanings().items():
            lines = (f"- {label}: {' '.join(says.split())}" for label, says in meanings.items())
            text = text.replace(f"{{{table}}}", "\n".join(lines))
        return text

    def meanings(self) -> dict[str, dict[str, str]]:
        """The tables of labels that the instructions can name."""
        return {name: table for name, table in self.definition.items() if isinstance(table, dict)}

    def choices(self) -> dict[str, Choice] | None:
        """The answer as typed choices, for a question that cites nothing of its own choosing."""
        return None

    def first_request(self, context: ContextT, service: Service | None) -> Request:
        return self._request(self._prompt(context, self.budget(service)), "", None)

    def ask(self, context: ContextT, asker: Asker, service: Service) -> Judgment:
        """Asks until an answer is usable, telling the model what was wrong with the last one."""
        tokens, attempts, complaint, failures = self.budget(service), service.attempts, "", []
        while attempts:
            attempts -= 1
            prompt = self._prompt(context, tokens)
            request = self._request(prompt, complaint, service)
            try:
                reply = asker.ask(request)
                judgment = self._judgment(reply, context, prompt)
                if judgment.complaint:
                    return self._mended(judgment, context, prompt, asker, service)
                return judgment
            except UnusableAnswer as unusable:
                complaint = str(unusable)
                failures.append(ItemFailure(f"{reply.model} {unusable}"))
            except Unprovable as failure:
                failures.append(failure)
                break
            except TimedOut as failure:
                failures.append(failure)
                attempts = 0 if sum(isinstance(f, TimedOut) for f in failures) > 1 else attempts
            except ItemFailure as failure:
                failures.append(failure)
                if isinstance(failure, TooLong) and min(tokens, request.tokens) > _LEAST_BUDGET:
                    tokens = max(_LEAST_BUDGET, min(tokens, request.tokens) // 2)
                    attempts += 1  # a shorter prompt is a new one
        raise failures[0]

    def batch(self, contexts: Sequence[ContextT], service: Service) -> Batch[ContextT]:
        """Builds one request about as many of the first subjects as fit."""
        contexts = self.together(contexts)
        prompts = [self._prompt(context, self.budget(service)) for context in contexts]
        requests = [self._request(prompt, "", service) for prompt in prompts]
        room = min(_BATCH_TOKENS, (service.context_tokens or 2 * _BATCH_TOKENS) // 2)
        sizes = accumulate(estimate_tokens(request.material) for request in requests)
        count = max(1, sum(size <= room for size in sizes))
        return Batch(batches.combined(requests[:count]), contexts[:count], prompts[:count])

    def together(self, contexts: Sequence[ContextT]) -> Sequence[ContextT]:
        """Returns the contexts as they are shown when one call asks about them all."""
        return contexts

    def judgments_in(self, batch: Batch[ContextT], reply: Reply) -> dict[int, Judgment]:
        """Returns the usable answers to a batch, by index."""
        replies, judgments = batches.split(reply), {}
        for number, (context, prompt) in enumerate(zip(batch.contexts, batch.prompts, strict=True)):
            with suppress(UnusableAnswer, ItemFailure):
                if number in replies:
                    judgments[number] = self._judgment(replies[number], context, prompt)
        return judgments

    def budget(self, service: Service | None) -> int:
        """How many tokens a prompt may take, with its instructions."""
        budget: int = self.definition["budget_tokens"]
        window = service.context_tokens if service else None
        return min(budget, window - _WINDOW_RESERVE) if window else budget

    def _mended(
        self, kept: Judgment, context: ContextT, prompt: Prompt, asker: Asker, service: Service
    ) -> Judgment:
        """Asks once more about the refused findings."""
        # The others were paid for, so they are kept whatever fails or calls this off.
        with suppress(Exception):
            reply = asker.ask(self._request(prompt, kept.complaint, service))
            kept = self.join(kept, self._judgment(reply, context, prompt))
        return kept

    def _prompt(self, context: ContextT, tokens: int) -> Prompt:
        return self.build(context, max(200, tokens - len(self.instructions) // 4))

    def _request(self, prompt: Prompt, complaint: str, service: Service | None) -> Request:
        material = prompt.exhibit.render()
        if complaint:
            material += f"\n\nYour previous answer was refused, because you {mask(complaint)}"
        # Hosted services compile each new schema, so it is the same on every call.
        schema, grammar = self.schema, None
        if service and service.picks_quotes:
            formed = with_forms(with_offers(schema, prompt.offers), prompt.forms)
            grammar = with_quotes(formed, prompt.exhibit.quotable())
        choices = self.choices()
        return Request(
            self.name, self.instructions, material, schema, choices, self.reply_tokens, grammar
        )

    def _judgment(self, reply: Reply, context: ContextT, prompt: Prompt) -> Judgment:
        conclusion = self.lock(self._validated(reply.text), context, prompt)
        return Judgment(**vars(conclusion), reply=reply, left_out=prompt.exhibit.left_out)

    def _validated(self, text: str) -> AnswerT:
        """Parses the reply strictly: nothing is recovered from prose, a fence or broken JSON."""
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
