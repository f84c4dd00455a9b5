"""`oko sessions`: the verbs that reach into a running session."""

from __future__ import annotations

import sys
from datetime import datetime
from typing import TYPE_CHECKING

import click

from oko.fields import decoded_object, name_of
from oko.refusals import Refusal
from oko.settings import Settings
from oko_api.cli import options
from oko_api.cli.output import JsonCommand, cell, print_json, say, say_verbatim, show, table
from oko_api.cli.values import Text, Words
from oko_api.operations import supervision as operations

if TYPE_CHECKING:
    from oko_store.supervision.oversight import Interruption
    from oko_store.supervision.sends import Post

_session_argument = click.argument("session", type=Text(), metavar="ID")
_WHERE = {
    "queued": "is in the queue of",
    "typed": "was typed into the pane of",
    "inbox": "is kept in the inbox of",
}


@click.command(cls=JsonCommand)
@_session_argument
@click.option("--text", required=True, type=Words(), help="It arrives as text, whatever it holds.")
@click.option("--from", "sender", type=Words(), metavar="SESSION", help="Who sends it.")
@click.option(
    "--defect", type=Words(), metavar="ID", help="Makes it an instruction that is checked."
)
@click.option(
    "--kind",
    type=click.Choice(["instruction", "redirect", "review"]),
    default="instruction",
    show_default=True,
)
@options.socket
def send(
    session: str, text: str, sender: str | None, defect: str | None, kind: str, socket: str | None
) -> None:
    """Queue a message for a session or type it at its prompt, or else keep it in its inbox."""
    post = operations.sending.send(Settings.read(), session, text, sender, defect, kind, socket)
    where = _WHERE.get(post.where, "has reached")
    show(
        post,
        lambda _: say(
            f"{post.id} {where} {post.session}" + (f": {post.note}" if post.note else "")
        ),
    )


@click.command(cls=JsonCommand)
@click.argument("session", type=Text(), required=False, metavar="[ID]")
@click.option(
    "--hook", is_flag=True, help="Read a Claude Code hook's event on stdin, and answer it."
)
@click.option("--peek", is_flag=True, help="Leave the messages in the inbox.")
def inbox(session: str | None, hook: bool, peek: bool) -> None:
    """Print the messages that await a session, each once. With none, it prints nothing."""
    if not hook:
        if session is None:
            raise click.UsageError("name the session, or give --hook")
        posts = operations.sending.read_inbox(Settings.read(), session, peek=peek)
        show(posts, lambda _: say_verbatim(_inbox_text(posts)) if posts else None)
        return
    event = decoded_object(sys.stdin.buffer.read().decode("utf-8-sig", "replace")) or {}
    session_id, event_name = name_of(event.get("session_id")), name_of(event.get("hook_event_name"))
    if not (session_id and event_name):
        raise Refusal("--hook needs a hook's JSON on stdin, with session_id and hook_event_name")
    if event.get("agent_id"):  # a subagent's call, whose context the session itself never sees
        return
    if posts := operations.sending.read_inbox(
        Settings.read(), session or f"claude:{session_id}", peek=peek, is_key=not session
    ):
        context = {"hookEventName": event_name, "additionalContext": _inbox_text(posts)}
        # Blocking a stop is what makes an agent that was about to rest read on.
        print_json(
            {"decision": "block", "reason": _inbox_text(posts)}
            if event_name == "Stop"
            else {"hookSpecificOutput": context}
        )


@click.command()
def hooks() -> None:
    """Print the Claude Code settings that read its inbox and apply the declared gate."""
    print_json(operations.harness.claude_hooks(Settings.read()))


@click.command(cls=JsonCommand)
@click.argument("session", type=Text(), required=False, metavar="[ID]")
@options.since()
@options.until
def posts(session: str | None, since: datetime | None, until: datetime | None) -> None:
    """List the messages kept for a session or sent by it, and where each is."""
    show(operations.sending.list_posts(Settings.read(), session, since, until), _print_posts)


@click.command(cls=JsonCommand)
@_session_argument
@options.reason
@options.socket
@options.by
def interrupt(session: str, reason: str | None, socket: str | None, by: str) -> None:
    """Stop a session's current turn, and leave the session open."""
    stopped = operations.interruptions.interrupt_session(
        Settings.read(), session, reason, by, socket
    )
    show(stopped, _print_stop)


@click.command(cls=JsonCommand)
@_session_argument
@options.reason
@options.socket
@options.by
def end(session: str, reason: str | None, socket: str | None, by: str) -> None:
    """Stop a session's work, and end its recorded process and that one's children."""
    show(operations.interruptions.end_session(Settings.read(), session, reason, by), _print_stop)


def _inbox_text(found: list[Post]) -> str:
    from oko.sends import inbox_heading

    return "\n\n".join(f"{inbox_heading(post.id, post.sender)}\n{post.text}" for post in found)


def _print_posts(found: list[Post]) -> None:
    table(
        ("id", "time", "from", "to", "where", "text"),
        ((p.id, p.sent_at, p.sender, p.session, p.where, p.text) for p in found),
        empty="Nothing has been sent. `oko sessions send` sends a message.",
    )


def _print_stop(entry: Interruption) -> None:
    doing = f", {entry.state} for {entry.seconds:,.0f} s" if entry.state else ""
    say(
        f"{entry.session} was {entry.how}{doing}"
        + (f": {cell(entry.input)}" if entry.input else "")
    )


COMMANDS = [send, inbox, hooks, posts, interrupt, end]
