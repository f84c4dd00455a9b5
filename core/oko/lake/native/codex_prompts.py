"""What Codex's apps put around the words that a person typed, and what they send unasked."""

import json
import re

from oko.events import Sender
from oko.fields import Record, decoded_object, fields_of, text_of
from oko.lake.content import IMAGE, blocks_of, texts_of
from oko.lake.envelopes import Part, split_senders

# The apps keep adding sections, so the opening is known by its form: a tag, or a heading that
# ends in a colon.
_WRAPPER_OPENING = re.compile(
    r"#{1,2} [^\n]{1,80}:[ \r]*$|# (?:Files mentioned by the user|Context from my IDE setup):"
    r"|## My request|<[a-z]+[_-][\w-]+[ >]|The attached pasted text file",
    re.MULTILINE,
)
_REQUEST_HEADING = re.compile(r"^## My request(?: for \w+)?:", re.MULTILINE)
_APP_CONTEXT = re.compile(
    r"\s*<(in-app-browser-context|page-comment-context|external_codex_apps_open_page|appshot)"
    r"(?: [^<>]*)?>.*?</\1>",
    re.DOTALL,
)
_SECTION = re.compile(r"^(?=#{1,2} |<in-app-browser-context)", re.MULTILINE)
_FINDING = re.compile(r"\[P\d\]")
_IMAGE_WRAPPER = re.compile(r"<image(?: name=[^>]*)?>|</image>")
_IMAGE_CAPTION = re.compile(r"The next image (?:shows|is|was) [^\n]*\bComment \d")
_ANSWERS_TAG = "send_user_message_question_reply"

_OPENINGS = {
    Sender.AGENT: re.compile(
        r"PLEASE IMPLEMENT THIS PLAN:|A previous agent produced the plan below to accomplish"
        r"|<codex_delegation>.*</codex_delegation>\Z",
        re.DOTALL,
    ),
    Sender.GESTURE: re.compile(
        r"Generate a file named AGENTS\.md that serves as a contributor guide"
        r"|## (?:Code review guidelines|Pull request (?:fix|merge task)|Auto resolve merge):"
    ),
    Sender.HARNESS: re.compile(
        r"Automation: [^\n]*\nAutomation ID: |An MCP app initiated this message\."
        r"|Another language model started to solve this problem"
        r"|This session is being continued from a previous conversation"
        r"|Warning: (?:apply_patch was requested via|The maximum number of unified exec)"
        r"|\[external_agent_tool_result"
        r"|<(heartbeat|hook_prompt|codex_internal_context|goal_context)[ >].*</\1>\Z",
        re.DOTALL,
    ),
}


def prompt_parts(message: str, *, typed: bool = True) -> list[Part]:
    """A prompt's text by sender. Timers, buttons and other agents use the same input as a person.

    With `typed`, Codex showed it as a prompt, so words after a pasted envelope are a person's.
    """
    message = message.strip()
    for sender, opening in _OPENINGS.items():
        if opening.match(message):
            return [(sender, message)]
    words = typed_request(message)
    if not words:
        is_attachment = not message or message.startswith("# Files ")
        return [(Sender.OPERATOR, IMAGE) if is_attachment else (Sender.GESTURE, message)]
    if words != message:
        is_plan = _OPENINGS[Sender.AGENT].match(words)
        return [(Sender.AGENT if is_plan else Sender.OPERATOR, words)]
    return split_senders([words], typed=typed and not words.endswith(">"))


def typed_request(text: str) -> str:
    """Drops what Codex's desktop app and IDE extension put around the typed words."""
    text = text.strip()
    if text.startswith(f"<{_ANSWERS_TAG}>") and (answers := _listed(text, _ANSWERS_TAG, "answer")):
        after = text.rpartition(f"</{_ANSWERS_TAG}>")[2]
        return "\n".join([*answers, after.strip()]).strip()
    if _WRAPPER_OPENING.match(text) and (heading := _REQUEST_HEADING.search(text)):
        request = text[heading.end() :].strip()
        if request.startswith(f"<{_ANSWERS_TAG}>"):
            request = "\n".join(_listed(request, _ANSWERS_TAG, "answer")) or request
        return "\n".join([*_comments(text[: heading.start()], bool(request)), request]).strip()
    start = 0
    while context := _APP_CONTEXT.match(text, start):
        start = context.end()
    return text[start:].strip()


def typed_texts(item: Record) -> list[str]:
    """A message's text blocks, without those that only frame an image."""
    texts = texts_of(blocks_of(item.get("content")))
    return [
        text
        for text in texts
        if text != IMAGE and not _IMAGE_WRAPPER.fullmatch(text) and not _IMAGE_CAPTION.match(text)
    ] or texts[:1]


def question_answers(output: str) -> str:
    """What the operator chose or typed, from the result of `request_user_input`."""
    answers = fields_of((decoded_object(output) or {}).get("answers")).values()
    said = (words for answer in answers for words in _texts(fields_of(answer).get("answers")))
    # The terminal adds this choice by itself, in front of a typed note.
    return "\n".join(w.removeprefix("user_note: ") for w in said if w != "None of the above")


def _comments(wrapper: str, has_request: bool) -> list[str]:
    """What the operator wrote on a diff, a page or an answer.

    The agent's review findings are attached in the same way. A comment that is not marked as the
    user's counts only when nothing else was typed.
    """
    comments = _listed(wrapper, "response-annotations", "annotation")
    for section in _SECTION.split(wrapper):
        words = section.partition("\nComment:\n")[2].strip()
        may_be_typed = not has_request and not _FINDING.match(words)
        if words and (
            section.startswith("## User Comment ")
            or (may_be_typed and section.startswith("## Comment "))
        ):
            comments.append(words)
    return comments


def _listed(text: str, tag: str, key: str) -> list[str]:
    """One field of each object in the JSON that the tag encloses."""
    try:
        entries = json.loads(text.partition(f"<{tag}>")[2].rpartition(f"</{tag}>")[0])
    except (ValueError, RecursionError):
        return []
    entries = entries if isinstance(entries, list) else [entries]
    return [words for entry in entries for words in _texts(fields_of(entry).get(key))]


def _texts(value: object) -> list[str]:
    texts = (text_of(each).strip() for each in (value if isinstance(value, list) else [value]))
    return [text for text in texts if text]
