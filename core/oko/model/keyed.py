"""A service that is declared by an address, a key and a model, whatever protocol it speaks."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar, Self

from oko.fields import Record, fields_of
from oko.model.catalogue import ListedModel, find_model, models_in
from oko.model.gateway import CHECK_SECONDS, GatewayFailure, GatewayReport, fetch
from oko.model.origins import check_origin, is_one_word
from oko.model.providers import EFFORTS, PROVIDERS, Provider, provider_at
from oko.model.services import DeclaredService
from oko.model.transport import Transport
from oko.refusals import Refusal
from oko.settings import Settings

# Oko could not read, or could not trust, the answer to a request in which these were changed.
_OWN_FIELDS = ("model", "messages", "system", "stream", "response_format", "tools", "n")


@dataclass(frozen=True)
class KeyedService(DeclaredService):
    key: str = field(repr=False)
    reasoning: str | None = field(default=None, kw_only=True)
    """One of `EFFORTS`. None leaves it to the service."""
    extra: Record = field(default_factory=dict, kw_only=True, hash=False, repr=False)
    """Merged into each request's body. A null takes a field out."""
    allows_http: bool = field(default=False, kw_only=True)

    required_fields = ("origin", "model", "key")
    models_path: ClassVar[str] = "/v1/models"

    def __post_init__(self) -> None:
        check_origin(
            self.origin, "--origin", allows_http=self.allows_http, allowed_by="--allow-http"
        )
        if not self.model.strip() or not self.model.isprintable():
            raise Refusal("--model is empty; name the model to ask, or leave it out for a list")
        if not self.key:
            raise Refusal(
                "standard input is empty; pipe the service's API key in "
                "(any word will do for a local server that needs none)"
            )
        if not is_one_word(self.key):
            raise Refusal("the API key must be one word of printable ASCII; pipe in the key alone")
        if self.reasoning not in (None, *EFFORTS):
            raise Refusal(f"--reasoning takes one of {', '.join(EFFORTS)}")
        if not isinstance(self.extra, dict):
            raise Refusal("""--extra takes a JSON object, such as '{"service_tier": "flex"}'""")
        if taken := [name for name in _OWN_FIELDS if name in self.extra]:
            raise Refusal(f"--extra cannot set `{taken[0]}`, which is Oko's to set; leave it out")

    @abstractmethod
    def transport(self, seconds: float) -> Transport: ...

    @classmethod
    def from_declaration(cls, fields: Record, context_tokens: int | None) -> Self:
        return cls(
            fields["origin"],
            fields["model"],
            fields["key"],
            context_tokens=context_tokens,
            reasoning=fields.get("reasoning"),
            extra=fields.get("extra", {}),
            allows_http=fields.get("allowHttp") is True,
        )

    def declaration(self) -> Record:
        chosen = {"reasoning": self.reasoning, "extra": self.extra, "allowHttp": self.allows_http}
        return {"origin": self.origin, "key": self.key} | {k: v for k, v in chosen.items() if v}

    @property
    def habits(self) -> Provider:
        """The provider that was named, else the one that the address shows."""
        return PROVIDERS.get(self.provider) or provider_at(self.origin)

    @property
    def vendor(self) -> str | None:
        return self.habits.vendor

    def with_own_fields(self, body: Record) -> Record:
        """Adds the provider's fields to a request, then the effort, then the operator's own."""
        effort = self.habits.reasoning(self.reasoning) if self.reasoning else {}
        for fields in (self.habits.fields, effort, self.extra):
            body = _merged(body, fields)
        return body

    def check(self, settings: Settings) -> GatewayReport:
        models, failure = self._listed()
        credentials = {"bearer": "read from the declaration"}
        report = GatewayReport(self.origin, credentials, failure is None, gateway_failure=failure)
        if models is None:
            return report
        listed = find_model(models, self.model)
        if listed and listed.is_shut_down:
            day = f" on {listed.ends_on}" if listed.ends_on else ""
            report.model_refusal = f"{self.model} was shut down{day}"
        elif listed and listed.ends_on:
            report.model_ends_on = str(listed.ends_on)
        elif not listed and self.habits.lists_models:
            report.model_refusal = f"{self.origin} lists no model {self.model}"
        return report

    def current_models(self) -> list[ListedModel]:
        """Returns the service's models that can judge and are not shut down, newest first."""
        models, failure = self._listed()
        if failure and failure.status is None:
            raise Refusal(failure.response)
        if failure:
            raise Refusal(
                f"{self.origin} answered {failure.operation} with HTTP {failure.status}: "
                f"{failure.response}; check the key and the address"
            )
        return [model for model in models or () if model.can_judge and not model.is_shut_down]

    def _listed(self) -> tuple[list[ListedModel] | None, GatewayFailure | None]:
        """Returns no list if the key is refused, or if the list is too long to read."""
        transport, key_path = self.transport(CHECK_SECONDS), self.habits.key_path
        if key_path and (failure := fetch(transport, key_path, "data")[1]):
            return None, failure
        listing, failure = fetch(transport, self.models_path, "data")
        return (models_in(listing) if listing and not failure else None), failure


def _merged(body: Record, fields: Record) -> Record:
    merged = dict(body)
    for name, value in fields.items():
        if value is None:
            merged.pop(name, None)
        elif isinstance(value, dict):
            merged[name] = _merged(fields_of(merged.get(name)), value)
        else:
            merged[name] = value
    return merged
