"""A session's steps as a model reads them, each cut according to its worth."""

import json
import re
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher

from oko.events import EventType, Sender, output_of
from oko.model.exchange import estimate_tokens
from oko.questions.outline import TOKENS_AROUND_EVENT, tool_label
from oko.steps import Step

# The most characters that are shown of each.
_MESSAGE, _ANSWER, _PLAN, _REPORT, _EXPANSION, _GESTURE = 24_000, 4500, 6000, 2000, 1500, 400
_COMMAND, _EDIT, _READ, _OTHER_CALL = 480, 420, 140, 1000
_FAILURE, _CHECK, _RESULT, _LOOKUP, _RECEIPT = 800, 700, 440, 160, 80
_LEAST = 60
_TELLING_LINES, _DIFFED_LINES = 3, 200
_GAP = "\n[…]\n"

_READS = re.compile(r"read|glob|grep|ls$|find|list_|view|lsp|toolsearch|write_stdin")
_EDITS = re.compile(r"(multi|notebook)?edit|write(_?file)?$|create$|.*patch|(str_?)?replace")
_SHELLS = re.compile(r"bash|.*shell|exec|.*terminal")
_PLANS = re.compile(r"exit_?plan|exitspec|create_?plan")
_LOOKS = re.compile(r"(cd \S+ && )?(cat|sed -n|nl|rg|grep|ls|find|head|wc|pwd) [^;&>]*\Z")
_OPENS = re.compile(r"(cd \S+ && )?(cat|sed -n|nl) [^;&>]*\Z")
_CHECKS = re.compile(r"\b(\w*test|lint|vet|build|check|git|gh|make|ci)\b")
_TELLING = re.compile(r"^.*(?:FAIL|WARNING|ERROR|[Ee]rror:|fatal:|panic:| failed).*$", re.MULTILINE)
_ESCAPE = re.compile(r'\\(?:["\\/nrt]|u(?![dD][89a-fA-F]|00[01])[0-9a-fA-F]{4})')
_REPLACEMENT = re.compile(
    r'(?:old_?(?:string|str|text))"?: "?(.*?)(?:", "|\n)new_?(?:string|str|text)"?: "?(.*?)'
    r'(?="}|\nreplace_all: |\Z)',
    re.DOTALL | re.IGNORECASE,
)
_PATH = re.compile(r"^(?:file_?)?path: (.+)", re.MULTILINE | re.IGNORECASE)
_REPORTS = ("<task-notification", "<subagent_notification", "<teammate-message")
_GESTURES = {
    "slash command": re.compile(r"/"),
    "shell escape": re.compile(r"!|<bash-input|<user_shell"),
    "interruption": re.compile(r"(?i).{0,40}?(interrupt|abort|cancel)"),
    "plan approval": re.compile(r"(?i).{0,40}?\bplan\b"),
}


@dataclass(frozen=True)
class Line:
    step: Step
    text: str
    tags: dict[str, str]

    @property
    def tokens(self) -> int:
        return estimate_tokens(self.text) + TOKENS_AROUND_EVENT


def lines_of(
    steps: Iterable[Step], agent_tools: Container[str], scale: float = 1
) -> Iterator[Line]:
    """Yields what is shown of each step. `scale` shortens them all."""
    follows_command = False
    for step in steps:
        text, limit, tags = _describe(step, agent_tools, follows_command=follows_command)
        if limit:
            is_output = step.event.type is EventType.TOOL_RESULT
            shorten = _ends_of_output if is_output else _ends
            yield Line(step, shorten(text.strip(), max(_LEAST, int(limit * scale))), tags)
        if step.event.sender in (Sender.GESTURE, Sender.AGENT):
            follows_command = tags.get("did") == "slash command"


def within(steps: list[Step], agent_tools: Container[str], tokens: int) -> tuple[list[Line], int]:
    """Shortens the steps to fit. Returns their lines, and how many had to be left out."""
    for scale in (1, 0.7, 0.5, 0.3, 0.15, 0.05):
        lines = list(lines_of(steps, agent_tools, scale))
        if sum(line.tokens for line in lines) <= tokens:
            return lines, 0
    kept: set[int] = set()
    # The operator's words first, and then the latest steps.
    for line in sorted(lines, key=lambda line: line.step.message_id is not None)[::-1]:
        if (tokens := tokens - line.tokens) >= 0 or not kept:
            kept.add(line.step.event.id)
    return [line for line in lines if line.step.event.id in kept], len(lines) - len(kept)


def tags_of(step: Step, agent_tools: Container[str]) -> dict[str, str]:
    return _describe(step, agent_tools, follows_command=True)[2]


def _describe(
    step: Step, agent_tools: Container[str], *, follows_command: bool
) -> tuple[str, int, dict[str, str]]:
    """Returns the step's text, how many characters it is worth, and its tags."""
    event, text = step.event, step.event.text
    if event.sender is Sender.OPERATOR:
        reading = {"read": step.kind} if step.kind in ("task", "correction") else {}
        return text, _MESSAGE, {"by": "operator", **reading}
    if event.sender is Sender.GESTURE:
        did = next((name for name, form in _GESTURES.items() if form.match(text)), "action")
        return text, _GESTURE, {"by": "interface", "did": did}
    if event.type is EventType.TOOL_CALL:
        return *_call(step), {"by": "agent", "call": tool_label(event)}
    if event.type is EventType.TOOL_RESULT:
        return _result(step, agent_tools)
    if step.is_report or text.startswith(_REPORTS):
        return _decoded(text), _REPORT, {"by": "subagent"}
    if event.sender is Sender.AGENT:
        is_answer = event.type is EventType.ASSISTANT
        return text, _ANSWER, {"by": "agent" if is_answer else "another session"}
    if text.startswith("<bash-std"):
        return text, _RESULT, {"by": "interface", "did": "shell output"}
    is_expansion = follows_command and event.type is EventType.USER and not text.startswith("<")
    return text, _EXPANSION * is_expansion, {"by": "interface", "did": "command text"}


def _call(step: Step) -> tuple[str, int]:
    text, tool = step.event.text, step.tool
    if _SHELLS.match(tool):
        return re.sub(r"\nworkdir: .*\Z", "", text), _READ if _LOOKS.match(text) else _COMMAND
    if _READS.match(tool):
        return re.sub(r"(?m)^(offset|limit|\w+_ms|max_\w+|output_mode|-\w): .*\n?", "", text), _READ
    if _EDITS.match(tool):
        return _diff(text), _EDIT
    if _PLANS.match(tool):
        return _decoded(text), _PLAN
    return _decoded(text), _EDIT if "todo" in tool else _OTHER_CALL


def _result(step: Step, agent_tools: Container[str]) -> tuple[str, int, dict[str, str]]:
    tool, command = step.tool, step.call.text if step.call else ""
    text = _decoded(output_of(step.event.text))
    if not text.strip():  # the header is then all that can be quoted
        text = "\n".join(re.findall(r"(?m)^Process .*", step.event.text))
    if step.event.is_error:
        return text, _FAILURE, {"by": "tool", "outcome": "failed"}
    if _PLANS.match(tool):
        return text[:_LOOKUP], _LOOKUP, {"by": "interface", "did": "plan approval"}
    if step.repeats_an_agent(agent_tools):
        return text, 0 if "todo" in tool else _REPORT, {"by": "agent", "through": "tool"}
    if _EDITS.match(tool):
        return re.split(r"\. Here| \(file state", text)[0][-_RECEIPT:], _RECEIPT, {"by": "tool"}
    if (_OPENS.match(command) or "read" in tool) and len(text) > _RESULT:
        return text, 0, {"by": "tool"}  # the two ends of a file tell nothing
    if _LOOKS.match(command) or (_READS.match(tool) and tool != "write_stdin"):
        return text, _LOOKUP, {"by": "tool"}
    return text, _CHECK if _CHECKS.search(command) else _RESULT, {"by": "tool"}


def _diff(edit: str) -> str:
    """Keeps an edit's file, and the lines that it changes."""
    if edit.startswith("*** Begin Patch"):
        return "\n".join(re.findall(r"(?m)^(?:[+-].*|\*\*\* \w+ File: .*)", edit))
    parts = [path[-80:] for path in _PATH.findall(edit)[:1]]
    for pair in _REPLACEMENT.findall(edit):
        old, new = (_decoded(side).splitlines()[:_DIFFED_LINES] for side in pair)
        changes = [c for c in SequenceMatcher(None, old, new).get_opcodes() if c[0] != "equal"]
        removed = [line.strip() for _, start, end, _, _ in changes for line in old[start:end]]
        added = [line.strip() for _, _, _, start, end in changes for line in new[start:end]]
        parts += ["Removed:", *removed] * bool(removed) + ["Added:", *added] * bool(added)
    return "\n".join(parts) if len(parts) > 1 else _decoded(edit)


def _decoded(text: str) -> str:
    """Decodes JSON's escapes, in text that has more of them than of real lines."""
    if text.count("\\n") <= text.count("\n"):
        return text
    return _ESCAPE.sub(lambda escape: json.loads(f'"{escape[0]}"'), text)


def _ends(text: str, limit: int) -> str:
    head = limit * 2 // 3
    return text if len(text) <= limit + _LEAST else text[:head] + _GAP + text[head - limit :]


def _ends_of_output(text: str, limit: int) -> str:
    """Keeps more of the end, and the first lines between that tell of a failure."""
    if len(text) <= limit + _LEAST:
        return text
    head, tail = limit // 3, limit * 2 // 3
    telling = _TELLING.findall(text[head:-tail]) if limit > _LOOKUP else []
    between = [line[:_LOOKUP] for line in dict.fromkeys(telling)][:_TELLING_LINES]
    return _GAP.join([text[:head], *between, text[-tail:]])
