"""Secrets become Transcript Lake's marker before any text is stored or sent.

Only known forms are masked. A rule on entropy would also swallow paths, commit hashes and
branch names, which evidence needs.
"""

import hashlib
import re

MASK_MARKER = re.compile(r"\[masked:[a-z_]+:\d+:[0-9a-f]{8}\]")

_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
    r"(?:(?:(?!-----BEGIN ).){0,16000}?-----END [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
    r"|(?:(?:\s|\\[rn])*+[A-Za-z0-9+/=]{16,}+)+)",
    re.DOTALL,
)

# Each form is found by its literal start, which is many times quicker than one alternation.
_TOKEN_FORMS = [
    ("sk-", r"(?:ant|proj|svcacct|admin|or)-[\w-]{20,}|(?=[\w-]{0,60}[A-Z0-9])[A-Za-z0-9]{20,}"),
    ("sk_", r"(?:live|test)_[A-Za-z0-9]{16,}"),
    ("rk_", r"(?:live|test)_[A-Za-z0-9]{16,}"),
    ("whsec_", r"[A-Za-z0-9]{24,}"),
    ("gh", r"[pousr]_[A-Za-z0-9]{30,}"),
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
_TOKENS = [
    re.compile(
        # A token starts a word, or follows an escape such as the `\n` of text that is still JSON.
        rf"{literal}(?:(?<![A-Za-z0-9]{literal})|(?<=\\[nrt]{literal}))(?:{rest})",
        re.ASCII,
    )
    for literal, rest in ((re.escape(start), rest) for start, rest in _TOKEN_FORMS)
]

_URL_PASSWORD = re.compile(r"://[^\s/:@\"']{0,200}:(?P<secret>[^\s/\"']{1,400})@")
_AUTHORIZATION = re.compile(
    r"(?:earer|uthorization\\?[\"']?: ?\\?[\"']?(?:Basic|[Tt]oken)) +"
    r"(?P<secret>(?=[\w.~+/-]{0,200}[0-9=]|[a-z]{0,200}+[A-Z])[\w.~+/-]{16,}=*)",
    re.ASCII,
)

_LOGINS = [
    re.compile(form)
    for form in (
        r"curl [^\n|]{0,400}?(?<= )(?:-u ?|--user[ =])[\"']?[^\s:\"']{0,200}:(?P<secret>[^\s\"']+)",
        r"mysql(?:dump|admin)? [^\n|]{0,400}?(?<= )-p[\"']?(?P<secret>[^\s\"']+)",
        r"Cookie: ?(?P<secret>[\w.-]+=[^\n\"'\\]{8,4000})",
    )
]

_SECRET_NAME = re.compile(r"pass|secret|token|key|credential|_pwd|_auth")
_ASSIGNMENT = re.compile(
    r"(?P<name>pass(?:word|wd|phrase)?|secret(?:_key_base)?|token|key|credentials?|_pwd|_auth)"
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
_NOT_A_SECRET = re.compile(
    r"\$(?:[{(]|[\w:.>-]+(?:[/,)}\[]|\Z))|[<{%*\[(\"']|"
    r"\.{0,2}/|~/|\w+://|\.\.\.|(?:true|false|null|none|nil|undefined)\b",
    re.IGNORECASE,
)
_CODE = re.compile(r"[A-Za-z_][\w.]*[(\[]|[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+[,)}]*\Z|\w+[,)}]+\Z")
_PLAIN_WORD = re.compile(r"[A-Za-z_*.,:)-]+|[\d.,)]+|(?:u?int|float|[iuf])\d+\W*")


def mask(text: str) -> str:
    if "PRIVATE KEY" in text:
        text = _PRIVATE_KEY.sub(lambda hit: _marker("token", hit[0]), text)
    for form in _TOKENS:
        text = form.sub(lambda hit: _marker("token", hit[0]), text)
    text = _AUTHORIZATION.sub(lambda hit: _mask_secret(hit, "token"), text)
    for login in (_URL_PASSWORD, *_LOGINS):
        text = login.sub(lambda hit: _mask_secret(hit, "assignment"), text)
    return _mask_assignments(text)


def _marker(kind: str, secret: str) -> str:
    digest = hashlib.sha256(secret.encode()).hexdigest()
    return f"[masked:{kind}:{len(secret)}:{digest[:8]}]"


def _mask_secret(hit: re.Match[str], kind: str) -> str:
    if hit["secret"].startswith(("$", "<", "{", "*", "%s")) or "[masked:" in hit[0]:
        return hit[0]
    start, end = (offset - hit.start() for offset in hit.span("secret"))
    return hit[0][:start] + _marker(kind, hit["secret"]) + hit[0][end:]


def _mask_assignments(text: str) -> str:
    # U+0130 is the one character whose lower case is longer, which would shift the offsets.
    lowered = text.replace("\u0130", "I").lower()
    pieces, done = [], 0
    for name in _SECRET_NAME.finditer(lowered):
        hit = _ASSIGNMENT.match(text, name.start()) if name.start() >= done else None
        if hit and _assigns_a_secret(hit):
            value = "quoted" if hit["quote"] else "bare"
            pieces += [text[done : hit.start(value)], _marker("assignment", hit[value])]
            done = hit.end(value)
    return "".join(pieces) + text[done:]


def _assigns_a_secret(hit: re.Match[str]) -> bool:
    """Tells `DB_PASSWORD=hunter2` from `password: str` and `token = read_token()`."""
    before = hit.string[max(0, hit.start() - 60) : hit.start()]
    start = _NAME_START.search(before)
    name = (start[0] if start else "") + hit["name"]
    word, value = hit["name"].lower(), hit["quoted"] or hit["bare"]
    if _NOT_A_SECRET.match(value) or "[masked:" in value or before.endswith("[masked:"):
        return False
    if word == "pass" and not name.endswith(("_PASS", "_pass", "-pass")):
        return False
    if word == "key" and not _SECRET_KEY_NAME.search(name):
        return name.endswith("_KEY") and len(value) >= 24 and _looks_random(value)
    if hit["sign"] == " ":
        return name.startswith("--") and not _PLAIN_WORD.fullmatch(value)
    is_password = word.startswith(("pass", "_pwd"))
    if hit["quote"]:
        return is_password or (len(value) >= 8 and " " not in value)
    is_setting = hit["sign"] == "=" and (name.isupper() or name.startswith("--"))
    if (_CODE.match(value) and not (is_setting and not {"(", "["} & {*value})) or (
        not is_password and len(value) < 6
    ):
        return False
    if hit["sign"] == "=":
        return value.lower() != name.lower()
    return not _PLAIN_WORD.fullmatch(value) or (is_password and name.isupper())


def _looks_random(value: str) -> bool:
    return all(re.search(kind, value) for kind in ("[a-z]", "[A-Z]", "[0-9]"))
