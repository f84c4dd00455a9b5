"""The last observation of the judge, and its local copy for gates that make no network call."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from oko.documents import as_json
from oko.fields import decoded_object, text_of
from oko.files import write_private
from oko.settings import Settings


@dataclass(frozen=True)
class JudgeHealth:
    healthy: bool
    service: str
    refusal: str | None
    observed_by: str
    observed_at: datetime


def health_path(settings: Settings) -> Path:
    return settings.home / "judge-health.json"


def write_health_copy(settings: Settings, health: JudgeHealth) -> None:
    write_private(health_path(settings), as_json(health, indent=2) + "\n")


def last_refusal(settings: Settings, service: str) -> str | None:
    """Returns why the service failed, if that is the last that the local copy says of it."""
    with suppress(FileNotFoundError):
        fields = decoded_object(health_path(settings).read_text("utf-8")) or {}
        if fields.get("service") == service:
            return text_of(fields.get("refusal")) or None
    return None
