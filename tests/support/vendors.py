"""Scripts that are as strict as the servers that people run themselves, and have their habits.

Each takes a window, in characters, past which it treats a prompt as the real one does.
"""

import json

from support.model_server import Http, completion
from support.scripted_judge import good_judge

_CHAT = "/v1/chat/completions"
_KEYWORDS = {"type", "properties", "required", "additionalProperties", "items", "enum", "anyOf"}


def ollama(call, window):
    counted = min(_size(call), window) // 4
    return Http(200, completion(good_judge(call), prompt_tokens=counted))


def llama_cpp(call, window):
    if _size(call) > window:
        error = {"code": 400, "type": "exceed_context_size_error", "n_ctx": window // 4}
        return Http(400, {"error": error})
    keys = call.body["response_format"]["json_schema"]["schema"]["properties"]
    if not all(f'"{key}"' in call.body["messages"][0]["content"] for key in keys):
        return "The model is never shown the schema."
    return f"<think>Is it {{wrong}}?</think>\n{json.dumps(good_judge(call))}"


def vllm(call, window):
    if _size(call) + 4 * call.body.get("max_tokens", 0) > window:
        message = "This model's maximum context length is 4096 tokens."
        return Http(400, {"error": {"code": 400, "type": "BadRequestError", "message": message}})
    return _answer(call, reasoning="Let me see.")


def lm_studio(call, window):
    if call.path != _CHAT:
        return Http(200, {"error": f"Unexpected endpoint or method. (POST {call.path})"})
    if call.body["response_format"]["type"] != "json_schema":
        return Http(400, {"error": "'response_format.type' must be 'json_schema'"})
    if _size(call) > window:
        return Http(400, {"error": "The prompt is greater than the context length"})
    return _answer(call, content="", reasoning_content=json.dumps(good_judge(call)))


def is_strict(node):
    """Within the subset that every service enforces."""
    properties = node.get("properties", {})
    if not set(node) <= _KEYWORDS or node.get("enum") == []:
        return False
    if node.get("type") == "object" and (
        node["required"] != list(properties) or node["additionalProperties"] is not False
    ):
        return False
    items = [node["items"]] if "items" in node else []
    return all(map(is_strict, [*properties.values(), *node.get("anyOf", []), *items]))


def _size(call):
    return sum(len(message["content"]) for message in call.body["messages"])


def _answer(call, **message):
    body = completion(good_judge(call))
    body["choices"][0]["message"] |= message
    return Http(200, body)
