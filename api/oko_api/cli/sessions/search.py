"""`oko search`."""

from __future__ import annotations

import re

import click

from oko.labels import SEARCHED_KINDS
from oko.lake.naming import short_key
from oko.settings import Settings
from oko_api.cli import options
from oko_api.cli.hints import session_part
from oko_api.cli.output import JsonCommand, cell, place_of, say, say_marked, show
from oko_api.cli.values import Text
from oko_api.filters import Filters
from oko_api.operations import sessions as operations
from oko_api.wording import state_words

_SHOWN = 10
_SPEAKERS = {"message": "you", "answer": "agent"}
_SHOWN_BY = {"task": "tasks", "defect": "defects", "rule": "lessons"}


@click.command(cls=JsonCommand)
@click.argument("words", nargs=-1, required=True, type=Text())
@options.filters
@click.option(
    "--kind", "kinds", multiple=True, type=click.Choice(SEARCHED_KINDS), help="Only this kind."
)
@options.limit
def search(
    words: tuple[str, ...],
    filters: Filters,
    kinds: tuple[str, ...],
    limit: int | None,
) -> None:
    """Find words in your messages, the agents' answers and the findings.

    Every word must be there, in any order and any form: "deleting" finds "deleted". Words in double
    quotes must stand together. It shows ten findings and the ten newest of the conversation, each
    with the command that shows more of it.
    """
    most = limit or _SHOWN
    found = operations.search.search(Settings.read(), " ".join(words), filters, most, kinds)
    show(found, lambda _: _print(found, most))


def _print(found: operations.search.Hits, limit: int) -> None:
    if not (found.findings or found.conversation):
        say("Nothing matches. Every word must be there; `oko run` indexes new sessions.")
    for hit in (*found.findings, *found.conversation):
        key = hit.session_key
        place = place_of(key, hit.ordinal) or (key and short_key(key))
        state = hit.state and state_words(hit.state)
        about = (_SPEAKERS.get(hit.kind, hit.id), state, hit.product, place, hit.at)
        say("  ".join(cell(part) for part in about if part), dim=True)
        pieces = ((re.sub(r"\s+", " ", each.text), each.is_match) for each in hit.pieces)
        say_marked([("  ", False), *pieces])
        say(f"  {_command(hit)}", dim=True)
    if limit in (len(found.findings), len(found.conversation)):
        say("There may be more; --limit shows it.", dim=True)


def _command(hit: operations.search.Hit) -> str:
    if group := _SHOWN_BY.get(hit.kind):
        return f"oko {group} show {hit.id}"
    assert hit.session_key
    if hit.event_id:
        return session_part(hit.session_key, f"--around {hit.event_id}")
    return session_part(hit.session_key, f"--message {hit.ordinal}")  # a preference
