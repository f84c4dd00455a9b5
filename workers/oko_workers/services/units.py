"""A service definition that keeps `oko workers run` going."""

import plistlib
from pathlib import Path

from oko.settings import SOURCE_VARIABLES, Settings

# No service's URL and no token: a unit is not kept as a secret.
_PASSED_ON = (
    "PATH",
    *SOURCE_VARIABLES,
    *("OKO_HOST", "OKO_SERVICES_BIN", "OKO_JUDGE_PROVIDER_PATH", "OKO_JUDGE_CONCURRENCY"),
    *("OKO_JUDGE_RPM", "OKO_JUDGE_TPM", "OKO_JUDGE_TIMEOUT", "OKO_JUDGE_WAIT"),
    *("OKO_BRAMA_CHAT_ALIAS", "OKO_BRAMA_DECISION_ALIAS", "OKO_BRAMA_ALLOW_HTTP"),
    *("OKO_MODEL_AGENT_ID", "SSL_CERT_FILE", "SSL_CERT_DIR", "NO_PROXY", "no_proxy"),
)
_PROXIES = ("HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy")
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
    # A proxy's address can hold a password.
    proxies = (name for name in _PROXIES if "@" not in settings.environment.get(name, ""))
    names = (*_PASSED_ON, *proxies)
    return own | {name: value for name in names if (value := settings.environment.get(name))}


def _quoted(word: str) -> str:
    for plain, escaped in (("\\", "\\\\"), ('"', '\\"'), ("\n", "\\n"), ("%", "%%")):
        word = word.replace(plain, escaped)
    return f'"{word}"'
