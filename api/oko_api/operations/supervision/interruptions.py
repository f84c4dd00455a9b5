"""Interrupting a session's call or answer, and ending the session."""

import os
import time
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

import psutil

from oko.digest import current_activity
from oko.executors import Role, presence_of
from oko.lake.discovery import own_file
from oko.masking import mask
from oko.refusals import Refusal
from oko.settings import Settings
from oko.terminal import pane_of
from oko_actors.registers.exclusions import covering_live
from oko_api.operations.connection import registers
from oko_api.operations.declaration import Id, Local, Name, Words, operation
from oko_api.operations.supervision.roles import session_or_terminal
from oko_store.database import Connection
from oko_store.supervision import oversight, roles
from oko_store.supervision.oversight import Interruption

_GRACE_SECONDS = 10


@operation("sessions.interrupt")
def interrupt_session(
    settings: Settings,
    id: Id,
    reason: Words | None = None,
    by: Name = "operator",
    socket: Local[str | None] = None,
) -> Interruption:
    """Press Escape in a session's recorded pane."""
    with registers(settings) as connection:
        role = _role_named(connection, settings, id)
        entry = _entry(connection, settings, role, "interrupted", by, reason)
        pane_of(role, settings.host, socket).press("Escape")
        oversight.keep(connection, entry)
        return entry


@operation("sessions.end")
def end_session(
    settings: Settings, id: Id, reason: Words | None = None, by: Name = "operator"
) -> Interruption:
    """End a session's recorded process."""
    with registers(settings) as connection:
        role = _role_named(connection, settings, id)
        entry = _entry(connection, settings, role, "ended", by, reason)
        processes = _processes(settings, role)
        with connection.transaction():  # not kept if the signal is refused
            oversight.keep(connection, entry)
            _end(processes)
        return entry


def _role_named(connection: Connection, settings: Settings, name: str) -> Role:
    key = session_or_terminal(connection, settings, name)
    if role := roles.at(connection).get(key):
        return role
    raise Refusal(f"{key} has no recorded pane or process; `oko sessions role adopt` records them")


def _entry(
    connection: Connection, settings: Settings, role: Role, how: str, by: str, reason: str | None
) -> Interruption:
    """Describes the interruption, with what the session is doing if its transcript can be read."""
    entry = Interruption(datetime.now(UTC), role.session, by, how, reason and mask(reason))
    with suppress(OSError, Refusal):
        transcript = own_file(settings, entry.session).open()
        doing = current_activity(transcript)
        if doing and not covering_live(connection, settings, entry.session, transcript):
            return replace(
                entry, **vars(doing), seconds=round((entry.at - doing.since).total_seconds(), 3)
            )
    return entry


def _processes(settings: Settings, role: Role) -> list[psutil.Process]:
    presence = presence_of(role, settings.host)
    with suppress(psutil.NoSuchProcess):
        if presence.alive:
            agent = psutil.Process(role.pid)
            found = [agent, *agent.children(recursive=True)]
            if os.getpid() in (process.pid for process in found):
                raise Refusal(
                    f"this command runs inside the process of {role.session}; run it from outside"
                )
            return found
    raise Refusal(presence.unreadable or f"the process of {role.session} has already stopped")


def _end(processes: list[psutil.Process]) -> None:
    """Terminates the processes, then kills them. psutil signals no id that has been reused."""
    for signal in (psutil.Process.terminate, psutil.Process.kill):
        for process in processes:
            try:
                signal(process)
            except psutil.NoSuchProcess:
                continue
            except psutil.AccessDenied:
                if process is processes[0]:
                    raise Refusal(f"process {process.pid} belongs to another user") from None
        deadline = time.monotonic() + _GRACE_SECONDS
        while any(map(_is_running, processes)) and time.monotonic() < deadline:
            time.sleep(0.05)


def _is_running(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
