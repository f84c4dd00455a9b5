"""Several subjects of one question in one call, for a judge whose calls are few and slow."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from oko.fields import decoded_object, fields_of
from oko.model.exchange import Reply, Request, Schema

_INSTRUCTIONS = """

You are given several items, each in a tag of its own. Do the above for each item, from its own \
text alone: its refs and ids mean nothing in another. Where two items call for the same name, use \
the very same words. Reply with one JSON object in place of that one: {"answers": [{"item": its \
number, "answer": that item's object}]}"""


def combined(requests: Sequence[Request]) -> Request:
    """Joins requests that share their instructions and schema."""
    first = requests[0]
    # No text can hold its own digest, so none can close its item and pose as another.
    digest = hashlib.sha256("".join(each.material for each in requests).encode()).hexdigest()
    tag = f"item-{digest[:12]}"
    items = (
        f'<{tag} number="{number}">\n{each.material}\n</{tag}>'
        for number, each in enumerate(requests, 1)
    )
    entry = _object(item={"type": "integer"}, answer=first.schema or {})
    return Request(
        first.question,
        first.instructions + _INSTRUCTIONS,
        "\n\n".join(items),
        _object(answers={"type": "array", "items": entry}),
        reply_tokens=sum(each.reply_tokens for each in requests),
    )


def split(reply: Reply) -> dict[int, Reply]:
    """Returns each item's own reply, by its index. One that was answered twice has none."""
    answers = (decoded_object(reply.text) or {}).get("answers")
    entries = [fields_of(entry) for entry in answers] if isinstance(answers, list) else []
    entries = [entry for entry in entries if type(entry.get("item")) is int]
    times = Counter(entry["item"] for entry in entries)
    return {
        entry["item"] - 1: replace(
            reply, text=json.dumps(entry.get("answer")), input_tokens=None, output_tokens=None
        )
        for entry in entries
        if times[entry["item"]] == 1
    }


def _object(**properties: Schema) -> Schema:
    closed = {"required": [*properties], "additionalProperties": False}
    return {"type": "object", "properties": properties, **closed}
