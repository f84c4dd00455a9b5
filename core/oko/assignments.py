"""Finding secrets by the name they are assigned to: `DB_PASSWORD=hunter2`, not `password: str`."""

import re
from collections.abc import Iterator

from ahocorasick_rs import AhoCorasick

from oko.text import storable

_SECRET_NAME = AhoCorasick(["pass", "secret", "token", "key", "credential", "pwd", "_auth"])
_ASSIGNMENT = re.compile(
    r"(?P<name>pass(?:word|wd|phrase)?|secret(?:_key_base)?|token|key|credentials?|pwd|_auth)"
    r"(?:\\?[\"'])?(?P<sign>[ \t]{0,8}(?::=|=>|=(?!=)|:(?!:))[ \t]{0,8}| (?=[^\s-]))"
    r"(?:(?P<quote>\\?[\"'])(?P<quoted>[^\n]{3,400}?)(?P=quote)"
    r"|(?P<bare>(?:[^\s\"'`&;\\]|[&;](?![\s&;\"'`\\]|\w+=|\Z)){3,}+))",
    re.IGNORECASE,
)
_NAME_START = re.compile(r"[\w.-]*\Z")
_SECRET_KEY_NAME = re.compile(
    r"(?:api|access|secret|private|signing|encryption|master|auth|license|account)[_.-]?key\Z",
    re.IGNORECASE,
)
_PLACEHOLDER = re.compile(
    r"\$(?:[{(]|[\w:.>-]+(?:[/,)}\[]|\Z))|%(?:[sv]\b|\(|\w+%)|\*+[A-Za-z_]*[,)]*\Z|[<{\[(\"']"
    r"|\w+://|\.\.\.|(?:true|false|null|none|nil|undefined)\b",
    re.IGNORECASE,
)
_PATH = re.compile(r"(?:\.{0,2}|~)/")
# As in `git show fix-token:src/app.py`, or a line of grep's.
_REVISION_OR_LINE = re.compile(r"\d+:|[0-9a-f]{40}\Z|[\w.-]*[/.]")
_CODE = re.compile(r"[A-Za-z_][\w.]*[(\[]|[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+[,)}]*\Z|\w+[,)}]+\Z")
_PLAIN_WORD = re.compile(r"[A-Za-z_*.,:)-]{1,23}|[\d.,)]+|(?:u?int|float|[iuf])\d+\W*")
_TYPE_OR_RULE = re.compile(r"(?i:str|string|text|bytes|required|optional|\w*secret\w*|\w*password)")


def assigned_secrets(text: str) -> Iterator[tuple[int, int]]:
    """Where each one starts and ends, in order."""
    # U+0130 is the one character whose lower case is longer, which would shift the offsets.
    lowered, done = storable(text).replace("\u0130", "I").lower(), 0
    for _, name_start, _ in _SECRET_NAME.find_matches_as_indexes(lowered):
        hit = _ASSIGNMENT.match(text, name_start) if name_start >= done else None
        if hit and _assigns_a_secret(hit):
            start, done = hit.span("quoted" if hit["quote"] else "bare")
            yield start, done


def is_placeholder(value: str) -> bool:
    return bool(_PLACEHOLDER.match(value))


def _assigns_a_secret(hit: re.Match[str]) -> bool:
    before = hit.string[max(0, hit.start() - 60) : hit.start()]
    start = _NAME_START.search(before)
    name = (start[0] if start else "") + hit["name"]
    word, value = hit["name"].lower(), hit["quoted"] or hit["bare"]
    if is_placeholder(value) or "[masked:" in value or before.endswith("[masked:"):
        return False
    if _PATH.match(value) and not (_looks_random(value) and "." not in value and word != "pwd"):
        return False
    if word == "pass" and not name.endswith(("_PASS", "_pass", "-pass")):
        return False
    if word == "key" and not _SECRET_KEY_NAME.search(name):
        return name.endswith("_KEY") and _looks_random(value)
    if hit["sign"] == " ":
        return name.startswith("--") and not _PLAIN_WORD.fullmatch(value)
    is_password = word.startswith(("pass", "pwd"))
    if hit["quote"]:
        return is_password or (len(value) >= 8 and " " not in value)
    return _is_bare_secret(hit, name, is_password)


def _is_bare_secret(hit: re.Match[str], name: str, is_password: bool) -> bool:
    value, sign = hit["bare"], hit["sign"]
    is_setting = sign == "=" and (name.isupper() or name.startswith("--"))
    if _CODE.match(value) and not (is_setting and not {"(", "["} & {*value}):
        return False
    if (not is_password and len(value) < 6) or (sign == ":" and _REVISION_OR_LINE.match(value)):
        return False
    if sign == "=":
        return value.lower() != name.lower()
    if not _PLAIN_WORD.fullmatch(value):
        return True
    # A plain word is a password where it ends the line, as in YAML, and is no type's name.
    ends_line = hit.string[hit.end() : hit.end() + 1] in ("", "\r", "\n")
    is_yaml = ":" in sign and ends_line and value.isalnum() and not _TYPE_OR_RULE.fullmatch(value)
    return is_password and (name.isupper() or is_yaml)


def _looks_random(value: str) -> bool:
    return len(value) >= 24 and all(re.search(kind, value) for kind in ("[a-z]", "[A-Z]", "[0-9]"))
