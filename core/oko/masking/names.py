"""How much a name, such as `DB_PASSWORD` or `cacheKey`, says about its value."""

import re
from enum import IntEnum
from functools import lru_cache

from oko.masking.values import words_of

CUES = (
    *("pass", "pwd", "_pw", "secret", "token", "key", "cred", "auth"),
    *("sig=", "signature", "_pat", "salt", "sessionid", "session="),
)


class Holds(IntEnum):
    NOTHING = 0
    PERHAPS = 1
    """A secret only if the value looks generated."""
    TOKEN = 2
    """A secret, or else a parser's or a model's token."""
    SECRET = 3
    PASSWORD = 4
    """A secret that a person may have chosen, so that it can be any word."""


_KEY_KINDS = "api|access|secret|private|signing|encryption|master|auth|licen[sc]e|account|client"
# Matched against a name's words, joined by spaces, up to some word's end. The first match wins.
_ENDINGS = [
    (re.compile(f"(?:{ending})\\Z"), holds)
    for ending, holds in (
        (r"(?:by|com|sur|tres|over|under|low|high) ?pass|\bold ?pwd", Holds.NOTHING),
        (r"(?:public|pub|primary|foreign|sort|cache|partition|idempotency) ?keys?", Holds.NOTHING),
        (r"(?:page|pad|eos|bos|unk|sep|cls|mask|cancellation|continuation) token", Holds.NOTHING),
        (r"\b(?:first|second|third|last|next|single|multi|render|tests?|all) pass", Holds.PERHAPS),
        (r"pass ?(?:word|wd|phrase|code)|pass|pwd|\bpw", Holds.PASSWORD),
        (rf"secret|(?:{_KEY_KINDS}) ?keys?|secret key base", Holds.SECRET),
        (r"token|credentials?|\bcreds", Holds.TOKEN),
        (r"keys?|(?:token|secret|password)s|auth|\b(?:sig|signature|pat|salt)", Holds.PERHAPS),
        (r"^(?:j?sessionid|session)", Holds.PERHAPS),
    )
]
# After the telling word, these say which secret it is, and those say that it is about one.
_VARIANTS = re.compile(
    r"prod(?:uction)?|stag(?:e|ing)|dev(?:elopment)?|test|live|local|qa|uat|ci|old|new|admin|root"
    r"|primary|secondary|backup|value|string|str|data|plain|raw|b|base|hex|v|\d+"
)
_ABOUT = re.compile(
    r"(?:id|name|file|path|dir|url|uri|type|kind|len|length|count|size|limit|field|label|ref|arn"
    r"|env|var|header|prefix|endpoint|at|time|ttl|usage|error|policy|hint|regex|pattern|version"
    r"|fingerprint|sha|digest|address|mode|method|provider|source|format|algorithm)s?"
)


@lru_cache(4096)
def holds(name: str) -> Holds:
    words = words_of(name)
    most = Holds.PASSWORD
    while words:
        joined = " ".join(words)
        for ending, held in _ENDINGS:
            if ending.search(joined):
                return min(held, most)
        last = words.pop()
        if _ABOUT.fullmatch(last):
            break
        if not _VARIANTS.fullmatch(last):
            most = Holds.PERHAPS
    return Holds.NOTHING
