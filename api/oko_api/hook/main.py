"""Reading one event and printing its answer. Whatever fails, the agent goes on."""

import gc
import json
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

from oko_api.hook import RUNTIMES
from oko_api.hook.faults import noting_faults, oko_home

_ANSWERS = {
    "SessionStart": ("start",),
    "UserPromptSubmit": ("inbox",),
    "PreToolUse": ("call", "inbox"),
    "Stop": ("inbox", "finish"),
    "SessionEnd": ("end",),
}


def run(arguments: list[str]) -> None:
    gc.disable()
    runtime = None
    with noting_faults("its arguments"):
        runtime = _named_runtime(arguments)
    with noting_faults("reading the event"):
        if sys.stdin.isatty():
            sys.stderr.write("`oko hook` reads an event on standard input; see `oko connect`\n")
        elif answer := _answer(sys.stdin.buffer.read(), runtime):
            with suppress(BrokenPipeError):
                sys.stdout.write(json.dumps(answer) + "\n")
                sys.stdout.flush()
    gc.freeze()  # Python collects once more as it exits


def _named_runtime(arguments: list[str]) -> str | None:
    match " ".join(arguments).replace("=", " ").split():
        case []:
            return None
        case ["--runtime", runtime] if runtime in RUNTIMES:
            return runtime
    raise ValueError(f"it takes only --runtime {' or '.join(RUNTIMES)}")


def _answer(given: bytes, runtime: str | None) -> dict[str, Any]:
    from oko_api.hook.event import HookEvent, Reply

    event, reply = HookEvent.read(given, runtime, oko_home()), Reply()
    for name in _ANSWERS.get(event.name, ()):
        with noting_faults(event.name):
            import_module(f"oko_api.hook.{name}").answer(event, reply)
    return reply.as_output(event.name)
