"""Choosing the model service. This needs no database and calls no model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from oko.fields import Record
from oko.model.brama import DECISION_ALIAS, Brama
from oko.model.compatible import Compatible
from oko.model.declaration import read_declaration, remove_declaration, write_declaration
from oko.model.embedded import llama_cpp, models
from oko.model.embedded.service import CONTEXT_TOKENS, Embedded, JudgeServer
from oko.model.keyed import KeyedService
from oko.model.named import NAMED_KINDS, Ollama, origin_of
from oko.model.providers import EFFORTS, PROVIDERS
from oko.model.services import LEAST_CONTEXT_TOKENS
from oko.refusals import Refusal
from oko.settings import Settings
from oko_api.operations.declaration import Id, Name, Words, one_of, operation
from oko_api.operations.validation import Request

_NO_KEY, _NO_MODEL = "none", "not chosen"


@dataclass(frozen=True)
class Choice:
    provider: str
    model: str


@dataclass(frozen=True)
class DeclaredChoice(Choice):
    origin: str | None
    declared_in: Path
    context_tokens: int | None


@dataclass(frozen=True)
class TunedChoice(DeclaredChoice):
    reasoning: str | None
    extra_fields: str | None
    """Only their names, since a value can be a credential."""


@dataclass(frozen=True)
class OfferedModel:
    name: str
    ends_on: str | None


@dataclass(frozen=True)
class Offer:
    origin: str
    models: list[OfferedModel]


class ShowProvider(Request):
    action: Literal["show"]


class Access(Request):
    provider: Annotated[str, one_of(*PROVIDERS)] | None = None
    origin: Id | None = None
    resource: Name | None = None
    key: Words | None = Field(default=None, repr=False, json_schema_extra={"writeOnly": True})
    allow_http: bool = False


class SetProvider(Access):
    action: Literal["set"]
    model: Name
    context_tokens: Annotated[int, Field(ge=LEAST_CONTEXT_TOKENS, le=10**9)] | None = None
    reasoning: Annotated[str, one_of(*EFFORTS)] | None = None
    extra: Record | None = None


class UnsetProvider(Request):
    action: Literal["unset"]


@operation("tasks.judge_provider")
def judge_provider(
    settings: Settings,
    request: Annotated[ShowProvider | SetProvider | UnsetProvider, Field(discriminator="action")],
) -> TunedChoice | DeclaredChoice | Choice:
    """Show, set or unset the model service. It calls no model, and needs no database."""
    if isinstance(request, SetProvider):
        service = reach(**request.model_dump(include=set(Access.model_fields)))
        service = tuned(service, request.context_tokens, request.reasoning, request.extra)
        return set_service(settings, service, request.model)
    return clear_service(settings) if request.action == "unset" else show_service(settings)


def show_service(settings: Settings) -> Choice:
    declared, path = read_declaration(settings.provider_path), settings.provider_path
    if declared is None:
        alias = settings.environment.get("OKO_BRAMA_DECISION_ALIAS") or DECISION_ALIAS
        return Choice(Brama.provider, alias)
    choice = DeclaredChoice(
        declared.provider, declared.model, declared.url, path, declared.context_tokens
    )
    if isinstance(declared, KeyedService) and (declared.reasoning or declared.extra):
        names = ", ".join(declared.extra) or None
        return TunedChoice(**vars(choice), reasoning=declared.reasoning, extra_fields=names)
    return choice


@operation("tasks.judge_models")
def judge_models(settings: Settings, request: Access) -> Offer:
    """List a service's current models that can judge. It calls no model, and saves nothing."""
    return offered_models(reach(**request.model_dump()))


def reach(
    provider: str | None,
    origin: str | None,
    key: str | None,
    *,
    resource: str | None = None,
    allow_http: bool = False,
) -> KeyedService:
    """Returns the service at that address, with no model chosen yet."""
    address, kind = (
        origin_of(provider, origin, resource),
        NAMED_KINDS.get(provider or "", Compatible),
    )
    if not key and provider and not PROVIDERS[provider].key_variables:
        key = _NO_KEY
    if key is None:
        raise Refusal("the service's API key is missing; give it, or any word if it needs none")
    return kind(address, _NO_MODEL, key.strip(), allows_http=allow_http)


def offered_models(service: KeyedService) -> Offer:
    if service.habits.needs_resource:
        raise Refusal(f"{service.habits.title} lists no deployments; give yours as the --model")
    if not (models := service.current_models()):
        mend = "fetch one with `ollama pull`" if isinstance(service, Ollama) else "name a --model"
        raise Refusal(f"{service.origin} lists no current model that can judge; {mend}")
    offered = [OfferedModel(m.name, str(m.ends_on) if m.ends_on else None) for m in models]
    return Offer(service.origin, offered)


def tuned(
    service: KeyedService,
    context_tokens: int | None = None,
    reasoning: str | None = None,
    extra: Record | None = None,
) -> KeyedService:
    named = PROVIDERS.get(service.provider)
    window = context_tokens or (named.context_tokens if named else None)
    return replace(service, context_tokens=window, reasoning=reasoning, extra=extra or {})


def set_service(settings: Settings, service: KeyedService, model: str) -> Choice:
    write_declaration(settings.provider_path, service.with_model(model.strip()))
    return show_service(settings)


def use_embedded(
    settings: Settings, source: str | None, context_tokens: int | None, say: Callable[[str], None]
) -> Choice:
    """Fetches what is missing, and declares the model once it is seen to load."""
    source, file = models.model_file(settings, source, say)
    llama_cpp.server_program(settings)
    llama_cpp.add_vector_instructions(settings, say)
    name, window = models.name_of_model(source), context_tokens or CONTEXT_TOKENS
    service = Embedded(Embedded.provider, name, file, source, context_tokens=window)
    with JudgeServer(settings).serving(service):
        write_declaration(settings.provider_path, service)
    return show_service(settings)


def clear_service(settings: Settings) -> Choice:
    remove_declaration(settings.provider_path)
    return show_service(settings)
