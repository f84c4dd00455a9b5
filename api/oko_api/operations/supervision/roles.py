"""The role tree, and which sessions are at work."""

import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil

from oko.executors import SUPERVISOR, Presence, Role
from oko.lake.discovery import files_named
from oko.lake.own_words import OWN_RUNTIME
from oko.mechanisms import Executor
from oko.processes import Process
from oko.refusals import NotFound, Refusal
from oko.settings import Settings
from oko.terminal import find_pane, programs_at_keyboard
from oko_actors.registers.executors import observe
from oko_api.operations.connection import changing, registers, retry_on_deadlock, session_among
from oko_api.operations.declaration import Hours, Time, operation
from oko_store.database import Connection, Lock
from oko_store.scope import Scope
from oko_store.sessions import sessions
from oko_store.supervision import roles
from oko_store.tasks import owners

_WHOLE_KEY = re.compile(r"[a-z][\w-]*:\S+")
# Both name a session by a UUID, so this is only the start of a name.
_PART_OF_KEY = re.compile(r"(claude|codex):(?=.*\d)[0-9a-f][0-9a-f-]{3,34}")
_STATES = {True: "live", False: "stopped", None: "unknown"}


@dataclass(frozen=True)
class Adoption:
    """What is None stays as the session's last adoption had it."""

    role: str | None = None
    supervisor: str | None = None
    pid: int | None = None
    pane: str | None = None
    socket: str | None = None
    cwd: Path | None = None


@dataclass(frozen=True)
class Agent:
    session: str
    runtime: str
    model: str | None
    role: str | None
    supervisor: str | None
    state: str
    alive: bool | None
    unreadable: str | None
    cwd: str | None
    product: str | None
    pid: int | None
    pane: str | None
    last_at: datetime | None
    open_tasks: int


@dataclass(frozen=True)
class Agents:
    sessions: list[Agent]


@retry_on_deadlock
def adopt(settings: Settings, name: str, given: Adoption) -> Role:
    with changing(settings, Lock.ROLES) as connection:
        key, tree = _adoptable(connection, settings, name), roles.at(connection)
        was = tree.get(key)
        role = replace(was, since=None) if was else Role(session=key, host=settings.host)
        if given.pid is not None:
            role = replace(
                role, host=settings.host, pid=given.pid, process_started=_started(given.pid)
            )
        if given.pane or (given.socket and role.pane):
            role = _in_pane(
                replace(role, pane=given.pane or role.pane), given.socket or role.socket
            )
            _take_pane(connection, tree, role)
        if given.supervisor:
            supervisor = _adoptable(connection, settings, given.supervisor)
            _refuse_cycle(tree, key, supervisor)
            if supervisor not in tree:
                roles.adopt(
                    connection, Role(session=supervisor, role=SUPERVISOR, host=settings.host)
                )
            role = replace(role, supervisor=supervisor)
        cwd = str(given.cwd.resolve()) if given.cwd else role.cwd
        role = replace(role, role=given.role or role.role, cwd=cwd)
        return was if was and role == replace(was, since=None) else roles.adopt(connection, role)


@retry_on_deadlock
def release_role(settings: Settings, name: str) -> Role:
    """Ends a session's role and frees its executors. The next reconciliation moves its tasks."""
    with changing(settings, Lock.ROLES) as connection:
        key, tree = session_or_role(connection, settings, name), roles.at(connection)
        if key not in tree:
            raise NotFound(f"{key} has no role; `oko sessions role list` shows those that have")
        for role in tree.values():
            if role.supervisor == key:
                roles.adopt(connection, replace(role, supervisor=None))
        return replace(tree[key], until=roles.end(connection, key))


@operation("sessions.roles")
def list_roles(
    settings: Settings,
    at: Time | None = None,
    history: bool = False,
    since: Time | None = None,
    until: Time | None = None,
) -> list[Role]:
    """The tree of supervisors and executors, or every role that was held in a period."""
    with registers(settings) as connection:
        if history or since or until:
            return roles.history(connection, since, until)
        return [*roles.at(connection, at).values()]


@operation("sessions.agents")
def list_agents(settings: Settings, hours: Hours = 24) -> Agents:
    """The adopted and the recently active sessions, and whether each is alive.

    An adopted session that has stopped is listed only if it was active or adopted in the window.
    """
    since = datetime.now(UTC) - timedelta(hours=hours)
    with registers(settings) as connection:
        tree, busy = roles.at(connection), owners.open_tasks_by_owner(connection)
        active = sessions.newest_first(connection, Scope(since=since))
        recent = [s.session_key for s in active if s.runtime != OWN_RUNTIME]
        agents = [
            _agent(connection, settings, key, tree.get(key), busy.get(key, 0))
            for key in dict.fromkeys([*tree, *recent])
        ]
    adopted = [key for key, role in tree.items() if role.since and role.since >= since]
    return Agents([a for a in agents if a.alive is not False or a.session in (*recent, *adopted)])


def session_or_role(connection: Connection, settings: Settings, name: str) -> str:
    """Finds a session that is indexed, adopted, or has just begun to write its transcript."""
    try:
        return session_among(connection, name, _adopted(connection))
    except NotFound:
        return session_among(connection, name, files_named(settings, name))


def session_or_terminal(connection: Connection, settings: Settings, name: str) -> str:
    """Finds a session by its name or by its pane."""
    in_pane = [key for key, role in roles.at(connection).items() if role.pane == name]
    if in_pane and name.startswith("%"):
        return in_pane[-1]
    return session_or_role(connection, settings, name)


def executor_named(connection: Connection, settings: Settings, name: str) -> Executor:
    """Finds a session that can take work: one not known to have stopped, in a known product."""
    key = session_or_role(connection, settings, name)
    agent = agent_named(connection, settings, key)
    if agent.alive is False:
        raise Refusal(f"{key} has stopped; adopt it again with --pid if it was resumed")
    if agent.product is None:
        mend = f"`oko sessions role adopt {key} --cwd DIR` gives it"
        raise Refusal(
            agent.unreadable if agent.alive else f"where {key} works is not known; {mend}"
        )
    # It is named as the one to act, which is as good as a sign of life.
    return Executor(key, Presence(True, agent.cwd), agent.product, agent.open_tasks)


def agent_named(connection: Connection, settings: Settings, key: str) -> Agent:
    return _agent(connection, settings, key, roles.at(connection).get(key), 0)


def _agent(
    connection: Connection, settings: Settings, key: str, role: Role | None, tasks: int
) -> Agent:
    stored = next(iter(sessions.newest_first(connection, Scope(key))), None)
    unadopted = Presence(None, None, "it is not adopted, so it has no recorded process")
    seen = observe(connection, settings, role) if role else Executor(key, unadopted, None, 0)
    cwd, product = seen.presence.cwd, seen.product
    if stored and cwd is None and not seen.presence.alive:
        cwd, product = stored.directory, stored.product
    return Agent(
        session=key,
        runtime=key.partition(":")[0],
        model=sessions.last_model(connection, key),
        role=role.role if role else None,
        supervisor=role.supervisor if role else None,
        state=_STATES[seen.presence.alive],
        alive=seen.presence.alive,
        unreadable=seen.presence.unreadable,
        cwd=cwd,
        product=product,
        pid=role.pid if role else None,
        pane=role.pane if role else None,
        last_at=stored.last_at if stored else None,
        open_tasks=tasks,
    )


def _adoptable(connection: Connection, settings: Settings, name: str) -> str:
    """Finds a session, or accepts the whole key of one that has no transcript yet."""
    if _WHOLE_KEY.fullmatch(name):
        known = [*sessions.keys_like(connection, name), *files_named(settings, name)]
        is_known = any(key.startswith(name) for key in (*known, *_adopted(connection)))
        if not (is_known or _PART_OF_KEY.fullmatch(name)):
            return session_among(connection, name, [name])
    try:
        return session_or_role(connection, settings, name)
    except NotFound:
        raise NotFound(
            f"no session is named {name}; give one that has no transcript yet as agent:id, "
            "with its whole id"
        ) from None


def _adopted(connection: Connection) -> list[str]:
    """Leaves out a prefix that was adopted as a key and released, which would hide its session."""
    return [
        role.session
        for role in roles.history(connection)
        if not (role.until and _PART_OF_KEY.fullmatch(role.session))
    ]


def _in_pane(role: Role, socket: str | None) -> Role:
    """Records the pane, and the program at its keyboard unless a running one is recorded."""
    try:
        pane = find_pane(socket, str(role.pane))
    except Refusal:
        if socket:
            raise
        return replace(role, pane_pid=None, pane_started=None)
    started = _started(pane.pid)
    role = replace(role, pane=pane.id, socket=pane.socket, pane_pid=pane.pid, pane_started=started)
    if role.pid and not Process(role.pid, role.process_started or 0).has_ended():
        return role
    for agent in programs_at_keyboard(pane):
        return replace(role, pid=agent.pid, process_started=_started(agent.pid))
    return role


def _take_pane(connection: Connection, tree: dict[str, Role], role: Role) -> None:
    """Takes the pane from any other session, and ends the role of one whose process it shares."""
    for other in tree.values():
        is_same_pane = (other.host, other.pane_pid) == (role.host, role.pane_pid)
        if role.pane_pid and is_same_pane and other.session != role.session:
            if other.pid == role.pid:
                roles.end(connection, other.session)
            else:
                roles.adopt(connection, replace(other, pane=None, pane_pid=None))


def _started(pid: int) -> float:
    try:
        if not (process := Process.of(pid)).has_ended():
            return process.started
    except psutil.Error:
        pass
    raise Refusal(f"no running process {pid} can be read here; give the agent's own process id")


def _refuse_cycle(tree: dict[str, Role], key: str, supervisor: str) -> None:
    above: str | None = supervisor
    while above:
        if above == key:
            raise Refusal(
                f"{supervisor} cannot supervise {key}: that would make it its own supervisor"
            )
        above = tree[above].supervisor if above in tree else None
