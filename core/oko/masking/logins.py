"""Secrets known by their place: in a URL, a header, a command's flag or a statement."""

import re

from oko.masking.rules import NEWLINE, QUOTE, SPACE, Rule, Secret, begins_word, by_pattern, compiled
from oko.masking.values import is_literal, is_path, is_placeholder, is_random

_WORD = r"""[^\s"'`\\]"""
# A shell's argument: what is inside its quotes, or else all of it.
_ARGUMENT = (
    rf"""(?:{QUOTE})?(?P<secret>(?<=")[^"\n]{{1,400}}?(?=\\*")|(?<=')[^'\n]{{1,400}}?(?=\\*')"""
    rf"|(?!-){_WORD}+(?<![;)]))"
)
_LOGIN = rf"""(?:{QUOTE})?(?!\d+:\d+\b)[^\s:"']{{0,200}}:(?!//){_ARGUMENT}"""
_COOKIES = r"""(?P<secret>[\w.-]{1,100}=(?:[^\n"'`\\]){6,}+)"""
_CONTINUED = rf"\\{{1,4}}{NEWLINE}"

_URL_PASSWORD = (
    # A port and a path would look the same as a password with a slash.
    r"""://(?:[^\s/:"'\[]{0,200}+:(?!\d*/|\d{2,5}[,?#)\]])"""
    r"""(?P<secret>(?:(?!://)[^\s"'`@\\]){1,2000}+(?:@[^\s"'`/,@\\]{0,100}+(?=@)){0,4})@)"""
)
_SCHEME = r"(?:[A-Z]?[a-z]{2,10}|[A-Z]{2,10}|OAuth)(?:-?[A-Z][a-z]{2,10})?"
_HEADER_SIGN = (
    rf"(?:{QUOTE})?\]?{SPACE}{{0,40}}(?:=>|[:=]|,(?= ?{QUOTE})){SPACE}{{0,40}}\[?(?:[fb]?{QUOTE})?"
)
_CREDENTIAL = r"(?P<secret>[\w.~+/:|!@#*^%$-]{8,}+=*+)(?![(\[])"
_USER_AND_PASSWORD = (
    rf"(?i:auth|login) ?=? ?\({QUOTE}[^\s\"']{{1,200}}{QUOTE}, ?(?={QUOTE}){_ARGUMENT}"
)
_PIPED = (
    rf"echo (?:-n )?(?:{QUOTE})?(?P<secret>{_WORD}{{1,2000}}+)(?:{QUOTE})? ?\| ?"
    r"(?:sudo -S|[^\n|]{0,200}?--(?:password-stdin|with-token))"
)

# A program, and the flags that take its password.
_FLAGS = {
    "curl": [
        rf" (?:-[a-zA-Z]{{0,4}}[uU] ?|--(?:proxy-)?user[ =]){_LOGIN}",
        rf" (?:-b ?|--cookie[ =])\$?(?:{QUOTE})?{_COOKIES}",
    ],
    "mysql mariadb 7z": [rf" -p(?!(?:rint[0f]?|rune|ath|erm|ort|\d+:\d+)\b){_ARGUMENT}"],
    "sshpass": [rf"(?<=sshpass)(?: -v)? -p ?{_ARGUMENT}"],
    "redis-cli valkey-cli": [rf" (?:-a|--pass) {_ARGUMENT}"],
    "mongo login": [rf" -p (?!\d+(?::\d+)?(?!\w)){_ARGUMENT}"],
    "sqlcmd mosquitto_ zip": [rf" -P ?{_ARGUMENT}"],
    "ldapsearch ldapadd ldapmodify": [rf" -w ?{_ARGUMENT}"],
    "openssl": [rf" (?:-k |-pass(?:in|out|word)? pass:){_ARGUMENT}"],
    "keytool jarsigner": [rf" -(?:src|dest)?(?:store|key)pass {_ARGUMENT}"],
    "ssh-keygen": [rf" -[NP] {_ARGUMENT}"],
    "smbclient": [rf" -U ?[\w.-]{{1,100}}%{_ARGUMENT}"],
    "secret": [rf"(?<=secret) set \S{{1,200}} (?:-b|--body) {_ARGUMENT}"],
    "htpasswd": [rf" -[a-zA-Z]{{0,4}}b[a-zA-Z]{{0,4}} (?:\S{{1,200}} ){{1,2}}{_ARGUMENT}"],
}
_COMMAND = (
    rf"[\w-]{{1,30}}+(?:\.exe)?(?= )(?:[^\n\\|&;]++|{_CONTINUED}|\\++(?!n)|[|&](?![ &|])"
    r"|;(?! (?![\w.-]{1,60}=)))*+"
)


def _by_flags(programs: str, flags: list[str]) -> Rule:
    def find(text: str, at: int, found: list[Secret]) -> int:
        command = compiled(_COMMAND).match(text, at)
        if not command or not begins_word(text, at):
            return at
        for flag in flags:
            for hit in compiled(flag).finditer(text, at, command.end()):
                if is_literal(hit["secret"]) and not is_path(hit["secret"]):
                    found.append(Secret(*hit.span("secret"), "assignment"))
        return command.end()

    return Rule(tuple(programs.split()), find)


def _is_credential(value: str) -> bool:
    is_plain = not (is_random(value) or re.search(r"\d|=\Z", value)) or is_path(value)
    return not (is_plain or is_placeholder(value) or re.fullmatch(r"[a-z]+(?:[._]\w+)+", value))


def _is_given(value: str) -> bool:
    return is_literal(value) and not value.isupper()


def _holds_cookie(value: str) -> bool:
    return is_literal(value.partition("=")[2])


RULES = [
    by_pattern("assignment", "://", _URL_PASSWORD, is_literal),
    by_pattern("assignment", "://", r"://(?P<secret>[\w-]{16,400}+)(?::[\w-]{0,20})?@", is_random),
    by_pattern("token", "bearer ", rf"(?i:bearer) +{_CREDENTIAL}", _is_credential),
    by_pattern(
        "token",
        "authorization",
        rf"(?i:authorization){_HEADER_SIGN}(?:{_SCHEME} +)?{_CREDENTIAL}",
        _is_credential,
    ),
    by_pattern("assignment", "cookie", rf"(?i:cookie){_HEADER_SIGN}{_COOKIES}", _holds_cookie),
    by_pattern(
        "assignment",
        "identified ",
        rf"(?i:identified (?:with \w{{1,40}} )?by )(?:(?<=BY )(?={QUOTE})|(?='[a-z]*+[^a-z']))"
        + _ARGUMENT,
        is_literal,
    ),
    by_pattern(
        "assignment",
        "--pass",
        rf"--pass(?:word|wd|phrase)? (?!(?:flags?|options?|and|or|is|to|for)\b){_ARGUMENT}",
        _is_given,
    ),
    by_pattern(  # .netrc
        "assignment",
        "machine ",
        rf"machine \S{{1,200}}\s+login \S{{1,200}}\s+password {_ARGUMENT}",
        is_literal,
    ),
    by_pattern(  # .pgpass
        "assignment",
        ":5432:",
        rf":5432:[\w*-]{{1,63}}:[\w*.@-]{{1,63}}:(?P<secret>{_WORD}+)",
        is_literal,
    ),
    *(by_pattern("assignment", cue, _USER_AND_PASSWORD, is_literal) for cue in ("auth", "login")),
    by_pattern("assignment", "echo ", _PIPED, is_literal),
    *(_by_flags(programs, flags) for programs, flags in _FLAGS.items()),
]
