"""The words that a call prints whatever happens, which are the agent's and prove nothing."""

import re

from oko.events import EventType, StoredEvent

# What follows `&&`, `||` or `then` reports another command's outcome.
_UNCONDITIONAL = r"(?:^|[;(]|\b(?:cd [^;&|\n]+|true *)&&)[ \t]*"
_PRINTS = [
    re.compile(form, re.MULTILINE)
    for form in (
        _UNCONDITIONAL + r"""(?:echo|printf) ((?:"[^"]*"|'[^']*'|[^;&|\n"'])*+)""",
        _UNCONDITIONAL + r"""cat +<<-? *["']?\w+["']? *\n((?s:.*))""",
        r"""(?:print|console\.log)\(\\?["']([^"'\n]*)""",
    )
]
_WORD = re.compile(r"\w+")


def printed_words(result: StoredEvent, events: list[StoredEvent]) -> set[str]:
    calls = (e for e in events if e.type is EventType.TOOL_CALL and e.call_id == result.call_id)
    printed = [text for call in calls for form in _PRINTS for text in form.findall(call.text)]
    return set(_WORD.findall(" ".join(printed).replace("\\n", " ")))


def is_echo(text: str, printed: set[str]) -> bool:
    words = set(_WORD.findall(text))
    return bool(words) and words <= printed
