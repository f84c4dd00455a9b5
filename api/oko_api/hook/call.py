"""Applying the guards before a tool call."""

import os
from pathlib import Path

from oko.fields import text_of
from oko.guards import built_in
from oko.guards.acts import ACTING_TOOLS, Act, act_of
from oko.guards.firings import log_firing
from oko.guards.in_force import read_in_force
from oko.guards.matching import stops
from oko_api.hook.event import HookEvent, Reply

# In any other mode or front end, a question may be answered by a program, or by nobody.
_MODES_THAT_ASK = ("default", "acceptEdits", "plan")
_FRONT_ENDS_THAT_ASK = ("cli", "claude-vscode", "claude-desktop")


def answer(event: HookEvent, reply: Reply) -> None:
    tool = text_of(event.fields.get("tool_name"))
    if tool.lower() not in ACTING_TOOLS:
        return
    act = act_of(tool, event.fields.get("tool_input"), event.directory)
    if built_in.is_users_alone(act, event.home):
        reply.decision, reply.reason = "deny", f"Oko stopped this call. {built_in.RULE}"
        log_firing(event.home, built_in.LESSON, event.session, "deny", _quote(act))
        return
    fired = [
        each
        for each in read_in_force(event.home)
        if stops(each.guard, act) and each.applies_in(event.directory, Path.home())
    ]
    if not fired:
        return
    rules = "\n".join(each.explained() for each in fired[:3])
    pauses = " and ".join(f"`oko lessons pause {each.lesson} --for 30m`" for each in fired)
    if _can_ask(event):
        reply.decision, reply.reason = "ask", f"Oko asks before this call.\n{rules}"
        reply.context.append(reply.reason)  # the reason of a question reaches only the user
    else:
        reply.decision = "deny"
        reply.reason = (
            f"Oko stopped this call.\n{rules}\nDo not get the same effect another way. If it is "
            f"needed, ask the user, who can do it or run {pauses}."
        )
    for each in fired:
        log_firing(event.home, each.lesson, event.session, reply.decision, _quote(act))


def _can_ask(event: HookEvent) -> bool:
    return (
        event.runtime == "claude"
        and event.fields.get("permission_mode") in _MODES_THAT_ASK
        and os.environ.get("CLAUDE_CODE_ENTRYPOINT") in _FRONT_ENDS_THAT_ASK
    )


def _quote(act: Act) -> str:
    return act.line or " ".join(edit.path for edit in act.edits)
