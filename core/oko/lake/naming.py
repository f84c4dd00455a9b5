"""The ways a person can name a session: `runtime:id`, the bare id, or a unique prefix of either."""

from collections.abc import Iterable

from oko.refusals import NotFound, Refusal


def session_named(name: str, keys: Iterable[str]) -> str:
    spellings = {key: (key, key.partition(":")[2]) for key in keys}
    matches = sorted(key for key, forms in spellings.items() if name in forms) or sorted(
        key for key, forms in spellings.items() if name and any(f.startswith(name) for f in forms)
    )
    if not matches:
        raise NotFound(f"no session is named {name}; `oko sessions list` shows the indexed ones")
    if len(matches) > 1:
        some = ", ".join(matches[:5]) + (", …" if len(matches) > 5 else "")
        raise Refusal(f"{name} names {len(matches)} sessions ({some}); give more of the key")
    return matches[0]


def short_key(session_key: str) -> str:
    """Shortens a session key for display. Codex ids begin with a time, so 18 characters stay."""
    runtime, _, session_id = session_key.partition(":")
    return f"{runtime}:{session_id[:18]}"
