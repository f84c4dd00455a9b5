"""The guard that is always in force: an agent does not make the user's decisions in Oko."""

import glob
from pathlib import Path

from oko.guards import firings, in_force
from oko.guards.acts import Act
from oko.guards.commands import program_of
from oko.guards.guard import PROTECT, Guard
from oko.guards.matching import stops

LESSON = "built-in"
RULE = (
    "Only the user approves, marks or dismisses what Oko finds, and changes its guards, what it "
    "sends or what it spends. Tell the user what to run in their own terminal."
)
USERS_COMMANDS = (
    "approvals approve",
    "approvals reject",
    "asks answer",
    "connect",
    "defects dismiss",
    "lessons pause",
    "lessons retire",
    "model-service agent",
    "model-service clear",
    "model-service local",
    "model-service set",
    "preferences dismiss",
    "products exclude",
    "products map",
    "products merge",
    "restore",
    "routines set",
    "rulings supersede",
    "sessions forget",
    "sessions scripted",
    "setup",
    "tasks kind",
    "tasks link",
    "tasks mark",
    "uninstall",
)
_PLUGINS = "plugins"  # where `oko connect` keeps the hooks' definitions
_LAUNCHERS = {"uv", "uvx", "pipx"}


def is_users_alone(act: Act, home: Path) -> bool:
    if "oko" in act.unquoted and any(map(_is_users_command, act.commands)):
        return True
    files = (glob.escape(str(home / name)) for name in (in_force.FILE, firings.FILE, _PLUGINS))
    plugins = f"{glob.escape(str(home))}/plugins/**"
    return any(stops(Guard(PROTECT, file), act) for file in (*files, plugins))


def _is_users_command(words: list[str]) -> bool:
    programs = words if program_of(words[0]) in _LAUNCHERS else words[:1]
    for at, word in enumerate(programs):
        if program_of(word).partition("@")[0] == "oko":
            given = [each for each in words[at + 1 :] if each != "--"]
            # Anywhere later, `--help` could be an option's value.
            for length in (1, 2):
                if " ".join(given[:length]) in USERS_COMMANDS:
                    return given[length : length + 1] not in (["--help"], ["-h"])
    return False
