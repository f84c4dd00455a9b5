"""What is sent to a model and what comes back, whichever service carries it."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

Schema = dict[str, Any]

# Cautious for English prose and code, and about right for other scripts.
BYTES_PER_TOKEN = 3.5


def estimate_tokens(text: str) -> int:
    return int(len(text.encode()) / BYTES_PER_TOKEN) + 1


@dataclass(frozen=True)
class Choice:
    instructions: str
    criteria: dict[str, str]
    """The meaning of each label."""


@dataclass(frozen=True)
class Request:
    question: str
    instructions: str
    """The same for every subject, and sent first, so that services can cache it."""
    material: str
    schema: Schema | None = None
    """None asks for free text."""
    choices: dict[str, Choice] | None = None
    """The answer's fields as typed choices, where labels are all that it needs."""
    reply_tokens: int = 0
    """About how long an answer is."""
    grammar: Schema | None = None
    """A narrower schema to send in its place, to a service that never shows it to the model."""

    @cached_property
    def tokens(self) -> int:
        return estimate_tokens(self.instructions + self.material + json.dumps(self.schema))

    @property
    def messages(self) -> list[dict[str, str]]:
        said = (("system", self.instructions), ("user", self.material))
        return [{"role": role, "content": text} for role, text in said if text]


@dataclass(frozen=True)
class Reply:
    text: str
    model: str
    input_tokens: int | None = None
    output_tokens: int | None = None


@dataclass
class Call:
    """One request and its response, exactly as they travelled, less the key."""

    url: str
    sent: str
    status: int | None = None
    answered: str = ""
    input_tokens: int | None = None
    """With those that were read from a cache, or written to one."""
    output_tokens: int | None = None
    """With the reasoning."""
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0

    @property
    def is_estimated(self) -> bool:
        return self.input_tokens is None or self.output_tokens is None

    @property
    def tokens(self) -> tuple[int, int]:
        """Tokens in and out, as the service counted or else estimated. A refusal costs none."""
        if self.input_tokens is not None and self.output_tokens is not None:
            return self.input_tokens, self.output_tokens
        if self.status not in (200, None):
            return 0, 0
        return self.input_tokens or estimate_tokens(self.sent), estimate_tokens(self.answered)


class Asker(Protocol):
    def ask(self, request: Request) -> Reply:
        """Makes one call. Raises a `ModelFailure` unless the service gave a whole answer."""


class ModelClient(Asker, Protocol):
    @property
    def calls(self) -> list[Call]:
        """Every call that it has made."""

    def probe(self) -> None:
        """Raises a `ModelFailure` unless the model gives a usable answer."""
