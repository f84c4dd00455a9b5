"""Choosing the model service. This needs no database and calls no model."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from oko.model.brama import DECISION_ALIAS, Brama
from oko.model.compatible import Compatible
from oko.model.declaration import read_declaration, remove_declaration, write_declaration
from oko.model.embedded import llama_cpp, models
from oko.model.embedded.service import CONTEXT_TOKENS, Embedded, JudgeServer
from oko.model.services import LEAST_CONTEXT_TOKENS
from oko.settings import Settings
from oko_api.operations.declaration import Id, Name, Request, Words, operation


@dataclass(frozen=True)
class Choice:
    provider: str
    model: str


@dataclass(frozen=True)
class DeclaredChoice(Choice):
    origin: str | None
    declared_in: Path
    context_tokens: int | None


class ShowProvider(Request):
    action: Literal["show"]


class SetProvider(Request):
    action: Literal["set"]
    origin: Id
    model: Name
    key: Words = Field(repr=False, json_schema_extra={"writeOnly": True})
    context_tokens: Annotated[int, Field(ge=LEAST_CONTEXT_TOKENS, le=10**9)] | None = None


class UnsetProvider(Request):
    action: Literal["unset"]


@operation("tasks.judge_provider")
def judge_provider(
    settings: Settings,
    request: Annotated[ShowProvider | SetProvider | UnsetProvider, Field(discriminator="action")],
) -> DeclaredChoice | Choice:
    """Show, set or unset the model service. It calls no model, and needs no database."""
    if isinstance(request, SetProvider):
        return set_service(
            settings, request.origin, request.model, request.key, request.context_tokens
        )
    return clear_service(settings) if request.action == "unset" else show_service(settings)


def show_service(settings: Settings) -> Choice:
    declared, path = read_declaration(settings.provider_path), settings.provider_path
    if declared is None:
        alias = settings.environment.get("OKO_BRAMA_DECISION_ALIAS") or DECISION_ALIAS
        return Choice(Brama.provider, alias)
    return DeclaredChoice(
        declared.provider, declared.model, declared.url, path, declared.context_tokens
    )


def set_service(
    settings: Settings, origin: str, model: str, key: str, context_tokens: int | None
) -> Choice:
    origin, model, key = origin.strip().rstrip("/"), model.strip(), key.strip()
    service = Compatible(origin, model, key, context_tokens=context_tokens)
    write_declaration(settings.provider_path, service)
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
