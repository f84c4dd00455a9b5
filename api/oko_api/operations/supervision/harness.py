"""What a live session runs without, and the hook that lets Claude Code read its inbox."""

import json
import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from oko.connecting.connection import records
from oko.executors import Role, presence_of
from oko.fields import Record, fields_of
from oko.one_offs import Policy
from oko.refusals import Refusal
from oko.settings import Settings
from oko.terminal import pane_of
from oko_store.database import Connection
from oko_store.supervision import sends

_INBOX_READER = "sessions inbox --hook"
_INBOX_EVENTS = ("SessionStart", "UserPromptSubmit", "PostToolUse", "Stop")


@dataclass(frozen=True)
class Gap:
    missing: str
    """`pane`, `inbox reader` or `gate`."""
    cause: str
    command: str


def claude_hooks(settings: Settings) -> Record:
    """Returns the inbox reader and the gate as Claude Code's settings take them."""
    reader = f"{shlex.quote(shutil.which(sys.argv[0]) or 'oko')} {_INBOX_READER}"
    commands = dict.fromkeys(_INBOX_EVENTS, reader)
    if gate := Policy.load(settings.home).gate:
        commands["PreToolUse"] = gate
    return {
        "hooks": {
            event: [{"hooks": [{"type": "command", "command": c}]}] for event, c in commands.items()
        }
    }


def gaps_of(
    connection: Connection, settings: Settings, role: Role | None, socket: str | None
) -> tuple[list[Gap], str | None]:
    """Returns what a live session runs without, or why that cannot be known."""
    if role is None:
        return [], "it is not adopted, so whether it is live is not known"
    presence = presence_of(role, settings.host)
    if not presence.alive:
        return [], presence.unreadable
    runtime, _, session_id = role.session.partition(":")
    has_read = sends.inbox_read_at(connection, role.session) is not None
    # The plugin's hook reads the inbox only once something waits there.
    gaps, has_read = [], has_read or bool(records(settings, runtime))
    try:
        pane_of(role, settings.host, socket)
    except Refusal as refusal:
        adopt = f"oko sessions role adopt {shlex.quote(role.session)} --pane PANE"
        gaps.append(Gap("pane", str(refusal), adopt))
    if runtime != "claude":
        if not has_read:
            read = f"oko sessions inbox {shlex.quote(role.session)}"
            gaps.append(Gap("inbox reader", "its inbox has never been read", read))
        return gaps, None
    resume = f'claude --resume {shlex.quote(session_id)} --settings "$(oko sessions hooks)"'
    try:
        hooks = _configured_hooks(settings, presence.cwd)
    except Refusal as refusal:
        return [*gaps, Gap("inbox reader", str(refusal), resume)], None
    if not (has_read or _INBOX_READER in hooks):
        gaps.append(Gap("inbox reader", "no hook has read its inbox, and none is set", resume))
    if (gate := Policy.load(settings.home).gate) and json.dumps(gate) not in hooks:
        gaps.append(Gap("gate", "the declared gate is in none of its settings files", resume))
    return gaps, None


def _configured_hooks(settings: Settings, cwd: str | None) -> str:
    paths = [settings.folder("CLAUDE_CONFIG_DIR", ".claude") / "settings.json"]
    paths += [
        Path(cwd, ".claude", name) for name in ("settings.json", "settings.local.json") if cwd
    ]
    found = []
    for path in filter(Path.is_file, paths):
        try:
            found.append(fields_of(json.loads(path.read_text("utf-8-sig"))).get("hooks"))
        except (OSError, ValueError) as error:
            raise Refusal(f"{path} cannot be read: {error}") from None
    return json.dumps(found)
