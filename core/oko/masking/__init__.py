"""Secrets become a marker before any text is stored or sent.

A secret is known by its form, by its name or by its place in a command. A rule on entropy alone
would also swallow paths, commit hashes and branch names, which evidence needs.
"""

import re
from collections.abc import Iterable

from ahocorasick_rs import BytesAhoCorasick, Implementation, MatchKind

from oko.masking import assignments, logins, tokens
from oko.masking.edits import Edit, Edited
from oko.masking.rules import Rule, Secret, by_pattern

# Transcript Lake and older stores add a length and a hash, by which a password can be looked up.
MASK_MARKER = re.compile(r"\[masked:[a-z_]+(?::\d+:[0-9a-f]{8})?\]")

_MARKER_OR_ITS_START = re.compile(r"\[masked:([a-z_]{1,40})(?:(?::\d+:?[0-9a-f]{0,8})\]?|\])")
_MARKERS_END = r" characters\]\n(?P<secret>[a-z_:\d]{0,40}[0-9a-f]{8}\])"
_DISGUISES = ("\x1b[", "\\u00", "\\x1b[", "\\033[", "\\e[", "\\/")
_DISGUISE = re.compile(
    r"(?:\x1b|\\{1,4}(?:u001[bB]|x1[bB]|033|e))\[[0-9;:]{0,40}[mK]"
    r"|\\{1,4}u00(?P<code>[2-7][0-9a-fA-F])|\\{1,4}(?P<slash>/)"
)
# A marker can uncover a neighbour, by ending the word or the quotation that hid it.
_MOST_PASSES = 4


def mask(text: str) -> str:
    """Replaces each secret with a marker of its kind, and takes any hash out of older markers."""
    edited = masked(text)
    return edited.text if edited else text


def masked(text: str) -> Edited | None:
    """The masked text, with the way back to the original. None if masking changes nothing."""
    secrets: list[Secret] = []
    edited = None
    for _ in range(_MOST_PASSES):
        current = edited.text if edited else text
        if not (seen := _secrets_in(current)):
            break
        found = [s for s in _merged(seen) if current[s.start : s.end] != _marker(s.kind)]
        if not found:
            break
        secrets = _merged([*secrets, *(_traced(found, edited) if edited else found)])
        edited = Edited(text, [Edit(s.start, s.end, _marker(s.kind)) for s in secrets])
    return edited


def _marker(kind: str) -> str:
    return f"[masked:{kind}]"


def _find_marker(text: str, at: int, found: list[Secret]) -> int:
    if hit := _MARKER_OR_ITS_START.match(text, at):
        found.append(Secret(at, hit.end(), hit[1]))
    return at


_RULES = [
    Rule(("[masked:",), _find_marker),
    # The end of an older marker that a cut went through.
    by_pattern("token", " characters]\n", _MARKERS_END),
    *tokens.RULES,
    *logins.RULES,
    assignments.RULE,
]
_CUES = [(cue, number) for number, rule in enumerate(_RULES) for cue in rule.cues]
_RULE_OF_CUE = [number for _, number in _CUES]
_SEARCH = BytesAhoCorasick(
    [cue.lower().encode() for cue in (*(cue for cue, _ in _CUES), *_DISGUISES)],
    MatchKind.Standard,
    Implementation.DFA,
)


def _secrets_in(text: str, *, sees_through: bool = True) -> list[Secret]:
    """Searches once for every rule's cues, and tries each rule only where its cue stands."""
    # One byte for each character, so that offsets stand.
    lowered = text.encode("ascii", "replace").lower()
    found: list[Secret] = []
    if not (cues := _SEARCH.find_matches_as_indexes(lowered, overlapping=True)):
        return found
    reached: dict[int, int] = {}
    is_disguised = False
    for cue, at, _ in cues:
        if cue >= len(_CUES):
            is_disguised = True
        elif at >= reached.get(rule := _RULE_OF_CUE[cue], 0):
            reached[rule] = _RULES[rule].find(text, at, found)
    if is_disguised and sees_through and (plain := _plain(text)):
        # A colour code can be all that parts a token from the word before it.
        found = [secret for secret in found if secret.kind == "token"]
        found += _traced(_secrets_in(plain.text, sees_through=False), plain)
    return found


def _plain(text: str) -> Edited | None:
    """The text without colour codes, and with JSON's optional escapes undone."""
    edits = [
        Edit(*hit.span(), chr(int(hit["code"], 16)) if hit["code"] else hit["slash"] or "")
        for hit in _DISGUISE.finditer(text)
    ]
    return Edited(text, edits) if edits else None


def _traced(secrets: Iterable[Secret], edited: Edited) -> list[Secret]:
    return [Secret(*edited.source(start, end), kind) for start, end, kind in secrets]


def _merged(secrets: list[Secret]) -> list[Secret]:
    merged: list[Secret] = []
    for secret in sorted(secrets, key=lambda each: (each.start, -each.end, each.kind != "token")):
        if merged and secret.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(secret.end, merged[-1].end))
        else:
            merged.append(secret)
    return merged
