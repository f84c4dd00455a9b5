"""The message content and tool input that all runtimes write in much the same way."""

import json
import shlex
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

from oko.fields import Record, decoded_object, name_of, text_of
from oko.lake.records import MalformedRecord

IMAGE = "[image]"

_IMAGE_BLOCKS = {"image", "input_image", "image_url", "local_image"}
_LONGEST_PATH = 1000
_COMMAND_KEYS = ("command", "cmd")
_SHELLS = {"bash", "sh", "zsh"}
# How a command was run says nothing about what it did.
_RUN_OPTIONS = {"description", "timeout", "timeout_ms", "yield_time_ms", "max_output_tokens"}


def blocks_of(content: object) -> list[Record]:
    if isinstance(content, str):
        content = [content]
    if not isinstance(content, list | None):
        raise MalformedRecord("the message's content is neither text nor a list of blocks")
    return [
        block if isinstance(block, dict) else {"type": "text", "text": text_of(block)}
        for block in content or ()
    ]


def texts_of(blocks: Iterable[Record]) -> list[str]:
    texts = (
        IMAGE if text_of(block.get("type")) in _IMAGE_BLOCKS else text_of(block.get("text"))
        for block in blocks
    )
    return [text for text in texts if text and not text.isspace()]


def output_text(content: object) -> str:
    if isinstance(content, str | None):
        return content or ""
    return "\n".join(texts_of(blocks_of(content))) if isinstance(content, list) else _json(content)


def input_text(arguments: object) -> str:
    """A call's input as it ran: a command as typed, and other strings free of JSON's escapes."""
    if isinstance(arguments, str):
        arguments = decoded_object(arguments) or arguments
    if not isinstance(arguments, dict):
        return arguments if isinstance(arguments, str) else _json(arguments or {})
    lines = []
    rest = dict(arguments)
    for key in _COMMAND_KEYS:
        if command := _command(rest.get(key)):
            lines.append(command)
            rest = {name: rest[name] for name in rest if name not in {key, *_RUN_OPTIONS}}
            break
    lines += [
        f"{name}: {value if isinstance(value, str) else _json(value)}"
        for name, value in rest.items()
    ]
    return "\n".join(lines)


def objects_in(value: object) -> list[Record]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def absolute_paths(arguments: object) -> Iterator[str]:
    """Each argument of a call that is an absolute path, and the folders above it."""
    for value in arguments.values() if isinstance(arguments, dict) else ():
        if isinstance(value, str) and value.startswith("/") and len(value) <= _LONGEST_PATH:
            path = PurePosixPath(value)
            yield from map(str, (path, *path.parents))


def provenance(record: Record, **names: str) -> dict[str, str | bool]:
    """Copies the named sender fields that the record has, under their canonical names."""
    values = {name: record.get(key) for name, key in names.items()}
    return {
        name: value if isinstance(value, bool) else name_of(value) or ""
        for name, value in values.items()
        if isinstance(value, bool | str)
    }


def _command(value: object) -> str:
    if isinstance(value, list) and all(isinstance(word, str) for word in value):
        is_script = len(value) == 3 and value[0].rpartition("/")[2] in _SHELLS
        return str(value[2]) if is_script and value[1] in ("-c", "-lc") else shlex.join(value)
    return text_of(value)


def _json(value: object) -> str:
    try:
        return json.dumps(value, ensure_ascii=False)
    except RecursionError:
        raise MalformedRecord("the call's input is nested too deeply") from None
