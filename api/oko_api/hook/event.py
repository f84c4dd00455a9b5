"""An event as Claude Code and Codex give it, and an answer in the form that both take."""

import json
from pathlib import Path
from typing import Any, NamedTuple, Self

from oko.fields import Record, name_of, text_of
from oko.refusals import Refusal


class HookEvent(NamedTuple):
    name: str
    runtime: str
    session: str
    """Its key, such as `claude:9f3e`."""
    directory: str
    fields: Record
    home: Path

    @classmethod
    def read(cls, given: bytes, runtime: str | None, home: Path) -> Self:
        try:
            fields = json.loads(given.decode("utf-8-sig", "replace"))
            name = fields["hook_event_name"]
        except (ValueError, TypeError, KeyError):
            raise Refusal("standard input held no JSON object with a hook_event_name") from None
        transcript = Path(text_of(fields.get("transcript_path")))
        is_codex = "turn_id" in fields or transcript.name.startswith("rollout-")
        runtime = runtime or ("codex" if is_codex else "claude")
        session = f"{runtime}:{name_of(fields.get('session_id')) or 'unknown'}"
        directory = name_of(fields.get("cwd")) or str(Path.cwd())
        return cls(text_of(name), runtime, session, directory, fields, home)


class Reply:
    def __init__(self) -> None:
        self.context: list[str] = []
        """What the agent is to read. At a stop, anything here makes it go on."""
        self.decision: str | None = None
        self.reason = ""

    def as_output(self, event_name: str) -> dict[str, Any]:
        context = "\n\n".join(self.context)
        if event_name == "Stop":
            return {"decision": "block", "reason": context} if context else {}
        output = {"additionalContext": context} if context else {}
        if self.decision:
            output |= {"permissionDecision": self.decision, "permissionDecisionReason": self.reason}
        return {"hookSpecificOutput": {"hookEventName": event_name} | output} if output else {}
