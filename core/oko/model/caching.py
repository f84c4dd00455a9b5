"""Marking a question's instructions for a provider's cache, where that costs less than not to.

The instructions repeat from call to call. The material never does, so caching it is all cost.
"""

import re

from oko.fields import Record
from oko.model.exchange import Request, estimate_tokens

_GPT = re.compile(r"gpt-(\d)(?:\.(\d+))?")
# From this version on, OpenAI writes each whole prompt to its cache unasked, at a higher price.
_CHARGES_FOR_WRITES = (5, 6)
_LEAST_OPENAI_TOKENS = 1024


def for_anthropic(request: Request) -> list[Record]:
    """Returns the instructions as blocks. A mark below the model's least size is ignored."""
    mark = {"cache_control": {"type": "ephemeral"}} if _repeats(request) else {}
    return [{"type": "text", "text": request.instructions, **mark}]


def with_caching(body: Record, request: Request, vendor: str | None) -> Record:
    """Returns the chat request with its marks. Most providers cache unasked, and for nothing."""
    if vendor == "openrouter" and body["model"].startswith("anthropic/") and _repeats(request):
        return _with_instructions(body, for_anthropic(request))
    version = _GPT.match(body["model"]) if vendor == "openai" else None
    if not version or (int(version[1]), int(version[2] or 0)) < _CHARGES_FOR_WRITES:
        return body
    body = body | {"prompt_cache_options": {"mode": "explicit"}}
    if _repeats(request) and estimate_tokens(request.instructions) >= _LEAST_OPENAI_TOKENS:
        block = {"type": "text", "text": body["messages"][0]["content"]}
        return _with_instructions(body, [block | {"prompt_cache_breakpoint": {"mode": "explicit"}}])
    return body


def _repeats(request: Request) -> bool:
    return bool(request.instructions and request.schema)


def _with_instructions(body: Record, blocks: list[Record]) -> Record:
    return body | {"messages": [{"role": "system", "content": blocks}, *body["messages"][1:]]}
