"""Testing commands against a PreToolUse hook, as a harness would, without running them."""

import json
import os
import signal
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from oko.fields import fields_of
from oko.one_offs import Policy
from oko.text import one_line

HARMLESS = "ls"

_SECONDS = 60
_BLOCKING_STATUS = 2
_DECISIONS = {"deny": "refused", "block": "refused", "ask": "asked"}


@dataclass(frozen=True)
class GateAnswer:
    category: str
    example: str
    outcome: str
    """`refused`, `asked`, `allowed`, or `failed` if the gate gave no decision."""
    detail: str | None


def check_examples(policy: Policy, gate: str) -> list[GateAnswer]:
    return [
        GateAnswer(category.name, example, *_ask_gate(gate, example))
        for category in policy.categories.values()
        for example in category.examples
    ]


def refusal_of_harmless(gate: str) -> str | None:
    """The gate's reason if it refuses even a harmless command, as a mistyped gate does."""
    outcome, detail = _ask_gate(gate, HARMLESS)
    return (detail or "it gave no reason") if outcome == "refused" else None


def _ask_gate(gate: str, command: str) -> tuple[str, str | None]:
    event = {
        "session_id": "oko-oneoff-check",
        "cwd": str(Path.cwd()),
        "hook_event_name": "PreToolUse",
        "tool_name": "Bash",
        "tool_input": {"command": command},
    }
    with subprocess.Popen(
        gate,
        shell=True,  # as harnesses run their hooks
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        start_new_session=True,
    ) as hook:
        try:
            printed, stderr = hook.communicate(json.dumps(event), _SECONDS)
        except subprocess.TimeoutExpired:
            return "failed", f"it gave no answer in {_SECONDS} s"
        finally:
            if hook.returncode is None:
                os.killpg(hook.pid, signal.SIGKILL)
    if hook.returncode == _BLOCKING_STATUS:
        return "refused", one_line(stderr, 300) or None
    if hook.returncode:
        return "failed", f"it exited with {hook.returncode}: {one_line(stderr, 300)}"
    return _decision(printed)


def _decision(printed: str) -> tuple[str, str | None]:
    said = {}
    with suppress(ValueError):  # a harness, too, takes any other output as no objection
        said = fields_of(json.loads(printed))
    own = fields_of(said.get("hookSpecificOutput"))
    decision = own.get("permissionDecision") or said.get("decision")
    reason = own.get("permissionDecisionReason") or said.get("reason")
    return _DECISIONS.get(str(decision), "allowed"), one_line(str(reason), 300) if reason else None
