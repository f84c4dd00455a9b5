"""Secrets become Transcript Lake's marker before any text is stored or sent.

Only known forms are masked. A rule on entropy would also swallow paths, commit hashes and
branch names, which evidence needs.
"""

import hashlib
import re
from collections.abc import Iterator
from functools import cache

from ahocorasick_rs import AhoCorasick

from oko.text import storable

MASK_MARKER = re.compile(r"\[masked:[a-z_]+:\d+:[0-9a-f]{8}\]")

_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
    r"(?:(?:(?!-----BEGIN ).){0,16000}?-----END [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
    r"|(?:(?:\s|\\[rn])*+[A-Za-z0-9+/=]{16,}+)+)",
    re.DOTALL,
)

# Each form has a literal start, and is tried only on a text that holds it.
_TOKEN_FORMS = [
    (
        "sk-",
        r"(?=[\w-]{0,60}[A-Z0-9])(?:(?:ant|proj|svcacct|admin|or)-[\w-]{20,}|[A-Za-z0-9]{20,})",
    ),
    ("sk_", r"(?:live|test)_[A-Za-z0-9]{16,}"),
    ("rk_", r"(?:live|test)_[A-Za-z0-9]{16,}"),
    ("whsec_", r"[A-Za-z0-9]{24,}"),
    *((f"gh{kind}_", r"[A-Za-z0-9]{30,}") for kind in "pousr"),
    ("github_pat_", r"\w{30,}"),
    ("glpat-", r"[\w-]{20,}"),
    ("xox", r"[abeprs]-[A-Za-z0-9-]{10,}"),
    ("xapp-", r"\d-[A-Za-z0-9-]{20,}"),
    ("hooks.slack.com/services/", r"[A-Za-z0-9/]{20,}"),
    ("AKIA", r"[A-Z0-9]{16}\b"),
    ("ASIA", r"[A-Z0-9]{16}\b"),
    ("AIza", r"[\w-]{35,}"),
    ("ya29.", r"[\w-]{30,}"),
    ("GOCSPX-", r"[\w-]{20,}"),
    ("hf_", r"[A-Za-z0-9]{30,}"),
    ("gsk_", r"[A-Za-z0-9]{40,}"),
    ("xai-", r"[A-Za-z0-9]{40,}"),
    ("npm_", r"[A-Za-z0-9]{36,}"),
    ("pypi-", r"AgE[\w-]{40,}"),
    ("dop_v1_", r"[0-9a-f]{64}"),
    ("SG.", r"[\w-]{20,}\.[\w-]{30,}"),
    ("AGE-SECRET-KEY-", r"[A-Z0-9]{40,}"),
    ("eyJ", r"[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*"),
]

_AUTHORIZATION_STARTS = {"earer", "uthorization"}
_AUTHORIZATION = re.compile(
    r"(?:earer|uthorization\\?[\"']?: ?\\?[\"']?(?:Basic|[Tt]oken)) +"
    r"(?P<secret>(?=[\w.~+/-]{0,200}[0-9=]|[a-z]{0,200}+[A-Z])[\w.~+/-]{16,}=*)",
    re.ASCII,
)

_LOGINS = [
    (start, re.compile(start + rest))
    for start, rest in (
        # A port and a path would look the same as a password with a slash.
        (
            "://",
            r"[^\s/:@\"']{0,200}:(?!\d*/)(?P<secret>[^\s\"',@]{1,400}(?:@[^\s\"'/,]{0,400})?)@",
        ),
        ("://", r"(?P<secret>(?=[\w-]{0,200}\d)[\w-]{20,400})@"),
        (
            "curl ",
            r"[^\n|]{0,400}?(?<= )(?:-u ?|--user[ =])[\"']?[^\s:\"']{0,200}:(?P<secret>[^\s\"']+)",
        ),
        ("mysql", r"(?:dump|admin)? [^\n|]{0,400}?(?<= )-p[\"']?(?P<secret>[^\s\"']+)"),
        ("Cookie:", r" ?(?P<secret>[\w.-]+=[^\n\"'\\]{8,4000})"),
    )
]
_STARTS = AhoCorasick(
    {"PRIVATE KEY", *_AUTHORIZATION_STARTS, *(start for start, _ in (*_TOKEN_FORMS, *_LOGINS))}
)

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


def mask(text: str) -> str:
    """Replaces each secret in the text with a marker of its kind, length and hash."""
    if starts := set(_STARTS.find_matches_as_strings(storable(text), overlapping=True)):
        text = _mask_forms(text, starts)
    return _mask_assignments(text)


def _mask_forms(text: str, starts: set[str]) -> str:
    if "PRIVATE KEY" in starts:
        text = _PRIVATE_KEY.sub(lambda hit: _marker("token", hit[0]), text)
    for start, rest in _TOKEN_FORMS:
        if start in starts:
            text = _token_pattern(start, rest).sub(lambda hit: _marker("token", hit[0]), text)
    if starts & _AUTHORIZATION_STARTS:
        text = _AUTHORIZATION.sub(lambda hit: _mask_secret(hit, "token"), text)
    for start, login in _LOGINS:
        if start in starts:
            text = login.sub(lambda hit: _mask_secret(hit, "assignment"), text)
    return text


@cache
def _token_pattern(start: str, rest: str) -> re.Pattern[str]:
    """Compiles a token's pattern, to match at a word's start or after a JSON escape like `\\n`."""
    literal = re.escape(start)
    begins = rf"(?:(?<![A-Za-z0-9]{literal})|(?<=\\[nrt]{literal}))"
    return re.compile(f"{literal}{begins}(?:{rest})", re.ASCII)


def _marker(kind: str, secret: str) -> str:
    digest = hashlib.sha256(secret.encode()).hexdigest()
    return f"[masked:{kind}:{len(secret)}:{digest[:8]}]"


def _mask_secret(hit: re.Match[str], kind: str) -> str:
    if _is_placeholder(hit["secret"]) or "[masked:" in hit[0]:
        return hit[0]
    start, end = (offset - hit.start() for offset in hit.span("secret"))
    return hit[0][:start] + _marker(kind, hit["secret"]) + hit[0][end:]


def _mask_assignments(text: str) -> str:
    pieces, done = [], 0
    for start, end in _assigned_secrets(text):
        pieces += [text[done:start], _marker("assignment", text[start:end])]
        done = end
    return "".join(pieces) + text[done:]


def _assigned_secrets(text: str) -> Iterator[tuple[int, int]]:
    """Yields the span of each secret that its name gives away, as in `DB_PASSWORD=hunter2`."""
    # U+0130 is the one character whose lower case is longer, which would shift the offsets.
    lowered, done = storable(text).replace("\u0130", "I").lower(), 0
    for _, name_start, _ in _SECRET_NAME.find_matches_as_indexes(lowered):
        hit = _ASSIGNMENT.match(text, name_start) if name_start >= done else None
        if hit and _assigns_a_secret(hit):
            start, done = hit.span("quoted" if hit["quote"] else "bare")
            yield start, done


def _is_placeholder(value: str) -> bool:
    return bool(_PLACEHOLDER.match(value))


def _assigns_a_secret(hit: re.Match[str]) -> bool:
    before = hit.string[max(0, hit.start() - 60) : hit.start()]
    start = _NAME_START.search(before)
    name = (start[0] if start else "") + hit["name"]
    word, value = hit["name"].lower(), hit["quoted"] or hit["bare"]
    if _is_placeholder(value) or "[masked:" in value or before.endswith("[masked:"):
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
