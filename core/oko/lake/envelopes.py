"""Telling the operator's words from the harness's, where no field says which is which.

An envelope counts only at the very start of a text block: people paste harness text into real
prompts.
"""

import re
from collections.abc import Iterable, Iterator

from oko.events import Sender
from oko.fields import Record
from oko.lake.content import IMAGE

Part = tuple[Sender, str]

_OPENING_TAG = re.compile(r"\s*<([a-z][a-z_-]*)(?: [^<>]{0,500})?>")
# The harness puts these in front of typed text.
_PREFIX_TAGS = {
    "system-reminder",
    "system-notification",
    "ide_opened_file",
    "ide_selection",
    "ide_diagnostics",
}
_HARNESS_TAGS = {
    "bash-stderr",
    "bash-stdout",
    "environment_context",
    "local-command-caveat",
    "local-command-stderr",
    "local-command-stdout",
    "post-tool-use-hook",
    "recommended_plugins",
    "session-start-hook",
    "skill",
    "subagent_notification",
    "task-notification",
    "teammate-message",
    "user-prompt-submit-hook",
    "user_action",
    "user_instructions",
}
_HARNESS_HEADINGS = ("# AGENTS.md instructions for ", "# AGENTS.md instructions\n")
_GESTURE_TAGS = {"bash-input", "turn_aborted", "user_shell_command"}
_COMMAND_TAGS = {"command-name", "command-message"}
_COMMAND_NAME = re.compile(r"<command-name>([^<]*)</command-name>")
_INTERRUPTION = re.compile(r"\[Request interrupted by user(?: for tool use)?\]")
_BARE_COMMAND = re.compile(r"/[\w:-]*")

_REJECTIONS = (
    "The user doesn't want to proceed with this tool use.",
    "The user doesn't want to take this action right now.",
    "Permission for this tool use was denied.",
)
_REJECTION_REASON = "the user said:"
_REJECTION_FOOTNOTE = "\n\nNote: The user's next message may contain"


def attributed_sender(fields: Record) -> Sender | None:
    """The sender that `attribution`, `steering` and `synthetic` name, if they name one."""
    if fields.get("attribution") == "user":
        return Sender.OPERATOR
    if fields.get("attribution") == "agent":
        return Sender.AGENT
    if fields.get("steering") is True or fields.get("synthetic") is True:
        return Sender.HARNESS
    return None


def split_senders(blocks: Iterable[str], *, typed: bool = False) -> list[Part]:
    """One record's text by sender, with all of the operator's words as a single last part.

    With `typed`, a field says a person sent the record, so it cannot be all harness text.
    """
    texts = list(blocks)
    parts = [part for text in texts for part in _parts(text, typed)]
    words = [text for sender, text in parts if sender is Sender.OPERATOR]
    others = [part for part in parts if part[0] is not Sender.OPERATOR]
    if typed and parts and all(sender is Sender.HARNESS for sender, _ in parts):
        return [(Sender.OPERATOR, "\n".join(texts).strip())]
    if not words or (others and not typed and set(words) == {IMAGE}):
        return others
    return [*others, (Sender.OPERATOR, "\n".join(words))]


def unjoined(text: str) -> list[str]:
    """Splits off a trailing system reminder, which the Lake joined to the record's text."""
    words, found, reminder = text.partition("\n<system-reminder>")
    is_trailing = words.strip() and reminder.rstrip().endswith("</system-reminder>")
    return [words, found + reminder] if is_trailing else [text]


def rejection_reason(result: str) -> str:
    """What the operator typed when rejecting a call, from the error result that carries it."""
    if not result.startswith(_REJECTIONS):
        return ""
    return result.partition(_REJECTION_REASON)[2].partition(_REJECTION_FOOTNOTE)[0].strip()


def _parts(text: str, typed: bool) -> Iterator[Part]:
    start = 0
    while (tag := _OPENING_TAG.match(text, start)) and _is_prefix(tag):
        closing = text.find(f"</{tag[1]}>", start)
        end = len(text) if closing < 0 else closing + len(tag[1]) + 3
        yield Sender.HARNESS, text[start:end].strip()
        start = end
    text, name = text[start:].strip(), tag[1] if tag else None
    if typed and not text.endswith(">"):  # a person's own words follow what they pasted
        name = None
    if interruption := _INTERRUPTION.match(text):
        yield Sender.GESTURE, interruption[0]
        text = text[interruption.end() :].strip()
    if name in _HARNESS_TAGS or text.startswith(_HARNESS_HEADINGS):
        yield Sender.HARNESS, text
    elif name in _GESTURE_TAGS or _BARE_COMMAND.fullmatch(text):
        yield Sender.GESTURE, text
    elif name in _COMMAND_TAGS:
        yield from _slash_command(text)
    elif text:
        yield Sender.OPERATOR, text


def _is_prefix(tag: re.Match[str]) -> bool:
    """Whether the tag opens harness text that typed words may follow, as pi's skills do."""
    return tag[1] in _PREFIX_TAGS or tag[0].lstrip().startswith("<skill name=")


def _slash_command(text: str) -> Iterator[Part]:
    name = _COMMAND_NAME.search(text)
    yield Sender.GESTURE, name[1] if name else text
    arguments = text.partition("<command-args>")[2].rpartition("</command-args>")[0].strip()
    if arguments:
        yield Sender.OPERATOR, arguments
