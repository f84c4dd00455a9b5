"""Delivering a session's inbox. Postgres is asked only when a send has left its mark."""

from oko.session_marks import INBOX, mark, take
from oko_api.hook.event import HookEvent, Reply


def answer(event: HookEvent, reply: Reply) -> None:
    # The session never sees a subagent's context, and Codex's reader would not see this one.
    is_unseen = event.name == "PreToolUse" and (event.runtime == "codex" or reply.decision)
    if is_unseen or event.fields.get("agent_id") or not take(event.home, INBOX, event.session):
        return
    try:
        from oko.sends import inbox_heading
        from oko.settings import Settings
        from oko_api.operations.supervision.sending import read_inbox

        posts = read_inbox(Settings.read(), event.session, peek=False, is_key=True)
    except Exception:
        mark(event.home, INBOX, event.session)
        raise
    reply.context += [f"{inbox_heading(post.id, post.sender)}\n{post.text}" for post in posts]
