"""The three kinds of model service: a declared one, the embedded one, and Brama."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from oko.model.origins import check_origin, is_one_word
from oko.refusals import Refusal

EMBEDDED = "embedded"
DECISION_ALIAS = "decision-model"
LEAST_CONTEXT_TOKENS = 3072


@dataclass(frozen=True)
class _Service:
    origin: str
    model: str
    context_tokens: int | None = field(default=None, kw_only=True)

    attempts: ClassVar[int] = 3
    most_calls: ClassVar[int | None] = None
    """How many it can take at once, where that is known."""
    picks_quotes: ClassVar[bool] = False
    """Its grammar lists the passages that it may quote. Hosted services limit a schema's size."""

    @property
    def name(self) -> str:
        return f"{self.model} at {self.origin}"

    @property
    def asked(self) -> str:
        """Which model this is, wherever it is served."""
        return self.model

    @property
    def route(self) -> str:
        """Equal for every worker that asks the same model at the same service."""
        return hashlib.sha256(self.name.encode()).hexdigest()[:12]


@dataclass(frozen=True)
class Compatible(_Service):
    key: str = field(repr=False)

    def __post_init__(self) -> None:
        check_origin(self.origin, "--origin")
        if not self.model.strip() or not self.model.isprintable():
            raise Refusal("--model is empty; name the model to ask, such as gpt-5")
        if not self.key:
            raise Refusal(
                "standard input is empty; pipe the service's API key in "
                "(any word will do for a local server that needs none)"
            )
        if not is_one_word(self.key):
            raise Refusal("the API key must be one word of printable ASCII; pipe in the key alone")


@dataclass(frozen=True)
class Embedded(_Service):
    file: Path
    source: str
    """The hub name or file that it came from."""

    # It always gives one prompt one answer, and a third prompt would only repeat the second.
    attempts = 2
    most_calls = 1
    picks_quotes = True

    @property
    def name(self) -> str:
        return f"{self.model}, embedded"


@dataclass(frozen=True)
class Brama(_Service):
    """`model` is the alias for chat."""

    token: str = field(repr=False)
    agent_id: str = "oko"
    agent_secret: str = field(default="", repr=False)
    decision_alias: str = DECISION_ALIAS

    @property
    def name(self) -> str:
        return f"{self.asked} at {self.origin}"

    @property
    def asked(self) -> str:
        return f"Brama's {self.decision_alias} and {self.model}"


Service = Compatible | Embedded | Brama
