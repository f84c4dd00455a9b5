"""Codex's calls and results, whether the model made them directly or from a script.

A script's own output says little. The commands and edits that it made are reported as items, under
ids of their own, between its call and its output, or later if they outlast it.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar
from urllib.parse import unquote

from msgspec import Struct
from msgspec.structs import replace

from oko.events import Event
from oko.fields import Record, fields_of, name_of, text_of
from oko.lake.content import input_text
from oko.lake.native.codex_outputs import command_outcome, is_still_running
from oko.lake.timeline import digest
from oko.lake.transcript import call_event, result_event

_COMMAND, _EDIT = "exec_command", "apply_patch"
_TOOL_USE = re.compile(r"\btools(?:\.(\w+)|\[)")
_LITERAL_COMMAND = re.compile(
    r"""tools\.exec_command\(\s*\{\s*["']?cmd["']?\s*:\s*"""
    r"""("(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|`(?:[^`\\$]|\\.|\$(?!\{))*+`)\s*[,}]"""
)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)")
_REMEMBERED = 64
_HELD_AT_MOST = 200

Value = TypeVar("Value")


class CallState(Struct):
    is_paginated: bool = False
    has_items: bool = False
    directory: int | None = None
    direct: dict[str, bool | None] = {}
    """The latest calls that were no script, and whether an item said that they failed."""
    running: dict[str, int | None] = {}
    """Calls whose result will come as an item, with a digest of the command if a script ran it."""
    answered: dict[str, None] = {}
    """Scripts whose results came as items, and whose own output is still to come."""


class _Step(NamedTuple):
    call: Event
    result: Event


@dataclass
class _Script:
    call: Event
    steps: list[_Step] = field(default_factory=list)
    late: list[Event] = field(default_factory=list)
    """The results of earlier calls that came while it ran."""
    failed: bool = False


class Calls:
    """Holds a script back until it is known what it ran, so that each command is one call."""

    def __init__(self, state: CallState) -> None:
        self._state = state
        self._script: _Script | None = None

    def holds_events(self) -> bool:
        return self._script is not None

    def call(self, call: Event) -> Iterator[Event]:
        yield from self.release()
        if call.tool_name == "exec" and _TOOL_USE.search(call.text):
            self._script = _Script(call)
            return
        if call.tool_name != "write_stdin":  # it only polls a command that another call started
            _remember(self._state.direct, call.call_id, None)
        yield call

    def ended(self, call_id: object, failed: bool) -> None:
        """Notes the outcome of a direct call, which the screen is told before the model."""
        if (name := name_of(call_id)) and (name in self._state.direct or not self._script):
            _remember(self._state.direct, name, failed)
        elif self._script:
            self._script.failed |= failed

    def item(self, base: Event, item: Record, model: str | None) -> Iterator[Event]:
        """Reads a `CommandExecution` or a `FileChange`."""
        state, item_id = self._state, name_of(item.get("id"))
        state.has_items = True
        text, failed = _item_outcome(item)
        if item_id in state.direct and item_id not in state.running:
            self.ended(item_id, failed)
            return
        is_command = item.get("type") == "CommandExecution"
        action = input_text({"command": item.get("command")}) if is_command else _patch(item)
        if earlier := self._awaiting(item_id, action):
            result = result_event(base, earlier, text, failed)
            if self._script:
                self._script.late.append(result)
            else:
                yield result
            return
        directory = unquote(text_of(item.get("cwd")).removeprefix("file://"))
        if directory and digest(directory) != state.directory:
            action += f"\nworkdir: {directory}"
        call = call_event(base, _COMMAND if is_command else _EDIT, item_id, None, model)
        step = _Step(replace(call, text=action), result_event(base, item_id, text, failed))
        if not self._script:
            yield from step
            return
        self._script.steps.append(step)
        if len(self._script.steps) >= _HELD_AT_MOST:
            yield from self.release()

    def output(self, base: Event, call_id: str | None, output: str) -> Iterator[Event]:
        state = self._state
        text, failed = command_outcome(output)
        result = result_event(base, call_id, text, failed)
        if (script := self._script) and script.call.call_id == call_id:
            self._script = None
            yield from self._script_events(script, result, output)
        elif call_id in state.answered:
            del state.answered[call_id]
            if call_id in state.running and failed is not None:
                del state.running[call_id]
                yield result
            elif call_id in state.running or output.startswith("Script failed"):
                yield from _output_so_far(result)
        elif (known := state.direct.get(call_id or "")) is not None:
            yield replace(result, is_error=known)
        elif state.is_paginated and _was_started(output) and call_id in state.direct:
            _remember(state.running, call_id, None)
            yield from _output_so_far(result)
        else:
            yield result

    def release(self) -> list[Event]:
        """Gives up waiting for the held script's output."""
        script, self._script = self._script, None
        if not script:
            return []
        events = self._as_steps(script) if _only_runs_and_edits(script) else []
        if events:
            _remember(self._state.answered, script.call.call_id, None)
        return (events or [script.call, *_flat(script.steps)]) + script.late

    def _script_events(self, script: _Script, result: Event, output: str) -> Iterator[Event]:
        steps, tools = script.steps, _TOOL_USE.findall(script.call.text)
        crashed = bool(result.is_error) and not output.startswith("Script completed")
        if crashed and steps and steps[-1].result.is_error and _EDIT in tools:
            steps[-1].result.text = steps[-1].result.text or result.text
            crashed = steps[-1].call.tool_name != _EDIT  # a failed edit throws
        is_running = is_still_running(output) or (
            self._state.has_items and not steps and result.is_error is None
        )
        is_reported = is_running or {step.call.tool_name for step in steps} == set(tools)
        may_replace = _only_runs_and_edits(script) and is_reported and not crashed
        if may_replace and (events := self._as_steps(script)):
            yield from events
            yield from script.late
            yield from _output_so_far(result) if is_running else ()
            return
        command = _first_command(script.call.text) if tools == [_COMMAND] and not steps else None
        yield replace(script.call, tool_name=_COMMAND, text=command) if command else script.call
        yield from _flat(steps)
        yield from script.late
        # An exit code that the script printed belongs to the item that reported it.
        printed = None if steps or script.late else result.is_error
        yield replace(result, is_error=crashed or script.failed or printed)

    def _as_steps(self, script: _Script) -> list[Event]:
        """The script as what it ran. The first call takes the script's place and id."""
        if script.steps:
            (call, result), *rest = script.steps
            first = replace(script.call, tool_name=call.tool_name, text=call.text)
            return [first, replace(result, call_id=first.call_id), *_flat(rest)]
        if command := _first_command(script.call.text):
            _remember(self._state.running, script.call.call_id, digest(command))
            return [replace(script.call, tool_name=_COMMAND, text=command)]
        return []

    def _awaiting(self, item_id: str | None, command: str) -> str | None:
        """Takes the earlier call that this item is the result of."""
        running = self._state.running
        if not running:
            return None
        identity = digest(command)
        is_rerun = self._script and _first_command(self._script.call.text) == command
        for call_id, awaited in running.items():
            is_parallel = call_id in self._state.answered
            if call_id == item_id or (awaited == identity and (is_parallel or not is_rerun)):
                del running[call_id]
                return call_id
        return None


def _remember(latest: dict[str, Value], call_id: str | None, value: Value) -> None:
    if call_id:
        latest[call_id] = value
        if len(latest) > _REMEMBERED:
            del latest[next(iter(latest))]


def _flat(steps: list[_Step]) -> list[Event]:
    return [event for step in steps for event in step]


def _only_runs_and_edits(script: _Script) -> bool:
    return set(_TOOL_USE.findall(script.call.text)) <= {_COMMAND, _EDIT}


def _was_started(output: str) -> bool:
    return not output.startswith("Script ") and is_still_running(output)


def _output_so_far(result: Event) -> Iterator[Event]:
    """What an unfinished command has printed. It has no call id, since it is not the outcome."""
    if result.text.partition("\nOutput:")[2].strip():
        yield replace(result, call_id=None)


def _first_command(script: str) -> str | None:
    """The command of the script's first call, if that is a plain string."""
    first = _TOOL_USE.search(script)
    literal = _LITERAL_COMMAND.match(script, first.start()) if first else None
    return _ESCAPE.sub(_unescaped, literal[1][1:-1]) if literal else None


def _unescaped(escape: re.Match[str]) -> str:
    is_coded = len(escape[1]) > 1 or escape[1] in "bfnrt"
    return str(json.loads(f'"{escape[0]}"')) if is_coded else escape[1]


def _item_outcome(item: Record) -> tuple[str, bool]:
    streams = (text_of(item.get(name)) for name in ("stdout", "stderr"))
    text = text_of(item.get("aggregated_output")) or "\n".join(filter(None, streams))
    code = item.get("exit_code")
    if isinstance(code, int) and code:
        return f"Exit code: {code}" + (f"\nOutput:\n{text}" if text.strip() else ""), True
    return text, item.get("status") in ("failed", "declined")


def _patch(item: Record) -> str:
    lines = []
    for path, value in fields_of(item.get("changes")).items():
        change = fields_of(value)
        lines.append(f"*** {text_of(change.get('type')).title() or 'Update'} File: {path}")
        if moved := text_of(change.get("move_path")):
            lines.append(f"*** Move to: {moved}")
        if change.get("type") != "delete":
            lines.append(text_of(change.get("unified_diff") or change.get("content")).rstrip("\n"))
    return "\n".join(lines)
