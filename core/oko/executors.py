"""Sessions that were adopted into the role tree, and whether each is at work right now."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import psutil

from oko.processes import Process

EXECUTOR, SUPERVISOR = "executor", "supervisor"


@dataclass(frozen=True, kw_only=True)
class Role:
    session: str
    role: str = EXECUTOR
    supervisor: str | None = None
    host: str
    pid: int | None = None
    process_started: float | None = None
    pane: str | None = None
    socket: str | None = None
    pane_pid: int | None = None
    pane_started: float | None = None
    cwd: str | None = None
    since: datetime | None = None
    until: datetime | None = None


@dataclass(frozen=True)
class Presence:
    alive: bool | None
    """None if it cannot be read, which is not the same as stopped."""
    cwd: str | None
    unreadable: str | None = None


def presence_of(role: Role, host: str) -> Presence:
    mend = f"`oko sessions role adopt {role.session}"
    if role.pid is None or role.process_started is None:
        cause = f"{role.session} has no recorded process; give it with {mend} --pid PID`"
        return Presence(None, role.cwd, cause)
    if role.host != host:
        return Presence(None, role.cwd, f"the process of {role.session} is on {role.host}")
    if Process(role.pid, role.process_started).has_ended():
        return Presence(False, role.cwd)
    try:
        cwd = role.cwd or psutil.Process(role.pid).cwd()
        Path(cwd).stat()
    except psutil.NoSuchProcess:
        return Presence(False, role.cwd)
    except (psutil.AccessDenied, OSError) as error:
        why = (
            f"{error.filename}: {error.strerror}" if isinstance(error, OSError) else "access denied"
        )
        cause = f"the working directory of {role.session} is unreadable ({why}); see {mend} --help`"
        return Presence(True, None, cause)
    return Presence(True, cwd)
