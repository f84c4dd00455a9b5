"""Telling the operator's words from the harness's, where no field says which is which.

An envelope counts only at the very start of a text block: people paste harness text into real
prompts. One with an unknown name counts only if the block holds nothing else.
"""

import re
from collections.abc import Iterable, Iterator

from oko.events import Sender
from oko.fields import Record
from oko.lake.content import IMAGE

Part = tuple[Sender, str]

_OPENING_TAG = re.compile(r"\s*<([a-z][a-z0-9_-]*)(?:\s[^<>]{0,2000})?/?>")
_NAMES_A_SENDER = re.compile(r'\s(?:from|sender)="')
# The harness puts these in front of typed text.
_PREFIX_TAGS = {
    "browser_instruction",
    "ide_diagnostics",
    "ide_opened_file",
    "ide_selection",
    "system-notification",
    "system-reminder",
    "system_reminder",
    "uploaded_files",
}
# And these around it.
_REQUEST_TAGS = {"user_input", "user_message", "user_prompt", "user_query", "user_request"}
_PASTE_TAG = re.compile(
    r"<pasted_content(?: [^<>]{0,200})?>\n?|\n?</pasted_content(?: [^<>]{0,200})?>"
)
_MID_TURN_OPENING = "The user sent a new message while you were working:\n"
_MID_TURN_FOOTNOTE = re.compile(
    r"\n\n(?:This is how Claude Code surfaces|IMPORTANT: After completing your current task)"
)
# These are the harness's even when unclosed, or followed by its advice.
_HARNESS_TAGS = {
    "agent-message",
    "bash-stderr",
    "bash-stdout",
    "ci-monitor-event",
    "cross-session-message",
    "environment_context",
    "local-command-caveat",
    "local-command-stderr",
    "local-command-stdout",
    "post-tool-use-hook",
    "recommended_plugins",
    "scheduled-task",
    "session-start-hook",
    "skill",
    "subagent_notification",
    "task-notification",
    "teammate-message",
    "user-prompt-submit-hook",
    "user_action",
    "user_instructions",
}
_ONE_WORD_TAGS = {
    "automation",
    "channel",
    "heartbeat",
    "notification",
    "reminder",
    "skill",
    "tick",
    "wake",
}
_HARNESS_HEADING = re.compile(
    r"""\#\ AGENTS\.md\ instructions(?:\ for\ |\n)
    | [A-Z][\w:]*\ hook\ (?:feedback|blocking\ error|additional\ context):\s
    | A\ session-scoped\ Stop\ hook\ is\ now\ active
    | Base\ directory\ for\ this\ skill:
    | Caveat:\ The\ messages\ below\ were\ generated\ by\ the\ user
    | This\ session\ is\ being\ continued\ from\ a\ previous\ conversation\ that\ ran\ out
    | Your\ claude\.ai\ usage\ limit\ has\ reset\.
    | \[Image:\ (?:source:|original)\ [^\n]*\]\Z
    """,
    re.VERBOSE,
)
# An app may send these as a person's, so they count whatever the fields say.
_RELAYED = re.compile(
    r"(?:Another Claude session|The coordinator) sent a message"
    r"(?: while you were working)?:\s*[\n<]"
    r"|\[SYSTEM NOTIFICATION|\[Cross-session [\w ]+\]|<<[a-z-]+>>\Z"
)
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
_REJECTION_REASON = re.compile("the user said:|provided the following reason for the rejection:")
_REJECTION_FOOTNOTE = "\n\nNote: The user's next message may contain"
# Menu entries that decline a question write a reason, which lists the answers given so far.
_CANNED_REASONS = (
    "The user wants to clarify these questions.",
    "The user has indicated they have provided enough answers",
    "User chose to stay in plan mode",
)
_ANSWER_SO_FAR = re.compile(
    r'^  (?:Answer|User notes): (.*?)(?=\n  User notes: |\n- "|\Z)', re.MULTILINE | re.DOTALL
)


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

    With `typed`, a field says a person sent the record, so words beside an envelope are theirs.
    """
    parts = [part for text in blocks for part in _parts(text, typed)]
    words = [text for sender, text in parts if sender is Sender.OPERATOR]
    others = [part for part in parts if part[0] is not Sender.OPERATOR]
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
    said = _REJECTION_REASON.search(result)
    reason = result[said.end() :].partition(_REJECTION_FOOTNOTE)[0].strip() if said else ""
    if reason.startswith(_CANNED_REASONS):
        reason = "\n".join(_ANSWER_SO_FAR.findall(reason))
    return unwrapped(reason)


def unwrapped(words: str) -> str:
    """Typed words without what the app put around them, or around a paste among them."""
    if words.startswith(_MID_TURN_OPENING):
        words = _MID_TURN_FOOTNOTE.split(words.removeprefix(_MID_TURN_OPENING), maxsplit=1)[0]
    if "</pasted_content" in words:
        words = _PASTE_TAG.sub("", words)
    return words.strip()


def _parts(text: str, typed: bool) -> Iterator[Part]:
    start = 0
    while (tag := _OPENING_TAG.match(text, start)) and _is_prefix(tag):
        end = _end_of(tag)
        if typed and not end:
            break
        yield Sender.HARNESS, text[start:end].strip()
        start = end or len(text)
    text = text[start:].strip()
    elements = _elements(text) if tag else []
    # A person's own words may follow what they pasted.
    name = tag[1] if tag and (elements or not typed) else None
    if interruption := _INTERRUPTION.match(text):
        yield Sender.GESTURE, interruption[0]
        text = text[interruption.end() :].strip()
    if name in _GESTURE_TAGS or _BARE_COMMAND.fullmatch(text):
        yield Sender.GESTURE, text
    elif name in _COMMAND_TAGS:
        yield from _slash_command(text)
    elif name in _HARNESS_TAGS or _RELAYED.match(text):
        yield Sender.HARNESS, text
    elif elements and all(_is_envelope(opening) for opening, _ in elements):
        yield from _enveloped(text, elements)
    elif not typed and _HARNESS_HEADING.match(text):
        yield Sender.HARNESS, text
    elif words := unwrapped(text):
        yield Sender.OPERATOR, words


def _end_of(tag: re.Match[str]) -> int | None:
    """Where the element that the tag opens ends, if it does."""
    if tag[0].endswith("/>"):
        return tag.end()
    closing = tag.string.find(f"</{tag[1]}>", tag.end())
    return None if closing < 0 else closing + len(tag[1]) + 3


def _elements(text: str) -> list[tuple[re.Match[str], int]]:
    """The opening tag and the end of each element. Empty if any text lies outside them."""
    elements, start = [], 0
    while (tag := _OPENING_TAG.match(text, start)) and (end := _end_of(tag)):
        elements.append((tag, end))
        start = end
    return elements if start == len(text) else []


def _is_envelope(tag: re.Match[str]) -> bool:
    """Whether the tag is named as a harness names its own. No standard HTML tag is."""
    name = tag[1]
    is_compound = ("-" in name or "_" in name) and name != "pasted_content"
    return is_compound or name in _ONE_WORD_TAGS or bool(_NAMES_A_SENDER.search(tag[0]))


def _enveloped(text: str, elements: list[tuple[re.Match[str], int]]) -> Iterator[Part]:
    """Splits a block that is all envelopes, some of which may hold the request."""
    start = 0
    for tag, end in elements:
        if tag[1] in _REQUEST_TAGS:
            if before := text[start : tag.start()].strip():
                yield Sender.HARNESS, before
            if words := unwrapped(text[tag.end() : end].removesuffix(f"</{tag[1]}>")):
                yield Sender.OPERATOR, words
            start = end
    if rest := text[start:].strip():
        yield Sender.HARNESS, rest


def _is_prefix(tag: re.Match[str]) -> bool:
    """Whether the tag opens harness text that typed words may follow, as pi's skills do."""
    return tag[1] in _PREFIX_TAGS or tag[0].lstrip().startswith("<skill name=")


def _slash_command(text: str) -> Iterator[Part]:
    name = _COMMAND_NAME.search(text)
    yield Sender.GESTURE, name[1] if name else text
    arguments = text.partition("<command-args>")[2].rpartition("</command-args>")[0]
    if words := unwrapped(arguments):
        yield Sender.OPERATOR, words
