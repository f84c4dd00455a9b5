"""Choosing the model service. This needs no database and calls no model."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from oko.model.declaration import read_declaration, remove_declaration, write_declaration
from oko.model.services import DECISION_ALIAS, EMBEDDED, Compatible, Embedded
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
        return Choice(
            "brama", settings.environment.get("OKO_BRAMA_DECISION_ALIAS") or DECISION_ALIAS
        )
    if isinstance(declared, Embedded):
        return DeclaredChoice(EMBEDDED, declared.model, None, path, declared.context_tokens)
    return DeclaredChoice(
        "openai-compatible", declared.model, declared.origin, path, declared.context_tokens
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
    from oko_workers.judge import engine, models, server

    source, file = models.model_file(settings, source, say)
    engine.server_program(settings)
    engine.add_vector_instructions(settings, say)
    name, window = models.name_of_model(source), context_tokens or server.CONTEXT_TOKENS
    service = Embedded(EMBEDDED, name, file, source, context_tokens=window)
    with server.JudgeServer(settings).serving(service):
        write_declaration(settings.provider_path, service)
    return show_service(settings)


def clear_service(settings: Settings) -> Choice:
    remove_declaration(settings.provider_path)
    return show_service(settings)
