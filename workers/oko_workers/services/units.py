"""A service definition that keeps `oko workers run` going."""

import plistlib
from pathlib import Path

from oko.settings import SOURCE_VARIABLES, Settings

# No URL or token: a unit is not kept as a secret.
_PASSED_ON = (
    "PATH",
    *SOURCE_VARIABLES,
    *("OKO_HOST", "OKO_SERVICES_BIN", "OKO_JUDGE_PROVIDER_PATH", "OKO_JUDGE_CONCURRENCY"),
    *("OKO_JUDGE_RPM", "OKO_JUDGE_TPM", "OKO_JUDGE_TIMEOUT", "OKO_JUDGE_WAIT"),
)
_STOP_MARGIN_SECONDS = 10


def systemd_unit(settings: Settings, program: Path) -> str:
    variables = (f"Environment={_quoted(f'{k}={v}')}" for k, v in _variables(settings).items())
    return "\n".join(
        (
            "[Unit]",
            "Description=Oko's workers and routines",
            "",
            "[Service]",
            f"ExecStart={_quoted(str(program))} workers run",
            *variables,
            f"EnvironmentFile=-{str(settings.home / 'environment').replace('%', '%%')}",
            "Restart=always",
            "RestartSec=5",
            "# Oko stops its own workers, and its Postgres may be in use by other commands.",
            "KillMode=process",
            f"TimeoutStopSec={settings.limits.reply_seconds + _STOP_MARGIN_SECONDS}",
            "",
            "[Install]",
            "WantedBy=default.target",
        )
    )


def launchd_unit(settings: Settings, program: Path) -> str:
    job = {
        "Label": "oko.workers",
        "ProgramArguments": [str(program), "workers", "run"],
        "EnvironmentVariables": _variables(settings),
        "KeepAlive": True,
        "ExitTimeOut": settings.limits.reply_seconds + _STOP_MARGIN_SECONDS,
        "StandardErrorPath": str(settings.home / "logs" / "workers.log"),
    }
    return plistlib.dumps(job).decode().rstrip()


def _variables(settings: Settings) -> dict[str, str]:
    own = {"OKO_HOME": str(settings.home), "OKO_CACHE_DIR": str(settings.cache_dir)}
    return own | {name: value for name in _PASSED_ON if (value := settings.environment.get(name))}


def _quoted(word: str) -> str:
    for plain, escaped in (("\\", "\\\\"), ('"', '\\"'), ("\n", "\\n"), ("%", "%%")):
        word = word.replace(plain, escaped)
    return f'"{word}"'
