"""`oko doctor`: what is wrong with the services, sources and model, and what mends it."""

import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import psycopg
import redis

from oko.files import full_disk, nearest_existing
from oko.guards.in_force import read_in_force
from oko.labels import QUEUES
from oko.lake.discovery import discover
from oko.model.agents import PROGRAMS
from oko.model.declaration import required_service
from oko.refusals import Refusal
from oko.settings import Settings
from oko.supervision import Supervision
from oko.text import counted, one_line
from oko_actors.engine.connecting import connect_redis
from oko_actors.engine.stage import queue_of
from oko_actors.stages import load_questions
from oko_api.operations.connection import registers
from oko_api.operations.declaration import operation
from oko_api.operations.fleet.connections import (
    check_connection,
    has_connection,
    is_connected,
    list_connections,
)
from oko_api.operations.fleet.hook_check import forget_unread_guards, recent_fault, try_hook
from oko_api.operations.fleet.routines import list_routines
from oko_api.operations.fleet.status import judge_status, live_workers
from oko_api.operations.judging import gateway
from oko_api.operations.lessons.in_force import rewrite_guards
from oko_api.operations.sessions.misreads import read_warnings
from oko_store.fleet import delivery
from oko_workers.services.embedded import Services

_LEAST_FREE_BYTES = 2**30


@dataclass(frozen=True)
class Check:
    name: str
    state: str
    """`ok`, `warning`, `failed`, or `skipped` where it needs a service that failed."""
    detail: str
    mend: str | None


@dataclass(frozen=True)
class Diagnosis:
    healthy: bool
    checks: list[Check]


class _Warning(Refusal):
    """Oko works, and something needs attention."""


@operation("doctor")
def diagnose(settings: Settings) -> Diagnosis:
    """Check the services, sources and model.

    It asks no model.
    """
    checks = [_run_check(name, check, settings) for name, check in _INDEPENDENT.items()]
    has_store = all(check.state == "ok" for check in checks if check.name == "postgres")
    checks += [
        _run_check(name, check, settings)
        if has_store
        else Check(name, "skipped", "needs Postgres", None)
        for name, check in _IN_THE_STORE.items()
    ]
    if has_store:
        with suppress(Refusal, OSError, psycopg.Error):  # the checks say what is wrong
            rewrite_guards(settings)
    checks.append(_run_check("hook", _hook, settings))
    checks += _connection_checks(settings)
    return Diagnosis(all(check.state != "failed" for check in checks), checks)


def _connection_checks(settings: Settings) -> list[Check]:
    return [
        _run_check(f"{runtime} plugin", partial(_plugin, runtime), settings)
        for runtime in PROGRAMS
        if is_connected(settings, runtime)
    ]


def _run_check(name: str, check: Callable[[Settings], str], settings: Settings) -> Check:
    try:
        return Check(name, "ok", check(settings), None)
    except Refusal as refusal:
        # Oko's refusals give the cause, then a semicolon, then the next step.
        cause, _, mend = str(refusal).rpartition("; ")
        state = "warning" if isinstance(refusal, _Warning) else "failed"
        return Check(name, state, cause or mend, mend if cause else None)
    except (OSError, psycopg.Error, redis.RedisError) as error:
        return Check(name, "failed", one_line(str(error), 300), "see `oko services status`")


def _postgres(settings: Settings) -> str:
    with registers(settings) as connection:
        owner = "outside" if settings.database_url else "Oko's own"
        return f"version {connection.info.server_version // 10_000}, {owner}, migrated"


def _redis(settings: Settings) -> str:
    with connect_redis(Services(settings).url("redis")) as client:
        client.eval("return 1", 0)  # the limiter and the broker are scripts
    return "outside" if settings.redis_url else "Oko's own"


def _disk(settings: Settings) -> str:
    if full := full_disk(settings.home):
        raise Refusal(full)
    folder = nearest_existing(settings.home)
    try:  # a quota, a read-only disk or a lack of inodes does not show in the free space
        with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
            probe.write(bytes(4096))
    except OSError as error:
        raise Refusal(
            f"{folder} cannot be written: {error.strerror}; mend that, or move OKO_HOME"
        ) from None
    free = shutil.disk_usage(folder).free
    if free < _LEAST_FREE_BYTES:
        raise _Warning(f"{folder} has {free >> 20} MiB free; make room, or move OKO_HOME")
    return f"{free >> 30} GiB free for {settings.home}"


def _sources(settings: Settings) -> str:
    found = discover(settings)
    for unread in found.unread:
        raise Refusal(f"{unread.path} cannot be read: {unread.cause}; mend or move it")
    if not found.files:
        raise _Warning("no transcript was found; `oko setup` shows where Oko looks")
    return counted(len(found.files), "transcript")


def _definitions(settings: Settings) -> str:
    load_questions(settings.home)
    Supervision.load(settings.home)
    return "all load"


def _model(settings: Settings) -> str:
    service = required_service(settings)
    report = gateway.check(settings, None)
    if failure := report.gateway_failure:
        if failure.status is None:
            raise Refusal(failure.response)
        raise Refusal(
            f"{service.origin} answered {failure.operation} with HTTP {failure.status}; "
            "check its address and key, and declare it again with `oko model-service set`"
        )
    another = "choose another with `oko model-service set`"
    if report.model_refusal:
        raise Refusal(f"{report.model_refusal}; {another}")
    if report.model_ends_on:
        raise _Warning(f"{service.model} will be shut down on {report.model_ends_on}; {another}")
    return f"{service.name} {'is signed in' if service.provider in PROGRAMS else 'accepts its key'}"


def _readers(settings: Settings) -> str:
    with registers(settings) as connection:
        warnings = read_warnings(connection, settings.host, os.path.exists)
    if warnings:
        causes = ". Also, ".join(warning.cause for warning in warnings)
        raise _Warning(f"{causes}; {warnings[-1].mend}")
    return "no indexed transcript looks misread"


def _judge(settings: Settings) -> str:
    judge = judge_status(settings)
    if judge.service != judge.chosen:
        return "not observed yet"
    if judge.healthy is False:
        raise _Warning(f"it last refused: {judge.refusal}; `oko tasks judge --probe` asks again")
    return "it last answered" if judge.healthy else "not observed yet"


def _workers(settings: Settings) -> str:
    with registers(settings) as connection:
        live, routes = live_workers(connection, settings), delivery.open_routes(connection)
    served = {route for worker in live for route in worker.routes}
    if stuck := sorted({queue_of(route) for route in routes if route not in served}):
        raise _Warning(
            f"no worker can take the waiting {' and '.join(stuck)} jobs; start `oko workers run` "
            "on the pass's host and with its model, or end it with `oko passes cancel`"
        )
    taken = {queue_of(route) for worker in live if worker.standing for route in worker.routes}
    if taken and (idle := [queue for queue in QUEUES if queue not in taken]):
        raise _Warning(
            f"no worker takes {' or '.join(idle)}, so routines leave that work undone; start "
            f"`oko workers run --queue {idle[0]}`"
            + " where the transcripts are"
            * (idle[0] == "intake")
        )
    return f"{len(live)} running" if live else "none, so no routine runs"


def _routines(settings: Settings) -> str:
    for routine in list_routines(settings):
        if (run := routine.last_run) and run.refusal and run.state != "cancelled":
            raise _Warning(
                f"{routine.name} failed: {one_line(run.refusal, 200)}; "
                f"`oko passes show {run.id}` has the rest"
            )
    return "no last run failed"


def _hook(settings: Settings) -> str:
    answers = try_hook(settings)
    if forget_unread_guards(settings):
        answers += ". Its guards could not be read for a time, and are written again"
    if fault := recent_fault(settings):
        raise _Warning(fault)
    if (guards := read_in_force(settings.home)) and not has_connection(settings):
        raise _Warning(
            f"no agent is connected, so nothing enforces your {counted(len(guards), 'guard')}; "
            "run `oko connect claude` or `oko connect codex`"
        )
    return answers


def _plugin(runtime: str, settings: Settings) -> str:
    connections = list_connections(settings, runtime)
    if found := [each.rpartition("; ") for one in connections for each in check_connection(one)]:
        causes, _, mends = (dict.fromkeys(parts) for parts in zip(*found, strict=True))
        raise _Warning(f"{'. Also, '.join(causes)}; {'. Then '.join(mends)}")
    return f"enabled in {' and '.join(str(each.settings_file) for each in connections)}"


_INDEPENDENT = {
    "postgres": _postgres,
    "redis": _redis,
    "disk": _disk,
    "sources": _sources,
    "definitions": _definitions,
    "model": _model,
}
_IN_THE_STORE = {"judge": _judge, "workers": _workers, "routines": _routines, "readers": _readers}
