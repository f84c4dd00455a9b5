"""Secrets become Transcript Lake's marker before any text is stored or sent.

Only known forms are masked. A rule on entropy would also swallow paths, commit hashes and
branch names, which evidence needs.
"""

import hashlib
import re
from functools import cache

from ahocorasick_rs import AhoCorasick

from oko.assignments import assigned_secrets, is_placeholder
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


def mask(text: str) -> str:
    if starts := set(_STARTS.find_matches_as_strings(storable(text), overlapping=True)):
        text = _mask_forms(text, starts)
    return _mask_assignments(text)


def _mask_forms(text: str, starts: set[str]) -> str:
    if "PRIVATE KEY" in starts:
        text = _PRIVATE_KEY.sub(lambda hit: _marker("token", hit[0]), text)
    for start, rest in _TOKEN_FORMS:
        if start in starts:
            text = _token(start, rest).sub(lambda hit: _marker("token", hit[0]), text)
    if starts & _AUTHORIZATION_STARTS:
        text = _AUTHORIZATION.sub(lambda hit: _mask_secret(hit, "token"), text)
    for start, login in _LOGINS:
        if start in starts:
            text = login.sub(lambda hit: _mask_secret(hit, "assignment"), text)
    return text


@cache
def _token(start: str, rest: str) -> re.Pattern[str]:
    """A token starts a word, or follows an escape such as the `\\n` of text that is still JSON."""
    literal = re.escape(start)
    begins = rf"(?:(?<![A-Za-z0-9]{literal})|(?<=\\[nrt]{literal}))"
    return re.compile(f"{literal}{begins}(?:{rest})", re.ASCII)


def _marker(kind: str, secret: str) -> str:
    digest = hashlib.sha256(secret.encode()).hexdigest()
    return f"[masked:{kind}:{len(secret)}:{digest[:8]}]"


def _mask_secret(hit: re.Match[str], kind: str) -> str:
    if is_placeholder(hit["secret"]) or "[masked:" in hit[0]:
        return hit[0]
    start, end = (offset - hit.start() for offset in hit.span("secret"))
    return hit[0][:start] + _marker(kind, hit["secret"]) + hit[0][end:]


def _mask_assignments(text: str) -> str:
    pieces, done = [], 0
    for start, end in assigned_secrets(text):
        pieces += [text[done:start], _marker("assignment", text[start:end])]
        done = end
    return "".join(pieces) + text[done:]
