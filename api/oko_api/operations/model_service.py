"""Choosing the model service. This needs no database and calls no model."""

from dataclasses import dataclass
from pathlib import Path

from oko.model.declaration import (
    Declaration,
    read_declaration,
    remove_declaration,
    write_declaration,
)
from oko.settings import Settings


@dataclass(frozen=True)
class Choice:
    provider: str
    model: str


@dataclass(frozen=True)
class DeclaredChoice(Choice):
    origin: str
    declared_in: Path


def show_service(settings: Settings) -> Choice:
    declared = read_declaration(settings.provider_path)
    if declared is None:
        return Choice("brama", "decision-model")
    return DeclaredChoice(
        "openai-compatible", declared.model, declared.origin, settings.provider_path
    )


def set_service(settings: Settings, origin: str, model: str, key: str) -> Choice:
    declaration = Declaration(origin.strip().rstrip("/"), model.strip(), key.strip())
    write_declaration(settings.provider_path, declaration)
    return show_service(settings)


def clear_service(settings: Settings) -> Choice:
    remove_declaration(settings.provider_path)
    return show_service(settings)
