"""What a search's words mean to Postgres, and where they stand in a text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from oko_store.database import Connection

QUERY = "all_of(%(terms)s::text[])"
SAYING = f"event_words WHERE words @@ {QUERY}"

# Postgres's own syntax for searches would read `git branch -D` as "without D".
_TERM = re.compile(r'["“”]([^"“”]*)["“”]|([^\s"“”]+)')
_MOST_TERMS = 100
_OPENS, _CLOSES = "\x01", "\x02"
_HEADLINE = f"StartSel={_OPENS}, StopSel={_CLOSES}, MaxFragments=1, MaxWords=30, ShortWord=0"


@dataclass(frozen=True)
class Excerpt:
    """Offsets in a text, in characters."""

    span: range
    matches: list[range]


def terms_of(words: str | None) -> dict[str, list[str]]:
    """Returns the values for `QUERY`: each quoted phrase, and each other word."""
    terms = [phrase or word for phrase, word in _TERM.findall((words or "")[:2000])]
    return {"terms": terms[:_MOST_TERMS]}


def excerpts(connection: Connection, texts: Sequence[str], words: str) -> list[Excerpt]:
    """Finds the few lines of each text that match best, or else its opening."""
    query = f"""
        SELECT marked, greatest(strpos(split, translate(marked, %(marks)s, '')) - 1, 0)
        FROM unnest(%(texts)s::text[]) WITH ORDINALITY given (said, place), split_words(said) split,
             ts_headline('every_word', split, coalesce({QUERY}, ''), %(options)s) marked
        ORDER BY place
    """
    values = {"texts": [*texts], "marks": _OPENS + _CLOSES, "options": _HEADLINE}
    return [_excerpt(*row) for row in connection.execute(query, values | terms_of(words))]


def _excerpt(marked: str, start: int) -> Excerpt:
    matches, end = [], start
    for number, piece in enumerate(re.split(f"[{_OPENS}{_CLOSES}]", marked)):
        if number % 2:
            matches.append(range(end, end + len(piece)))
        end += len(piece)
    return Excerpt(range(start, end), matches)
