"""The interface of a model service. Each kind implements it in a file of its own."""

import hashlib
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal, Self

from oko.fields import Record
from oko.model.exchange import ModelClient
from oko.model.gateway import GatewayReport
from oko.model.stated_prices import StatedPrice
from oko.settings import Settings

LEAST_CONTEXT_TOKENS = 3072

Billing = Literal["metered", "plan", "free"]
"""How calls are paid for: by the token, out of a subscription's allowance, or not at all."""


@dataclass(frozen=True)
class Service(ABC):
    """A model, where it is served, and the limits on asking it."""

    origin: str
    """Its URL, or its `provider` if it has none. Stored with each judgment."""
    model: str
    context_tokens: int | None = field(default=None, kw_only=True)
    stated_price: StatedPrice | None = field(default=None, kw_only=True)

    provider: ClassVar[str]
    """The kind's name, as `oko model-service show` prints it."""
    attempts: ClassVar[int] = 3
    """How often one item is asked before it is left pending."""
    most_calls: ClassVar[int | None] = None
    """How many calls it can take at once, where that is known."""
    confirm_above_tokens: ClassVar[int] = 1_000_000
    """`oko run` on a terminal asks before a run larger than this."""
    picks_quotes: ClassVar[bool] = False
    """Its grammar lists the passages that it may quote. Hosted services limit a schema's size."""
    takes_batches: ClassVar[bool] = False
    """Its calls are few and slow, so one asks about several subjects."""
    is_small_local: ClassVar[bool] = False
    """Reports warn that a small model on this machine gave these judgments."""

    @abstractmethod
    def client(self, settings: Settings) -> ModelClient:
        """Returns a new client, with an empty list of calls."""

    @abstractmethod
    def check(self, settings: Settings) -> GatewayReport:
        """Checks the credentials and the service's readiness, without asking the model."""

    def in_environment(self, settings: Settings) -> Self:
        """Returns the service as it would run here, where a variable can change who pays."""
        return self

    def with_model(self, model: str) -> Self:
        """Returns the same service with another model, or refuses if it has no other."""
        return replace(self, model=model, stated_price=None)

    @property
    def billing(self) -> Billing:
        return "metered"

    @property
    def vendor(self) -> str | None:
        """Whose price list applies, as in `anthropic`, where the address does not tell."""
        return None

    @property
    def url(self) -> str | None:
        return None if self.origin == self.provider else self.origin

    @property
    def name(self) -> str:
        """The model and its service, for display."""
        return f"{self.asked} at {self.url}" if self.url else f"{self.asked}, {self.provider}"

    @property
    def asked(self) -> str:
        """Which model this is, wherever it is served."""
        return self.model

    @property
    def route(self) -> str:
        """A key that is equal for every worker that asks the same model at the same service."""
        return hashlib.sha256(self.name.encode()).hexdigest()[:12]


@dataclass(frozen=True)
class DeclaredService(Service):
    """A service that is chosen by the declaration file. `declaration.KINDS` lists the kinds."""

    required_fields: ClassVar[tuple[str, ...]]
    """The keys of the declaration that must hold text."""

    @classmethod
    @abstractmethod
    def from_declaration(cls, fields: Record, context_tokens: int | None) -> Self:
        """Builds the service from a declaration that has the required fields."""

    @abstractmethod
    def declaration(self) -> Record:
        """Returns the fields to store, apart from the provider, the model and its context size."""
