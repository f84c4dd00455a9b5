"""A service definition that keeps `oko workers run` going, and removing a saved one."""

import plistlib
import re
import shlex
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path
from xml.parsers.expat import ExpatError

from oko.fields import fields_of, text_of
from oko.refusals import Refusal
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
_MANAGER_SECONDS = 60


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


def installed_units(settings: Settings) -> list[Path]:
    """Returns the user's saved units that run this home's workers, whatever their names."""
    systemd = settings.folder("XDG_CONFIG_HOME", ".config") / "systemd" / "user"
    launchd = settings.user_home / "Library" / "LaunchAgents"
    saved = sorted([*systemd.glob("*.service"), *launchd.glob("*.plist")])
    home = settings.home.resolve()
    return [unit for unit in saved if (named := _home_of(unit)) and Path(named).resolve() == home]


def remove_unit(settings: Settings, unit: Path) -> str | None:
    """Stops and deletes it. Returns what is left to do, if its manager could not be told."""
    command = ["launchctl", "unload", str(unit)]
    if unit.suffix == ".service":
        command = ["systemctl", "--user", "--no-block", "disable", "--now", "--", unit.name]
    is_told = _succeeds(settings, command)
    try:
        for path in (*unit.parent.glob(f"*.wants/{unit.name}"), unit):
            path.unlink(missing_ok=True)
    except OSError as error:
        raise Refusal(f"{unit} cannot be removed: {error.strerror}; delete it yourself") from None
    if unit.suffix == ".service":
        _succeeds(settings, ["systemctl", "--user", "daemon-reload"])
    failure = f"`{shlex.join(command)}` failed; check that the unit is no longer running"
    return None if is_told else failure


def _succeeds(settings: Settings, command: list[str]) -> bool:
    with suppress(OSError, subprocess.TimeoutExpired):
        if program := shutil.which(command[0], path=settings.environment.get("PATH", "")):
            return not subprocess.run(
                [program, *command[1:]],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                env=settings.environment,
                timeout=_MANAGER_SECONDS,
            ).returncode
    return False


def _home_of(unit: Path) -> str | None:
    """Returns the home whose workers the unit runs, or None if it is another program's."""
    with suppress(OSError, ValueError, ExpatError):
        if unit.suffix == ".plist":
            job = fields_of(plistlib.loads(unit.read_bytes()))
            home = text_of(fields_of(job.get("EnvironmentVariables")).get("OKO_HOME"))
            return home if "'workers', 'run'" in str(job.get("ProgramArguments")) else None
        text = unit.read_text("utf-8")
        named = re.search(r'^Environment=("OKO_HOME=.*")$', text, re.MULTILINE)
        if named and re.search(r"^ExecStart=.* workers run\b", text, re.MULTILINE):
            return shlex.split(named[1])[0].removeprefix("OKO_HOME=").replace("%%", "%")
    return None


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
