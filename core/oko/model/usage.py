"""Reading a call's token counts, in whichever words its service gives them."""

from oko.fields import Record, fields_of
from oko.model.exchange import Call


def record_usage(call: Call, usage: Record) -> None:
    if "prompt_tokens" in usage or "completion_tokens" in usage:
        _from_chat(call, usage)
    else:
        _from_messages(call, usage)


def _from_chat(call: Call, usage: Record) -> None:
    prompt, completion = _count(usage, "prompt_tokens"), _count(usage, "completion_tokens")
    call.input_tokens, call.output_tokens = prompt, completion
    call.reasoning_tokens = _detail(usage, "completion_tokens_details", "reasoning_tokens")
    total = _count(usage, "total_tokens")
    if prompt is not None and completion is not None and total and total > prompt + completion:
        # Gemini's thinking shows only in the total.
        call.output_tokens, call.reasoning_tokens = total - prompt, total - prompt - completion
    cached = _detail(usage, "prompt_tokens_details", "cached_tokens")
    call.cache_read_tokens = cached or _count(usage, "prompt_cache_hit_tokens") or 0
    call.cache_write_tokens = _detail(usage, "prompt_tokens_details", "cache_write_tokens")


def _from_messages(call: Call, usage: Record) -> None:
    """Anthropic's words, and Brama's for a decision. `input_tokens` leaves out the cached ones."""
    call.cache_read_tokens = _count(usage, "cache_read_input_tokens") or 0
    call.cache_write_tokens = _count(usage, "cache_creation_input_tokens") or 0
    if (fresh := _count(usage, "input_tokens")) is not None:
        call.input_tokens = fresh + call.cache_read_tokens + call.cache_write_tokens
    call.output_tokens = _count(usage, "output_tokens")
    call.reasoning_tokens = _detail(usage, "output_tokens_details", "thinking_tokens")


def _detail(usage: Record, group: str, name: str) -> int:
    return _count(fields_of(usage.get(group)), name) or 0


def _count(fields: Record, name: str) -> int | None:
    value = fields.get(name)
    # Three of them still add up to less than Postgres's integer holds.
    return value if type(value) is int and 0 <= value < 2**29 else None
