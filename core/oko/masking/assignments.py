"""Secrets that their names give away, as in `DB_PASSWORD=hunter2`, told apart from code."""

import re
from typing import NamedTuple

from oko.masking.names import CUES, Holds, holds
from oko.masking.rules import NEWLINE, QUOTE, SPACE, Rule, Secret, compiled
from oko.masking.values import is_path, is_placeholder, is_random, words_of

_GAP = rf"{SPACE}{{0,80}}+"
_BARE = r"""(?:[^\s"'`&;\\<]|<(?!/)|[&;](?![\s&;"'`\\]|[\w ]{1,40}=|\Z))"""
_TYPE = r"(?: ?: ?| )[&A-Za-z][\w&'\[\]<>|.? ]{0,40}?(?= ?=)"
_OPENING = rf"(?:[bfru]|r\#|@)?{QUOTE}"
# What a numbered listing or a diff puts before each line.
_MARGIN = r"(?: {0,8}\d{1,7}(?:\t|\\{1,4}t|→)|[+-])?"
# What stands between a name and its value. The group's name says how firmly it binds them.
_SIGNS = (
    rf"(?P<block>:{_GAP}[|>][+-]?{_GAP}{NEWLINE}{_MARGIN}(?P<indent>{SPACE}{{1,80}}+))",
    rf"(?P<pair>,?(?:\s|{NEWLINE}){{1,80}}+(?:{QUOTE})?(?i:value|default)(?:{QUOTE})?{_GAP}[:=]{_GAP})",
    rf"(?P<typed>{_TYPE} ?= ?(?={_OPENING}))",
    rf"(?P<loose>\)?{_GAP}(?:,|\|\||\?\?|or|[=!]==?|\(|:?= ?[A-Z][\w:]{{1,30}}\(|: Some\(|[:=] ?\[)"
    rf"{_GAP}(?:default ?= ?)?(?={_OPENING}))",
    rf"(?P<sign>(?:\*\*)?{_GAP}(?::[=-]|=>|\??=(?![=~])|%3[Dd]|: !!str|:(?!:)"
    rf"|>(?=[^\s<]{{1,200}}</))(?:\*\* )?"
    rf"{_GAP}(?:{NEWLINE}{_GAP}(?={_OPENING}))?)",
    # Prose is full of these names, so a value after a mere space must look unlike a word.
    rf"(?P<space>{SPACE}{{1,80}}+(?:is:? |\| +)?"
    rf"(?={QUOTE}|[A-Za-z]?[a-z]{{0,40}}+[A-Z\d+/!@#$%*]|[a-z]{{4,40}}+(?:{NEWLINE}|\Z)))",
)
_ASSIGNMENT = re.compile(
    rf"(?P<name>[\w-]{{1,60}}+)(?:{QUOTE})?(?:\[\d*\]|\])?(?:{'|'.join(_SIGNS)})"
    rf"(?:(?:[bfru]|r\#|@)?(?P<quote>{QUOTE})(?:(?P=quote){{2}})?|(?=[^\s\"'`\\]))",
    re.ASCII,
)
_NAME_START = re.compile(r"[A-Za-z0-9_-]*")
_NEXT_NAME = re.compile(r"(?i:[a-z_]{0,30}?(?:key|token|secret|pass(?:word)?|auth))[=:][^=]")
_KIND_OF_KEY = re.compile(r"(?i:api|access|secret) \Z")
_NEXT_ITEM = re.compile(rf"{QUOTE}, ?{QUOTE}(?P<item>[\w+/=.-]{{8,}}+)")
_BARE_START = re.compile(f"{_BARE}{{1,120}}+")
_BARE_REST = re.compile(f"{_BARE}*+")
_LINE_END = re.compile(rf"""{SPACE}{{0,80}}(?:{NEWLINE}|\Z|\#|\\*["'`])""")

_EXPRESSION = re.compile(
    r"[&*!(\[{@:-]{0,3}(?P<head>[A-Za-z_$][\w$]*+)(?:!?[(\[]|<|\{|(?:[?!]?\.|::|->)[A-Za-z_#(\[<])"
)
_SCOPED = re.compile(r"(?:self|this|os|process|settings|config|cfg|args|env|req|request|var)\.\w")
_VARIABLE = re.compile(r"[&*!(\[{:]{0,3}[A-Za-z_][\w-]*[?!]?[.:]?")
# As in `git show fix-token:src/app.py`, or a line of grep's.
_REVISION_OR_LINE = re.compile(r"\d+[:-]|[0-9a-f]{40}\Z|[\w.-]*[/.]")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_PROSE = re.compile(
    r"(?i:\b(?:password|token|key|secret|the|is|not|must|your|to|for|or|and)s?\b)"
    r"|\A[A-Z][a-z]+ |\A\W|[ :]\Z|[^\x00-\x7f]"
)
_NO_PASSWORD = re.compile(
    r"(?i:str|string|text|bytes|bool|boolean|any|unknown|number|required|optional|yes|no|value"
    r"|input|hash|hashed|empty|missing|invalid|incorrect|ok|pw|pwd|pass|new|await"
    r"|(?:u?int|[iuf]|varchar)\d*)"
)
_TECHNICAL = re.compile(
    r"(?i:u?int|float|base|utf|sha|md|aes|rsa|ed|x|oauth|argon|pbkdf)"
    r"(?:2|5|8|16|32|64|128|256|512|509|25519)[A-Za-z_]*\Z"
)
_TELLING_WORDS = {"password", "pass", "passwd", "pwd", "pw", "secret", "token", "key"}


class _Assignment(NamedTuple):
    before: str
    name: str
    held: Holds
    sign: str
    value: str
    ends_line: bool
    is_followed_by_code: bool


def _find(text: str, at: int, found: list[Secret]) -> int:
    if not (hit := _ASSIGNMENT.match(text, at)):
        return at
    before, name = _name_at(text, hit)
    if (held := holds(name)) is Holds.NOTHING or before.endswith("[masked:"):
        return hit.end("name")
    start = hit.end()
    if held < Holds.SECRET and _NEXT_NAME.match(text, start):
        return start
    quoted = compiled(_quoted(hit["quote"])).match(text, start) if hit["quote"] else None
    # An unclosed quote may have been cut off, or may close the string that the name is in.
    if not (given := quoted or _BARE_START.match(text, start)):
        return hit.end("name")
    value = given[0] if quoted else given[0].rstrip(",)]}")
    assigned = _Assignment(
        before,
        name,
        held,
        text[hit.end("name") : start] if hit["sign"] is None else hit["sign"],
        value,
        bool(_LINE_END.match(text, given.end())),
        value != given[0] or text.startswith(";", given.end()),
    )
    if not _is_secret(assigned, hit, is_quoted=bool(quoted)):
        return hit.end("name")
    end = given.end() if quoted else _bare_end(text, hit)
    found.append(Secret(start, end, "assignment"))
    while quoted and "[" in assigned.sign and (item := _NEXT_ITEM.match(text, end)):
        found.append(Secret(*item.span("item"), "assignment"))
        end = item.end()
    return end


def _name_at(text: str, hit: re.Match[str]) -> tuple[str, str]:
    """What comes just before the name that the hit is in, and the whole name."""
    before = text[max(0, hit.start() - 60) : hit.start()]
    backwards = _NAME_START.match(before[::-1])
    start = len(before) - (backwards.end() if backwards else 0)
    start += before[:start].endswith("\\") and before.startswith(("n", "r", "t"), start)
    if spelt_out := _KIND_OF_KEY.search(before, max(0, start - 8), start):
        start = spelt_out.start()
    return before[:start], before[start:] + hit["name"]


def _quoted(quote: str) -> str:
    """The pattern of a string's contents, which may hold quotes that are escaped once more."""
    mark, closing = quote[-1], re.escape(quote)
    return rf"(?:[^\n\\{mark}]++|(?!{closing})\\++[^\n])*+(?={closing})"


def _bare_end(text: str, hit: re.Match[str]) -> int:
    rest = _BARE_REST
    if hit["block"]:
        rest = compiled(rf"[^\n\\]*+(?:{NEWLINE}{_MARGIN}{re.escape(hit['indent'])}[^\n\\]++)*+")
    whole = rest.match(text, hit.end())
    return hit.end() + len(whole[0].rstrip(",)]}\r") if whole else "")


def _is_secret(assigned: _Assignment, hit: re.Match[str], *, is_quoted: bool) -> bool:
    value, held = assigned.value, assigned.held
    if len(value) < 3 or is_placeholder(value) or is_path(value):
        return False
    if assigned.name == "PWD" and "/" in value:
        return False
    if not is_quoted and _is_code(assigned):
        return False
    if held is Holds.PERHAPS:
        return not hit["space"] and _is_generated(assigned, is_loose=bool(hit["loose"]))
    if hit["space"]:
        return _follows_a_space(assigned, is_quoted=is_quoted)
    if hit["loose"]:
        is_default = assigned.name.isupper() and not value.isupper() and held > Holds.TOKEN
        is_odd = is_random(value) or (held is Holds.PASSWORD and _has_digit(value))
        return " " not in value and (is_default or is_odd)
    if is_quoted:
        return _is_quoted_secret(assigned)
    if hit["quote"]:
        return is_random(value) or _is_jumbled(value)
    return _is_bare_secret(assigned, is_setting=bool(hit["pair"] or hit["block"]))


def _is_code(assigned: _Assignment) -> bool:
    value = assigned.value
    if assigned.sign == ":" and _REVISION_OR_LINE.match(value) and not value.isalnum():
        return True
    if assigned.sign == ":" and assigned.before.endswith("/") and _REVISION_OR_LINE.match(value):
        return True
    if not (code := _EXPRESSION.match(value)) or is_random(code["head"]):
        return False
    if _is_setting(assigned) and not (_SCOPED.match(value) or {"(", "["} & {*value}):
        return False
    # Symbols in a generated password can look like a call on a short name.
    return bool(re.fullmatch(r"\W*(?:[a-z_]+\d*|[A-Z][a-z]*)", code[0][:-1].rstrip(".?!:->"))) or (
        not is_random(value) or len(code["head"]) >= 8
    )


def _is_setting(assigned: _Assignment) -> bool:
    """Whether it is written as in a shell, a URL or a connection string, where values are bare."""
    name = assigned.name
    if assigned.sign == "=" and assigned.before.endswith(("?", "&", ";")):
        return True
    is_shell = name.isupper() or name.startswith("-")
    return assigned.sign in ("=", ":-", ">") and (is_shell or assigned.sign == ">")


def _is_generated(assigned: _Assignment, *, is_loose: bool) -> bool:
    name, value = assigned.name.lower(), assigned.value
    if "sig" in name and not (assigned.sign == "=" or "-" in name):
        return False
    if name in ("key", "keys", "session") and (is_loose or _UUID.match(value)):
        return False
    return len(value) >= 16 and not re.search(r"[ \\]|[^ -~]", value) and is_random(value)


def _follows_a_space(assigned: _Assignment, *, is_quoted: bool) -> bool:
    name, value = assigned.name, assigned.value
    if " " in value or not value.isascii():
        return False
    if assigned.before.endswith(("ENV ", "setx ", "setenv ")) or name == "requirepass":
        return True
    if assigned.held is Holds.PASSWORD and name.lower() != "pass":
        is_sql = name == "PASSWORD" and assigned.sign == " '"
        if (is_quoted and is_sql) or re.fullmatch(r"[A-Za-z]{4,}\d+[!.]?", value):
            return True
    if name.startswith("--"):
        return is_random(value) or _is_jumbled(value)
    return len(value) >= 16 and is_random(value)


def _is_quoted_secret(assigned: _Assignment) -> bool:
    value = assigned.value
    if " " in value:
        return assigned.held > Holds.TOKEN and not _PROSE.search(value) and "(" not in value
    if is_random(value) or (assigned.held > Holds.TOKEN and _is_jumbled(value)):
        return True
    if assigned.held is Holds.TOKEN or assigned.name.lower() == "pass":
        return len(value) >= 6 and _has_digit(value) and value[0].isalnum()
    # A label or a field's name, as in `confirmPassword: "confirm_password"`.
    words = {*words_of(value)}
    if (words and words <= {*words_of(assigned.name)}) or _NO_PASSWORD.fullmatch(value):
        return False
    is_variable = bool(re.fullmatch(r"[A-Z]+(?:_[A-Z]+)+", value))
    return not is_variable and (assigned.held is Holds.PASSWORD or len(value) >= 6)


def _is_bare_secret(assigned: _Assignment, *, is_setting: bool) -> bool:
    name, value = assigned.name, assigned.value
    is_password = assigned.held is Holds.PASSWORD
    if is_random(value):
        return True
    if _TECHNICAL.match(value) or _NO_PASSWORD.fullmatch(value):
        return False
    if len(value) < (4 if is_password else 6):
        return False
    words = words_of(value)
    is_named = bool(_TELLING_WORDS.intersection(words)) and bool(re.search(r"_|.[A-Z]", value))
    if is_setting or _is_setting(assigned):
        return not (is_named and assigned.is_followed_by_code and not _has_digit(value))
    if name in ("PASS", "Pass") or (name == "pass" and not _has_digit(value)):
        return False  # a test's result
    if not _VARIABLE.fullmatch(value):
        is_symbolic = bool(re.fullmatch(r"\w[!-~]*", value))
        return is_symbolic and (is_password or (len(value) >= 12 and _has_digit(value)))
    if (is_named and not re.search(r"\d\d", value)) or not value[0].isalnum():
        return False
    is_data = assigned.sign == "=" or (":" in assigned.sign and "=" not in assigned.sign)
    is_alone = is_data and assigned.ends_line and not assigned.is_followed_by_code
    if is_alone and _is_jumbled(value):
        return True
    if assigned.held is Holds.TOKEN or (words[0] in _TELLING_WORDS and len(words[-1]) == 1):
        return bool(re.search(r"\d{3}", value))
    if _has_digit(value):
        return True
    # A plain word is a secret only where it ends the line, as in YAML or a properties file.
    is_word = bool(re.fullmatch(r"[a-z-]+", value)) and value != name.lower()
    return is_alone and is_word and (is_password or name.isupper() or "-" in value)


def _is_jumbled(value: str) -> bool:
    """Whether a long value mixes cases or digits more than a name does, though it has words."""
    words = words_of(value)
    is_mixed = len(words) > 3 and any(len(word) < 3 for word in words[:-1])
    return len(value) >= 14 and value.isalnum() and is_mixed and not _TELLING_WORDS & {*words}


def _has_digit(value: str) -> bool:
    return any(map(str.isdigit, value))


RULE = Rule(CUES, _find)
