"""An event in its place in a session, and whether it can prove anything."""

import re
from collections.abc import Container
from dataclasses import dataclass

from oko.events import EventType, Sender, StoredEvent, output_of

# What follows `&&`, `||` or `then` reports another command's outcome.
_UNCONDITIONAL = r"(?:^|[;(]|\b(?:cd [^;&|\n]+|true *)&&)[ \t]*"
_PRINTS = [
    re.compile(form, re.MULTILINE)
    for form in (
        _UNCONDITIONAL + r"""(?:echo|printf) (?P<text>(?:"[^"]*"|'[^']*'|[^;&|\n"'])*+)""",
        _UNCONDITIONAL + r"""cat +<<-? *["']?(\w+)["']? *\n(?P<text>(?s:.*?))(?:^\s*\1$|\Z)""",
        r"""(?:print|console\.log)\(\\?["'](?P<text>[^"'\n]*)""",
    )
]
# The tools that wait for a subagent also wait for a command in the background.
_AWAITS_A_COMMAND = re.compile(r"\Acell_id: |<task_type>local_bash</task_type>")
_WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class Step:
    event: StoredEvent
    session_id: int
    position: int
    at: float | None = None
    """In seconds since 1970."""
    message_id: str | None = None
    kind: str | None = None
    """How its message was read."""
    call: StoredEvent | None = None
    """The call that a result answers."""
    is_report: bool = False
    """A subagent sent it."""

    @property
    def tool(self) -> str:
        return (self.event.tool_name or (self.call and self.call.tool_name) or "").lower()

    def follows(self, other: "Step") -> bool:
        if self.session_id == other.session_id:
            return self.position > other.position
        return self.at is not None and other.at is not None and self.at >= other.at

    def repeats_an_agent(self, agent_tools: Container[str]) -> bool:
        """Whether a result is an agent's own word: a subagent's report, a to-do list, an echo."""
        if self.event.type is not EventType.TOOL_RESULT:
            return False
        if self.tool in agent_tools:
            starts = (each.text[:300] for each in (self.call, self.event) if each)
            return not any(map(_AWAITS_A_COMMAND.search, starts))
        return self.is_echo(output_of(self.event.text))

    def can_prove(self, agent_tools: Container[str]) -> bool:
        is_witness = self.event.sender in (Sender.OPERATOR, Sender.TOOL)
        return is_witness and not self.repeats_an_agent(agent_tools)

    def is_echo(self, text: str) -> bool:
        """Whether its call prints all these words whatever happens."""
        command = self.call.text if self.call else ""
        printed = " ".join(found["text"] for form in _PRINTS for found in form.finditer(command))
        words = set(_WORD.findall(text)) if printed else set()
        return bool(words) and words <= set(_WORD.findall(printed.replace("\\n", " ")))
