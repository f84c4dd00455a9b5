"""Holding an agent back, once, if it edited files after a check last passed.

The transcript says so: only there do both programs tell whether a command failed.
"""

import time
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from oko.fields import text_of
from oko.guards.acts import Act, act_of_stored
from oko.guards.firings import firings, log_firing
from oko.guards.guard import CHECK_BEFORE_FINISH
from oko.guards.in_force import ActiveGuard, read_in_force
from oko.guards.matching import has_succeeded, is_unchecked
from oko.session_marks import HELD, mark, seconds_since, take
from oko_api.hook.event import HookEvent, Reply

_EARLIEST = datetime.min.replace(tzinfo=UTC)
# Claude Code writes its transcript in batches, up to a tenth of a second late.
_WRITE_SECONDS = 0.25


@dataclass
class _Call:
    at: datetime
    act: Act
    succeeded: bool | None = None


def answer(event: HookEvent, reply: Reply) -> None:
    path = Path(text_of(event.fields.get("transcript_path")))
    if not path.name:
        return
    checks = [
        each
        for each in read_in_force(event.home)
        if each.guard.kind == CHECK_BEFORE_FINISH and each.applies_in(event.directory, Path.home())
    ]
    if event.fields.get("stop_hook_active"):  # any hook may have made the agent go on
        checks = [c for c in checks if seconds_since(event.home, HELD, _key(c, event)) is None]
    else:
        for each in checks:
            take(event.home, HELD, _key(each, event))
    if not checks:
        return
    time.sleep(_WRITE_SECONDS)
    calls, earlier = _calls_in(path, event) if path.exists() else [], firings(event.home)
    held = []
    for each in checks:
        # Counted in calls, since the transcript's clock may not be this machine's.
        holds = (one.calls for one in earlier.get(each.lesson, []) if one.session == event.session)
        seen = max((count for count in holds if count <= len(calls)), default=0)
        if is_unchecked(each.guard, ((call.act, call.succeeded) for call in calls[seen:])):
            # First, since a hold that cannot be remembered could be repeated for ever.
            mark(event.home, HELD, _key(each, event))
            held.append(each)
            reply.context.append(
                f"Oko: you edited files, and `{each.guard.pattern}` has not been seen to pass "
                "since. Run it, with no pipe to hide its exit status, or tell the user why not."
                f"\n{each.explained()}"
            )
    for each in held:
        log_firing(event.home, each.lesson, event.session, "hold", each.guard.pattern, len(calls))


def _key(check: ActiveGuard, event: HookEvent) -> str:
    return f"{check.lesson}:{event.session}"


def _calls_in(path: Path, event: HookEvent) -> list[_Call]:
    """Returns the calls of the session and of its subagents, oldest first."""
    from oko.events import EventType
    from oko.lake.native.claude import ClaudeTranscript
    from oko.lake.native.codex import CodexTranscript

    reader = CodexTranscript if event.runtime == "codex" else ClaudeTranscript
    calls: dict[object, _Call] = {}
    for file in (path, *path.with_suffix("").glob("subagents/*.jsonl")):
        at = _EARLIEST
        for each in reader(file).events():
            at = max(at, each.at or at)
            if each.type is EventType.TOOL_CALL:
                act = act_of_stored(each.tool_name, each.text, event.directory)
                calls[file, each.call_id or len(calls)] = _Call(at, act)
            elif each.type is EventType.TOOL_RESULT and (call := calls.get((file, each.call_id))):
                call.succeeded = has_succeeded(each.is_error)
    return sorted(calls.values(), key=lambda call: call.at)
