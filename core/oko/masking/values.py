"""What a value looks like: made by a machine, written by a person, or standing in for another."""

import re

_PLACEHOLDER = re.compile(
    r"\$(?:[{(]|\d\Z|[A-Z_][A-Z_\d]*+(?![a-z])|[a-z_]+(?:[A-Z][a-z]+)*+\d?(?:[^\w!@#]|\Z))"
    r"|%(?:[svdq]\b|\(|\w+%)|[#%]\{|\{[{\w.:\[\]!()' ]*(?:\}|\Z)|\{[{%]|<[^<>]*>|<[A-Za-z_ |/-]*\Z"
    r"|\[(?:masked:|cut:|[\w -]*(?:\]|\Z))|[a-z]+://|[\w-]{0,12}(?:\.\.\.|…|[xX*]{4,}\Z)"
    r"|[\W_]*\Z|xxx\Z|0x[0-9a-fA-F]{1,16}\Z|your[_ -]"
    r"|(?i:true|false|null|none|nil|undefined|redacted)\b"
)
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
# What can be said aloud, and what programmers write instead.
_WORD = re.compile(
    r"(?=.*[aeiouy])(?!.*(?:[^aeiouy]{6}|q[^ul]|[jvxz][^aeiouytp])).{3,}"
    r"|id|db|to|is|of|in|on|by|at|as|or|no|my|ok|io|os|ui|js|ts|py|rs|md|pw|fn|str|ctx|cfg|pwd|jwt"
    r"|ssh|ssl|tls|https?|html|sql|css|src|tmp|msg|cmd|std|gpt|llm|mcp|sdk|npm|csrf|xml|json"
)
_HEX = re.compile(r"(?=.*\d)(?=.*[a-fA-F])[0-9a-fA-F-]{12,}")
_MIXED = re.compile(r"\d.*[A-Za-z]|[A-Za-z].*\d|[a-z].*[A-Z]|[A-Z]{2}[a-z]|[A-Za-z]{20}")
_PATH = re.compile(
    r"(?:\.{0,2}|~)/|[A-Z]:\Z|[\w.-]*+/[\w./-]*\.[a-z]{1,4}(?::\d+)*\Z"
    r"|[\w.-]+\.(?:json|ya?ml|toml|txt|pem|key|crt|p12|env|py|rs|go|[jt]sx?|md)(?::\d+)*\Z"
)
_JUDGED_CHARACTERS = 80


def is_placeholder(value: str) -> bool:
    return bool(_PLACEHOLDER.match(value))


def is_literal(value: str) -> bool:
    return not _PLACEHOLDER.match(value)


def is_path(value: str) -> bool:
    """Whether the value is a file's name, and not Base64 that happens to start with a slash."""
    return bool(_PATH.match(value)) and ("." in value or len(value) < 24 or not is_random(value))


def words_of(name: str) -> list[str]:
    return [piece.lower() for piece in _PIECE.findall(name)]


def is_random(value: str) -> bool:
    """Whether the value reads as generated, and not as words joined into a name."""
    value = value[:_JUDGED_CHARACTERS]
    if len(value) < 8 or not _MIXED.search(value):
        return False
    if _HEX.fullmatch(value):
        return True
    pieces = words_of(value)
    words = [piece for piece in pieces if _WORD.fullmatch(piece)]
    scraps = len(pieces) - len(words) - pieces[-1].isdigit()
    spelt = sum(map(len, words))
    letters = sum(len(piece) for piece in pieces if not piece.isdigit())
    # Chance makes short words too, so each word outweighs scraps only by its length past three.
    return spelt < 0.6 * letters or 2 * scraps > sum(max(0, len(word) - 3) for word in words) + 1
