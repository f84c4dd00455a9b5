"""The last observation of the judge, and its local copy for gates that make no network call."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from oko.documents import as_json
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
