"""A stand-in for each provider that Oko knows by name. Each refuses what the real one refuses."""

import json
import re
from dataclasses import dataclass, field

from support.model_server import Http, completion
from support.scripted_judge import good_judge
from support.vendors import is_strict

KEY = "sk-stand-in-0123456789"
RETIRED = "retired-model"
THOUGHT, CACHED = 650, 60
"""Tokens of each call: of the output, and of the 100 that it reads."""

_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")


def _error(status, message="", **fields):
    return Http(status, {"error": {"message": message, **fields}})


@dataclass
class StandIn:
    """The rules that the chat-completions providers share."""

    has_credit: bool = True
    window: int = 10**6
    """In characters."""
    kept: list = field(default_factory=list)
    """The calls that the provider would have stored."""

    base, route, model = "/v1", "/chat/completions", "large"
    fields = ("reasoning_effort",)
    """Those that it takes beyond the model, the messages and the response format."""

    def __call__(self, call):
        path = call.path.partition("?")[0]
        if not self.admits(call):
            return self.dead_key()
        if path == f"{self.base}/models":
            return Http(200, {"data": self.models()})
        if path != self.base + self.route:
            return _error(404, f"Invalid URL ({path})")
        if call.body["model"] != self.model:
            return self.no_model(call.body["model"])
        if not self.has_credit:
            return self.no_credit()
        if broken := self.broken_rule(call):
            return _error(400, broken, type="invalid_request_error", code="unsupported_parameter")
        if len(call.instructions + call.material) > self.window:
            return self.too_long(call)
        return self.answer(call)

    def admits(self, call):
        return call.headers.get("authorization") == f"Bearer {KEY}"

    def models(self):
        return [{"id": self.model, "object": "model"}]

    def broken_rule(self, call):
        for unknown in set(call.body) - {"model", "messages", "response_format", *self.fields}:
            return f"Unsupported parameter: '{unknown}'"
        if call.body.get("reasoning_effort", "low") not in _EFFORTS:
            return "Unsupported value: 'reasoning_effort'"
        return "response_format" in call.body and self.broken_format(call)

    def broken_format(self, call):
        form = call.body["response_format"]["json_schema"]
        is_named, schema = re.fullmatch(r"[\w-]{1,64}", form["name"]), form["schema"]
        is_valid = is_named and form["strict"] and schema["type"] == "object" and is_strict(schema)
        return not is_valid and "Invalid schema for response_format"

    def answer(self, call):
        return Http(200, completion(good_judge(call), **self.usage()))

    def usage(self):
        return {
            "completion_tokens": 10 + THOUGHT,
            "completion_tokens_details": {"reasoning_tokens": THOUGHT},
            "prompt_tokens_details": {"cached_tokens": CACHED},
        }

    def too_long(self, call):
        return _error(400, "This model's maximum context length is 4096 tokens.")


class OpenAI(StandIn):
    model = "gpt-6-luna"
    fields = ("reasoning_effort", "store", "prompt_cache_options", "service_tier")

    def models(self):
        others = ("text-embedding-3-small", "gpt-image-2", "gpt-realtime", "tts-1", "gpt-5.2-pro")
        return [
            {"id": "gpt-5.4", "created": 1, "shutdown_date": "2999-01-31"},
            {"id": self.model, "created": 3, "shutdown_date": None},
            {"id": RETIRED, "created": 2, "shutdown_date": "2020-12-11"},
            *({"id": name, "created": 4} for name in others),
        ]

    def answer(self, call):
        if call.body.get("store") is not False:
            self.kept.append(call)
        return super().answer(call)

    def dead_key(self):
        return _error(401, "Incorrect API key provided", code="invalid_api_key")

    def no_credit(self):
        return _error(429, "You exceeded your current quota", type="insufficient_quota")

    def no_model(self, name):
        return _error(404, f"The model `{name}` has been deprecated", code="model_not_found")

    def too_long(self, call):
        return _error(400, "Too much", code="context_length_exceeded")


class Azure(OpenAI):
    base, model = "/openai/v1", "my-deployment"
    fields = ("reasoning_effort", "store")

    def models(self):
        return [{"id": "gpt-6-luna"}]

    def dead_key(self):
        return _error(401, "Access denied due to invalid subscription key", code="401")

    def no_model(self, name):
        message = "The API deployment for this resource does not exist."
        return _error(404, message, code="DeploymentNotFound")


class Gemini(StandIn):
    base, model = "/v1beta/openai", "gemini-3-flash"

    def __call__(self, call):
        reply = super().__call__(call)
        return reply if reply.status == 200 else Http(reply.status, [reply.body])

    def models(self):
        names = (self.model, "gemini-embedding-001", "imagen-4.0-generate", "veo-3.0", "aqa")
        return [{"id": f"models/{name}"} for name in names]

    def usage(self):
        return {"total_tokens": 110 + THOUGHT, "prompt_tokens_details": {"cached_tokens": CACHED}}

    def dead_key(self):
        return _error(400, "API key not valid. Please pass a valid API key.", code=400)

    def no_credit(self):
        spent = {"violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel-FreeTier"}]}
        details = [spent, {"retryDelay": "41s"}]
        return _error(429, "You exceeded your current quota", code=429, details=details)

    def no_model(self, name):
        return _error(404, f"models/{name} is not found for API version v1main", code=404)

    def too_long(self, call):
        return _error(400, "The input token count (9000) exceeds the maximum number of tokens")


class OpenRouter(StandIn):
    base, model = "/api/v1", "anthropic/claude-sonnet-5.6"
    fields = ("provider", "plugins", "reasoning")

    def __call__(self, call):
        if call.path == f"{self.base}/key" and self.admits(call):
            return Http(200, {"data": {"limit_remaining": None}})
        return super().__call__(call)

    def admits(self, call):
        return call.path == f"{self.base}/models" or super().admits(call)

    def models(self):
        able = {"supported_parameters": ["response_format", "structured_outputs"]}
        return [
            {"id": self.model, "expiration_date": None, **able},
            {"id": RETIRED, "expiration_date": "2020-01-01", **able},
            {"id": "acme/no-schemas", "supported_parameters": ["temperature"]},
            {"id": "acme/painter", "architecture": {"output_modalities": ["image"]}, **able},
        ]

    def answer(self, call):
        routing = call.body.get("provider", {})
        if routing.get("data_collection") != "deny":
            self.kept.append(call)
        if not routing.get("require_parameters"):
            return Http(200, completion("Sure! This provider ignores schemas."))
        return super().answer(call)

    def too_long(self, call):
        compresses = {"id": "context-compression", "enabled": False} not in call.body["plugins"]
        return self.answer(call) if compresses else super().too_long(call)

    def dead_key(self):
        return _error(401, "User not found.", code=401)

    def no_credit(self):
        return _error(402, "Insufficient credits. Add more in your settings", code=402)

    def no_model(self, name):
        return _error(404, f"No endpoints found for {name}.", code=404)


class DeepSeek(StandIn):
    model = "deepseek-flash"
    fields = ("reasoning_effort", "thinking")

    def broken_rule(self, call):
        if call.body.get("reasoning_effort") == "none":
            return "reasoning_effort: unknown variant `none`"
        return super().broken_rule(call)

    def broken_format(self, call):
        if call.body["response_format"] != {"type": "json_object"}:
            return "This response_format type is unavailable now"
        says_json = "json" in (call.instructions + call.material).lower()
        return not says_json and "Prompt must contain the word 'json' to use 'response_format'"

    def usage(self):
        return super().usage() | {"prompt_tokens_details": None, "prompt_cache_hit_tokens": CACHED}

    def dead_key(self):
        return _error(401, "Authentication Fails", type="authentication_error")

    def no_credit(self):
        return _error(402, "Insufficient Balance", type="unknown_error")

    def no_model(self, name):
        return _error(400, "Model Not Exist", type="invalid_request_error")


class Ollama(StandIn):
    model = "qwen3:latest"
    fields = ("reasoning_effort", "temperature")

    def admits(self, call):
        return True

    def models(self):
        return [{"id": name} for name in (self.model, "nomic-embed-text:latest", "big:120b-cloud")]

    def usage(self):
        return {}

    def no_model(self, name):
        return _error(404, f"model '{name}' not found", type="api_error", code=None)

    def too_long(self, call):
        return Http(200, completion(good_judge(call), prompt_tokens=self.window // 4))


@dataclass
class Anthropic(StandIn):
    compiled: set = field(default_factory=set)

    route, model = "/messages", "claude-sonnet-5-6"

    def __call__(self, call):
        if "anthropic-version" not in call.headers:
            return _error(400, "anthropic-version: header is required")
        return super().__call__(call)

    def models(self):
        def row(name, year, supported=True):
            capabilities = {"structured_outputs": {"supported": supported}}
            facts = {"created_at": f"{year}-01-01T00:00:00Z", "capabilities": capabilities}
            return {"id": name, "lifecycle": "active", **facts}

        return [
            row("claude-haiku-4-5-20251001", 2025),
            row(self.model, 2026),
            row("old", 2024, False),
        ]

    def broken_rule(self, call):
        body, output = call.body, call.body.get("output_config", {})
        known = {"model", "max_tokens", "messages", "system", "output_config", "thinking"}
        for unknown in (set(body) - known) | (set(output) - {"format", "effort"}):
            return f"{unknown}: Extra inputs are not permitted"
        if "max_tokens" not in body or any(m["role"] == "system" for m in body["messages"]):
            return "max_tokens is required, and a message's role is user or assistant"
        if output.get("effort", "low") not in _EFFORTS[2:]:
            return "output_config.effort: Input should be 'low', 'medium', 'high', 'xhigh' or 'max'"
        if not (form := output.get("format")):
            return None
        self.compiled.add(schema := json.dumps(form["schema"]))
        if len(self.compiled) > 20:
            return "Grammar compilation rate limit exceeded"
        is_valid = set(form) == {"type", "schema"} and is_strict(form["schema"])
        return (not is_valid or schema.count('"anyOf"') > 16) and "output_config.format: invalid"

    def answer(self, call):
        given = good_judge(call)
        text = given if isinstance(given, str) else json.dumps(given)
        is_marked = any("cache_control" in block for block in call.body.get("system", ()))
        cached = CACHED if is_marked else 0
        usage = {
            "input_tokens": 95 - cached,
            "cache_read_input_tokens": cached,
            "cache_creation_input_tokens": 5,
            "output_tokens": 10 + THOUGHT,
            "output_tokens_details": {"thinking_tokens": THOUGHT},
        }
        content = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": text}]
        return Http(200, {"content": content, "stop_reason": "end_turn", "usage": usage})

    def dead_key(self):
        return _error(401, "invalid x-api-key", type="authentication_error")

    def no_credit(self):
        message = "Your credit balance is too low to access the Anthropic API."
        return _error(400, message, type="invalid_request_error")

    def no_model(self, name):
        return Http(404, {"error": {"type": "not_found_error", "message": f"model: {name}"}})

    def too_long(self, call):
        return _error(400, "prompt is too long: 9000 tokens > 4096 maximum")


STAND_INS = {
    kind.__name__.lower(): kind
    for kind in (Anthropic, OpenAI, Gemini, OpenRouter, Azure, DeepSeek, Ollama)
}
