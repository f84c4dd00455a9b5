"""The plugin's files, and the launcher through which its commands start Oko.

The programs copy a plugin to where others can read it, and Codex's trust lapses when one changes.
So all that is secret or can change is in the launcher, which lies beside the plugin.
"""

import json
import os
import shlex
import zlib
from collections.abc import Mapping
from pathlib import Path

from oko.settings import SOURCE_VARIABLES, Settings

NAME = "oko"
"""Of the plugin, of the marketplace that holds it, and of its MCP server."""
ID = f"{NAME}@{NAME}"
LAUNCHER = "launch.sh"

_SHELL = "/bin/sh"
_STORE = ("OKO_DATABASE_URL", "OKO_REDIS_URL", "OKO_HOST")
_PATHS = (*SOURCE_VARIABLES, "OKO_SERVICES_BIN", "OKO_JUDGE_PROVIDER_PATH")
_NETWORK = (
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR"),
    *("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "OLLAMA_HOST", "HF_ENDPOINT"),
    *("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL"),
)
# An agent's own values of these, as from a project's .env, would choose Oko's judge or store,
# redirect what it sends, or break its Python. Python reads a proxy's name in any case.
_CLEARED = (
    *("OKO_*", "BRAMA_*", "PG*", "PYTHON*", "*_[Pp][Rr][Oo][Xx][Yy]", *_NETWORK),
    *("SSLKEYLOGFILE", "NODE_TLS_REJECT_UNAUTHORIZED"),
)
# Only the shell's own commands, since PATH is still the agent's.
_CLEARING = f"""set -f
for oko_word in $(export -p); do
  case ${{oko_word%%=*}} in
    *[!A-Za-z0-9_]* | [0-9]*) ;;
    {" | ".join(_CLEARED)}) unset "${{oko_word%%=*}}" ;;
  esac
done"""


def files(folder: Path, runtime: str, events: Mapping[str, int]) -> dict[str, str]:
    """Returns the text of each file of a marketplace in the folder. `events` gives timeouts."""
    launcher = str(folder / LAUNCHER)
    # A shell that cannot open its script exits with 2, which would block each of the agent's calls.
    command = shlex.join([_SHELL, launcher, "hook", "--runtime", runtime]) + " || true"
    hooks = {
        event: [{"hooks": [{"type": "command", "command": command, "timeout": seconds}]}]
        for event, seconds in events.items()
    }
    about = {"name": NAME, "description": "Oko's brief, guards and tools"}
    # The programs keep their copy under its version.
    version = f"1.0.{zlib.crc32(json.dumps(hooks).encode())}"
    server = {"command": _SHELL, "args": [launcher, "mcp"]}
    documents = {
        ".claude-plugin/marketplace.json": {
            "name": NAME,
            "owner": {"name": "Oko"},
            "plugins": [about | {"source": f"./{NAME}"}],
        },
        f"{NAME}/.claude-plugin/plugin.json": about | {"version": version},
        f"{NAME}/hooks/hooks.json": {"hooks": hooks},
        f"{NAME}/.mcp.json": {"mcpServers": {NAME: server}},
    }
    return {name: json.dumps(each, indent=2) + "\n" for name, each in documents.items()}


def launcher(settings: Settings, oko: Path, *, all_products: bool) -> str:
    """Returns a script that runs this Oko with these settings. It can hold passwords."""
    lines = [
        "# Written by `oko connect`, which replaces it.",
        _CLEARING,
        *(_export(name, value) for name, value in sorted(_variables(settings).items())),
        *['[ "$1" = mcp ] && set -- "$@" --all-products'] * all_products,
        f'exec {shlex.quote(str(oko))} "$@"',
    ]
    return "\n".join(lines) + "\n"


def has_same_store(script: str, settings: Settings) -> bool:
    """Whether a launcher reaches the store that these settings do."""
    return all(
        f"\n{_export(name, value)}\n" in script
        if (value := settings.environment.get(name))
        else f"\nexport {name}=" not in script
        for name in _STORE
    )


def _export(name: str, value: str) -> str:
    return f"export {name}={shlex.quote(value)}"


def _variables(settings: Settings) -> dict[str, str]:
    given = {k: v for k, v in settings.environment.items() if v and k.isidentifier()}
    prefixes = ("OKO_", "BRAMA_", *["PG"] * bool(settings.database_url))
    kept = {k: v for k, v in given.items() if k.startswith(prefixes) or k.upper() in _NETWORK}
    kept.pop("OKO_API_TOKEN", None)
    kept |= {name: str(settings.folder(name, "")) for name in _PATHS if name in given}
    if "OPENCODE_DB" in given:  # a relative one is not relative to this folder
        kept["OPENCODE_DB"] = given["OPENCODE_DB"]
    # A relative entry would be looked up in the agent's checkout.
    path = [each for each in given.get("PATH", "").split(os.pathsep) if each.startswith("/")]
    return kept | {
        "HOME": str(settings.user_home),
        "OKO_HOME": str(settings.home),
        "OKO_CACHE_DIR": str(settings.cache_dir),
        "PATH": os.pathsep.join(path) or os.defpath,
    }
