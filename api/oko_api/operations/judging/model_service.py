"""Choosing the model service. This needs no database and calls no model."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from oko.model.brama import DECISION_ALIAS, Brama
from oko.model.compatible import Compatible
from oko.model.declaration import read_declaration, remove_declaration, write_declaration
from oko.model.embedded import llama_cpp, models
from oko.model.embedded.service import CONTEXT_TOKENS, Embedded, JudgeServer
from oko.settings import Settings


@dataclass(frozen=True)
class Choice:
    provider: str
    model: str


@dataclass(frozen=True)
class DeclaredChoice(Choice):
    origin: str | None
    declared_in: Path
    context_tokens: int | None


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
