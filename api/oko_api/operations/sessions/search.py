"""Finding words in the conversation and in the findings."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from oko.labels import SEARCHED_KINDS
from oko.masking import mask
from oko.refusals import Refusal
from oko.settings import Settings
from oko_api.operations.connection import registers, scope_of
from oko_api.operations.declaration import Count, ListFilters, Local, Words, one_of, operation
from oko_store.database import Connection
from oko_store.sessions.full_text import Excerpt, excerpts
from oko_store.sessions.search import Match, in_conversation, in_findings

Kind = Annotated[str, one_of(*SEARCHED_KINDS)]

_SNIPPET_CHARACTERS = 300
_LEAD_CHARACTERS = 100


@dataclass(frozen=True)
class Piece:
    text: str
    is_match: bool


@dataclass(frozen=True)
class Hit:
    kind: str
    """`message` (the operator's), `answer`, `task`, `defect`, `preference` or `rule`."""
    id: str | None
    """Null for an answer."""
    state: str | None
    product: str | None
    session_key: str | None
    ordinal: int | None
    at: datetime | None
    event_id: int | None
    """Null for a finding."""
    start: int
    """Where the snippet begins in the text, in characters."""
    snippet: str
    pieces: list[Piece]
    """The snippet, cut at the edges of the words that matched."""


@dataclass(frozen=True)
class Hits:
    findings: list[Hit]
    conversation: list[Hit]


@operation("search")
def search(
    settings: Settings,
    words: Words,
    filters: ListFilters,
    limit: Count = 20,
    kinds: tuple[Kind, ...] = (),
    for_agent: Local[bool] = False,
) -> Hits:
    """Find words in the conversation and the findings. A limit and an offset apply to each.

    An agent is shown nothing excluded, dismissed or unapproved.
    """
    if not any(map(str.isalnum, words)):
        raise Refusal("a search looks for words and numbers, not punctuation; give at least one")
    with registers(settings) as connection:
        scope, kinds = scope_of(connection, filters), kinds or SEARCHED_KINDS
        findings, said = (
            find(connection, scope, words, kinds, limit, for_agent=for_agent)
            for find in (in_findings, in_conversation)
        )
        return Hits(_hits(connection, findings, words), _hits(connection, said, words))


def matches_in(settings: Settings, text: str, words: str) -> list[range]:
    """Returns the places of the words, in the few lines of the text that match best."""
    with registers(settings) as connection:
        return excerpts(connection, [text], words)[0].matches


def _hits(connection: Connection, found: list[Match], words: str) -> list[Hit]:
    """Masks before it cuts, since the text may have been stored under older rules."""
    texts = [mask(each.text) for each in found]
    return [*map(_hit, found, texts, excerpts(connection, texts, words))]


def _hit(match: Match, text: str, excerpt: Excerpt) -> Hit:
    span = range(len(text)) if len(text) <= _SNIPPET_CHARACTERS else _shortened(excerpt)
    pieces, done = [], span.start
    for word in (each for each in excerpt.matches if each.stop <= span.stop):
        pieces += [Piece(text[done : word.start], False), Piece(text[word.start : word.stop], True)]
        done = word.stop
    pieces.append(Piece(text[done : span.stop], False))
    start = match.start + span.start
    pieces = [Piece("…" * (start > 0), False), *pieces, Piece("…" * (span.stop < len(text)), False)]
    place = {name: value for name, value in vars(match).items() if name not in ("text", "start")}
    snippet = "".join(each.text for each in pieces)
    return Hit(**place, start=start, snippet=snippet, pieces=[each for each in pieces if each.text])


def _shortened(excerpt: Excerpt) -> range:
    """An excerpt is measured in words, which can be long or far apart."""
    span = excerpt.span
    if len(span) > _SNIPPET_CHARACTERS and excerpt.matches:
        span = range(max(span.start, excerpt.matches[0].start - _LEAD_CHARACTERS), span.stop)
    return span[:_SNIPPET_CHARACTERS]
