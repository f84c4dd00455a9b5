"""Interrupting a session's call or answer, and ending the session."""

import os
import time
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

import psutil

from oko.codex_daemon import codex_thread, is_daemon, is_remote_terminal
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
    """Stop a session's current turn, and leave the session open."""
    with registers(settings) as connection:
        role = _role_named(connection, settings, id)
        entry = _entry(connection, settings, role, "interrupted", by, reason)
        with codex_thread(settings, role) as thread:
            if thread is None:
                pane_of(role, settings.host, socket).press_escape()
            elif thread.is_working():
                thread.interrupt()
            else:
                raise Refusal(f"{role.session} is idle, so it has no turn to interrupt")
        oversight.keep(connection, entry)
        return entry


@operation("sessions.end")
def end_session(
    settings: Settings, id: Id, reason: Words | None = None, by: Name = "operator"
) -> Interruption:
    """Stop a session's work, and end its recorded process."""
    with registers(settings) as connection:
        role = _role_named(connection, settings, id)
        entry = _entry(connection, settings, role, "ended", by, reason)
        presence = presence_of(role, settings.host)
        processes = _processes(role) if presence.alive else []
        had_thread = _stop_thread(settings, role, processes)
        if presence.alive is None and had_thread:
            raise Refusal(f"its turn and commands were stopped, but {presence.unreadable}")
        if not (processes or had_thread):
            stopped = f"the process of {role.session} has already stopped"
            raise Refusal(presence.unreadable or stopped)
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


def _processes(role: Role) -> list[psutil.Process]:
    """Lists the agent and its children, less Codex's daemon, which other sessions share."""
    try:
        found = [psutil.Process(role.pid)]
    except psutil.NoSuchProcess:
        return []
    if is_daemon(found[0]):
        raise Refusal(
            f"process {role.pid} is Codex's shared daemon; adopt {role.session} with the --pid of "
            "its terminal"
        )
    for process in found:
        with suppress(psutil.NoSuchProcess):
            found.extend(child for child in process.children() if not is_daemon(child))
    if os.getpid() in (process.pid for process in found):
        raise Refusal(
            f"this command runs inside the process of {role.session}; run it from outside"
        )
    return found


def _stop_thread(settings: Settings, role: Role, processes: list[psutil.Process]) -> bool:
    """Stops what Codex's daemon runs for the session. Returns whether the daemon had it."""
    if role.session == f"codex:{settings.environment.get('CODEX_THREAD_ID')}":
        raise Refusal(f"this command runs inside {role.session}; run it from outside")
    try:
        with codex_thread(settings, role) as thread:
            if thread:
                thread.stop()
            elif any(map(is_remote_terminal, processes)):
                raise Refusal("its turns run on the server that its --remote names")
            return thread is not None
    except Refusal as refusal:
        raise Refusal(
            f"{role.session} was not ended, and may still be at work: {refusal}; "
            "press Escape and type /stop in its terminal"
        ) from None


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
