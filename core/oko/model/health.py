"""The last observation of the judge, and its local copy for gates that make no network call."""

import json
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from oko.documents import document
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
    write_private(health_path(settings), json.dumps(document(health), indent=2) + "\n")
