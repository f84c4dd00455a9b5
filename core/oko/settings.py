"""Everything Oko takes from the environment."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

import platformdirs

from oko.hosts import host_name
from oko.refusals import Refusal

SOURCE_VARIABLES = (
    "LAKE_DATA",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "PI_CODING_AGENT_DIR",
    "PI_CODING_AGENT_SESSION_DIR",
    "PI_CONFIG_DIR",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "FACTORY_HOME_OVERRIDE",
    "KIMI_CODE_HOME",
    "GEMINI_CLI_HOME",
    "XDG_DATA_HOME",
    "OPENCODE_DB",
    "COPILOT_HOME",
    "CURSOR_DATA_DIR",
)
"""The variables that point at transcripts."""


@dataclass(frozen=True)
class JudgeLimits:
    concurrency: int
    requests_per_minute: int
    tokens_per_minute: int
    reply_seconds: int
    wait_seconds: int


@dataclass(frozen=True)
class Settings:
    environment: Mapping[str, str] = field(repr=False)
    user_home: Path
    home: Path
    cache_dir: Path
    provider_path: Path
    services_bin: Path | None
    lake_data: Path | None
    database_url: str | None = field(repr=False)
    redis_url: str | None = field(repr=False)
    limits: JudgeLimits

    @classmethod
    def read(cls, environment: Mapping[str, str] = os.environ) -> Self:
        def path(name: str) -> Path | None:
            return _path(environment, name)

        def number(name: str, default: int, least: int) -> int:
            value = environment.get(name, "").strip() or str(default)
            if not (value.isascii() and value.isdigit() and least <= int(value) < 10**12):
                raise Refusal(f"{name} takes a whole number from {least} up, got {value}")
            return int(value)

        home = path("OKO_HOME") or platformdirs.user_data_path("Oko")
        return cls(
            environment=dict(environment),
            user_home=path("HOME") or Path.home(),
            home=home,
            cache_dir=path("OKO_CACHE_DIR") or platformdirs.user_cache_path("Oko"),
            provider_path=path("OKO_JUDGE_PROVIDER_PATH") or home / "judge-provider.json",
            services_bin=path("OKO_SERVICES_BIN"),
            lake_data=path("LAKE_DATA"),
            database_url=environment.get("OKO_DATABASE_URL") or None,
            redis_url=environment.get("OKO_REDIS_URL") or None,
            limits=JudgeLimits(
                concurrency=number("OKO_JUDGE_CONCURRENCY", 8, least=1),
                requests_per_minute=number("OKO_JUDGE_RPM", 0, least=0),
                tokens_per_minute=number("OKO_JUDGE_TPM", 0, least=0),
                reply_seconds=number("OKO_JUDGE_TIMEOUT", 300, least=1),
                wait_seconds=number("OKO_JUDGE_WAIT", 90, least=0),
            ),
        )

    @cached_property
    def host(self) -> str:
        """Names this user on this machine: who can open its transcripts and see its processes."""
        return self.environment.get("OKO_HOST") or host_name(self.home)

    @property
    def demo_home(self) -> Path:
        return self.home / "demo-home"

    def folder(self, variable: str, default: str) -> Path:
        """Returns the folder that the variable names, else `default` under the user's home."""
        return _path(self.environment, variable) or self.user_home / default


def advice_for_unreachable(variable: str, url: str) -> str:
    """Returns the next step when Postgres or Redis does not answer, by whose server it is."""
    if os.environ.get(variable) == url:
        return f"check {variable}, or unset it to let Oko run its own"
    return "run `oko services stop`, and the next command starts it afresh"


def _path(environment: Mapping[str, str], name: str) -> Path | None:
    value = environment.get(name)
    return Path(value).expanduser().absolute() if value else None
