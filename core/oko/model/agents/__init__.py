"""The user's own agent program, Claude Code or Codex, as the judge."""

import shutil

from oko.settings import Settings

PROGRAMS = ("claude", "codex")
"""The better judge first."""


def installed(settings: Settings) -> list[str]:
    """Returns the programs that are on PATH. It starts none."""
    path = settings.environment.get("PATH", "")
    return [name for name in PROGRAMS if shutil.which(name, path=path)]
