"""A refusal as a page words it: with fields in place of flags, and pages in place of commands."""

import re
from dataclasses import dataclass
from http import HTTPStatus

from oko.model.declaration import HOW_TO_CHOOSE
from oko_api.http.errors import Failure

# What a refusal calls a field, the field's name, and what a page calls it.
_FIELDS = (
    ("--origin", "origin", "Origin"),
    ("--provider", "provider", "Provider"),
    ("--model", "model", "Model"),
    ("--reasoning", "reasoning", "Reasoning"),
    ("--context-tokens", "contextTokens", "Context size"),
    ("--allow-http", "allowHttp", "“Permit plain HTTP”"),
    ("--skip-malformed", "skipMalformed", "“Skip bad lines”"),
    ("“Everywhere”", "everywhere", "“Everywhere”"),
    ("API key", "key", "API key"),
    ("the text", "text", "the text"),
    ("tick the box", "_confirmed", "tick the box"),
)
_LABELS = {name: label for _, name, label in _FIELDS} | {
    "since": "From",
    "until": "Before",
    "product": "Repository",
    "runtime": "Agent",
    "name": "Folder or repository",
}
# Advice that only a terminal can follow, such as starting workers, is left as it is.
_ADVICE = {
    re.escape(HOW_TO_CHOOSE): "no judge is chosen; choose one under Model access",
    r"pipe in the key alone": "paste the key alone",
    r"give it with --resource, or the whole address with": "give the whole address as",
    r"leave it out for a list": "press “List models”",
    r"run this inside it, or name its instruction file with --file": (
        "tick “Everywhere”, or add the rule with `oko lessons add` inside the checkout"
    ),
    r"run (`oko lessons propose \S+`) inside it, or with --file PATH or --everywhere": (
        r"press “Propose it for everywhere” under Proposals, or run \1 inside the checkout"
    ),
    r", or name its instruction file with --file": "",
    r"`oko lessons propose \S+` asks (anyway|for one of its own)": (
        "“Propose anyway” under Lessons asks for a rule"
    ),
    r"; `oko approvals show \S+`": " under Proposals",
    r"pass (?=--skip-malformed)": "tick ",
    r"; leave out --session": "; clear the filters",
    r"`oko tasks judge --probe`": "“Probe judge” under Model access",
    r"`oko products exclude --remove [^`]*`": "“Keep a client out”",
    r"; give an age such as 7d": "; choose other dates",
    r"; `oko [^`]* (list|show)\b[^`]*` (shows|says)[^;]*": "",
    r"; `oko defects reopen[^;]*": "; reopen it first",
    r"with `oko model-service (set|show)`": "under Model access",
    r"\. In a terminal, .*": "",
}
_INVALID_FIELD = re.compile(r"(?:\w+\.)*?([a-zA-Z_]+)(?:\.\d+)?: (.*)", re.DOTALL)
_INVALID_VALUE = {
    r"^Field required.*": "this is empty; fill it in",
    r"^Input should be a valid integer.*": "give a whole number, in digits",
    r"^Input should be greater than or equal to": "give at least",
    r"^Input should be less than or equal to": "give at most",
    r"^(Input|String) should": "this must",
}


@dataclass(frozen=True)
class PageRefusal:
    words: str
    field: str | None
    """The name of the field that it is about, if it names one."""


def for_page(failure: Failure) -> PageRefusal:
    words, is_invalid = failure.message, failure.status == HTTPStatus.UNPROCESSABLE_ENTITY
    if is_invalid and (invalid := _INVALID_FIELD.fullmatch(words)):
        name, cause = invalid.groups()
        if name == "ids":
            return PageRefusal("nothing is ticked; tick the box of each one to change", name)
        return PageRefusal(f"{_LABELS.get(name, name)}: {_reworded(cause, _INVALID_VALUE)}", name)
    advised = _reworded(words, _ADVICE)
    named = [(advised.index(said), name) for said, name, _ in _FIELDS if said in advised]
    return PageRefusal(in_page_words(words), min(named)[1] if named else None)


def in_page_words(words: str) -> str:
    """Words any cause, such as why a pass stopped or why something is not judged yet."""
    labels = {rf"{said}(?![\w-])(?![^`]*`(?:\W|$))": label for said, _, label in _FIELDS}
    return _reworded(_reworded(words, _ADVICE), labels)


def _reworded(words: str, replacements: dict[str, str]) -> str:
    for pattern, replacement in replacements.items():
        words = re.sub(pattern, replacement, words)
    return words
